package toolchain

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"
)

func fromConda(ctx context.Context, p Program, src source) (string, error) {
	name := strings.Replace(src.conda, "=", "-", 1)
	dir, err := cached(ctx, name, "Installing "+name+" from conda-forge", func(dir string) error {
		_, err := run(ctx, "", "micromamba", "create", "--yes", "--quiet", "--prefix", dir,
			"--override-channels", "--channel", "conda-forge", src.conda)
		return err
	})
	if err != nil {
		return "", err
	}
	return filepath.Join(dir, "bin", string(p)), nil
}

func fromModule(ctx context.Context, p Program, src source) (string, error) {
	root, err := Root()
	if err != nil {
		return "", err
	}
	module := filepath.Join(root, "test", src.module)
	pins, err := os.ReadFile(filepath.Join(module, "go.mod"))
	if err != nil {
		return "", err
	}
	ldflags := "-s -w" + versionFlags(p, pins)
	if p == CertManager { // in a module whose other requirements come and go
		pins = []byte(required(pins, certManagerModule))
	}
	if strings.HasPrefix(src.pkg, ".") { // its main package is ours
		main, err := os.ReadFile(filepath.Join(module, src.pkg, "main.go"))
		if err != nil {
			return "", err
		}
		pins = slices.Concat(main, pins)
	}
	name := fmt.Sprintf("%s-%.6x", p, sha256.Sum256(append(pins, ldflags...)))
	dir, err := cached(ctx, name, "Building "+string(p)+" from source (once; it can take minutes)", func(dir string) error {
		return build(ctx, module, src.pkg, filepath.Join(dir, string(p)), ldflags)
	})
	if err != nil {
		return "", err
	}
	return filepath.Join(dir, string(p)), nil
}

// versionFlags stamps the programs that otherwise report no version, or a wrong one.
func versionFlags(p Program, goMod []byte) string {
	if p == Helm {
		return " -X helm.sh/helm/v4/internal/version.version=" + required(goMod, "helm.sh/helm/v4")
	}
	if !sources[p].kubernetes {
		return ""
	}
	var flags strings.Builder
	for _, pkg := range []string{"k8s.io/component-base/version", "k8s.io/client-go/pkg/version"} {
		fmt.Fprintf(&flags, " -X %[1]s.gitVersion=%[2]s -X %[1]s.gitMajor=1 -X %[1]s.gitMinor=%[3]d",
			pkg, required(goMod, "k8s.io/kubernetes"), int(Newest))
	}
	return flags.String()
}

// required returns the version at which a go.mod file requires a module.
func required(goMod []byte, module string) string {
	for line := range strings.Lines(string(goMod)) {
		if words := strings.Fields(strings.TrimPrefix(line, "require")); len(words) > 1 && words[0] == module {
			return words[1]
		}
	}
	return ""
}

const certManagerModule = "github.com/cert-manager/cert-manager"

// CertManagerCRDs returns the folder of cert-manager's custom resource definitions.
func CertManagerCRDs(ctx context.Context) (string, error) {
	root, err := Root()
	if err != nil {
		return "", err
	}
	module := filepath.Join(root, "test")
	if _, err := run(ctx, module, "go", "mod", "download", certManagerModule); err != nil {
		return "", err
	}
	dir, err := run(ctx, module, "go", "list", "-m", "-f", "{{.Dir}}", certManagerModule)
	if err != nil {
		return "", err
	}
	return filepath.Join(dir, "deploy", "crds"), nil
}

// Product builds the checkout's servicepods binary into dir and returns its
// path. If $SERVICEPODS_BINARY is set, it returns that instead, so that a
// released archive or a go install build can be put through the same tests.
func Product(ctx context.Context, dir string) (string, error) {
	if path := os.Getenv("SERVICEPODS_BINARY"); path != "" {
		if _, err := exec.LookPath(path); err != nil || !filepath.IsAbs(path) {
			return "", fmt.Errorf("SERVICEPODS_BINARY is %q, which is not the absolute path of a program", path)
		}
		return path, nil
	}
	root, err := Root()
	if err != nil {
		return "", err
	}
	// go build skips the link when its output is current, so the output is kept.
	// Callers get a copy, which a later build cannot swap under them.
	kept, err := cachePath(fmt.Sprintf("servicepods-%.6x", sha256.Sum256([]byte(root))))
	if err != nil {
		return "", err
	}
	defer report("Building servicepods", 3*time.Second)()
	unlock, err := lock(ctx, kept)
	if err != nil {
		return "", err
	}
	defer unlock()
	if err := build(ctx, root, "./cmd/servicepods", kept, "-s -w"); err != nil {
		return "", fmt.Errorf("building servicepods: %w", err)
	}
	binary, err := os.ReadFile(kept)
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, "servicepods")
	// A child forked while the file is open for writing makes it "text file busy".
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	return path, os.WriteFile(path, binary, 0o755)
}

func build(ctx context.Context, module, pkg, out, ldflags string) error {
	_, err := run(ctx, module, "go", "build", "-trimpath", "-buildvcs=false", "-ldflags", ldflags, "-o", out, pkg)
	return err
}

func run(ctx context.Context, dir, name string, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOWORK=off", "GOOS="+runtime.GOOS, "GOARCH="+runtime.GOARCH)
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	cmd.WaitDelay = 10 * time.Second
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s %s: %w\n%s", name, args[0], err, bytes.TrimSpace(stderr.Bytes()))
	}
	return string(bytes.TrimSpace(out)), nil
}
