package reconciler

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"servicepods.io/servicepods/internal/plan"
	"servicepods.io/servicepods/internal/state"
)

// scheduleTimer holds back the writes to a namespace's scheduled pods.
type scheduleTimer struct {
	// written hides the version of each pod that we have replaced, until the cache has the next.
	written map[types.UID]string
	refusedPods
}

func (t *scheduleTimer) due(seen plan.Schedules, namespace *state.Namespace, now time.Time) writes {
	due := writes{target: target{namespace: namespace}, refused: t.refused, retryRefused: !now.Before(t.retry.until)}
	waits := func(v plan.Verdict) bool {
		return t.written[v.Pod.UID] == v.Pod.ResourceVersion || t.refused.Has(v.Pod.UID) && !due.retryRefused
	}
	if !due.retryRefused {
		due.deletionsHeld = true
		due.requeue.noLaterThan(t.retry.until)
	}
	due.cancel = slices.DeleteFunc(slices.Clone(seen.Cancel), waits)
	for _, verdict := range seen.Pending {
		switch at := verdict.Pod.Schedule.Time; {
		case now.Before(at):
			due.requeue.noLaterThan(at)
		case !waits(verdict):
			due.sweep.Delete = append(due.sweep.Delete, verdict)
		}
	}
	return due
}

func (t *scheduleTimer) record(seen plan.Schedules, due writes, done result, now time.Time) (reconcile.Result, error) {
	written := map[types.UID]string{}
	for _, verdict := range slices.Concat(seen.Pending, seen.Cancel) {
		if t.written[verdict.Pod.UID] == verdict.Pod.ResourceVersion {
			written[verdict.Pod.UID] = verdict.Pod.ResourceVersion
		}
	}
	for _, verdict := range done.pods.accepted {
		written[verdict.Pod.UID] = verdict.Pod.ResourceVersion
	}
	t.written = written
	t.refusedPods.record(done.pods, now)
	if done.pods.conflicted {
		// The cache is behind, and each try costs a list.
		due.requeue.noLaterThan(now.Add(cacheLag))
	}
	return due.requeue.after(done.err, done.pods.outOfTime || len(done.pods.refused) > 0, now)
}
