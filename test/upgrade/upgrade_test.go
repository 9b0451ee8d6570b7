//go:build upgrade

// Package upgrade installs the first release with its own manifests and binary,
// leaves work pending, and upgrades to the checkout.
//
// Every later release has to pass it, so it asserts only what an upgrade
// promises: not how soon pending work is done, nor that a placeholder stays.
package upgrade

import (
	"maps"
	"sync"
	"testing"

	"servicepods.io/servicepods/test/cluster"
	"servicepods.io/servicepods/test/kit"
	"servicepods.io/servicepods/test/toolchain"
)

const firstRelease = "7e99f098796f0aef30660ef1f7bd74caa663ea53"

// A scenario prepares a namespace under the old release, calls upgrade once, and
// then looks at the outcome. The writes that it passes to upgrade are made after
// the old controller has stopped, and so are pending when the new one starts.
type scenario func(t *testing.T, env *kit.Env, upgrade func(writes func()))

func TestUpgradeFromTheFirstRelease(t *testing.T) {
	release, err := toolchain.ReleaseAt(t.Context(), firstRelease)
	must(t, err)
	env := &kit.Env{}
	env.Cluster, err = cluster.Start(t.Context(), cluster.Options{})
	must(t, err)
	t.Cleanup(env.Stop)
	env.Installation, err = env.InstallFrom(t.Context(), release.Root)
	must(t, err)
	old := env.StartController(t, cluster.ControllerOptions{Binary: release.Binary})

	scenarios := maps.Clone(pendingWork)
	maps.Copy(scenarios, runningPods)
	stop := func() { must(t, old.Stop()) }
	sideBySide(t, env, scenarios, stop, func() { upgradeToCheckout(t, env) })
}

// upgradeToCheckout returns when the new controller has acted on all that it found.
func upgradeToCheckout(t *testing.T, env *kit.Env) {
	installation, err := env.Install(t.Context())
	must(t, err)
	env.Installation = installation
	env.StartController(t, cluster.ControllerOptions{Args: []string{
		// A release has an image of its own, although the checkout may not have its tag yet.
		"--placeholder-image=servicepods:upgraded",
		// Under a rate limit, Settle's sentinel would overtake the replacement of a pod.
		"--create-rate=0",
	}})
	// The first sentinel may be reconciled ahead of the Services found at the
	// start. The second one's create delay begins after all of theirs.
	ns := env.Namespace(t)
	ns.Settle()
	ns.Settle()
}

// sideBySide takes all the scenarios through one upgrade.
func sideBySide(t *testing.T, env *kit.Env, scenarios map[string]scenario, stopOld, startNew func()) {
	var prepared, written, finished sync.WaitGroup
	stopped, started := make(chan struct{}), make(chan struct{})
	// If the upgrade itself fails, the scenarios end without waiting for its outcome.
	failed := make(chan struct{})
	prepared.Add(len(scenarios))
	written.Add(len(scenarios))
	for name, run := range scenarios {
		// Not t.Parallel: its limit would leave some scenarios waiting for the others.
		finished.Go(func() {
			donePreparing, doneWriting := sync.OnceFunc(prepared.Done), sync.OnceFunc(written.Done)
			defer doneWriting() // a scenario may fail early, or not match -run
			defer donePreparing()
			t.Run(name, func(t *testing.T) {
				await := func(step <-chan struct{}) {
					select {
					case <-step:
					case <-failed:
						t.Fatal("the upgrade failed")
					}
				}
				run(t, env, func(writes func()) {
					donePreparing()
					await(stopped)
					writes()
					doneWriting()
					await(started)
				})
			})
		})
	}
	defer finished.Wait()
	defer close(failed)
	prepared.Wait()
	stopOld()
	close(stopped)
	written.Wait()
	startNew()
	close(started)
	finished.Wait()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
