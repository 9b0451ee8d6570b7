package plan

import (
	"slices"
	"time"

	"servicepods.io/servicepods/internal/diagnosis"
	"servicepods.io/servicepods/internal/state"
)

// SleepState is how a namespace that has a holder stands. It appears in metric labels and JSON output.
type SleepState string

// The states.
const (
	Awake        SleepState = "Awake"
	Asleep       SleepState = "Asleep"
	Waking       SleepState = "Waking"
	UnableToWake SleepState = "UnableToWake"
)

// SleepStatus is zero for a namespace that cannot sleep.
type SleepStatus struct {
	State SleepState
	// Since is when it last went to sleep or was woken, or zero.
	Since time.Time
	// Detail says what last woke it, keeps it awake, or keeps it from waking.
	Detail string
	// MilliCPU and MemoryBytes are the requests of the pods that sleep has stopped.
	MilliCPU, MemoryBytes int64
}

// longestWake is how long a namespace counts as waking while a workload has no ready pod.
const longestWake = 10 * time.Minute

// status is for the Namespace's plan, which it has made again when a wake is given up.
func (e Environment) status(plan *Plan) SleepStatus {
	if len(e.asleep) > 0 && len(e.stirred) == 0 {
		return e.statusAsleep()
	}
	if len(e.held) == 0 {
		return SleepStatus{}
	}
	wake, visit := e.lastWake(), lastVisit(e.ix)
	status := SleepStatus{State: Awake, Since: wake.Ended}
	if wake.Cause != "" {
		status.Detail = "woken by " + wake.Cause
	}
	starting := func(w *state.Workload) bool { return w.Sleeper.Woken != nil && w.WantsPods && !w.HasReadyPods }
	if len(e.stirred) > 0 || slices.ContainsFunc(e.awake, starting) && !plan.hasPassed(wake.Ended.Add(longestWake)) {
		status.State = Waking
		return status
	}
	switch job := e.RunningJob(); {
	case !e.CanSleep():
		status.Detail = "cannot sleep: " + e.Refusal()
	case e.Period == 0:
	case e.Unwatchable() != "":
		status.Detail = "kept awake: " + e.Unwatchable()
	case len(e.awake) == 0:
		status.Detail = "kept awake: no workload may sleep; servicepods sleep --dry-run says why"
	case job != nil:
		status.Detail = "kept awake: " + job.String() + " is running"
	case visit.Time.After(wake.Ended.Add(e.Rest())):
		status.Detail = "kept awake: " + visit.Cause + " at " + visit.Time.Format(time.RFC3339)
	}
	return status
}

// Refusal says why nothing could wake a namespace that cannot sleep.
func (e Environment) Refusal() string {
	switch {
	case e.obstacle != Why{}:
		return e.obstacle.Text
	case len(e.held) > 0:
		return "each Service under OnDemand selects only one member of a StatefulSet"
	}
	return "no Service is under OnDemand"
}

func (e Environment) statusAsleep() SleepStatus {
	status := SleepStatus{State: Asleep, Since: e.asleep[0].Sleeper.Asleep.Since}
	for _, w := range e.asleep {
		pods := int64(w.Sleeper.Asleep.Replicas)
		status.MilliCPU, status.MemoryBytes = status.MilliCPU+pods*w.Sleeper.MilliCPU, status.MemoryBytes+pods*w.Sleeper.MemoryBytes
	}
	if len(e.staying) > 0 {
		status.Detail = "still up: " + e.staying.Names()
	}
	if !e.CanSleep() {
		status.State, status.Detail = UnableToWake, e.Refusal()
	}
	for _, h := range slices.Backward(e.held) {
		if serving := Stored(h.Service.Serving); serving.Reason == Reason(diagnosis.WakeBlocked) {
			status.State, status.Detail = UnableToWake, "Service "+h.Service.Name+": "+serving.Text
		}
	}
	return status
}

// Status says how the namespace stands at a time.
func (e Environment) Status(now time.Time) SleepStatus { return e.status(&Plan{at: Moment{Now: now}}) }
