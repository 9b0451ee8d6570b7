package plan

import (
	"cmp"
	"slices"

	"servicepods.io/servicepods/internal/labelset"
	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/state"
)

// reasonToSpare says why someone else's pod or workload stays, and is zero if it goes.
// Its texts read after a count: "keeps 3 owned by ReplicaSet web-7d9".
func (r retirement) reasonToSpare(t Target) Why {
	if t.Pod != nil {
		return r.reasonToSparePod(t)
	}
	return r.reasonToSpareWorkload(t)
}

func (r retirement) reasonToSparePod(t Target) Why {
	service, pod := r.service, t.Pod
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
	case service.Terminating() && t.created().After(service.Deleted):
		return createdAfterDeletion
	case r.policies.Deletion == marks.Created:
		return r.policies.whyCreated()
	case pod.Mirror:
		// Deleting the API's copy of a static pod does not stop it.
		return Why{Owned, "owned by a kubelet"}
	}
	claimed := selectedBy(r.ix.FirstServiceSelecting(pod.Labels, r.isOtherLivingService))
	if r.policies.Deletion == marks.All {
		return cmp.Or(r.neverSelected(t), claimed)
	}
	return cmp.Or(workloadsPod(pod), r.neverSelected(t), claimed, r.typo(), r.bystander(t), budgeted(r.ix, pod))
}

func (r retirement) reasonToSpareWorkload(t Target) Why {
	service, w := r.service, t.Workload
	switch {
	case w.Scale == nil:
		return Why{Owned, "owned by " + w.Owner.String()}
	case !r.selector.Selects(w.Scale.Template):
		return Why{TemplateNotSelected, "of which the Service selected only a member"}
	case !service.Terminating() && selectsPartOf(r.ix, service.Selector, w):
		return stillSelected
	case service.Orphaning:
		return orphaned
	case service.Terminating() && t.created().After(service.Deleted):
		return createdAfterDeletion
	case r.policies.Deletion == marks.Created:
		return r.policies.whyCreated()
	case w.Scale.Replicas > 0 && w.Scale.HasFormer:
		// An earlier pass of this sweep scaled it down. A second would start a fight.
		return scaledByOthers
	case runsPod(r.ix, w, func(pod *state.Pod) bool { return slices.Contains(service.OwnerPods, pod.Name) }):
		return Why{OwnsService, "whose pod owns the Service"}
	}
	return cmp.Or(protection(r.ix, w, r.isOtherLivingService), r.neverSelected(t), r.typo(), r.bystander(t))
}

func (r retirement) isOtherLivingService(other *state.Service) bool {
	return other.Name != r.service.Name && isLiving(other)
}

func isLiving(service *state.Service) bool { return !service.Terminating() }

// protection holds the rules for a workload that apply both to a sweep and when its delay is over.
func protection(ix *state.Index, w *state.Workload, claims func(*state.Service) bool) Why {
	keep, claimant := w.Sleeper.Keep, ix.FirstServiceSelectingPodsOf(w, claims)
	for pod := range ix.PodsOf(w) {
		if pod.Keep.Exists() && (!keep.Exists() || pod.Keep < keep) {
			keep = pod.Keep
		}
		if other := ix.FirstServiceSelecting(pod.Labels, claims); other != nil && (claimant == nil || other.Name < claimant.Name) {
			claimant = other
		}
	}
	switch {
	case w.Count() == 0:
		return Why{AlreadyAtZero, "at zero already"}
	case keep.Exists():
		return keptBy(keep)
	case w.Scale.LosesClaims:
		return Why{WouldLoseClaims, "set to delete volume claims on a scale-down"}
	}
	return selectedBy(claimant)
}

// selectsPartOf reports whether a selector selects a workload's template, a member, or a pod.
func selectsPartOf(ix *state.Index, selector labelset.Set, w *state.Workload) bool {
	return w.Provides(selector) || runsPod(ix, w, func(pod *state.Pod) bool { return selector.Selects(pod.Labels) })
}

func runsPod(ix *state.Index, w *state.Workload, test func(*state.Pod) bool) bool {
	return slices.ContainsFunc(slices.Collect(ix.PodsOf(w)), test)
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

// budgeted spares a pod that someone has asked not to be disrupted.
func budgeted(ix *state.Index, pod *state.Pod) Why {
	if firstBudget(ix, pod.Labels) != "" {
		return Why{DisruptionBudget, "protected by a PodDisruptionBudget"}
	}
	return Why{}
}

func keptBy(mark marks.KeepMark) Why { return Why{KeepMarked, "marked " + mark.Key()} }

// selectedBy returns nothing for nil.
func selectedBy(service *state.Service) Why {
	if service == nil {
		return Why{}
	}
	return Why{SelectedByOtherService, "selected by Service " + service.Name}
}
