package plan

import (
	"maps"
	"slices"
	"time"

	"servicepods.io/servicepods/internal/labelset"
	"servicepods.io/servicepods/internal/state"
)

// Evidence is what must be read from the API server before a sweep is believed.
type Evidence struct {
	// Selectors are those whose pods it judges or counts.
	Selectors []labelset.Set
	// Workloads means that it judges Deployments and StatefulSets too.
	Workloads bool
}

// retirement is a selector that a Service gives up, by a change or by its deletion.
type retirement struct {
	ix       *state.Index
	service  *state.Service
	policies Policies
	selector labelset.Set
	// byChange is false for the selector that a deleted Service had last.
	byChange bool
	slips    slips
}

func retirements(ix *state.Index, service *state.Service, policies Policies) []retirement {
	var all []retirement
	add := func(selector labelset.Set, byChange bool) {
		if selector != "" {
			r := retirement{ix: ix, service: service, policies: policies, selector: selector, byChange: byChange}
			r.slips = r.findSlips()
			all = append(all, r)
		}
	}
	if service.Terminating() {
		add(service.Selector, false)
	}
	if service.Marks.Original != service.Swept {
		add(service.OldSelector(), true)
	}
	return all
}

// sweep judges other people's pods and workloads for the selectors that a Service gives
// up. Its writes are due from the time given.
func (p *Planner) sweep(ix *state.Index, plan *Plan, due time.Time) {
	// A namespace that is being deleted takes its workloads with it.
	plan.Evidence.Workloads = plan.Policies.judgesWorkloads && !namespaceOf(ix).Terminating
	judged := map[Target]Action{}
	for _, r := range retirements(ix, plan.Service, plan.Policies) {
		plan.Evidence.Selectors = append(plan.Evidence.Selectors, r.selector)
		if r.slips.resemblesNew {
			plan.Evidence.Selectors = append(plan.Evidence.Selectors, plan.Service.Selector)
		}
		for _, t := range r.targets(plan.Evidence.Workloads) {
			// The first selector that has a target judges it, unless that has only one member of a workload.
			if earlier, again := judged[t]; again && earlier.Reason != TemplateNotSelected {
				continue
			}
			verdict := Action{Verb: Keep, Target: t, Why: r.reasonToSpare(t)}
			if verdict.Why == (Why{}) {
				verdict = p.giveUp(r, t, due, plan.at.Now)
			}
			judged[t] = verdict
		}
	}
	verdicts := Actions(slices.Collect(maps.Values(judged))).Sorted()
	stopPods(verdicts)
	plan.add(verdicts.Where(func(a Action) bool { return a.Verb != Schedule || !p.isScheduled(ix, a) })...)

	p.cancelUnrecorded(ix, plan, func(t Target) (Why, bool) {
		verdict, found := judged[t]
		if !found {
			return Why{PolicyChanged, "the deletion policy is now " + string(plan.Policies.Deletion)}, t.Workload != nil && !plan.Evidence.Workloads
		}
		return verdict.Why, !verdict.IsWrite()
	})
}

// targets returns the pods that the selector selects and, if asked, the workloads.
func (r retirement) targets(workloads bool) []Target {
	var all []Target
	for pod := range r.ix.ForeignPods(r.service.Name, r.selector) {
		if !pod.Terminating {
			all = append(all, Target{Pod: pod})
		}
	}
	if !workloads {
		return all
	}
	for w := range r.ix.Workloads(r.selector) {
		if w.Scale != nil || w.Owner.Exists() && (w.Kind == state.KindDeployment || w.Kind == state.KindStatefulSet) {
			all = append(all, Target{Workload: w})
		}
	}
	return all
}

// giveUp returns the action for a target that no rule spares.
//
// A selector change only ever schedules, even with no delay. What is scheduled is not
// due until the marks have recorded the change, so a change that cannot be recorded
// deletes nothing, and no sweep chases the pods that a workload makes in place of ours.
func (p *Planner) giveUp(r retirement, t Target, due, now time.Time) Action {
	a := Action{Verb: Schedule, Why: selectorChanged, Target: t, NotBefore: due, Confirm: true, Delay: r.policies.Delay}
	if r.service.Terminating() {
		a.Why = serviceDeleted
	}
	if a.Delay > 0 || !r.service.Terminating() {
		a.NewSchedule = p.newSchedule(r, t, now)
		return a
	}
	a.Verb = t.removal()
	// Timestamps have whole seconds, so a replacement can be told from the pod that it
	// replaces only once the second of the deletion is over. A wait of more than two
	// means a wrong clock, and would not help.
	if over := r.service.Deleted.Add(time.Second); t.Pod != nil && t.Pod.Owner.Exists() && over.Sub(now) <= 2*time.Second {
		a.NotBefore = over
	}
	return a
}

// stopPods turns Keep into Stop for the pods of the workloads that go to zero, or are there.
func stopPods(verdicts Actions) {
	stopping := verdicts.OnWorkloads().Where(func(a Action) bool { return a.Verb != Keep || a.Reason == AlreadyAtZero })
	for i, a := range verdicts {
		if a.Pod == nil || a.Verb != Keep {
			continue
		}
		if j := slices.IndexFunc(stopping, func(w Action) bool { return w.Workload.Runs(a.Pod) }); j >= 0 {
			by := stopping[j]
			verdicts[i] = Action{Verb: Stop, Target: a.Target, Why: Why{WorkloadScaledDown, by.Name() + " is scaled to zero"}, Delay: by.Delay}
		}
	}
}
