package plan

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"servicepods.io/servicepods/internal/labelset"
	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/podspec"
	"servicepods.io/servicepods/internal/state"
)

// wantedPod returns the pod that an enrolled Service should have, or why none.
func (p *Planner) wantedPod(ix *state.Index, service *state.Service) (*corev1.Pod, Why) {
	if p.isHeld(ix, service) {
		return nil, holderStandsIn
	}
	if why := cmp.Or(p.reasonToSkip(ix, service), p.unbound(ix, CreationDisabled)); why != (Why{}) {
		return nil, why
	}
	if sharesPlaceholder(ix, service) {
		return nil, sharedPlaceholder
	}
	labels := p.podLabels(ix, service)
	if why := p.harm(ix, service, labels); why != (Why{}) {
		return nil, why
	}
	switch service.Source.Kind() {
	case marks.FromImage:
		return podspec.FromImage(service, namespaceOf(ix)), Why{}
	case marks.FromTemplate:
		template := ix.Template(service.Source.Template)
		if template == nil {
			return nil, Why{TemplateNotFound, "PodTemplate " + service.Source.Template + " does not exist"}
		}
		return podspec.FromTemplate(service, template), Why{}
	default:
		if why := cmp.Or(p.reasonToSkipPlaceholder(ix, service), intrusion(ix, service, labels, p.wantsPlaceholder)); why != (Why{}) {
			return nil, why
		}
		others := slices.DeleteFunc(slices.SortedFunc(ix.ServicesSelecting(labels), state.CompareNames), func(other *state.Service) bool { return other.Name == service.Name })
		if why := p.nothingToAnswer(ix, service, others); why != (Why{}) {
			return nil, why
		}
		return podspec.Placeholder(service, others, p.Settings.PlaceholderImage, p.Settings.PlaceholderOverrides), Why{}
	}
}

// wantsPod reports whether a Service would have a pod of ours among its endpoints,
// be that its own or a neighbour's.
//
// It ignores our own pods, so Services that select each other's cannot flap. It
// ignores the Service's deletion, so one that goes does not withdraw the others' pods.
func (p *Planner) wantsPod(ix *state.Index, service *state.Service) bool {
	return p.leftOut(ix, service) == Why{} && p.reasonToSkip(ix, service) == Why{}
}

// reasonToSkip says why the creation policy asks for no pod, or nothing if it asks.
func (p *Planner) reasonToSkip(ix *state.Index, service *state.Service) Why {
	policy := p.policies(ix, service).Creation
	switch {
	case service.Selector == "":
		return selectsNothing
	case policy == marks.Never:
		return Why{CreationDisabled, "the creation policy is Never"}
	case policy == marks.IfNoneReady, policy == marks.OnDemand:
		return readyOrStuck(ix, service)
	}
	if hasMember(ix, service) {
		return otherPods
	}
	if ix.HasExternalEndpoint(service.Name) {
		return otherAddresses
	}
	if policy == marks.IfNoPods {
		return Why{}
	}
	if workload := firstWorkload(slices.Collect(ix.Workloads(service.Selector)), withholdsAnyPod); workload != nil {
		return leftTo(workload, service)
	}
	if service.Controlled {
		return Why{ControllerOwned, service.Owner.String() + " controls the Service"}
	}
	return Why{}
}

// hasMember reports whether an unfinished pod of anyone else matches.
func hasMember(ix *state.Index, service *state.Service) bool {
	return hasForeignPod(ix, service, func(pod *state.Pod) bool { return !pod.Finished })
}

// hasLiveMember is hasMember, less the pods that are shutting down.
func hasLiveMember(ix *state.Index, service *state.Service) bool {
	return hasForeignPod(ix, service, func(pod *state.Pod) bool { return !pod.Finished && !pod.Terminating })
}

func hasForeignPod(ix *state.Index, service *state.Service, counts func(*state.Pod) bool) bool {
	for pod := range ix.ForeignPods(service.Name, service.Selector) {
		if counts(pod) {
			return true
		}
	}
	return false
}

// withholdsAnyPod is true of the kinds that count against a pod from an image or
// a template. Every kind counts against a placeholder.
func withholdsAnyPod(w *state.Workload) bool {
	return w.Kind == state.KindReplicaSet || w.Kind == state.KindStatefulSet || w.Kind == state.KindDaemonSet
}

// leftTo is the reason to have no pod beside one of the Service's workloads: see workloadsOf.
func leftTo(w *state.Workload, service *state.Service) Why {
	if !w.Provides(service.Selector) {
		return Why{WorkloadExists, w.String() + " would count a placeholder as its own pod"}
	}
	return Why{WorkloadExists, w.String() + " provides the Service's pods"}
}

var (
	otherPods      = Why{PodsNotReady, "other pods match the selector"}
	otherAddresses = Why{ExternalNotReady, "an EndpointSlice of another controller gives the Service an address"}
)

// readyOrStuck is reasonToSkip under IfNoneReady and OnDemand.
func readyOrStuck(ix *state.Index, service *state.Service) Why {
	unschedulable := false
	for pod := range ix.ForeignPods(service.Name, service.Selector) {
		if pod.Ready {
			return otherPods
		}
		unschedulable = unschedulable || pod.Unschedulable
	}
	switch {
	case ix.HasReadyExternalEndpoint(service.Name):
		return otherAddresses
	case unschedulable:
		// Our pod may be the cause: it takes room on a node, and counts for anti-affinity.
		return Why{PodsUnschedulable, "a pod that matches the selector cannot be scheduled"}
	}
	return Why{}
}

// harm says what a pod of ours with these labels would disturb, if anything.
func (p *Planner) harm(ix *state.Index, service *state.Service, labels labelset.Set) Why {
	if namespaceOf(ix).Terminating {
		return Why{NamespaceTerminating, "the namespace is being deleted"}
	}
	if why := intrusion(ix, service, labels, p.wantsPod); why != (Why{}) {
		return why
	}
	if name := firstBudget(ix, labels); name != "" {
		return Why{DisruptionBudget, "a pod with these labels would count in PodDisruptionBudget " + name + " and could block drains"}
	}
	// If our pod were orphaned, the workload would adopt it and delete a real pod to
	// keep its count. That would be a way to delete pods by choosing a selector.
	counts := func(w *state.Workload) bool { return service.Source.Kind() == marks.Placeholder || withholdsAnyPod(w) }
	if service.Marks.Restricted && slices.ContainsFunc(slices.Collect(ix.Adopters(labels)), counts) {
		return Why{Restricted, "the Service is restricted, and a workload could adopt a pod with these labels"}
	}
	return Why{}
}

// firstBudget returns the first name of a budget that selects these labels, or "".
func firstBudget(ix *state.Index, labels labelset.Set) (name string) {
	for budget := range ix.Budgets(labels) {
		name = min(cmp.Or(name, budget.Name), budget.Name)
	}
	return name
}

// intrusion names a neighbour that would select a pod with these labels, and does not want it.
func intrusion(ix *state.Index, service *state.Service, labels labelset.Set, wants func(*state.Index, *state.Service) bool) Why {
	unwilling := func(other *state.Service) bool { return other.Name != service.Name && !wants(ix, other) }
	if other := ix.FirstServiceSelecting(labels, unwilling); other != nil {
		return Why{SelectedByOtherService, "a pod with these labels would take traffic from Service " + other.Name}
	}
	return Why{}
}

// firstWorkload returns the first by name that counts, or nil. The order keeps the
// condition from changing with each reconcile.
func firstWorkload(workloads []*state.Workload, counts func(*state.Workload) bool) (first *state.Workload) {
	for _, w := range workloads {
		if counts(w) && (first == nil || state.CompareWorkloads(w, first) < 0) {
			first = w
		}
	}
	return first
}
