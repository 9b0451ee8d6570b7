package reconciler

import (
	"math"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"servicepods.io/servicepods/internal/plan"
)

// backlogPoll is how often a namespace that has only a backlog looks for a spare turn.
// The limiter saves up a second's turns, so none is lost.
const backlogPoll = time.Second

func newLimiter(perSecond float64) *rate.Limiter {
	if perSecond == 0 {
		return rate.NewLimiter(rate.Inf, passSize)
	}
	return rate.NewLimiter(rate.Limit(perSecond), int(math.Ceil(min(perSecond, 1000))))
}

// turns is one namespace's share of --create-rate. A namespace reserves one turn at a time,
// so namespaces take turns. A backlog reserves none, and so gives way to all of them.
type turns struct {
	limiter  *rate.Limiter
	reserved bool
	// nextTry is when the reserved turn comes, or else when to look for one again.
	nextTry time.Time
}

// onOffer returns how many of the Services that await a turn may get one now.
func (t *turns) onOffer(now time.Time) int {
	if now.Before(t.nextTry) {
		return 0
	}
	return t.limiter.Burst()
}

// take reports whether a pod may be created now, and uses up a turn if so.
func (t *turns) take(now time.Time, backlog bool) bool {
	switch {
	case t.reserved:
	case !backlog:
		t.reserved, t.nextTry = true, now.Add(t.limiter.ReserveN(now, 1).DelayFrom(now))
	case t.limiter.AllowN(now, 1):
		return true
	default:
		t.nextTry = now.Add(backlogPoll)
	}
	if now.Before(t.nextTry) {
		return false
	}
	t.reserved = false
	return true
}

// paced leaves a Create out of the due actions unless it gets a turn. A pod that is out of
// date serves until then, which can be minutes after an upgrade that outdates them all.
func (ns *namespace) paced(j job, due plan.Actions, now time.Time) plan.Actions {
	m := ns.memories[j.key]
	if m == nil {
		m = &memory{} // A holder is never backlog: all its namespace's Services may wait for it.
	}
	if !j.Actions.Has(plan.Create) {
		m.inherited = false
		return due
	}
	m.inherited = m.inherited && !j.Service.AwaitsCleanup()
	if i := slices.IndexFunc(due, func(a plan.Action) bool { return a.Verb == plan.Create }); i >= 0 {
		backlog := m.inherited || ns.ledger.isRetry(due[i])
		if ns.turns.take(now, backlog) {
			m.inherited = false
			return due
		}
		ns.agenda.put(item{key: j.key, inLine: j.waitingSince(), backlog: backlog})
	}
	return due.Where(func(a plan.Action) bool { return a.Verb != plan.Create && a.Reason != plan.OutOfDate })
}
