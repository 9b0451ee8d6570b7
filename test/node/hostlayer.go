//go:build node

package node

import (
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

// hostLayer packs this machine's binaries, the libraries that they link, and its data, all at
// their own paths. written has more files, by path. Anyone may write to the layer's /tmp.
func hostLayer(ctx context.Context, name string, written map[string]string, binaries, data []string) (v1.Layer, error) {
	linked, err := exec.CommandContext(ctx, "ldd", binaries...).CombinedOutput()
	if err != nil {
		return nil, fmt.Errorf("ldd: %w; on Debian, .ci/install-node installs what is missing\n%s", err, linked)
	}
	files := slices.Concat(data, binaries)
	for _, library := range regexp.MustCompile(`(/\S+) \(0x`).FindAllSubmatch(linked, -1) {
		files = append(files, string(library[1]))
	}
	slices.Sort(files)
	files = append(slices.Compact(files), "tmp")

	dir := filepath.Join(os.TempDir(), name+"-layer")
	err = errors.Join(os.MkdirAll(filepath.Join(dir, "tmp"), 0o755), os.Chmod(filepath.Join(dir, "tmp"), os.ModeSticky|0o777))
	for path, content := range written {
		file := filepath.Join(dir, path)
		err, files = errors.Join(err, os.MkdirAll(filepath.Dir(file), 0o755), os.WriteFile(file, []byte(content), 0o644)), append(files, path)
	}
	if err != nil {
		return nil, err
	}
	// Python's static libraries are half of its folder.
	pack := exec.CommandContext(ctx, "tar", append([]string{"-cf", dir + ".tar", "--dereference", "--hard-dereference", "--mode=a+rX", "--exclude=config-3.*"}, files...)...)
	pack.Dir = dir
	if out, err := pack.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("%s: %w\n%s", pack, err, out)
	}
	return tarball.LayerFromFile(dir+".tar", tarball.WithCompressionLevel(gzip.NoCompression))
}
