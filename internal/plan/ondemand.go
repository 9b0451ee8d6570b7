package plan

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"servicepods.io/servicepods/internal/diagnosis"
	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/state"
)

// Under OnDemand, the placeholder is a holder: it holds connections, and asks the
// controller to wake the Service's workload.

// holds reports whether the Service's placeholder is a holder.
func (p *Planner) holds(ix *state.Index, service *state.Service) bool {
	return p.policies(ix, service).Creation == marks.OnDemand && !service.Marks.Restricted && service.Source.Kind() == marks.Placeholder
}

// wantsHolder is wantsPod for a neighbour's holder.
//
// A connection through a restricted Service would wake the workload, so it has none.
// The headless Service of a sleeping StatefulSet need not ask for one: it has no
// member to be mistaken for, and the holder leaves with the first.
func (p *Planner) wantsHolder(ix *state.Index, service *state.Service) bool {
	if service.Marks.Restricted || p.leftOut(ix, service) != (Why{}) {
		return false
	}
	why := p.reasonToSkip(ix, service)
	if why == (Why{}) {
		// Only now: this runs for each pod event, and reasonToSkipPlaceholder walks every workload that matches.
		why = p.reasonToSkipPlaceholder(ix, service)
	}
	onlyForItsWorkload := why.Reason == WorkloadExists || why.Reason == PodsNotReady && !hasLiveMember(ix, service)
	return why == Why{} || onlyForItsWorkload && service.Headless && !service.Global
}

// notServingSince is zero until the Serving condition says so.
func notServingSince(service *state.Service) time.Time {
	if service.Serving == nil || Stored(service.Serving).Ready {
		return time.Time{}
	}
	return service.Serving.LastTransitionTime.Time
}

// Asleep reports whether a connection to the Service's holder would wake its workload.
func (p Plan) Asleep() bool {
	return p.Policies.Creation == marks.OnDemand && p.Diagnosis.Reason == diagnosis.ScaledToZero
}

// nameIsProvisional reports whether the pod's name will change with the condition that is about to be written.
func (p Plan) nameIsProvisional() bool {
	return p.Policies.Creation == marks.OnDemand && !p.Diagnosis.Serving && notServingSince(p.Service).IsZero()
}

// WorkloadToWake returns the workload that a connection to the holder scales up, or nil.
func (p *Planner) WorkloadToWake(ix *state.Index, service *state.Service, holder *state.Pod) *state.Workload {
	// Anyone can make a Service that is restricted or opted out. The holder leaves for
	// it, and meanwhile can be reached through it.
	anyones := func(s *state.Service) bool { return s.Marks.Restricted || s.Choices.OptedOut }
	if service.Terminating() || p.leftOut(ix, service) != (Why{}) || !p.holds(ix, service) || ix.FirstServiceSelecting(holder.Labels, anyones) != nil {
		return nil
	}
	workload, _ := sleeper(ix, service)
	return workload
}

// sleeper returns the one workload that the Service can wake. If there is none, and
// that is not because one is awake, the diagnosis says why.
func sleeper(ix *state.Index, service *state.Service) (*state.Workload, diagnosis.Diagnosis) {
	workloads := slices.DeleteFunc(slices.Collect(ix.Workloads(service.Selector)), func(w *state.Workload) bool { return w.IsGenerated() || !w.IsScalable() })
	if len(workloads) == 0 || slices.ContainsFunc(workloads, func(w *state.Workload) bool { return w.WantsPods }) {
		return nil, diagnosis.Diagnosis{}
	}
	if len(workloads) > 1 {
		names := make([]string, len(workloads))
		for i, w := range workloads {
			names[i] = w.String()
		}
		slices.Sort(names)
		if len(names) > listed {
			names = append(names[:listed], "others")
		}
		return nil, diagnosis.Diagnosis{Reason: diagnosis.WakeAmbiguous, Message: "several workloads match, so its placeholder wakes none: " + strings.Join(names, ", ")}
	}
	switch w := workloads[0]; {
	case w.Scale == nil:
		return nil, wakeBlocked(w.String() + " is not a Deployment or a StatefulSet, has a controller, or is being deleted")
	case !service.Selector.Selects(w.Scale.Template):
		return nil, wakeBlocked("the selector is for one member of " + w.String())
	default:
		return w, diagnosis.Diagnosis{}
	}
}

// diagnoseSleep is for a Service under OnDemand whose workloads are scaled to zero.
// That stays the diagnosis as long as a connection would wake one.
func (p *Planner) diagnoseSleep(ix *state.Index, plan Plan) diagnosis.Diagnosis {
	service, asleep := plan.Service, plan.Diagnosis
	workload, obstacle := sleeper(ix, service)
	switch {
	case service.Marks.Restricted:
		return wakeBlocked("a restricted Service scales nothing")
	case service.Source.Kind() != marks.Placeholder:
		return wakeBlocked("only a placeholder holds connections, and the Service has " + DescribeSource(service))
	case workload == nil:
		return cmp.Or(obstacle, asleep)
	case plan.NoPod.Reason == SharedPlaceholder && plan.Backed.Ready:
	case plan.Pod == nil:
		return wakeBlocked(plan.NoPod.Text)
	}
	asleep.Message += "; a connection wakes it"
	if problem := workload.Scale.WakeProblem; problem != "" {
		asleep.Message += "; " + problem
	}

	switch holder := plan.currentPlaceholder(ix); {
	case holder == nil, holder.Ready:
	case holder.Trouble() != "":
		return wakeBlocked("pod " + holder.Name + " is not running: " + holder.Trouble())
	case holder.Health == nil || holder.Health.Fault == state.NoFault:
		// A holder has no other way to tell us: it is ready only while its calls arrive.
		cutOff := wakeBlocked("pod " + holder.Name + " cannot reach the controller at " + p.Settings.Workloads.WakeAddress + "; a NetworkPolicy must allow that, and DNS")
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
