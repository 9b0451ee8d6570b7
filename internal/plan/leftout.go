package plan

import "servicepods.io/servicepods/internal/state"

// leftOut says why servicepods keeps away from a Service.
func (p *Planner) leftOut(ix *state.Index, service *state.Service) Why {
	switch {
	case !p.Settings.Covers(service.Namespace):
		return namespaceExcluded
	case namespaceOf(ix).Choices.OptedOut:
		return namespaceOptedOut
	case service.Choices.OptedOut:
		return Why{OptedOut, "the Service has opted out"}
	case service.Selector == "" && service.Marks.Original == "":
		return selectsNothing
	}
	return Why{}
}
