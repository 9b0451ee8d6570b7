package kit

import (
	"sync"
	"testing"
)

// A Scenario prepares, calls during once, and then looks at the outcome.
type Scenario func(t *testing.T, during func(steps func()))

// SideBySide takes all the scenarios, as subtests, through one interruption. It
// calls stop when all have prepared, then lets them take their steps, and calls
// start when all have done so.
func SideBySide(t *testing.T, scenarios map[string]Scenario, stop, start func()) {
	var prepared, stepped, finished sync.WaitGroup
	stopped, started := make(chan struct{}), make(chan struct{})
	// If stop or start ends the test, the scenarios must not wait for it.
	failed := make(chan struct{})
	prepared.Add(len(scenarios))
	stepped.Add(len(scenarios))
	for name, run := range scenarios {
		// Not t.Parallel: its limit would leave some scenarios waiting for the others.
		finished.Go(func() {
			donePreparing, doneStepping := sync.OnceFunc(prepared.Done), sync.OnceFunc(stepped.Done)
			defer doneStepping() // a scenario may fail early, or not match -run
			defer donePreparing()
			t.Run(name, func(t *testing.T) {
				await := func(stage <-chan struct{}) {
					select {
					case <-stage:
					case <-failed:
						t.Fatal("the controller could not be stopped or started")
					}
				}
				run(t, func(steps func()) {
					donePreparing()
					await(stopped)
					steps()
					doneStepping()
					await(started)
				})
			})
		})
	}
	defer finished.Wait()
	defer close(failed)
	prepared.Wait()
	stop()
	close(stopped)
	stepped.Wait()
	start()
	close(started)
	finished.Wait()
}
