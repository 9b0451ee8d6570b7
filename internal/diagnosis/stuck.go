package diagnosis

import (
	"cmp"
	"fmt"
	"time"

	"servicepods.io/servicepods/internal/state"
)

// patience is how long a pod may wait for its sandbox and still be Starting. Where that may
// be a pull, and no volume can be at fault, it gets as long as a Deployment's rollout does.
func patience(wait *state.SandboxWait) time.Duration {
	if wait.MayBePulling && wait.Needs == "" {
		return 10 * time.Minute
	}
	return time.Minute
}

func stuckAt(pod *state.Pod) time.Time {
	return pod.Health.Sandbox.Since.Add(patience(pod.Health.Sandbox))
}

// firstToBeStuck returns nil if neither awaits its sandbox. The first may be nil.
func firstToBeStuck(first, pod *state.Pod) *state.Pod {
	if healthOf(pod).Sandbox != nil && (first == nil || cmp.Or(stuckAt(pod).Compare(stuckAt(first)), cmp.Compare(pod.Name, first.Name)) < 0) {
		return pod
	}
	return first
}

func stuck(pod *state.Pod) Diagnosis {
	wait, awaited := pod.Health.Sandbox, "its network"
	if wait.Needs != "" {
		awaited = "its volumes (" + wait.Needs + ") or " + awaited
	}
	message := fmt.Sprintf("%s%s has waited over %.0f min for %s", podPrefix, pod.Name, patience(wait).Minutes(), awaited)
	if wait.MayBePulling {
		message += ", unless it is still pulling its first image"
	}
	return Diagnosis{Reason: Stuck, Message: message, Subject: Subject{Kind: state.KindPod, Name: pod.Name}}
}
