// Package workloads tests sleep and the policies ScaleDown and OnDemand on a real API server,
// through the shipped manifests with workloads.enabled.
//
// Tests that stop the controller or read its counters are not parallel.
package workloads

import (
	"flag"
	"testing"

	"servicepods.io/servicepods/test/cluster"
	"servicepods.io/servicepods/test/kit"
)

var env kit.Env

// quick keeps some delay, so that a workload written just before its Service is seen in time.
var quick = []string{"--create-delay=300ms", "--create-rate=0"}

func TestMain(m *testing.M) {
	// The tests mostly wait, so the default of one for each core leaves the machine idle.
	if err := flag.Set("test.parallel", "10"); err != nil {
		panic(err)
	}
	env.Main(m, kit.Options{Cluster: cluster.Options{Workloads: true}, Controller: cluster.ControllerOptions{Args: quick}})
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
