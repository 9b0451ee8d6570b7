package plan

import (
	"slices"

	"servicepods.io/servicepods/internal/state"
)

// reviewWorkload plans for a workload that has something of ours on it. That outlives
// the Service that gave it up, and any Service may select it next. It takes nil for any other.
func (p *Planner) reviewWorkload(ix *state.Index, w *state.Workload) Actions {
	if w == nil || !p.Settings.Workloads.Scale {
		return nil
	}
	t := Target{Workload: w}
	actions := p.reviewSchedule(ix, t)
	restorer := ix.FirstServiceSelecting(w.Scale.Template, func(s *state.Service) bool { return p.restores(ix, s, w) })
	switch {
	case w.Owner.Exists():
	case restorer != nil:
		actions = append(actions, restoration(w, restorer))
	case w.Scale.HasFormer && w.Scale.Replicas > 0 && !isBeingGivenUp(ix, w):
		actions = append(actions, Action{Verb: ForgetReplicas, Why: scaledByOthers, Target: t, Confirm: true})
	case w.Scale.OwnsReplicas:
		actions = append(actions, Action{Verb: DisownReplicas, Why: replicasOwned, Target: t})
	}
	return actions
}

// restores reports whether a Service brings a workload's count back. Its deletion
// policy does not matter.
func (p *Planner) restores(ix *state.Index, service *state.Service, w *state.Workload) bool {
	return w.IsScaledDown() && service.Selector.Selects(w.Scale.Template) &&
		isLiving(service) && !service.Marks.Restricted && p.leftOut(ix, service) == Why{}
}

func restoration(w *state.Workload, service *state.Service) Action {
	return Action{Verb: Restore, Why: Why{SelectedAgain, "Service " + service.Name + " selects it"}, Target: Target{Workload: w}, For: service.Name, Confirm: true}
}

// restoredBy returns the restorations that follow once the Service is stored.
func (p *Planner) restoredBy(ix *state.Index, service *state.Service) Actions {
	if !p.Settings.Workloads.Scale || !ix.HasMarkedWorkloads() {
		return nil
	}
	var all Actions
	for w := range ix.Workloads(service.Selector) {
		if p.restores(ix, service, w) {
			all = append(all, restoration(w, service))
		}
	}
	return all.Sorted()
}

// isBeingGivenUp reports whether a sweep of the workload is unfinished. Until it
// ends, the stored count tells it that someone has overruled its scale-down.
func isBeingGivenUp(ix *state.Index, w *state.Workload) bool {
	deleted := func(s *state.Service) bool { return s.Terminating() && s.AwaitsCleanup() }
	return ix.FirstServiceSelecting(w.Scale.Template, deleted) != nil ||
		slices.ContainsFunc(slices.Collect(ix.ServicesThatSelected(w.Scale.Template)), (*state.Service).AwaitsCleanup)
}
