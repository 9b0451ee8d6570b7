package snapshot

import (
	"servicepods.io/servicepods/internal/diagnosis"
	"servicepods.io/servicepods/internal/plan"
)

// Diagnosis is the plan's, worked out afresh, with the user's own right to see pods.
// Where the controller knows better, it is the stored one: the user may not read the
// workloads, a crash loop has only paused, or the holder is being refused.
func (s *Snapshot) Diagnosis(p plan.Plan) diagnosis.Diagnosis {
	fresh, stored := p.Diagnosis.At(s.Time), plan.Stored(p.Service.Serving)
	known := diagnosis.Diagnosis{Serving: stored.Ready, Reason: diagnosis.Reason(stored.Reason), Message: stored.Text}
	// OnDemand may be the default of a controller whose settings the user may not read.
	mayBeAsleep := p.Asleep() || fresh.Reason == diagnosis.ScaledToZero && s.Settings.Source == Forbidden
	switch {
	case stored == plan.Backing{}, fresh.Reason == known.Reason:
	case s.Time.Before(fresh.DoubtedUntil):
		known.Subject = fresh.Subject
		return known
	case mayBeAsleep && !p.Holding.Joined && known.Reason == diagnosis.WakeBlocked:
		return known
	case fresh.Serving:
	case s.incomplete && stored.Ready:
		return diagnosis.Diagnosis{Serving: true}
	case s.incomplete:
		return known
	}
	return fresh
}
