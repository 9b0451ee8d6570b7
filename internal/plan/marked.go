package plan

import (
	"slices"

	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/state"
)

// What we write on a workload outlives the Service that gave it up, and any
// Service may select it next. So such workloads are planned for the namespace as a whole.

// MarkedWorkloads stands for them among the names that an event wakes. No Service
// can have it as its name.
const MarkedWorkloads = "(marked workloads)"

// Marked plans for a namespace's marked workloads. A ScaleDown among the results
// is due at the time of the workload's Schedule. It reads the Services from
// services, and all else from ix.
func (p *Planner) Marked(ix, services *state.Index) Scalings {
	if !p.Settings.Workloads.Scale {
		return nil
	}
	var all Scalings
	for w := range ix.MarkedWorkloads() {
		if w.Scale.Schedule != nil {
			all = append(all, p.reviewSchedule(ix, services, w))
		}
		restorer := services.FirstServiceSelecting(w.Scale.Template, func(s *state.Service) bool { return p.restores(ix, s, w) })
		switch {
		case w.Owner.Exists():
		case restorer != nil:
			all = append(all, restoration(w, restorer))
		case w.Scale.HasFormer && w.Scale.Replicas > 0 && !beingGivenUp(services, w):
			all = append(all, Scaling{Workload: w, Action: ForgetReplicas, Why: scaledByOthers})
		case w.Scale.OwnsReplicas:
			all = append(all, Scaling{Workload: w, Action: DisownReplicas, Why: Why{ReplicasOwned, "a server-side apply of its count would conflict with ours"}})
		}
	}
	return all.sorted()
}

func (p *Planner) reviewSchedule(ix, services *state.Index, w *state.Workload) Scaling {
	service := w.Scale.Schedule.Service
	for _, why := range []Why{
		p.NamespaceLeftOut(w.Namespace, namespaceOf(ix)),
		scheduleLapsed(w, p.namespacePolicy(ix)),
		protection(ix, services, w, func(s *state.Service) bool { return !s.Terminating() }),
	} {
		if why != (Why{}) {
			return Scaling{w, CancelScaleDown, why, service}
		}
	}
	return Scaling{w, ScaleDown, delayElapsed(service), service}
}

// scheduleLapsed says what has changed since a workload's Schedule was written.
func scheduleLapsed(w *state.Workload, namespacePolicy marks.DeletionPolicy) Why {
	switch stored := w.Scale.Schedule; {
	case w.Owner.Exists():
		return Why{OwnerChanged, "now owned by " + w.Owner.String()}
	case !stored.Selector.Selects(w.Scale.Template):
		return noLongerSelected
	case namespacePolicy != stored.NamespacePolicy && namespacePolicy != marks.ScaleDown:
		// A Service's own policy may have overridden the namespace's, so only a change counts.
		return Why{PolicyChanged, "the namespace's deletion policy is now " + string(namespacePolicy)}
	}
	return Why{}
}

// restores reports whether a Service brings a workload's count back. Its deletion
// policy does not matter.
func (p *Planner) restores(ix *state.Index, service *state.Service, w *state.Workload) bool {
	return w.IsScaledDown() && service.Selector.Selects(w.Scale.Template) &&
		!service.Terminating() && !service.Marks.Restricted && p.leftOut(ix, service) == Why{}
}

func restoration(w *state.Workload, service *state.Service) Scaling {
	return Scaling{w, Restore, Why{SelectedAgain, "Service " + service.Name + " selects it"}, service.Name}
}

// restoredBy returns the workloads that Marked restores once the Service is stored.
func (p *Planner) restoredBy(ix *state.Index, service *state.Service) Scalings {
	if !p.Settings.Workloads.Scale || !ix.HasMarkedWorkloads() {
		return nil
	}
	var all Scalings
	for w := range ix.Workloads(service.Selector) {
		if p.restores(ix, service, w) {
			all = append(all, restoration(w, service))
		}
	}
	return all.sorted()
}

// beingGivenUp reports whether a sweep of the workload is unfinished. Until it
// ends, the stored count tells it that someone has overruled its scale-down.
func beingGivenUp(services *state.Index, w *state.Workload) bool {
	for service := range services.Services() {
		if service.AwaitsCleanup() && selectorOf(retiredSelectors(service), w.Scale.Template) != "" {
			return true
		}
	}
	return false
}

// bearsOnMarked reports whether Marked reads a record.
func (p *Planner) bearsOnMarked(ix *state.Index, record state.Record) bool {
	if !p.Settings.Workloads.Scale {
		return false
	}
	switch r := record.(type) {
	case *state.Namespace, *state.Service:
		return ix.HasMarkedWorkloads()
	case *state.Workload:
		return r.Marked() != nil
	case *state.Pod:
		scheduled := func(w *state.Workload) bool { return w.Scale != nil && w.Scale.Schedule != nil }
		return ix.HasMarkedWorkloads() && slices.ContainsFunc(slices.Collect(ix.Adopters(r.Labels)), scheduled)
	}
	return false
}
