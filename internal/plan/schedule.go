package plan

import (
	"slices"
	"time"

	"servicepods.io/servicepods/internal/labelset"
	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/state"
)

// With a deletion delay, a sweep does not delete a pod but annotates it with a
// marks.Schedule. The Service is then free to go, so what becomes of such pods is
// planned for the namespace as a whole.

// ScheduledPods stands for a namespace's scheduled pods among the names that an
// event wakes. No Service can have it as its name.
const ScheduledPods = "(scheduled pods)"

// ScheduleFor returns the annotation for one of the pods in Schedule.
func (s Sweep) ScheduleFor(pod *state.Pod, service *state.Service, now time.Time) marks.Schedule {
	schedule := s.schedule(service.Name, pod.Labels, now)
	schedule.Pod, schedule.Owner = pod.UID, pod.Owner.UID()
	return schedule
}

func (s Sweep) schedule(service string, labels labelset.Set, now time.Time) marks.Schedule {
	return marks.Schedule{
		Time:    now.Add(s.Delay + time.Second - 1).Truncate(time.Second).UTC(),
		Service: service, Selector: selectorOf(s.Selectors, labels), NamespacePolicy: s.namespacePolicy,
	}
}

// Unscheduled returns the pods in Schedule that have yet to be annotated, for a
// sweep that began at this time. An annotation from before may grant too little.
func (s Sweep) Unscheduled(began time.Time) []Verdict {
	return slices.DeleteFunc(slices.Clone(s.Schedule), func(v Verdict) bool {
		stored := v.Pod.Schedule
		return stored != nil && !stored.Time.Before(began.Add(s.Delay)) && podReprieve(v.Pod, s.namespacePolicy) == Why{}
	})
}

// Schedules is the plan for the scheduled pods of a namespace.
type Schedules struct {
	// Pending lists the pods to delete, each once its Schedule's time has come.
	Pending []Verdict
	// Cancel lists the pods whose annotation must go.
	Cancel []Verdict
	// Claimants are the Services that some of Cancel rests on.
	Claimants []*state.Service
}

// Schedules reads the Namespace and the pods from ix, and the Services from services.
func (p *Planner) Schedules(ix, services *state.Index) Schedules {
	var s Schedules
	namespace, policy := namespaceOf(ix), p.namespacePolicy(ix)
	for pod := range ix.ScheduledPods() {
		leftOut, why := p.NamespaceLeftOut(pod.Namespace, namespace), podReprieve(pod, policy)
		claimant := services.FirstServiceSelecting(pod.Labels, func(s *state.Service) bool { return !s.Terminating() })
		switch {
		case pod.Terminating:
		case leftOut != Why{}:
			s.Cancel = append(s.Cancel, Verdict{pod, leftOut})
		case why != Why{}:
			s.Cancel = append(s.Cancel, Verdict{pod, why})
		case claimant != nil:
			s.Cancel, s.Claimants = append(s.Cancel, Verdict{pod, selectedBy(claimant)}), append(s.Claimants, claimant)
		default:
			s.Pending = append(s.Pending, Verdict{pod, delayElapsed(pod.Schedule.Service)})
		}
	}
	byName(s.Pending)
	byName(s.Cancel)
	slices.SortFunc(s.Claimants, state.CompareAge)
	s.Claimants = slices.Compact(s.Claimants)
	return s
}

func delayElapsed(service string) Why {
	return Why{DelayElapsed, "no Service has selected it since Service " + service + " gave it up"}
}

// podReprieve says why a pod's Schedule no longer holds, leaving Services aside.
func podReprieve(pod *state.Pod, namespacePolicy marks.DeletionPolicy) Why {
	stored := pod.Schedule
	// A Service's own policy may have overridden the namespace's, so only a change counts.
	policyChanged := namespacePolicy != stored.NamespacePolicy
	switch {
	case !stored.Selector.Selects(pod.Labels):
		return noLongerSelected
	case pod.Keep.Exists():
		return keptBy(pod.Keep)
	case pod.Owner.UID() != stored.Owner:
		return Why{OwnerChanged, "given another owner, or none"}
	case policyChanged && namespacePolicy == marks.Created:
		return policyCreated
	case policyChanged && namespacePolicy != marks.All:
		return workloadsPod(pod)
	}
	return Why{}
}
