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

	// judgesWorkloads means that the deletion policy is ScaleDown, or would be but for a doubt.
	judgesWorkloads bool
	// notes describes each policy that acts as a milder one.
	notes []string
}

// Origin is where a policy was set.
type Origin string

// The origins, from the strongest to the weakest.
const (
	FromRestriction Origin = "restricted"
	// FromDoubt means that a key which may have been meant to protect pods has no effect.
	FromDoubt Origin = "doubt"
	// FromOwner means that the Service has an owner, which turns an inherited Unowned or ScaleDown into Created.
	FromOwner Origin = "owner"
	// FromNoBinding means that the namespace lacks the controller's RoleBinding, which turns any policy into Created.
	FromNoBinding Origin = "unbound"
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
		in.Creation, in.notes = marks.IfNoneReady, append(in.notes, needsScaling(marks.OnDemand, marks.IfNoneReady))
	}
	if in.Deletion == marks.ScaleDown && !p.Settings.Workloads.Scale {
		in.Deletion, in.notes = marks.Unowned, append(in.notes, needsScaling(marks.ScaleDown, marks.Unowned))
	}
	chosen := in.Deletion
	switch {
	case service.Marks.Restricted:
		in.Deletion, in.DeletionFrom = marks.Created, FromRestriction
	case (own.Doubtful || inherited.Doubtful) && in.Deletion != marks.Created:
		in.Deletion, in.DeletionFrom = marks.Created, FromDoubt
		in.notes = append(in.notes, "until that is mended, the deletion policy is "+string(marks.Created))
	case delay.Invalid:
		in.Deletion, in.DeletionFrom = marks.Created, delayFrom
	case service.Owner.Exists() && (in.Deletion == marks.Unowned || in.Deletion == marks.ScaleDown) && in.DeletionFrom != FromService:
		in.Deletion, in.DeletionFrom = marks.Created, FromOwner
	case in.Deletion != marks.Created && !p.IsBound(ix):
		in.Deletion, in.DeletionFrom = marks.Created, FromNoBinding
	}
	in.judgesWorkloads = chosen == marks.ScaleDown && (in.Deletion == chosen || in.DeletionFrom == FromDoubt)
	return in
}

// whyCreated is the reason to spare a pod where the deletion policy is Created.
func (in Policies) whyCreated() Why {
	switch in.DeletionFrom {
	case FromRestriction:
		return Why{Restricted, "out of a restricted Service's reach"}
	case FromDoubt:
		return misspeltKey
	case FromOwner:
		return Why{ServiceOwned, "left to the Service's owner"}
	case FromNoBinding:
		return Why{PolicyCreated, "out of reach, since the namespace does not give servicepods its RoleBinding"}
	default:
		return policyCreated
	}
}

func needsScaling[P ~string](policy, instead P) string {
	return "the policy " + string(policy) + " needs the chart value workloads.enabled (--scale-workloads); using " + string(instead)
}

// namespacePolicy is the deletion policy of a Service that sets none.
func (p *Planner) namespacePolicy(ix *state.Index) marks.DeletionPolicy {
	choices := namespaceOf(ix).Choices
	if choices.Delay.Invalid || choices.Doubtful {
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
