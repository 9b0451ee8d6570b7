package plan

import (
	"slices"

	"servicepods.io/servicepods/internal/labelset"
	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/state"
)

// These rules withhold only a placeholder. Whoever names an image or a template
// has asked for that pod; a placeholder has to be sure that it is welcome.

// podLabels returns the labels that our pod for the Service would have.
func (p *Planner) podLabels(ix *state.Index, service *state.Service) labelset.Set {
	if service.Source.Kind() != marks.Placeholder {
		return ix.ProgramLabels(service)
	}
	return p.placeholderLabels(service)
}

func (p *Planner) placeholderLabels(service *state.Service) labelset.Set {
	return p.extraLabels().With(service.Selector)
}

func (p *Planner) extraLabels() labelset.Set {
	return labelset.From(p.Settings.PlaceholderOverrides.Labels)
}

// wantsPlaceholder is wantsPod for a placeholder. Under OnDemand, one
// would answer connections that should wake the workload.
func (p *Planner) wantsPlaceholder(ix *state.Index, service *state.Service) bool {
	return p.wantsPod(ix, service) && p.reasonToSkipPlaceholder(ix, service) == Why{} && !p.wantsHolder(ix, service)
}

var remoteBackends = Why{RemoteBackends, "the Service is global, and may have backends in another cluster"}

// reasonToSkipPlaceholder says why a Service whose policy asks for a pod must not have a
// placeholder among its endpoints, or nothing if it may.
func (p *Planner) reasonToSkipPlaceholder(ix *state.Index, service *state.Service) Why {
	workloads := p.workloadsOf(ix, service)
	switch {
	case service.Global:
		return remoteBackends
	case service.Headless && hasLiveMember(ix, service):
		// Its clients take each address for a peer, and do not go back to DNS when one is wrong.
		return otherPods
	case p.policies(ix, service).Creation != marks.IfNoWorkload:
		return blockedWorkload(workloads, service.Yielded != "")
	case len(workloads) > 0:
		return leftTo(firstWorkload(workloads, func(*state.Workload) bool { return true }), service)
	case service.Owner.Exists():
		return Why{ControllerOwned, service.Owner.String() + " owns the Service"}
	}
	return Why{}
}

// nothingToAnswer says why a placeholder would be of no use beside a workload: every
// port would be closed, as it is with no pod at all. One that is shared answers for its neighbours too.
func (p *Planner) nothingToAnswer(ix *state.Index, service *state.Service, neighbours []*state.Service) Why {
	if speaksHTTP(service) || len(placeholderCandidates(ix, service.Selector)) > ownPlaceholders && slices.ContainsFunc(neighbours, speaksHTTP) {
		return Why{}
	}
	workload := firstWorkload(p.workloadsOf(ix, service), func(*state.Workload) bool { return true })
	switch {
	case workload == nil:
		return Why{}
	case hasMember(ix, service):
		return otherPods
	}
	return leftTo(workload, service)
}

func speaksHTTP(service *state.Service) bool {
	return slices.ContainsFunc(service.Ports, func(port state.Port) bool { return !port.NotHTTP })
}

// workloadsOf returns the workloads whose template the Service selects, and those
// that would count its placeholder as a member. The second are for a label such as
// role=replica, which an operator sets at run time and no template has.
func (p *Planner) workloadsOf(ix *state.Index, service *state.Service) []*state.Workload {
	return slices.AppendSeq(slices.Collect(ix.Workloads(service.Selector)), ix.Adopters(p.placeholderLabels(service)))
}
