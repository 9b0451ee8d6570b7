package faults

import (
	"context"
	"flag"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"servicepods.io/servicepods/test/cluster"
	"servicepods.io/servicepods/test/proxy"
)

var (
	soakOperations = flag.Int64("soak.operations", 600, "least number of writes that the soak's users make")
	soakKills      = flag.Int64("soak.kills", 8, "least number of times that the soak kills the controller")
	soakSeed       = flag.Uint64("soak.seed", 1, "seed of the soak's choices")
)

const soakNamespaces, sleepingNamespaces = 16, 4

// TestSoak has users make bursts of random changes, each in a namespace of their
// own, while the controller is killed at one write after another. After each
// burst the namespace must come to the rest that the rules describe. At the end,
// every version of every Service, pod and Deployment is replayed and audited.
//
// The seed fixes what each user tries, but not how that interleaves with the controller.
func TestSoak(t *testing.T) {
	started := time.Now()
	history := record(t)
	grantScaling(t)
	via, args := newProxy(t), slices.Concat(prompt, scaling)
	// Not env.StartController, which on a failure would print a hundred logs.
	replica, err := env.Installation.StartController(t.Context(), cluster.ControllerOptions{Args: args, Via: via})
	must(t, err)
	t.Cleanup(func() {
		for _, replica := range env.Installation.Replicas() {
			replica.Kill()
		}
	})

	var operations, kills atomic.Int64
	var users []*user
	for i := range uint64(soakNamespaces) {
		users = append(users, newUser(t, history, rand.New(rand.NewPCG(*soakSeed, i))))
	}
	var current atomic.Pointer[cluster.Controller]
	current.Store(replica)
	var sleepers []*sleeper
	for i := range uint64(sleepingNamespaces) {
		sleepers = append(sleepers, newSleeper(t, rand.New(rand.NewPCG(*soakSeed, soakNamespaces+1+i)), &current))
	}
	// busy ends when the users have finished, or one of them has given up.
	busy, finish := context.WithCancel(t.Context())
	var running sync.WaitGroup
	repeat := func(namespace string, round func() error) {
		running.Go(func() {
			for busy.Err() == nil && (operations.Load() < *soakOperations || kills.Load() < *soakKills) {
				if err := round(); err != nil {
					t.Errorf("namespace %s: %v", namespace, err)
					finish()
				}
			}
		})
	}
	for _, u := range users {
		repeat(u.Name, func() error { return u.round(t.Context(), &operations) })
	}
	for i, s := range sleepers {
		// The first is left in peace, so that even a short run has a sleep and a wake.
		repeat(s.Name, func() error { return s.round(t.Context(), &operations, i) })
	}
	go func() { running.Wait(); finish() }()
	defer running.Wait()
	defer finish()

	random := rand.New(rand.NewPCG(*soakSeed, soakNamespaces))
	for kills.Load() < *soakKills && busy.Err() == nil {
		due, stored := (kills.Load()+1)**soakOperations/(*soakKills+1), random.IntN(2) == 0
		// A sleep needs one leader for 3 s. On a fast machine, none would otherwise live that long.
		spared, rested := kills.Load()%5 == 4, restFromNow(sleepers)
		if killWhen(busy, via, replica, stored, func() bool { return operations.Load() >= due && (!spared || rested()) }) {
			if kills.Add(1)%10 == 0 {
				t.Logf("%d operations, %d kills", operations.Load(), kills.Load())
			}
			replica, err = env.Installation.StartController(t.Context(), cluster.ControllerOptions{Args: args, Via: via, NoWait: true})
			must(t, err)
			current.Store(replica)
		}
	}
	running.Wait()

	var total tally
	versions := history.stop(t)
	for _, u := range users {
		audit(t, u, versions[u.Name], &total)
	}
	for _, s := range sleepers {
		s.audit(t, versions[s.Name], &total)
	}
	t.Logf("seed %d on Kubernetes %s: %d operations and %d kills in %s", *soakSeed, env.Version, operations.Load(), kills.Load(), time.Since(started).Round(time.Second))
	t.Logf("the controller finished %d sweeps, deleted %d pods of others and created %d of its own", total.sweeps, total.deletions, total.creations)
	t.Logf("it scheduled %d deletions and cancelled %d", total.scheduled, total.cancelled)
	t.Logf("it scaled %d Deployments down, restored %d, put %d to sleep and woke %d: %d wrongly, and %d counts were lost",
		total.scaleDowns, total.restores, total.sleeps, total.wakes, total.wrongScalings, total.lostCounts)
	t.Logf("%d wrong deletions, %d missed deletions, %d duplicates, %d stuck finalizers", total.wrong, total.missed, total.duplicates, total.stuck)
	if total.sweeps == 0 || total.deletions == 0 || total.creations == 0 || total.scaleDowns == 0 || total.wakes == 0 {
		t.Error("the run was too small to show anything")
	}
}

// killWhen kills the replica at its first write once due holds, after the write
// is stored or before. It returns false if ctx ends first.
func killWhen(ctx context.Context, via *proxy.Proxy, replica *cluster.Controller, stored bool, due func() bool) bool {
	var struck atomic.Bool
	defer via.Intercept(func(call *proxy.Call) {
		if !call.IsWrite() || call.Resource == "events" || !due() || struck.Swap(true) {
			return
		}
		if stored {
			call.Forward()
		}
		replica.Kill()
		call.Drop()
	})()
	select {
	case <-replica.Exited():
	case <-ctx.Done():
	}
	if !replica.Running() && !struck.Load() {
		<-ctx.Done() // it died by itself, and the users will say so
	}
	return struck.Load()
}
