package toolchain

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
)

// Release is servicepods as it was at an earlier commit.
type Release struct {
	// Root holds the commit's files, and Binary is built from them.
	Root   string
	Binary string
}

// ReleaseAt exports a commit of the checkout's history into the cache and builds
// it, once. The commit is a full hash. It never fetches from a remote.
func ReleaseAt(ctx context.Context, commit string) (Release, error) {
	checkout, err := Root()
	if err != nil {
		return Release{}, err
	}
	// Asked even if the cache has it, so that the outcome does not depend on what ran before.
	if _, err := run(ctx, checkout, "git", "cat-file", "-e", commit+"^{commit}"); err != nil {
		return Release{}, fmt.Errorf("commit %s is missing from %s: run `git fetch --unshallow` in a shallow clone, "+
			"or else `git fetch origin %[1]s`; in CI, check out the full history: %[3]w", commit, checkout, err)
	}
	const binary = "bin/servicepods"
	dir, err := cached(ctx, "release-"+commit, fmt.Sprintf("Building servicepods at commit %.7s (once)", commit), func(dir string) error {
		if err := export(ctx, checkout, commit, dir); err != nil {
			return err
		}
		return build(ctx, dir, "./cmd/servicepods", filepath.Join(dir, binary), "-s -w")
	})
	if err != nil {
		return Release{}, err
	}
	return Release{Root: dir, Binary: filepath.Join(dir, binary)}, nil
}

func export(ctx context.Context, checkout, commit, dir string) error {
	if err := os.Mkdir(dir, 0o755); err != nil {
		return err
	}
	archive := filepath.Join(dir, "source.tar")
	if _, err := run(ctx, checkout, "git", "archive", "--output", archive, commit); err != nil {
		return err
	}
	if _, err := run(ctx, dir, "tar", "-xf", archive); err != nil {
		return err
	}
	return os.Remove(archive)
}
