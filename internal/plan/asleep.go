package plan

import (
	"slices"

	"servicepods.io/servicepods/internal/diagnosis"
	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/state"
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

// diagnoseSleep is for a Service under OnDemand whose workloads are scaled to zero.
// That stays the diagnosis as long as a connection would wake one.
func (p *Planner) diagnoseSleep(ix *state.Index, plan Plan) diagnosis.Diagnosis {
	service, asleep, h := plan.Service, plan.Diagnosis, plan.Holding.held
	wakes := h.Wakes()
	switch {
	case service.Marks.Restricted:
		return wakeBlocked("a restricted Service scales nothing")
	case service.Source.Kind() != marks.Placeholder:
		return wakeBlocked("no holder joins a Service that has " + DescribeSource(service))
	case plan.Holding.Obstacle != Why{}:
		return wakeBlocked(plan.Holding.Obstacle.Text)
	case len(h.servers) == 0:
		return asleep
	case len(wakes) == 0:
		return wakeBlocked(h.whyNotWoken(h.servers[0]))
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

	switch holder := startingHolder(ix, plan.Holding.number); {
	case holder == nil:
	case holder.Trouble() != "":
		return wakeBlocked("pod " + holder.Name + " is not running: " + holder.Trouble())
	case holder.Health == nil || holder.Health.Fault == state.NoFault:
		// A holder has no other way to tell us: it is ready only while its calls arrive.
		cutOff := wakeBlocked("pod " + holder.Name + " cannot reach the controller at " + p.Settings.Workloads.WakeAddress + "; any NetworkPolicy or mesh must allow that, and DNS")
		if Stored(service.Serving).Text == cutOff.Message {
			return cutOff
		}
		asleep.IfItLasts = &cutOff
	}
	return asleep
}

func wakeBlocked(obstacle string) diagnosis.Diagnosis {
	return diagnosis.Diagnosis{Reason: diagnosis.WakeBlocked, Message: "a connection cannot wake the application: " + obstacle}
}
