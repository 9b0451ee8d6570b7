package state

import "servicepods.io/servicepods/internal/marks"

// `kubectl rollout undo` and `kubectl replace` rewrite all of a workload's annotations, which
// drops the mark of a sleep or brings back an older one. The Index remembers what it had seen.

// LostSleep returns the mark that a workload had while asleep, if nothing on it says so any more.
func (ix *Index) LostSleep(w *Workload) (marks.Sleep, bool) {
	mark, lost := ix.lostSleeps[w.Key()]
	return mark, lost
}

// noteLostSleep is told of each change to a record. Either may be nil.
func (ix *Index) noteLostSleep(old, updated Record) {
	before, existed := old.(*Workload)
	if !existed {
		return
	}
	mark, lost := ix.LostSleep(before)
	delete(ix.lostSleeps, before.Key())
	if !lost && before.IsAsleep() {
		mark, lost = *before.Sleeper.Asleep, true
	}
	if after, exists := updated.(*Workload); lost && exists && after.Sleeper != nil && after.Sleeper.UID == before.Sleeper.UID && !after.accountsFor(mark) {
		if ix.lostSleeps == nil {
			ix.lostSleeps = map[Key]marks.Sleep{}
		}
		ix.lostSleeps[before.Key()] = mark
	}
}

// accountsFor reports whether the workload shows this sleep or a later one, its end, or the
// scale-down that has taken over its count.
func (w *Workload) accountsFor(sleep marks.Sleep) bool {
	shows := func(mark *marks.Sleep) bool { return mark != nil && !mark.Since.Before(sleep.Since) }
	return shows(w.Sleeper.Asleep) || shows(w.Sleeper.Woken) || w.IsScaledDown()
}
