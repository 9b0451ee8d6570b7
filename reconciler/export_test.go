package reconciler

import (
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/events"
	"k8s.io/utils/clock"

	"servicepods.io/servicepods/internal/plan"
	"servicepods.io/servicepods/internal/state"
)

// The model is in a package of its own, since it has its own types for a Service,
// a pod and so on. These stand for what Setup wires up.

type Reconciler = reconciler

// NewLeader returns a reconciler that has inherited the cluster. It runs each job within
// its pass, so that a history depends on nothing but its seed.
func NewLeader(planner *plan.Planner, cluster *state.Cluster, client apiClient, clock clock.PassiveClock, enqueue func(string)) *Reconciler {
	r := newReconciler(planner, cluster, client, &events.FakeRecorder{}, clock)
	r.enqueue, r.spawn = enqueue, func(job func()) { job() }
	r.inherit(enqueue)
	return r
}

func (r *reconciler) Changed(namespace string, keys sets.Set[state.Key]) { r.changed(namespace, keys) }
