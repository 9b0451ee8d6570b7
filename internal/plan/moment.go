package plan

import "time"

// Moment is what a plan is told beyond the records: the time, and what the reconciler
// remembers. A restart forgets all of it, which only makes a wait begin again.
type Moment struct {
	Now time.Time
	// Facts are those of the last plan for the same object.
	Facts Facts
	// Refusal describes the API server's last refusal of an action, or returns "".
	Refusal func(Action) string
	// LastCreation is when we last created a pod in the namespace.
	LastCreation time.Time
	// Holders is that of the Namespace's last plan.
	Holders Holders
}

// Holders is what a Namespace's plan tells its Services' plans, beyond what the records show.
type Holders struct {
	// Refusal describes the API server's last refusal to create one.
	Refusal string
	Phase   Phase
	// RecentSleep is the Environment's.
	RecentSleep time.Time
}

func (m Moment) refusal(a Action) string {
	if m.Refusal == nil {
		return ""
	}
	return m.Refusal(a)
}

// Facts says since when each has held, in every plan without a break.
type Facts map[fact]time.Time

// fact is something that a rule times. A different detail starts the time afresh.
type fact struct {
	kind   factKind
	detail string
}

type factKind int

const (
	selectorPending factKind = iota
	deletionPending
	selectorNeedsPod
	podWanted
	podMissing
	sliceMissing
	portsAnnounced
	workloadHasNoPods
	diagnosisMayWorsen
	runsAgain
	conditionsTransient
	noActivity
	watchedInVain
	holderInPlace
)

// since notes that a fact holds, and returns when it was first seen. A fact that a
// plan does not note is forgotten.
func (p *Plan) since(kind factKind, detail string) time.Time {
	f := fact{kind, detail}
	first, known := p.at.Facts[f]
	if !known {
		first = p.at.Now
	}
	if p.Facts == nil {
		p.Facts = Facts{}
	}
	p.Facts[f] = first
	return first
}

// hasHeld notes that a fact holds, and reports whether it has for this long.
func (p *Plan) hasHeld(kind factKind, detail string, d time.Duration) bool {
	return p.hasPassed(p.since(kind, detail).Add(d))
}

// hasEnded is hasPassed for the end of a wait that a node has timed. Its clock may be
// ahead of ours, so the wait also ends when we have seen the whole length of it.
func (p *Plan) hasEnded(kind factKind, end time.Time, length time.Duration) bool {
	return p.hasPassed(end) || p.hasHeld(kind, end.String(), length)
}

// hasPassed reports whether a time has come. If not, the plan is made again then.
func (p *Plan) hasPassed(t time.Time) bool {
	if !p.at.Now.Before(t) {
		return true
	}
	if p.Recheck.IsZero() || t.Before(p.Recheck) {
		p.Recheck = t
	}
	return false
}
