package reconciler

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"servicepods.io/servicepods/internal/labelset"
	"servicepods.io/servicepods/internal/plan"
)

// deletionTimer holds back the deletion of pods, and the rest of a sweep.
type deletionTimer struct {
	// accepted hides the pods of ours that we have deleted, until the cache shows them going.
	accepted []types.UID

	refusedPods

	// cleanup is the change that the Service awaits, whose sweep is due from sweepAt.
	cleanup cleanup
	sweepAt time.Time
	// stalled holds back a sweep and a step that came to nothing. A checkpoint is an
	// event, so the queue's back-off would not.
	stalled backoff
	// swept is the old selector, if its pods are dealt with and the marks could not say so.
	swept string

	// finished is the last pod of ours that was seen to have finished.
	finished types.UID
	restart  backoff
}

// cleanup tells one deletion or selector change from the next.
type cleanup struct {
	pending, terminating bool
	selector             labelset.Set
}

// refusedPods backs off from the pods and workloads to which a write was refused.
type refusedPods struct {
	refused sets.Set[types.UID]
	retry   backoff
	// refusal describes the last one, until every write has been accepted.
	refusal string
}

func (r *refusedPods) record(done podResults, now time.Time) {
	switch {
	case done.allAccepted:
		*r = refusedPods{}
	case len(done.refused) > 0:
		r.refused, r.refusal = sets.New(done.refused...).Union(r.refused), done.refusal
		r.retry.extend(deletionRetries, now)
	}
}

func (d *deletionTimer) start(p plan.Plan, now time.Time) {
	switch awaited := (cleanup{p.Service.AwaitsCleanup(), p.Service.Terminating(), p.Service.Selector}); {
	case !awaited.pending && p.Step == plan.Stay:
		d.cleanup, d.sweepAt, d.stalled = cleanup{}, time.Time{}, backoff{}
	case awaited != d.cleanup:
		d.cleanup, d.sweepAt, d.stalled = awaited, now.Add(p.Sweep.Settle), backoff{}
	}
	if p.Step != plan.Advance || p.Service.Marks.Original != d.swept {
		d.swept = ""
	}
	d.accepted = slices.DeleteFunc(d.accepted, func(uid types.UID) bool {
		return !slices.ContainsFunc(p.Withdraw, func(v plan.Verdict) bool { return v.Pod.UID == uid })
	})
	for _, verdict := range p.Withdraw {
		if verdict.Reason == plan.Finished && verdict.Pod.UID != d.finished {
			d.finished = verdict.Pod.UID
			d.restart.extend(podRestarts, now)
		}
	}
}

// due adds the deletions to writes that say already whether the pod is to be created.
func (d *deletionTimer) due(p plan.Plan, due writes, now time.Time) writes {
	for _, verdict := range p.Withdraw {
		switch {
		case slices.Contains(d.accepted, verdict.Pod.UID):
		case p.Settles(verdict) && now.Before(d.sweepAt):
		case verdict.Reason == plan.OutOfDate && p.Create && len(due.create) == 0:
			// It serves until its successor's turn, which can be minutes away after an
			// upgrade that outdates every placeholder.
		case verdict.Reason == plan.Finished && now.Before(d.restart.until):
			// A finished pod holds its name. Keeping it delays the next attempt whatever
			// events arrive, and leaves its logs to be read.
			due.requeue.noLaterThan(d.restart.until)
		default:
			due.withdraw = append(due.withdraw, verdict)
		}
	}

	due.refused, due.retryRefused = d.refused, !now.Before(d.retry.until)
	due.sweepBegan = d.sweepAt
	var left []types.UID
	for _, verdict := range slices.Concat(due.withdraw, p.Sweep.Delete, p.Sweep.Unscheduled(d.sweepAt)) {
		left = append(left, verdict.Pod.UID)
	}
	for _, one := range p.Sweep.WorkloadWrites(d.sweepAt) {
		left = append(left, one.Workload.Scale.UID)
	}
	// Once a user takes a way out, such as keep, nothing is left and nothing is held.
	onlyRefusedLeft := len(left) > 0 && d.refused.HasAll(left...)
	until, sweepHeld := p.Sweep.HeldUntil(p.Service, now)
	switch {
	case onlyRefusedLeft && !due.retryRefused:
		due.withdraw, due.deletionsHeld = nil, true
		due.requeue.noLaterThan(d.retry.until)
	case p.Step == plan.Advance && now.Before(d.sweepAt):
		due.deletionsHeld = true
		due.requeue.noLaterThan(d.sweepAt)
	case p.Step != plan.Stay && now.Before(d.stalled.until):
		due.deletionsHeld = true
		due.requeue.noLaterThan(d.stalled.until)
	case d.swept != "":
		// Pods that have the old labels by now came later, and stay.
	case sweepHeld:
		due.deletionsHeld = true
		due.requeue.noLaterThan(until)
	default:
		due.sweep = p.Sweep
	}
	return due
}

func (d *deletionTimer) record(due writes, done result, now time.Time) {
	for _, verdict := range done.pods.accepted {
		if verdict.Pod.CreatedFor != "" {
			d.accepted = append(d.accepted, verdict.Pod.UID)
		}
	}
	d.refusedPods.record(done.pods, now)
	switch {
	case done.marked, done.cutoffStored:
		d.stalled = backoff{}
	case done.marksRefused, due.checkpointed && done.pods.answered == 0:
		d.stalled.extend(stalledRetries, now)
	}
	if done.marksRefused && done.pods.allAccepted && due.step == plan.Advance {
		d.swept = due.service.Marks.Original
	}
}
