package plan

import (
	"slices"

	"servicepods.io/servicepods/internal/diagnosis"
	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/state"
)

// These come before an obstacle to waking, for an application that is asleep and for one that is awake.
const (
	CannotWake = "a connection cannot wake the application: "
	OnceAtZero = "once it is at zero, " + CannotWake
)

// Asleep reports whether a connection to the Service would wake its workloads.
func (p Plan) Asleep() bool {
	return p.Policies.Creation == marks.OnDemand && p.Diagnosis.Reason == diagnosis.ScaledToZero
}

// isAtZero reports whether the application is scaled to zero, whatever else has its labels.
func (h Held) isAtZero() bool {
	return len(h.servers) > 0 && !slices.ContainsFunc(h.servers, func(w *state.Workload) bool { return w.WantsPods }) &&
		!h.hasPod(func(*state.Pod) bool { return true })
}

// wakeObstacle says why a connection could not wake a Service under OnDemand, now or
// once its application is at zero. It is empty if one could.
func wakeObstacle(ix *state.Index, plan Plan) string {
	service, h := plan.Service, plan.Holding.held
	// A namespace's policy is for all its Services, and sleep leaves up what nothing could wake.
	meantToWake := plan.Asleep() || plan.Policies.CreationFrom == FromService
	switch {
	case service.Marks.Restricted:
		return "a restricted Service scales nothing"
	case plan.Asleep() && service.Source.Kind() != marks.Placeholder:
		return "no holder joins a Service that has " + DescribeSource(service)
	case !plan.Holding.Applies():
		return ""
	case plan.Holding.Obstacle != Why{}:
		return plan.Holding.Obstacle.Text
	case meantToWake && len(h.servers) > 0 && !slices.ContainsFunc(h.servers, func(w *state.Workload) bool { return h.whyNotWoken(w) == "" }):
		return h.whyNotWoken(h.servers[0])
	}
	if holder := startingHolder(ix, plan.Holding.number); holder != nil && holder.Trouble() != "" {
		return "pod " + holder.Name + " is not running: " + holder.Trouble()
	}
	return ""
}

// diagnoseSleep is for a Service under OnDemand whose workloads are scaled to zero.
// That stays the diagnosis as long as a connection would wake one.
func (p *Planner) diagnoseSleep(ix *state.Index, plan Plan) diagnosis.Diagnosis {
	if obstacle := wakeObstacle(ix, plan); obstacle != "" {
		return wakeBlocked(obstacle)
	}
	asleep, h := plan.Diagnosis, plan.Holding.held
	wakes := h.Wakes()
	if len(wakes) == 0 {
		return asleep
	}
	asleep.Message += "; a connection wakes it"
	if members := h.namedMembers(); len(members) > 1 || len(members) == 1 && members[0].Replicas > 1 {
		asleep.Message += ", but not one to a member's own name, since there are several"
	}
	for _, wake := range wakes[:min(len(wakes), listed)] {
		if problem := wake.Workload.Scale.WakeProblem; problem != "" {
			asleep.Message += "; " + problem
		}
	}

	if holder := startingHolder(ix, plan.Holding.number); holder != nil && (holder.Health == nil || holder.Health.Fault == state.NoFault) {
		// A holder has no other way to tell us: it is ready only while its calls arrive.
		cutOff := wakeBlocked("pod " + holder.Name + " cannot reach the controller at " + p.Settings.Workloads.WakeAddress + "; any NetworkPolicy or mesh must allow that, and DNS")
		if Stored(plan.Service.Serving).Text == cutOff.Message {
			return cutOff
		}
		asleep.IfItLasts = &cutOff
	}
	return asleep
}

func wakeBlocked(obstacle string) diagnosis.Diagnosis {
	return diagnosis.Diagnosis{Reason: diagnosis.WakeBlocked, Message: CannotWake + obstacle}
}
