// Package plan decides. Given the records of a namespace and the time, it lists what to
// delete, spare, create and mark, and when, each with a reason. It has no client and
// reads no clock, so the reconciler, the previews and the command line all get the same answer.
package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"servicepods.io/servicepods/internal/diagnosis"
	"servicepods.io/servicepods/internal/labelset"
	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/settings"
	"servicepods.io/servicepods/internal/state"
)

// Planner makes plans under one installation's settings.
type Planner struct {
	Settings settings.Settings
}

// Plan is what one object needs: a Service, a pod or workload that has something of ours
// on it, or a Namespace, whose plan is for its holders and its sleep.
type Plan struct {
	Actions Actions
	// Facts go into the Moment of the object's next plan.
	Facts Facts
	// Recheck is when the plan changes with no event, or zero.
	Recheck time.Time
	// Holders and Sleep are for a Namespace. The first goes into the Moment of its Services' plans.
	Holders Holders
	Sleep   SleepStatus

	// The rest describes a Service, and is zero for any other object.

	Service  *state.Service
	Policies Policies
	// LeftOut says why the Service is not enrolled, and is zero if it is.
	LeftOut Why
	// Problems describes the invalid values that bear on the Service.
	Problems []string
	// Step is that of the Mark action, if there is one.
	Step Step
	// Evidence is what the actions about others rest on.
	Evidence Evidence
	// Pod is the pod of ours that the Service should have. Where a living, enrolled
	// Service should have none, NoPod says why.
	Pod   *corev1.Pod
	NoPod Why
	// Holding is zero unless the namespace's holder is to stand in for the Service.
	Holding Holding
	// Backed and Diagnosis are what the records show. Conditions is what the Service
	// should show, which also depends on what has lasted and what has been refused.
	Backed     Backing
	Diagnosis  diagnosis.Diagnosis
	Conditions Conditions

	at Moment
	// settle is how long a new selector must stand before the old one's pods are judged.
	// In that time a typo can be mended, and the same apply can relabel the pods.
	settle time.Duration
}

// Plan plans for the object of a key that Keys, Put or Remove has returned. It need not exist.
func (p *Planner) Plan(ix *state.Index, key state.Key, at Moment) Plan {
	plan := p.forObject(ix, key, at)
	p.dropUnbound(ix, &plan)
	if plan.Service != nil {
		p.showStatus(ix, &plan)
	}
	return plan
}

func (p *Planner) forObject(ix *state.Index, key state.Key, at Moment) Plan {
	switch record := ix.Get(key).(type) {
	case *state.Service:
		return p.forService(ix, record, at)
	case *state.Pod:
		return Plan{Actions: p.reviewSchedule(ix, Target{Pod: record})}
	case *state.Workload:
		return Plan{Actions: p.reviewWorkload(ix, record.Marked())}
	case *state.Namespace:
		plan := p.forHolders(ix, at)
		if p.Sleeps(ix) {
			p.sleep(ix, &plan)
		}
		return plan
	}
	if key.Kind == state.KindService {
		return Plan{Actions: append(p.unjoinAll(ix, key.Name), strays(ix, key.Name)...)}
	}
	return Plan{}
}

// previewTime is later than any stored schedule, so that none hides an action from a preview.
var previewTime = time.Date(9000, time.January, 1, 0, 0, 0, 0, time.UTC)

// Preview says what a Service leads to, whenever that is due, and leaves out the writes of
// its status. The Service may be a proposed version of one in ix.
func (p *Planner) Preview(ix *state.Index, service *state.Service) Plan {
	at := Moment{Now: previewTime}
	if p.Sleeps(ix) {
		at.Holders.Phase = unknownPhase
	}
	plan := p.forService(ix, service, at)
	plan.Actions = append(plan.Actions, p.restoredBy(ix, service)...)
	p.dropUnbound(ix, &plan)
	return plan
}

func (p *Planner) forService(ix *state.Index, service *state.Service, at Moment) Plan {
	plan := Plan{Service: service, Policies: p.policies(ix, service), LeftOut: p.leftOut(ix, service), at: at}
	if !p.isHeld(ix, service) {
		plan.add(p.unjoinAll(ix, service.Name)...)
	}
	switch {
	case service.Terminating() && !service.Marks.Finalizer:
		// Our finalizer has been removed, by us or by hand, and another one holds the
		// Service. Whether a user's program goes with it is up to the garbage collector.
		plan.add(withdrawAll(ix, service, serviceDeleted).Where(func(a Action) bool { return a.Pod.Placeholder })...)
	case plan.LeftOut != Why{}:
		p.leave(ix, &plan)
	case service.Terminating():
		p.release(ix, &plan)
	default:
		p.maintain(ix, &plan)
	}
	return plan
}

// add appends actions that are for the plan's Service, if it has one.
func (p *Plan) add(actions ...Action) {
	for _, a := range actions {
		if p.Service != nil {
			a.Service, a.For = p.Service, p.Service.Name
		}
		p.Step = cmp.Or(a.Step, p.Step)
		p.Actions = append(p.Actions, a)
	}
}

// leave removes all that we have given a Service that is left out.
func (p *Planner) leave(ix *state.Index, plan *Plan) {
	service := plan.Service
	plan.add(withdrawAll(ix, service, plan.LeftOut)...)
	if service.AwaitsCleanup() {
		plan.Evidence.Selectors = slices.DeleteFunc(retiredSelectors(service), func(s labelset.Set) bool { return s == "" })
		p.cancelUnrecorded(ix, plan, func(Target) (Why, bool) { return plan.LeftOut, true })
	}
	// When a namespace opts out, its Services keep the restriction, so it still
	// applies if the namespace opts in again. In the other cases admission will
	// judge whoever opts the Service in or gives it a selector. Without a RoleBinding we
	// may not delete pods, so the guard would refuse to let us lift the restriction.
	left := marks.Marks{Restricted: service.Marks.Restricted && (!service.Choices.OptedOut && service.Selector != "" || !p.IsBound(ix))}
	if service.Marks != left {
		// Leaving drops the old selector, which no enrollment could bring back if the
		// namespace has in fact joined, or opted in again.
		confirm := namespaceOf(ix).IsOutByLabel(p.Settings.OptIn) || len(plan.Evidence.Selectors) > 0
		plan.add(Action{Verb: Mark, Why: plan.LeftOut, Step: Leave, Marks: left, Confirm: confirm})
	}
}

// release deals with a deleted Service's pods, and then lets it go.
func (p *Planner) release(ix *state.Index, plan *Plan) {
	service := plan.Service
	plan.add(withdrawAll(ix, service, serviceDeleted)...)
	p.sweep(ix, plan, plan.since(deletionPending, ""))
	released := service.Marks
	released.Finalizer = false
	plan.add(Action{Verb: Mark, Step: Release, Marks: released, Confirm: true})
	plan.Backed = backing(ix, service, Why{Terminating, "the Service is being deleted"})
	plan.Diagnosis.Serving = plan.Backed.Ready && plan.Backed.Reason != Placeholder
}

// maintain plans for a living, enrolled Service.
func (p *Planner) maintain(ix *state.Index, plan *Plan) {
	service := plan.Service
	plan.Problems = slices.Concat(problems(ix, service), plan.Policies.notes)
	plan.Pod, plan.NoPod = p.wantedPod(ix, service)

	var settled time.Time
	if service.AwaitsCleanup() {
		plan.settle = p.Settings.CreateDelay
		settled = plan.since(selectorPending, string(service.Selector)).Add(plan.settle)
	}
	for _, withdrawal := range p.unfitPods(ix, service, plan.Pod, plan.NoPod) {
		if withdrawal.waitsForSelector() {
			withdrawal.NotBefore = settled
		}
		plan.add(withdrawal)
	}
	enrolled := marks.Marks{Finalizer: true, Original: string(service.Selector), HasOriginal: true, Restricted: service.Marks.Restricted}
	switch {
	case service.AwaitsCleanup():
		p.sweep(ix, plan, settled)
		plan.add(Action{Verb: Mark, Step: Advance, Marks: enrolled, NotBefore: settled, Confirm: true})
	case service.Marks != enrolled:
		plan.add(Action{Verb: Mark, Step: Enroll, Marks: enrolled})
	}

	lack := plan.NoPod
	switch {
	case plan.Pod != nil:
		lack = progress(ix, service, plan.Pod.Name)
	case p.isHeld(ix, service):
		lack = p.hold(ix, plan)
	}
	if plan.Backed = backing(ix, service, lack); plan.Holding.Wanted && plan.Holding.Joined {
		plan.Backed = byHolder
	}
	plan.Diagnosis = p.diagnose(ix, *plan)
	p.create(ix, plan)
}

// waitsForSelector reports whether a deletion waits until the new selector has stood for
// a while. Only a placeholder has nothing to lose by a typo.
func (a Action) waitsForSelector() bool {
	return a.Reason == SelectorChanged && (a.Pod == nil || !a.Pod.Placeholder)
}

func problems(ix *state.Index, service *state.Service) []string {
	found := slices.Clone(service.Choices.Problems)
	for _, problem := range namespaceOf(ix).Choices.Problems {
		found = append(found, "on the namespace, "+problem)
	}
	if service.Marks.Original != string(service.Selector) {
		if _, err := labelset.Parse(service.Marks.Original); err != nil {
			found = append(found, fmt.Sprintf("%s: %v; it selects nothing", marks.OriginalSelector, err))
		}
	}
	return found
}

// namespaceOf stands in for a Namespace that a manifest has yet to create, or
// that the reader may not see. The reconciler waits for the real one.
func namespaceOf(ix *state.Index) *state.Namespace {
	return cmp.Or(ix.Namespace(), &state.Namespace{})
}
