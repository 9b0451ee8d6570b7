package reconciler

import (
	"cmp"
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"servicepods.io/servicepods/internal/plan"
)

// confirmedFor is how long one confirmation is acted on. A longer sweep confirms
// again, and lets other Services have the worker in between.
const confirmedFor = time.Second

// podResults is what became of a reconcile's writes to pods and workloads.
type podResults struct {
	accepted []plan.Verdict
	refused  []types.UID
	// answered counts the writes that were accepted or refused.
	answered int
	// refusal describes the first of refused.
	refusal string
	// conflicted means that a pod or a workload changed after it was judged.
	conflicted bool
	// outOfTime means that the confirmation grew too old for the rest.
	outOfTime bool
	// backingOff means that a write was left out because it was refused before.
	backingOff bool
	// allAccepted means that no pod or workload is left to write to, now or later.
	allAccepted bool
}

// incomplete reports whether a write of this reconcile has yet to be accepted.
func (r podResults) incomplete() bool {
	return len(r.refused) > 0 || r.conflicted || r.outOfTime || r.backingOff
}

// request is one write to a pod or to a workload.
type request struct {
	uid  types.UID
	send func() error
	// refused counts a refusal. It reports the first of a reconcile, and describes it.
	refused func(err error, first bool) string
}

// writePods makes the writes to pods, and those to the workloads that run them.
func (r *reconciler) writePods(ctx context.Context, due writes) podResults {
	var done podResults
	// Refused ones go last, so that they cannot use up the time of every reconcile.
	var first, retries []request
	for _, w := range append(r.podRequests(ctx, due, &done.accepted), r.workloadRequests(ctx, due)...) {
		switch {
		case !due.refused.Has(w.uid):
			first = append(first, w)
		case due.retryRefused:
			retries = append(retries, w)
		default:
			done.backingOff = true
		}
	}

	for i, w := range append(first, retries...) {
		if i > 0 && r.clock.Since(due.confirmedAt) > confirmedFor {
			done.outOfTime = true
			break
		}
		switch err := w.send(); {
		case err == nil:
			done.answered++
		case apierrors.IsNotFound(err):
		case apierrors.IsConflict(err):
			done.conflicted = true
		default:
			done.answered++
			done.refusal = cmp.Or(done.refusal, w.refused(err, len(done.refused) == 0))
			done.refused = append(done.refused, w.uid)
		}
	}
	done.allAccepted = !done.incomplete() && !due.deletionsHeld
	return done
}
