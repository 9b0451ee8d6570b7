package reconciler

import (
	"time"

	"servicepods.io/servicepods/internal/plan"
)

const (
	// passingWait is how long conditions that are only on their way are left unwritten.
	// The next ones often replace them sooner.
	passingWait = time.Second
	// longestPassingWait is how long they give way to the creation of the namespace's pods.
	longestPassingWait = 30 * time.Second
)

// conditionTimer holds back the write of a Service's conditions.
type conditionTimer struct {
	repair[plan.Conditions]
	// passingSince is zero unless the conditions to write are passing ones.
	passingSince time.Time
}

func (c *conditionTimer) start(p plan.Plan, desired plan.Conditions, outdated bool, now time.Time) {
	if outdated {
		c.noteNeeded(desired, now)
	}
	switch {
	case !outdated || !p.Passing(desired):
		c.passingSince = time.Time{}
	case c.passingSince.IsZero():
		c.passingSince = now
	}
}

// dueAt is in the past for conditions that may be written. In a burst the API server
// is the limit, so while pods are being created in the namespace, they go first.
func (c *conditionTimer) dueAt(desired plan.Conditions, creating bool, now time.Time) time.Time {
	at, waited := c.notBefore(desired), now.Sub(c.passingSince)
	switch {
	case c.passingSince.IsZero(), at.After(now):
	case waited < passingWait:
		return c.passingSince.Add(passingWait)
	case creating && waited < longestPassingWait:
		// Doubling keeps a thousand Services from being planned again each second.
		return c.passingSince.Add(min(2*waited, longestPassingWait))
	}
	return at
}
