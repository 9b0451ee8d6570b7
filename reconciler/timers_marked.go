package reconciler

import (
	"time"

	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"servicepods.io/servicepods/internal/plan"
	"servicepods.io/servicepods/internal/state"
)

// markedTimer holds back the writes to a namespace's marked workloads.
type markedTimer struct{ refusedPods }

func (t *markedTimer) due(seen plan.Scalings, namespace *state.Namespace, now time.Time) writes {
	due := writes{target: target{namespace: namespace}, refused: t.refused, retryRefused: !now.Before(t.retry.until)}
	for _, one := range seen {
		switch scale := one.Workload.Scale; {
		case one.Action == plan.ScaleDown && now.Before(scale.Schedule.Time):
			due.requeue.noLaterThan(scale.Schedule.Time)
		case t.refused.Has(scale.UID) && !due.retryRefused:
			due.deletionsHeld = true
			due.requeue.noLaterThan(t.retry.until)
		case len(due.scalings) > 0 && due.scalings[len(due.scalings)-1].Workload == one.Workload:
			// A second write would name the version that the first replaces.
		default:
			due.scalings = append(due.scalings, one)
		}
	}
	return due
}

func (t *markedTimer) record(due writes, done result, now time.Time) (reconcile.Result, error) {
	t.refusedPods.record(done.pods, now)
	// If the live objects called for less than the cache did, and then change back,
	// the cache may never show a difference.
	due.requeue.noLaterThan(now.Add(cacheLag))
	return due.requeue.after(done.err, done.pods.incomplete(), now)
}
