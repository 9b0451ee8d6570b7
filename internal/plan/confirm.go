package plan

import (
	"slices"

	"servicepods.io/servicepods/internal/state"
)

// Reads says which objects must be read from the API server, and found as the
// cache has them, before writes that cannot be undone. A Sweep has reads of its own.
type Reads struct {
	Service, Namespace bool
}

// ReadsBefore returns the reads that must precede a step and the deletion of pods of ours.
func (p *Planner) ReadsBefore(namespace *state.Namespace, step Step, withdraw []Verdict) Reads {
	stopsProgram := slices.ContainsFunc(withdraw, func(v Verdict) bool { return !v.Pod.Placeholder })
	return Reads{
		// A user's program must outlive an orphaning that the cache has not seen. Even
		// a terminating Service can be deleted again, with another cascade.
		Service: stopsProgram,
		// Leaving drops the old selector, which no enrollment could bring back if the
		// namespace has in fact joined, or opted in again.
		Namespace: outByLabel(namespace, &p.Settings) && (stopsProgram || step == Leave),
	}
}

// Recheck is what a verdict on a pod of ours is worth once the pod has changed.
type Recheck int

// The outcomes of RecheckWithdrawal.
const (
	// StillDue means that the new version is to be deleted.
	StillDue Recheck = iota
	// NoLongerOurs means that nothing is left to delete.
	NoLongerOurs
	// PlanAgain means that the change may save the pod.
	PlanAgain
)

// RecheckWithdrawal judges the live version of a pod of ours that was judged from
// the cache. A starting pod changes faster than the cache follows, and nearly
// always in ways that do not matter.
func RecheckWithdrawal(judged, live *state.Pod) Recheck {
	switch {
	case live.UID != judged.UID, live.Terminating, live.CreatedFor != judged.CreatedFor:
		return NoLongerOurs
	case live.Owner != judged.Owner && !live.Placeholder:
		return PlanAgain
	}
	return StillDue
}
