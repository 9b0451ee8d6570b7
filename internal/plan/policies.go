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

	// unhonoured describes each policy that acts as a milder one, since scaling is off.
	unhonoured []string
}

// Origin is where a policy was set.
type Origin string

// The origins, from the strongest to the weakest.
const (
	FromRestriction Origin = "restricted"
	// FromOwner means that the Service has an owner, which turns an inherited Unowned or ScaleDown into Created.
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
	if in.Creation == marks.OnDemand && !p.Settings.Workloads.Scale {
		in.Creation, in.unhonoured = marks.IfNoneReady, append(in.unhonoured, needsScaling(marks.OnDemand, marks.IfNoneReady))
	}
	if in.Deletion == marks.ScaleDown && !p.Settings.Workloads.Scale {
		in.Deletion, in.unhonoured = marks.Unowned, append(in.unhonoured, needsScaling(marks.ScaleDown, marks.Unowned))
	}
	switch {
	case service.Marks.Restricted:
		in.Deletion, in.DeletionFrom = marks.Created, FromRestriction
	case delay.Invalid:
		in.Deletion, in.DeletionFrom = marks.Created, delayFrom
	case service.Owner.Exists() && (in.Deletion == marks.Unowned || in.Deletion == marks.ScaleDown) && in.DeletionFrom != FromService:
		in.Deletion, in.DeletionFrom = marks.Created, FromOwner
	}
	return in
}

func needsScaling[P ~string](policy, instead P) string {
	return "the policy " + string(policy) + " needs the chart value workloads.enabled (--scale-workloads); using " + string(instead)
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
