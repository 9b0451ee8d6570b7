package plan

import (
	"cmp"
	"time"

	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/state"
)

// Policies are the policies in force for a Service, and where each was set.
type Policies struct {
	Creation     marks.CreationPolicy
	CreationFrom Origin
	Deletion     marks.DeletionPolicy
	DeletionFrom Origin
	Delay        time.Duration
	DelayFrom    Origin
}

// Origin is where a policy was set.
type Origin string

// The origins, from the strongest to the weakest.
const (
	FromRestriction Origin = "restricted"
	// FromOwner means that the Service has an owner, which turns an inherited Unowned into Created.
	FromOwner     Origin = "owner"
	FromService   Origin = "service"
	FromNamespace Origin = "namespace"
	FromFlag      Origin = "flag"
)

func (p *Planner) policies(ix *state.Index, service *state.Service) Policies {
	var in Policies
	own, inherited := service.Choices, namespaceOf(ix).Choices
	in.Creation, in.CreationFrom = inherit(own.Creation, inherited.Creation, p.Settings.CreationPolicy)
	in.Deletion, in.DeletionFrom = inherit(own.Deletion, inherited.Deletion, p.Settings.DeletionPolicy)
	delay, delayFrom := inherit(own.Delay, inherited.Delay, marks.Delay{Duration: p.Settings.DeletionDelay})
	in.Delay, in.DelayFrom = delay.Duration, delayFrom
	switch {
	case service.Marks.Restricted:
		in.Deletion, in.DeletionFrom = marks.Created, FromRestriction
	case delay.Invalid:
		in.Deletion, in.DeletionFrom = marks.Created, delayFrom
	case service.Owner.Exists() && in.Deletion == marks.Unowned && in.DeletionFrom != FromService:
		in.Deletion, in.DeletionFrom = marks.Created, FromOwner
	}
	return in
}

// namespacePolicy is the deletion policy of a Service that sets none.
func (p *Planner) namespacePolicy(ix *state.Index) marks.DeletionPolicy {
	choices := namespaceOf(ix).Choices
	if choices.Delay.Invalid {
		return marks.Created
	}
	return cmp.Or(choices.Deletion, p.Settings.DeletionPolicy)
}

func inherit[P comparable](service, namespace, flag P) (P, Origin) {
	var unset P
	switch {
	case service != unset:
		return service, FromService
	case namespace != unset:
		return namespace, FromNamespace
	}
	return flag, FromFlag
}
