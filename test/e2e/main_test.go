// Package e2e tests the real binary against a real API server, through the
// shipped manifests.
//
// Tests that stop the controller, change its flags or read its counters are not
// parallel. Go runs those first, while the cluster is nearly empty.
package e2e

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"servicepods.io/servicepods/test/cluster"
	"servicepods.io/servicepods/test/kit"
)

const (
	backed   = metav1.ConditionTrue
	unbacked = metav1.ConditionFalse
)

var env kit.Env

// quick keeps some delay, so that a pod written just before its Service is seen in time.
var quick = []string{"--create-delay=300ms", "--create-rate=0"}

func TestMain(m *testing.M) {
	// The tests mostly wait, so the default of one for each core leaves the machine idle.
	if err := flag.Set("test.parallel", "10"); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	env.Main(m, kit.Options{Controller: cluster.ControllerOptions{Args: quick}})
}

// runWith replaces the controller with one that has these flags, until the test ends.
func runWith(t *testing.T, flags ...string) *cluster.Controller {
	t.Helper()
	env.Outage(t)
	return env.StartController(t, cluster.ControllerOptions{Args: append(slices.Clone(quick), flags...)})
}

// A scenario prepares its namespace, passes the steps under test to during, once,
// and then looks at the outcome.
type scenario func(t *testing.T, ns *kit.Namespace, during func(steps func()))

// whileUp runs the scenarios in parallel, with nothing amiss.
func whileUp(t *testing.T, scenarios map[string]scenario) {
	for name, run := range scenarios {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			run(t, env.Namespace(t), func(steps func()) { steps() })
		})
	}
}

// whileDown runs the scenarios side by side, with all their steps in one outage.
func whileDown(t *testing.T, scenarios map[string]scenario) {
	all := map[string]kit.Scenario{}
	for name, run := range scenarios {
		all[name] = func(t *testing.T, during func(steps func())) { run(t, env.Namespace(t), during) }
	}
	var end func()
	kit.SideBySide(t, all, func() { end = env.Outage(t) }, func() { end() })
}

func hasMutatingPolicy() bool { return env.Version >= 36 }
