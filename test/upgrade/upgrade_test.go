//go:build upgrade

// Package upgrade installs each earlier release with its own manifests and binary,
// leaves work pending, and upgrades to the checkout.
//
// Every later release has to pass it, so it asserts only what an upgrade
// promises: not how soon pending work is done, nor that a placeholder stays.
package upgrade

import (
	"testing"

	"servicepods.io/servicepods/test/cluster"
	"servicepods.io/servicepods/test/kit"
	"servicepods.io/servicepods/test/toolchain"
)

const (
	firstRelease  = "7e99f098796f0aef30660ef1f7bd74caa663ea53"
	secondRelease = "e7c4e51a7fad8de97a3dced9c9ef232444337da3"
)

// A scenario prepares a namespace under the old release, calls upgrade once, and
// then looks at the outcome. The writes that it passes to upgrade are made after
// the old controller has stopped, and so are pending when the new one starts.
type scenario func(t *testing.T, env *kit.Env, upgrade func(writes func()))

func TestUpgradeFromTheFirstRelease(t *testing.T) {
	t.Parallel()
	upgradeFrom(t, firstRelease, cluster.Options{ShippedDelay: true}, pendingWork, runningPods(false))
}

func TestUpgradeFromTheSecondRelease(t *testing.T) {
	t.Parallel()
	upgradeFrom(t, secondRelease, cluster.Options{ShippedDelay: true, Workloads: true}, pendingWork, runningPods(true), storedState, asleep)
}

func upgradeFrom(t *testing.T, commit string, opts cluster.Options, groups ...map[string]scenario) {
	release, err := toolchain.ReleaseAt(t.Context(), commit)
	must(t, err)
	env := &kit.Env{}
	env.Cluster, err = cluster.Start(t.Context(), opts)
	must(t, err)
	t.Cleanup(env.Stop)
	env.Installation, err = env.InstallFrom(t.Context(), release.Root)
	must(t, err)
	old := env.StartController(t, cluster.ControllerOptions{Binary: release.Binary})

	all := map[string]kit.Scenario{}
	for _, scenarios := range groups {
		for name, run := range scenarios {
			all[name] = func(t *testing.T, upgrade func(writes func())) { run(t, env, upgrade) }
		}
	}
	kit.SideBySide(t, all, func() { must(t, old.Stop()) }, func() { upgradeToCheckout(t, env) })
}

// upgradeToCheckout returns when the new controller has acted on all that it found.
func upgradeToCheckout(t *testing.T, env *kit.Env) {
	installation, err := env.Install(t.Context())
	must(t, err)
	env.Installation = installation
	env.Controller = env.StartController(t, cluster.ControllerOptions{Args: []string{
		// A release has an image of its own, although the checkout may not have its tag yet.
		"--placeholder-image=servicepods:upgraded",
		// Under a rate limit, Settle's sentinel would overtake the replacement of a pod.
		"--create-rate=0",
		// Pending work takes the way that it does by default, without the minute.
		"--deletion-delay=1s",
	}})
	// The first sentinel may be reconciled ahead of the Services found at the
	// start. The second one's create delay begins after all of theirs.
	ns := env.Namespace(t)
	ns.Settle()
	ns.Settle()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
