package plan

import (
	"slices"
	"time"

	"servicepods.io/servicepods/internal/diagnosis"
	"servicepods.io/servicepods/internal/state"
)

const (
	// believedAfter is how long a fault that may pass by itself must stay the same to be believed.
	believedAfter = 10 * time.Second
	// transientWait is how long conditions that only say that a pod is on its way are left
	// unwritten. The next ones often replace them sooner.
	transientWait = time.Second
	// longestTransientWait is how long they give way to the creation of the namespace's pods.
	longestTransientWait = 30 * time.Second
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

// refusals describes the API server's last refusals of a plan's writes, which no record shows.
type refusals struct{ create, remove string }

func (p *Plan) refusals() (found refusals) {
	if p.Holding.Wanted && !p.Holding.Joined {
		found.create = p.at.Holders.Refusal
	}
	for _, a := range p.Actions {
		switch {
		case a.Verb == Create, a.Verb == Join:
			found.create = p.at.refusal(a)
		case a.IsWrite() && (a.Target != Target{} || a.Verb == Unjoin) && found.remove == "":
			found.remove = p.at.refusal(a)
		}
	}
	return found
}

// showStatus adds the writes that say how the Service stands: its conditions, and
// the reason on its placeholder's page.
func (p *Planner) showStatus(ix *state.Index, plan *Plan) {
	service, refused := plan.Service, plan.refusals()
	desired := plan.desiredConditions(refused, p.yielding(ix, plan))
	plan.Conditions = desired

	reason := desired.Diagnosis()
	if i := slices.IndexFunc(plan.Actions, func(a Action) bool { return a.Verb == Create }); i >= 0 {
		plan.Actions[i].Diagnosis = reason
	}
	if pod := plan.currentPlaceholder(ix); pod != nil && reason != "" && pod.Diagnosis() != string(reason) {
		plan.add(Action{Verb: ShowDiagnosis, Target: Target{Pod: pod}, Ours: true, Diagnosis: reason})
	}
	switch {
	case desired == StoredConditions(service):
	case service.StaleOriginal && plan.LeftOut == Why{}:
		// Our condition would vouch for the annotation, so the marks go first.
	case service.Terminating() && (refused.remove == "" || desired.Backed == Backing{}):
		// It is written only to say what holds it.
	default:
		plan.add(Action{Verb: SetConditions, Conditions: &desired, NotBefore: plan.conditionsDue()})
	}
}

func (p *Plan) desiredConditions(refused refusals, yielding Why) (desired Conditions) {
	service, stored := p.Service, StoredConditions(p.Service)
	// Whoever chose a restricted Service's selector may have no right to see what it matches.
	audience := Audience(!service.Marks.Restricted)
	if audience == WithoutNames {
		yielding = yielding.withoutNames()
	}
	desired.Yielded = yielding.Text
	if p.Step != Leave && service.AwaitsCleanup() && service.Marks.Original == service.Swept {
		desired.Swept = service.Swept
	}

	// A crash loop may only have paused, and until that is known the stored conditions stand.
	doubts := !p.hasEnded(runsAgain, p.Diagnosis.DoubtedUntil, p.Diagnosis.DoubtedFor)
	desired.Backed = p.backedWith(refused)
	if doubts && restarts(stored.Backed, p.Backed) && refused.remove == "" {
		desired.Backed = stored.Backed
	}
	switch believed := p.believedDiagnosis(refused); {
	case !doubts:
		desired.Serving = Serving(believed, desired.Backed, audience)
	case audience == WithoutNames:
		desired.Serving = Serving(diagnosis.Diagnosis{Reason: diagnosis.CrashLooping}, desired.Backed, audience)
	default:
		desired.Serving = stored.Serving
	}
	return desired
}

// believedDiagnosis adds what has lasted, and what has been refused.
func (p *Plan) believedDiagnosis(refused refusals) diagnosis.Diagnosis {
	switch worse := p.Diagnosis.IfItLasts; {
	case p.Asleep() && refused.create != "":
		return wakeBlocked(refused.create)
	case worse == nil:
	case p.Diagnosis.WorsensAt.IsZero():
		if p.hasHeld(diagnosisMayWorsen, worse.Message, believedAfter) {
			return *worse
		}
	case p.hasEnded(diagnosisMayWorsen, p.Diagnosis.WorsensAt, p.Diagnosis.WorsensAfter):
		return *worse
	}
	return p.Diagnosis
}

// restarts reports whether a change of Backed is one that each restart of a crashing container brings.
func restarts(from, to Backing) bool {
	return from != Backing{} && (to.byRealPod() || from.Reason == PodFailing && to.Reason == PodStarting)
}

func (p *Plan) backedWith(refused refusals) Backing {
	backed := p.Backed
	switch {
	case backed == Backing{}:
		return backed
	case refused.create == "":
	case backed.Ready:
		backed.Text += "; " + refused.create
	default:
		backed.Why = Why{CreateFailed, refused.create}
	}
	if refused.remove != "" {
		backed.Text += "; " + refused.remove
	}
	return backed
}

// conditionsDue holds back conditions that nobody waits for. In a burst the API server is
// the limit, so while pods are being created in the namespace, they go first.
func (p *Plan) conditionsDue() time.Time {
	if !p.conditionsAreTransient() {
		return time.Time{}
	}
	since, wait := p.since(conditionsTransient, ""), transientWait
	if waited := p.at.Now.Sub(since); waited >= wait && p.at.Now.Sub(p.at.LastCreation) < transientWait {
		// Doubling keeps a thousand Services from being planned again each second.
		wait = min(2*waited, longestTransientWait)
	}
	return since.Add(wait)
}

// conditionsAreTransient reports whether they only say that a pod is on its way, as the
// stored ones do if there are any.
func (p *Plan) conditionsAreTransient() bool {
	desired, stored := p.Conditions, StoredConditions(p.Service)
	reason := desired.Diagnosis()
	return (reason == diagnosis.Starting || reason == diagnosis.NotReady || desired.Backed.Reason == PodStarting) &&
		!desired.Backed.Ready && !stored.Backed.Ready && desired.Swept == stored.Swept && desired.Yielded == stored.Yielded
}
