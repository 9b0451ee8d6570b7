//go:build node

package node

import (
	"context"
	"strings"
	"testing"
)

// demoTour needs servicepods with workloads.enabled, and Traefik.
func demoTour(t *testing.T) {
	t.Cleanup(func() {
		_, err := env.Kubectl(context.WithoutCancel(t.Context()), "delete", "namespace", "pr-42", "--ignore-not-found", "--wait=false")
		must(t, err)
	})
	var screen strings.Builder
	term, err := newTerminal(t.Context(), &screen)
	must(t, err)
	if tour(t.Context(), term); term.Err() != nil {
		t.Errorf("%s\n%v", &screen, term.Err())
	}
}

func TestMissingPackagesAreNamedWithTheFix(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	err := checkPackages()
	for _, want := range []string{"containerd", "curl", ".ci/install-node", "micromamba"} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q in: %v", want, err)
		}
	}
}
