package plan

import (
	"time"

	"servicepods.io/servicepods/internal/diagnosis"
	"servicepods.io/servicepods/internal/state"
)

// Conditions is the content of our conditions on a Service.
type Conditions struct {
	Backed, Serving Backing
	// Swept and Yielded are the messages of the conditions of those names, or empty for none.
	Swept, Yielded string
}

// StoredConditions returns those that a Service has.
func StoredConditions(service *state.Service) Conditions {
	return Conditions{Stored(service.Backed), Stored(service.Serving), service.Swept, service.Yielded}
}

// Diagnosis returns the reason for a placeholder to show, or "" if the Service is serving.
func (c Conditions) Diagnosis() diagnosis.Reason {
	if c.Serving.Ready {
		return ""
	}
	return diagnosis.Reason(c.Serving.Reason)
}

// Refusals is what the reconciler knows, and no record shows, of the writes that
// the API server refuses.
type Refusals struct {
	// Create and Delete describe the last refusal of a pod write.
	Create, Delete string
	// Advance is the old selector, if its pods are dealt with and the marks could not say so.
	Advance string
	// Workload means that SuspectedBlock has lasted long enough to be believed.
	Workload bool
	// Pods means the same of the diagnosis, which then gives way to its IfItLasts.
	Pods bool
}

// Conditions returns what the Service should show, and whether that needs a write.
// A terminating Service is written only to say what holds it.
func (p Plan) Conditions(refused Refusals, now time.Time) (desired Conditions, write bool) {
	service, stored := p.Service, StoredConditions(p.Service)
	// Whoever chose a restricted Service's selector may have no right to see what it matches.
	audience := Audience(!service.Marks.Restricted)
	if audience == WithoutNames {
		p.Yielding, p.SuspectedBlock = p.Yielding.withoutNames(), p.SuspectedBlock.withoutNames()
	}
	if p.Doubts(now) && restarts(stored.Backed, p.Backed) && refused.Delete == "" {
		desired.Backed = stored.Backed
	} else {
		desired.Backed = p.backedWith(refused)
	}
	switch {
	case !p.Doubts(now):
		desired.Serving = Serving(p.diagnosisWith(refused), desired.Backed, audience)
	case audience == WithoutNames:
		desired.Serving = Serving(diagnosis.Diagnosis{Reason: diagnosis.CrashLooping}, desired.Backed, audience)
	default:
		desired.Serving = stored.Serving
	}

	original := service.Marks.Original
	if p.Step != Leave && service.AwaitsCleanup() && (original == refused.Advance || original == service.Swept) {
		desired.Swept = original
	}
	desired.Yielded = p.Yielding.Text
	if refused.Workload {
		// Once this is stored, the next plan withdraws the placeholder.
		desired.Yielded = p.SuspectedBlock.Text
	}

	outdated := desired != stored
	return desired, outdated && (!service.Terminating() || refused.Delete != "" && desired.Backed != Backing{})
}

// Passing reports whether desired conditions only say that a pod is on its way, as the
// stored ones do if there are any. Nobody waits for such a write.
func (p Plan) Passing(desired Conditions) bool {
	stored, reason := StoredConditions(p.Service), desired.Diagnosis()
	return (reason == diagnosis.Starting || reason == diagnosis.NotReady || desired.Backed.Reason == PodStarting) &&
		!desired.Backed.Ready && !stored.Backed.Ready && desired.Swept == stored.Swept && desired.Yielded == stored.Yielded &&
		!p.NameIsProvisional()
}

// restarts reports whether a change of Backed is one that each restart of a crashing container brings.
func restarts(from, to Backing) bool {
	return from != Backing{} && (to.byRealPod() || from.Reason == PodFailing && to.Reason == PodStarting)
}

func (p Plan) backedWith(refused Refusals) Backing {
	backed := p.Backed
	switch {
	case backed == Backing{}:
		return backed
	case !p.Create || refused.Create == "":
	case backed.Ready:
		backed.Text += "; " + refused.Create
	default:
		backed.Why = Why{CreateFailed, refused.Create}
	}
	if refused.Delete != "" {
		backed.Text += "; " + refused.Delete
	}
	return backed
}
