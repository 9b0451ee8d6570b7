package plan

import (
	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/state"
)

var namespaceNotJoined = Why{NamespaceExcluded, "the namespace has not joined: it lacks the label " + marks.Enabled + "=true"}

// leftOut says why servicepods keeps away from a Service.
func (p *Planner) leftOut(ix *state.Index, service *state.Service) Why {
	switch why := p.NamespaceLeftOut(service.Namespace, namespaceOf(ix)); {
	case why != Why{}:
		return why
	case service.Choices.OptedOut:
		return Why{OptedOut, "the Service has opted out"}
	case service.Selector == "" && service.Marks.Original == "":
		return selectsNothing
	}
	return Why{}
}

// NamespaceLeftOut says why servicepods keeps away from a whole namespace. The
// name is apart because the record may be an empty stand-in.
func (p *Planner) NamespaceLeftOut(name string, namespace *state.Namespace) Why {
	switch {
	case !p.Settings.Covers(name):
		return namespaceExcluded
	case namespace.Choices.OptedOut:
		return namespaceOptedOut
	case namespace.IsOutByLabel(p.Settings.OptIn):
		return namespaceNotJoined
	}
	return Why{}
}
