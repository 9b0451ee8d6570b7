package plan

import (
	"cmp"
	"slices"
	"time"

	"servicepods.io/servicepods/internal/labelset"
	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/state"
)

// Scaling is a decision about one Deployment or StatefulSet.
type Scaling struct {
	Workload *state.Workload
	Action   ScaleAction
	Why
	// Service is the name of the one that gives the workload up or selects it again, if any.
	Service string
}

// ScaleAction is what becomes of a workload.
type ScaleAction string

// The actions. Each but SpareWorkload is one write.
const (
	SpareWorkload ScaleAction = "Keep"
	// ScaleDown scales to zero, and stores the former count.
	ScaleDown ScaleAction = "ScaleDown"
	// ScheduleScaleDown takes the place of ScaleDown where there is a deletion delay.
	ScheduleScaleDown ScaleAction = "ScheduleScaleDown"
	CancelScaleDown   ScaleAction = "CancelScaleDown"
	// Restore brings the stored count back, and ForgetReplicas only removes it.
	Restore        ScaleAction = "Restore"
	ForgetReplicas ScaleAction = "ForgetReplicas"
	// DisownReplicas takes spec.replicas out of our entry in managedFields.
	DisownReplicas ScaleAction = "DisownReplicas"
)

// Scalings is a list of decisions, by workload.
type Scalings []Scaling

// With returns those that have one of the actions.
func (s Scalings) With(actions ...ScaleAction) Scalings {
	return slices.DeleteFunc(slices.Clone(s), func(one Scaling) bool { return !slices.Contains(actions, one.Action) })
}

// GivenUp returns the workloads that go to zero, now or after a delay.
func (s Scalings) GivenUp() Scalings { return s.With(ScaleDown, ScheduleScaleDown) }

func (s Scalings) sorted() Scalings {
	slices.SortStableFunc(s, func(a, b Scaling) int { return cmp.Compare(a.Workload.String(), b.Workload.String()) })
	return s
}

// sweepWorkloads judges the workloads of the retired selectors, under the policy ScaleDown.
func sweepWorkloads(ix, services *state.Index, service *state.Service, sweep Sweep, cause Why) Scalings {
	var all Scalings
	for _, selector := range sweep.Selectors {
		for w := range ix.Workloads(selector) {
			controlled := w.Owner.Exists() && (w.Kind == state.KindDeployment || w.Kind == state.KindStatefulSet)
			if w.Scale == nil && !controlled || slices.ContainsFunc(all, func(s Scaling) bool { return s.Workload == w }) {
				continue
			}
			switch why := spareWorkload(ix, services, service, sweep.Selectors, w); {
			case why != Why{}:
				all = append(all, Scaling{w, SpareWorkload, why, service.Name})
			case sweep.Delay > 0:
				all = append(all, Scaling{w, ScheduleScaleDown, cause, service.Name})
			default:
				all = append(all, Scaling{w, ScaleDown, cause, service.Name})
			}
		}
	}
	return all.sorted()
}

// spareWorkload says why a workload keeps its count, or nothing if it is scaled down.
func spareWorkload(ix, services *state.Index, service *state.Service, retired []labelset.Set, w *state.Workload) Why {
	switch {
	case w.Scale == nil:
		return Why{Owned, "owned by " + w.Owner.String()}
	case selectorOf(retired, w.Scale.Template) == "":
		return Why{TemplateNotSelected, "of which the Service selected only a member"}
	case !service.Terminating() && selectsPartOf(ix, service.Selector, w):
		return stillSelected
	case service.Orphaning:
		return orphaned
	case service.Terminating() && w.Scale.Created.After(service.Deleted):
		return createdAfterDeletion
	case w.Scale.Replicas > 0 && w.Scale.HasFormer:
		// An earlier pass of this sweep scaled it down. A second would start a fight.
		return scaledByOthers
	}
	for pod := range ix.PodsOf(w) {
		if slices.Contains(service.OwnerPods, pod.Name) {
			return Why{OwnsService, "whose pod owns the Service"}
		}
	}
	return protection(ix, services, w, func(other *state.Service) bool { return other.Name != service.Name && !other.Terminating() })
}

// protection holds the rules that apply both to a sweep and when its delay is over.
func protection(ix, services *state.Index, w *state.Workload, living func(*state.Service) bool) Why {
	keep, claimant := w.Scale.Keep, services.FirstServiceSelectingPodsOf(w, living)
	for pod := range ix.PodsOf(w) {
		if pod.Keep.Exists() && (!keep.Exists() || pod.Keep < keep) {
			keep = pod.Keep
		}
		if other := services.FirstServiceSelecting(pod.Labels, living); other != nil && (claimant == nil || other.Name < claimant.Name) {
			claimant = other
		}
	}
	switch {
	case w.Scale.Replicas == 0:
		return Why{AlreadyAtZero, "at zero already"}
	case keep.Exists():
		return keptBy(keep)
	case w.Scale.LosesClaims:
		return Why{WouldLoseClaims, "whose volume claims a scale-down would delete"}
	case claimant != nil:
		return selectedBy(claimant)
	}
	return Why{}
}

// selectsPartOf reports whether a selector selects a workload's template, a member, or a pod.
func selectsPartOf(ix *state.Index, selector labelset.Set, w *state.Workload) bool {
	return w.Provides(selector) || slices.ContainsFunc(slices.Collect(ix.PodsOf(w)), func(pod *state.Pod) bool { return selector.Selects(pod.Labels) })
}

// selectorOf returns the first of the selectors that selects the labels, or "".
func selectorOf(selectors []labelset.Set, labels labelset.Set) labelset.Set {
	for _, selector := range selectors {
		if selector.Selects(labels) {
			return selector
		}
	}
	return ""
}

// stopPods moves the pods of the workloads that go to zero from Spare to Stopped.
func (s *Sweep) stopPods() {
	for _, scaling := range s.Workloads {
		if scaling.Action == SpareWorkload && scaling.Reason != AlreadyAtZero {
			continue
		}
		s.Spare = slices.DeleteFunc(s.Spare, func(v Verdict) bool {
			stops := scaling.Workload.Runs(v.Pod)
			if stops {
				s.Stopped = append(s.Stopped, Verdict{v.Pod, Why{WorkloadScaledDown, scaling.Workload.String() + " is scaled to zero"}})
			}
			return stops
		})
	}
}

// WorkloadWrites returns the writes that a sweep which began at this time has yet to make.
func (s Sweep) WorkloadWrites(began time.Time) Scalings {
	return slices.DeleteFunc(s.Workloads.GivenUp(), func(one Scaling) bool {
		stored := one.Workload.Scale.Schedule
		return one.Action == ScheduleScaleDown && stored != nil && !stored.Time.Before(began.Add(s.Delay)) &&
			scheduleLapsed(one.Workload, s.namespacePolicy) == Why{}
	})
}

// ScheduleForWorkload returns the annotation for a workload whose action is ScheduleScaleDown.
func (s Sweep) ScheduleForWorkload(one Scaling, now time.Time) marks.Schedule {
	schedule := s.schedule(one.Service, one.Workload.Scale.Template, now)
	schedule.Workload = one.Workload.Scale.UID
	return schedule
}
