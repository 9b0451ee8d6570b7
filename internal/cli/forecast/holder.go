package forecast

import (
	"servicepods.io/servicepods/internal/labelset"
	"servicepods.io/servicepods/internal/plan"
)

// recordHolder records an action on a holder or on its slice. One on the pod is for no Service.
func (w *world) recordHolder(a plan.Action) {
	switch a.Verb {
	case plan.Create:
		w.record("", Action{Verb: Create, Labels: labelset.From(a.NewPod.Labels), Message: "a holder for the Services that are under OnDemand"})
	case plan.Retire:
		w.recordOn(a, Action{Message: "it is out of date, and ends with its last connection"})
	case plan.Unjoin:
		w.record(a.For, Action{Verb: Verb(a.Verb), Message: "the holder stops being an endpoint"})
	default:
		w.carryOutOn(a)
	}
}

// concludeHeld records how a settled Service stands with the holder.
func (w *world) concludeHeld(p plan.Plan) {
	switch name, holding := p.Service.Name, p.Holding; {
	case holding.Obstacle != plan.Why{}:
		w.record(name, Action{Verb: None, Reason: holding.Obstacle.Reason, Message: "no holder: " + holding.Obstacle.Text})
	case holding.Wanted && !holding.Joined:
		w.record(name, Action{Verb: Verb(plan.Join), Message: "the namespace's holder becomes an endpoint"})
	case holding.Wanted:
		w.record(name, Action{Verb: None, Reason: plan.NotNeeded, Message: "no pod: the namespace's holder answers"})
	default:
		w.record(name, Action{Verb: None, Reason: plan.NotNeeded, Message: "no pod: the holder joins once the application is at zero"})
	}
}
