package plan

import (
	"slices"

	"servicepods.io/servicepods/internal/labelset"
	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/state"
)

// Sweep is what a selector change or a deletion does to other people's pods.
type Sweep struct {
	// Selectors are the ones that the Service is giving up.
	Selectors []labelset.Set
	Delete    []Verdict
	Spare     []Verdict
}

// Sweep plans the sweep of an enrolled Service. It reads the Namespace and the pods
// of the retired selectors from ix, and the other Services from services. Those
// are all that a caller needs to read afresh to confirm it.
func (p *Planner) Sweep(ix, services *state.Index, service *state.Service) Sweep {
	sweep := Sweep{Selectors: retiredSelectors(service)}
	cause, policies := selectorChanged, p.policies(ix, service)
	if service.Terminating() {
		cause = serviceDeleted
	}
	for i, selector := range sweep.Selectors {
		for pod := range ix.ForeignPods(service.Name, selector) {
			if pod.Terminating || i > 0 && sweep.Selectors[0].Selects(pod.Labels) {
				continue
			}
			if why := spare(services, service, policies, pod); why != (Why{}) {
				sweep.Spare = append(sweep.Spare, Verdict{pod, why})
			} else {
				sweep.Delete = append(sweep.Delete, Verdict{pod, cause})
			}
		}
	}
	byName(sweep.Delete)
	byName(sweep.Spare)
	return sweep
}

func retiredSelectors(service *state.Service) []labelset.Set {
	var retired []labelset.Set
	if service.Marks.Original != string(service.Selector) {
		// An annotation that cannot be read selects nothing; problems reports it.
		if original, _ := labelset.Parse(service.Marks.Original); original != service.Selector {
			retired = append(retired, original)
		}
	}
	if service.Terminating() {
		retired = append(retired, service.Selector)
	}
	return slices.DeleteFunc(retired, func(selector labelset.Set) bool { return selector == "" })
}

// spare says why someone else's pod stays, or nothing if it goes. Its texts
// read after a count: "keeps 3 owned by ReplicaSet web-7d9".
func spare(services *state.Index, service *state.Service, policies Policies, pod *state.Pod) Why {
	cutoff, hasCutoff := storedCutoff(service)
	switch {
	case !service.Terminating() && service.Selector.Selects(pod.Labels):
		return Why{StillSelected, "selected by the new selector"}
	case service.Orphaning:
		return orphaned
	case pod.Keep:
		return Why{Keep, "marked " + marks.Keep}
	case service.Terminating() && pod.Created.After(service.Deleted):
		return Why{CreatedLater, "created after the Service was deleted"}
	case policies.DeletionFrom == FromRestriction:
		return Why{Restricted, "out of a restricted Service's reach"}
	case policies.Deletion == marks.Created:
		return Why{PolicyCreated, "spared by deletion policy Created"}
	case pod.Mirror:
		// Deleting the API's copy of a static pod does not stop it.
		return Why{Owned, "owned by a kubelet"}
	case pod.Owner.Exists() && policies.Deletion != marks.All:
		return Why{Owned, "owned by " + pod.Owner.String()}
	case pod.Owner.Exists() && hasCutoff && pod.Created.After(cutoff):
		return Why{CreatedLater, "created after the old pods began to be deleted"}
	}
	living := func(other *state.Service) bool { return other.Name != service.Name && !other.Terminating() }
	if other := services.FirstServiceSelecting(pod.Labels, living); other != nil {
		return Why{SelectedByOtherService, "selected by Service " + other.Name}
	}
	return Why{}
}
