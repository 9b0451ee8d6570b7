package plan

import (
	"cmp"
	"slices"
	"time"

	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/state"
)

// A workload replaces each pod that a sweep deletes under the policy All. A sweep
// that takes several passes, or outlives a restart, would chase the replacements,
// and a blocked one would never stop. So a sweep has a cutoff, and spares the pods
// that were created after it. For a deletion that is the deletionTimestamp. For a
// selector change it is stored on the Service before the first such pod is deleted.

// storedCutoff returns false if there is none yet, or it cannot be read.
func storedCutoff(service *state.Service) (time.Time, bool) {
	if service.Terminating() {
		return service.Deleted, true
	}
	cutoff, err := time.Parse(time.RFC3339, service.Marks.Cutoff)
	return cutoff, err == nil
}

// deletesOwnedPods reports whether the sweep can cause replacements.
func (s Sweep) deletesOwnedPods() bool {
	return slices.ContainsFunc(s.Delete, func(v Verdict) bool { return v.Pod.Owner.Exists() })
}

// MarksToBegin returns the marks that must be stored before the sweep's
// deletions, or false if the Service has them already.
//
// The cutoff is the creation of the newest pod that the sweep found. That time
// is the API server's, so our own clock need not agree with it.
func (s Sweep) MarksToBegin(service *state.Service) (marks.Marks, bool) {
	if _, stored := storedCutoff(service); stored || !s.deletesOwnedPods() {
		return marks.Marks{}, false
	}
	newest := slices.MaxFunc(slices.Concat(s.Delete, s.Spare), func(a, b Verdict) int { return cmp.Compare(a.Pod.Created, b.Pod.Created) })
	begun := service.Marks
	begun.Cutoff = newest.Pod.Created.Time().Format(time.RFC3339)
	return begun, true
}

// HeldUntil returns the moment before which the sweep must delete nothing, or
// false if it may go ahead now. Timestamps have whole seconds, so a replacement
// can be told from the pod that it replaces only once the cutoff's second is over.
func (s Sweep) HeldUntil(service *state.Service, now time.Time) (time.Time, bool) {
	cutoff, stored := storedCutoff(service)
	until := cutoff.Add(time.Second)
	// A longer wait means a wrong clock or an edited annotation, and would not help.
	const longest = 2 * time.Second
	return until, stored && s.deletesOwnedPods() && now.Before(until) && until.Sub(now) <= longest
}
