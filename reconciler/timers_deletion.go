package reconciler

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"servicepods.io/servicepods/internal/plan"
)

// deletionTimer holds back the deletion of pods.
type deletionTimer struct {
	// accepted hides the pods of ours that we have deleted, until the cache shows them going.
	accepted []types.UID

	refused sets.Set[types.UID]
	retry   backoff
	// refusal describes the last one, until every deletion has been accepted.
	refusal string

	// finished is the last pod of ours that was seen to have finished.
	finished types.UID
	restart  backoff
}

func (d *deletionTimer) start(p plan.Plan, now time.Time) {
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
		case verdict.Reason == plan.OutOfDate && p.Create && due.pod == nil:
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
	left := slices.Concat(due.withdraw, p.Sweep.Delete)
	// Once a user takes a way out, such as keep, nothing is left and nothing is held.
	onlyRefusedLeft := len(left) > 0 && !slices.ContainsFunc(left, func(v plan.Verdict) bool { return !d.refused.Has(v.Pod.UID) })
	until, sweepHeld := p.Sweep.HeldUntil(p.Service, now)
	switch {
	case onlyRefusedLeft && !due.retryRefused:
		due.withdraw, due.deletionsHeld = nil, true
		due.requeue.noLaterThan(d.retry.until)
	case sweepHeld:
		due.deletionsHeld = true
		due.requeue.noLaterThan(until)
	default:
		due.sweep = p.Sweep
	}
	return due
}

func (d *deletionTimer) record(done deletions, now time.Time) {
	for _, verdict := range done.accepted {
		if verdict.Pod.CreatedFor != "" {
			d.accepted = append(d.accepted, verdict.Pod.UID)
		}
	}
	switch {
	case done.allAccepted:
		d.refused, d.retry, d.refusal = nil, backoff{}, ""
	case len(done.refused) > 0:
		d.refused, d.refusal = sets.New(done.refused...).Union(d.refused), done.refusal
		d.retry.extend(deletionRetries, now)
	}
}
