package toolchain

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

func TestKubernetes(t *testing.T) {
	for _, tc := range []struct {
		env        string
		micromamba bool
		want       Minor
		err        string
	}{
		{env: "", micromamba: true, want: Between},
		{env: "", want: Newest},
		{env: "1.30", micromamba: true, want: Oldest},
		{env: "1.32", micromamba: true, want: 32},
		{env: "1.37", micromamba: true, want: Newest},
		{env: "1.34", err: "micromamba is not on PATH"},
		{env: "v1.35", micromamba: true, err: "one of 1.30 to 1.34, or to 1.37"},
	} {
		bin := t.TempDir()
		if tc.micromamba {
			if err := os.WriteFile(filepath.Join(bin, "micromamba"), nil, 0o755); err != nil {
				t.Fatal(err)
			}
		}
		t.Setenv("PATH", bin)
		t.Setenv("KUBERNETES", tc.env)
		got, err := Kubernetes()
		if got != tc.want || (err == nil) != (tc.err == "") || err != nil && !strings.Contains(err.Error(), tc.err) {
			t.Errorf("%+v: got %v, %v", tc, got, err)
		}
	}
}

func TestCacheFillsOnceAndKeepsNoFailedInstall(t *testing.T) {
	t.Setenv("SERVICEPODS_CACHE", t.TempDir())
	broken := errors.New("download cut short")
	_, err := cached(t.Context(), "tool", "Installing", func(dir string) error {
		return errors.Join(os.MkdirAll(filepath.Join(dir, "half"), 0o755), broken)
	})
	if !errors.Is(err, broken) {
		t.Fatalf("got %v, want the install's error", err)
	}

	var fills atomic.Int32
	var callers sync.WaitGroup
	for range 4 {
		callers.Go(func() {
			dir, err := cached(t.Context(), "tool", "Installing", func(dir string) error {
				fills.Add(1)
				return os.MkdirAll(filepath.Join(dir, "whole"), 0o755)
			})
			if err != nil || !exists(filepath.Join(dir, "whole")) || exists(filepath.Join(dir, "half")) {
				t.Errorf("got %s, %v; want only what the second install wrote", dir, err)
			}
		})
	}
	callers.Wait()
	if fills.Load() != 1 {
		t.Errorf("installed %d times", fills.Load())
	}
}

func TestProductOverrideMustExist(t *testing.T) {
	t.Setenv("SERVICEPODS_BINARY", filepath.Join(t.TempDir(), "missing"))
	if _, err := Product(t.Context(), t.TempDir()); err == nil || !strings.Contains(err.Error(), "SERVICEPODS_BINARY") {
		t.Errorf("got %v, want an error that names the variable", err)
	}
}

func TestAProgramOfCondaForgeAloneAsksForMicromamba(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	if _, err := Path(t.Context(), Traefik); err == nil || !strings.Contains(err.Error(), "micromamba is not on PATH") {
		t.Errorf("got %v, want an error that names micromamba", err)
	}
}

// What a developer gets must not depend on whether they have micromamba.
func TestEveryProgramIsPinnedAtOneVersion(t *testing.T) {
	for program, src := range sources {
		_, version, pinned := strings.Cut(src.conda, "=")
		if src.module == "" {
			if !pinned {
				t.Errorf("%s has no version", program)
			}
			continue
		}
		goMod, err := os.ReadFile(filepath.Join("..", src.module, "go.mod"))
		if err != nil {
			t.Fatalf("%s cannot be built from source: %v", program, err)
		}
		if !pinned {
			continue
		}
		module, _, _ := strings.Cut(src.pkg, "/cmd/")
		if got := required(goMod, module); got != "v"+version {
			t.Errorf("%s is %s from conda-forge, and %q from source", program, version, got)
		}
	}
}
