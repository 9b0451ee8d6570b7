package plan

import (
	"slices"
	"time"

	"servicepods.io/servicepods/internal/labelset"
	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/state"
)

// Sweep is what a selector change or a deletion does to other people's pods and workloads.
type Sweep struct {
	// Selectors are the ones that the Service is giving up.
	Selectors []labelset.Set
	Delete    []Verdict
	// Schedule takes the place of Delete where there is a Delay.
	Schedule []Verdict
	Spare    []Verdict

	// Scales means that the policy is ScaleDown, and so that Workloads is planned.
	Scales    bool
	Workloads Scalings
	// Stopped lists the pods that we leave to a workload which goes to zero.
	Stopped []Verdict

	// Settle is how long a new selector must have stood before the sweep. In that
	// time a typo can be mended, and the same apply can relabel the pods.
	Settle time.Duration
	Delay  time.Duration

	namespacePolicy marks.DeletionPolicy
}

// Doomed returns the pods that go, now or after the Delay.
func (s Sweep) Doomed() []Verdict { return slices.Concat(s.Delete, s.Schedule) }

// TakesAway reports whether a pod or a workload goes, now or after the Delay.
func (s Sweep) TakesAway() bool { return len(s.Doomed())+len(s.Workloads.GivenUp()) > 0 }

// Settles reports whether a deletion waits for Sweep.Settle. Only a placeholder has
// nothing to lose by a typo.
func (p Plan) Settles(v Verdict) bool {
	return p.Sweep.Settle > 0 && v.Reason == SelectorChanged && !v.Pod.Placeholder
}

// Sweep plans the sweep of an enrolled Service. From ix it reads the Namespace, the pods
// and workloads of the retired selectors, and those workloads' pods. It reads the other
// Services from services. Those are all that a caller needs to read afresh to confirm it.
func (p *Planner) Sweep(ix, services *state.Index, service *state.Service) Sweep {
	cause, policies := selectorChanged, p.policies(ix, service)
	sweep := Sweep{Selectors: retiredSelectors(service), Delay: policies.Delay, namespacePolicy: p.namespacePolicy(ix)}
	switch {
	case service.Terminating():
		cause = serviceDeleted
	case service.AwaitsCleanup():
		sweep.Settle = p.Settings.CreateDelay
	}
	for i, selector := range sweep.Selectors {
		for pod := range ix.ForeignPods(service.Name, selector) {
			if pod.Terminating || i > 0 && sweep.Selectors[0].Selects(pod.Labels) {
				continue
			}
			switch why := spare(services, service, policies, pod); {
			case why != Why{}:
				sweep.Spare = append(sweep.Spare, Verdict{pod, why})
			case sweep.Delay > 0:
				sweep.Schedule = append(sweep.Schedule, Verdict{pod, cause})
			default:
				sweep.Delete = append(sweep.Delete, Verdict{pod, cause})
			}
		}
	}
	byName(sweep.Delete)
	byName(sweep.Schedule)
	byName(sweep.Spare)
	// A namespace that is being deleted takes its workloads with it.
	sweep.Scales = policies.Deletion == marks.ScaleDown && !namespaceOf(ix).Terminating
	if sweep.Scales {
		sweep.Workloads = sweepWorkloads(ix, services, service, sweep, cause)
		sweep.stopPods()
	}
	return sweep
}

func retiredSelectors(service *state.Service) []labelset.Set {
	var retired []labelset.Set
	if service.Marks.Original != string(service.Selector) && service.Marks.Original != service.Swept {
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
		return stillSelected
	case service.Orphaning:
		return orphaned
	case pod.Keep.Exists():
		return keptBy(pod.Keep)
	case slices.Contains(service.OwnerPods, pod.Name):
		// By name, since the pod may have been made again.
		return Why{OwnsService, "that owns the Service"}
	case service.Terminating() && pod.Created.Time().After(service.Deleted):
		return createdAfterDeletion
	case policies.DeletionFrom == FromRestriction:
		return Why{Restricted, "out of a restricted Service's reach"}
	case policies.DeletionFrom == FromOwner:
		return Why{ServiceOwned, "left to the Service's owner"}
	case policies.Deletion == marks.Created:
		return policyCreated
	case pod.Mirror:
		// Deleting the API's copy of a static pod does not stop it.
		return Why{Owned, "owned by a kubelet"}
	case policies.Deletion != marks.All && workloadsPod(pod) != Why{}:
		return workloadsPod(pod)
	case pod.Owner.Exists() && hasCutoff && pod.Created.Time().After(cutoff):
		return Why{CreatedLater, "created after the old pods began to be deleted"}
	}
	living := func(other *state.Service) bool { return other.Name != service.Name && !other.Terminating() }
	if other := services.FirstServiceSelecting(pod.Labels, living); other != nil {
		return selectedBy(other)
	}
	return Why{}
}

// workloadsPod says why the policy Unowned spares a pod, or nothing if it does not.
func workloadsPod(pod *state.Pod) Why {
	switch {
	case pod.Owner.Exists():
		return Why{Owned, "owned by " + pod.Owner.String()}
	case pod.WorkloadLabel:
		// Someone orphaned it in order to keep it.
		return Why{WorkloadLabel, "orphaned from a workload"}
	}
	return Why{}
}

func keptBy(mark marks.KeepMark) Why { return Why{Keep, "marked " + mark.Key()} }

func selectedBy(service *state.Service) Why {
	return Why{SelectedByOtherService, "selected by Service " + service.Name}
}
