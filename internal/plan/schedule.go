package plan

import (
	"cmp"
	"slices"
	"time"

	"servicepods.io/servicepods/internal/labelset"
	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/state"
)

// A sweep annotates a pod or a workload with a marks.Schedule. The Service is then
// free to go, so from there on the target has a plan of its own.

func (p *Planner) newSchedule(r retirement, t Target, now time.Time) *marks.Schedule {
	schedule := &marks.Schedule{
		Time: scheduleTime(now, r.policies.Delay), Undelayed: r.policies.Delay == 0,
		Service: r.service.Name, Selector: r.selector, Policy: r.policies.Deletion, NamespacePolicy: p.namespacePolicy(r.ix),
	}
	if t.Pod != nil {
		schedule.Pod, schedule.Owner = t.Pod.UID, t.Pod.Owner.UID()
	} else {
		schedule.Workload = t.Workload.Sleeper.UID
	}
	return schedule
}

// scheduleTime rounds to whole seconds so that a delay is never cut short, and no delay adds none.
func scheduleTime(from time.Time, delay time.Duration) time.Time {
	if delay > 0 {
		from = from.Add(delay + time.Second - 1)
	}
	return from.Truncate(time.Second).UTC()
}

// isScheduled reports whether a Schedule action is done. An annotation from before the
// sweep was due may grant too little time, and is written again.
func (p *Planner) isScheduled(ix *state.Index, a Action) bool {
	stored := a.StoredSchedule()
	return stored != nil && !stored.Time.Before(scheduleTime(a.NotBefore, a.Delay)) && p.lapsed(ix, a.Target) == Why{}
}

// isUnrecorded reports whether a schedule's Service has yet to record that it has given the
// selector up, by advancing its marks or by being released. Until then nothing is due.
func isUnrecorded(schedule *marks.Schedule, service *state.Service) bool {
	return service != nil && service.AwaitsCleanup() && schedule.Service == service.Name && slices.Contains(retiredSelectors(service), schedule.Selector)
}

// retiredSelectors returns those that the Service is giving up. Either may be empty.
func retiredSelectors(service *state.Service) []labelset.Set {
	if service.Terminating() {
		return []labelset.Set{service.Selector, service.OldSelector()}
	}
	return []labelset.Set{service.OldSelector()}
}

// cancelUnrecorded takes back what an unfinished sweep has scheduled and now spares,
// before the marks move on and make it due.
func (p *Planner) cancelUnrecorded(ix *state.Index, plan *Plan, spares func(Target) (Why, bool)) {
	var cancellations Actions
	for _, selector := range retiredSelectors(plan.Service) {
		for _, t := range p.scheduledBy(ix, selector) {
			if why, spared := spares(t); spared && t.StoredSchedule().Selector == selector && isUnrecorded(t.StoredSchedule(), plan.Service) {
				cancellations = append(cancellations, Action{Verb: Cancel, Why: why, Target: t, Confirm: true})
			}
		}
	}
	plan.add(cancellations.Sorted()...)
}

// reviewSchedule deletes or scales down a target when its time comes, or calls that off.
func (p *Planner) reviewSchedule(ix *state.Index, t Target) Actions {
	schedule := t.StoredSchedule()
	if schedule == nil || t.Pod != nil && t.Pod.Terminating {
		return nil
	}
	a, service := Action{Target: t, For: schedule.Service, Confirm: true}, ix.Service(schedule.Service)
	if a.Why = p.reasonToCancel(ix, t); a.Why != (Why{}) {
		a.Verb = Cancel
		return Actions{a}
	}
	if isUnrecorded(schedule, service) {
		return nil
	}
	a.Verb, a.NotBefore = t.removal(), schedule.Time
	a.Why = Why{DelayElapsed, "no Service has selected it since Service " + schedule.Service + " gave it up"}
	if schedule.Undelayed {
		a.Why, a.Service = selectorChanged, service
	}
	return Actions{a}
}

func (p *Planner) reasonToCancel(ix *state.Index, t Target) Why {
	// Told to annotate the pod, someone may well annotate the Service.
	if service := ix.Service(t.StoredSchedule().Service); service != nil && service.Choices.Doubtful {
		return misspeltKey
	}
	if t.Workload != nil {
		return cmp.Or(p.NamespaceLeftOut(t.Workload.Namespace, namespaceOf(ix)), p.lapsed(ix, t), protection(ix, t.Workload, isLiving))
	}
	return cmp.Or(p.NamespaceLeftOut(t.Pod.Namespace, namespaceOf(ix)), p.lapsed(ix, t), selectedBy(ix.FirstServiceSelecting(t.Pod.Labels, isLiving)))
}

// lapsed says why a target's stored schedule no longer holds, leaving Services aside.
func (p *Planner) lapsed(ix *state.Index, t Target) Why {
	stored, policy := t.StoredSchedule(), p.namespacePolicy(ix)
	// A Service's own policy may have overridden the namespace's, so only a change counts.
	policyChanged := policy != stored.NamespacePolicy
	switch w := t.Workload; {
	case !stored.Selector.Selects(t.labels()):
		return Why{NoLongerSelected, "no longer selected by the retired selector"}
	case namespaceOf(ix).Choices.Doubtful:
		return misspeltKey
	case w != nil && w.Owner.Exists():
		return Why{OwnerChanged, "now owned by " + w.Owner.String()}
	case w != nil && policyChanged && policy != marks.ScaleDown:
		return Why{PolicyChanged, "the namespace's deletion policy is now " + string(policy)}
	case w != nil:
	case t.Pod.Keep.Exists():
		return keptBy(t.Pod.Keep)
	case t.Pod.Owner.UID() != stored.Owner:
		return Why{OwnerChanged, "given another owner, or none"}
	case policyChanged && policy == marks.Created:
		return policyCreated
	case policyChanged && policy != marks.All:
		return cmp.Or(workloadsPod(t.Pod), budgeted(ix, t.Pod))
	case !stored.IsUnderAll():
		return budgeted(ix, t.Pod)
	}
	return Why{}
}

// scheduledBy returns the targets that have a schedule, and that a selector selects.
func (p *Planner) scheduledBy(ix *state.Index, selector labelset.Set) []Target {
	var all []Target
	for pod := range ix.ScheduledPodsMatching(state.MatcherOf(selector)) {
		all = append(all, Target{Pod: pod})
	}
	for w := range ix.Workloads(selector) {
		if p.Settings.Workloads.Scale && w.Scale != nil && w.Scale.Schedule != nil {
			all = append(all, Target{Workload: w})
		}
	}
	return all
}
