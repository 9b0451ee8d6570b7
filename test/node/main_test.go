//go:build node

package node

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"servicepods.io/servicepods/test/node/sandbox"
	"servicepods.io/servicepods/test/toolchain"
)

func TestMain(m *testing.M) {
	err := sandbox.Run(sandbox.Job{
		Prepare: func(ctx context.Context) error {
			if err := prepare(ctx); err != nil {
				return err
			}
			return findKubeRouter(ctx)
		},
		Inside:    func(ctx context.Context) error { return run(ctx, m) },
		CheckHost: true,
	})
	if err == nil {
		return
	}
	if !errors.Is(err, sandbox.ErrFailed) {
		fmt.Fprintln(os.Stderr, err)
	}
	os.Exit(1)
}

// findKubeRouter is apart from findPrograms, so that the demo does not wait for its build.
func findKubeRouter(ctx context.Context) (err error) {
	programs[toolchain.KubeRouter], err = toolchain.Path(ctx, toolchain.KubeRouter)
	return err
}

func run(ctx context.Context, m *testing.M) error {
	containerd, err := startCluster(ctx)
	if err := errors.Join(err, findKubeRouter(ctx)); err != nil {
		return err
	}
	if m.Run() != 0 {
		return errors.Join(savePodLogs(), sandbox.ErrFailed)
	}
	for _, pull := range containerd.LogLines("PullImage") {
		if !strings.Contains(pull, registry) {
			return fmt.Errorf("an image was not on the node: %s", pull)
		}
	}
	return nil
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
