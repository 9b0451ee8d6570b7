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

// wantsPlaceholder is wantsPod for a placeholder that is no holder. Under OnDemand,
// one would answer connections that should wake the workload.
func (p *Planner) wantsPlaceholder(ix *state.Index, service *state.Service) bool {
	return p.wantsPod(ix, service) && p.reasonToSkipPlaceholder(ix, service) == Why{} && !p.holds(ix, service)
}

// placeholderIntrusion names a neighbour that would select the Service's placeholder, and does not want it.
func (p *Planner) placeholderIntrusion(ix *state.Index, service *state.Service, labels labelset.Set) Why {
	if p.holds(ix, service) {
		return intrusion(ix, service, labels, p.wantsHolder)
	}
	return intrusion(ix, service, labels, p.wantsPlaceholder)
}

// reasonToSkipPlaceholder says why a Service whose policy asks for a pod must not have a
// placeholder among its endpoints, or nothing if it may.
func (p *Planner) reasonToSkipPlaceholder(ix *state.Index, service *state.Service) Why {
	workloads := p.workloadsOf(ix, service)
	switch {
	case service.Global:
		return Why{RemoteBackends, "the Service is global, and may have backends in another cluster"}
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

// blockedWorkload keeps a placeholder out of the way of a workload that cannot get
// its pods: the placeholder may hold the very quota or room that it needs.
//
// Once the placeholder has left, the refusal ends. It must not come back and block
// the next pod, so a Service that has yielded goes on doing so until the workload is up.
func blockedWorkload(workloads []*state.Workload, yielded bool) Why {
	return makeWayFor(firstWorkload(workloads, func(w *state.Workload) bool { return w.WantsPods && (w.Refused || yielded && !w.HasReadyPods) }))
}

// makeWayFor returns nothing for nil.
func makeWayFor(w *state.Workload) Why {
	if w == nil {
		return Why{}
	}
	return Why{WorkloadBlocked, w.String() + " could not get a pod, so no placeholder takes room until it is up; its events say why"}
}
