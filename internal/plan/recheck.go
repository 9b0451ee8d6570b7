package plan

import (
	"servicepods.io/servicepods/internal/state"
)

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
