package main

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// writeDist fills dist with the files of a release.
func (r release) writeDist(ctx context.Context) error {
	platforms, err := narrow(cliPlatforms, r.platforms)
	if err != nil {
		return err
	}
	manifests, err := r.render(ctx)
	if err != nil {
		return err
	}
	dir := filepath.Join(r.root, "dist")
	if err := emptyDir(dir); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(dir, "install.yaml"), []byte(manifests), 0o644); err != nil {
		return err
	}
	err = execute(r.command(ctx, r.helm, "package", "config/chart", "--destination=dist", "--version="+r.version, "--app-version="+r.version))
	if err != nil {
		return err
	}
	for _, p := range platforms {
		if err := r.writeCLIArchive(ctx, dir, p); err != nil {
			return err
		}
	}
	return writeChecksums(dir)
}

func (r release) writeCLIArchive(ctx context.Context, dir string, p platform) error {
	path, err := r.compile(ctx, p)
	if err != nil {
		return err
	}
	binary, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	packed, err := tarGz(
		entry{name: "servicepods", mode: 0o755, content: binary},
		entry{name: "kubectl-servicepods", mode: 0o755, linkTo: "servicepods"},
	)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, fmt.Sprintf("servicepods_%s_%s_%s.tar.gz", r.version, p.os, p.arch)), packed, 0o644)
}

// writeChecksums lists every file of dir in the form that `sha256sum -c` reads.
func writeChecksums(dir string) error {
	files, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	var sums strings.Builder
	for _, file := range files {
		content, err := os.ReadFile(filepath.Join(dir, file.Name()))
		if err != nil {
			return err
		}
		fmt.Fprintf(&sums, "%x  %s\n", sha256.Sum256(content), file.Name())
	}
	fmt.Print("Wrote dist/checksums.txt:\n", sums.String())
	return os.WriteFile(filepath.Join(dir, "checksums.txt"), []byte(sums.String()), 0o644)
}
