package state

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"servicepods.io/servicepods/internal/printable"
)

// MessageLimit bounds a message from the scheduler, a kubelet, a registry or a webhook.
const MessageLimit = 512

// Fault is what keeps a pod from being ready.
type Fault uint8

// The faults, from the last to mend to the first. A pod that has NoFault is
// running, whether or not it is ready.
const (
	NoFault Fault = iota
	NotStarted
	Misconfigured
	Crashed
	PullFailed
	NotScheduled
)

// Health is a pod's worst fault. It holds no termination message: a program
// writes that, and may put anything in it.
type Health struct {
	Fault     Fault
	Container string
	// Cause stays the same while the fault does: the image, the missing object, or
	// the scheduler's words. Detail may differ at each retry.
	Cause, Detail string
	// RecoversAt is set while a container runs again after a crash. If it is still
	// running then, the crash loop is over. That is Probation after its start, by the node's clock.
	RecoversAt time.Time
	Probation  time.Duration
	// Sandbox is nil unless the pod has NotStarted for want of one.
	Sandbox *SandboxWait
}

const (
	// readyProbation is how long a container that has crashed must run to count as
	// recovered. With no readiness probe, it is ready for a moment at each restart.
	readyProbation = 10 * time.Second
	// longestProbation is when a kubelet forgets a container's crashes too.
	longestProbation = 10 * time.Minute
)

// waitingFaults has the kubelet's reasons for a container to wait. Any other means NotStarted.
var waitingFaults = map[string]Fault{
	"ErrImagePull": PullFailed, "ImagePullBackOff": PullFailed, "ErrImageNeverPull": PullFailed, "InvalidImageName": PullFailed,
	"ImageInspectError": PullFailed, "RegistryUnavailable": PullFailed, "SignatureValidationFailed": PullFailed,

	"CreateContainerConfigError": Misconfigured, "CreateContainerError": Misconfigured, "PreCreateHookError": Misconfigured,

	// A command or a hook that fails takes turns with the back-off.
	"CrashLoopBackOff": Crashed, "RunContainerError": Crashed, "PreStartHookError": Crashed, "PostStartHookError": Crashed,
	// A container has exited, and its restart rule takes the others with it.
	"RestartingAllContainers": Crashed,
}

// healthOf returns nil for a pod that runs and has not crashed, which most are.
func healthOf(pod *corev1.Pod) *Health {
	status := &pod.Status
	if i := slices.IndexFunc(status.Conditions, isUnschedulable); i >= 0 {
		return &Health{Fault: NotScheduled, Cause: printable.Message(status.Conditions[i].Message, MessageLimit)}
	}
	var worst, recovering Health
	if status.Phase != corev1.PodRunning {
		worst.Fault = NotStarted
	}
	examine := func(containers []corev1.ContainerStatus) {
		for i := range containers {
			health := containerHealth(&containers[i], isMeantToEnd(&pod.Spec, containers[i].Name))
			if health.Fault > worst.Fault {
				worst = health
			}
			if health.RecoversAt.After(recovering.RecoversAt) {
				recovering = health
			}
		}
	}
	examine(status.InitContainerStatuses)
	examine(status.ContainerStatuses)
	if worst.Fault == NoFault && recovering.RecoversAt.IsZero() {
		return nil
	}
	if worst.Fault == NotStarted {
		worst.Sandbox = sandboxWaitOf(pod)
	}
	worst.RecoversAt, worst.Probation = recovering.RecoversAt, recovering.Probation
	return new(worst)
}

// isMeantToEnd is true of an init container that is no sidecar.
func isMeantToEnd(spec *corev1.PodSpec, container string) bool {
	return slices.ContainsFunc(spec.InitContainers, func(c corev1.Container) bool { return c.Name == container && !isSidecar(&c) })
}

func containerHealth(c *corev1.ContainerStatus, meantToEnd bool) Health {
	health, last := Health{Container: printable.Line(c.Name, validation.DNS1123LabelMaxLength)}, c.LastTerminationState.Terminated
	switch state := c.State; {
	case state.Running != nil && last != nil && runTime(last) < longestProbation:
		health.Probation = probation(c.Ready, last)
		health.RecoversAt = state.Running.StartedAt.Add(health.Probation)
	case state.Terminated != nil && (state.Terminated.ExitCode != 0 || !meantToEnd && last != nil):
		health.Fault, last = Crashed, state.Terminated
	case state.Waiting != nil:
		health.Fault = cmp.Or(waitingFaults[state.Waiting.Reason], NotStarted)
	}

	message := printable.Message(ptr.Deref(c.State.Waiting, corev1.ContainerStateWaiting{}).Message, MessageLimit)
	switch health.Fault {
	case PullFailed:
		health.Cause, health.Detail = printable.Line(c.Image, MessageLimit), message
	case Misconfigured:
		if c.State.Waiting.Reason == "CreateContainerConfigError" {
			health.Cause = message
		} else {
			health.Detail = message // The runtime names a new container at each retry.
		}
	case Crashed:
		health.Detail = describeExit(last)
	}
	return health
}

// probation is longer for a container that is not ready, which may take as long
// to crash as it did the last time.
func probation(ready bool, last *corev1.ContainerStateTerminated) time.Duration {
	if ready {
		return readyProbation
	}
	return min(readyProbation+2*runTime(last), longestProbation)
}

// runTime is zero for a container that never started, whose start is given as 1970.
func runTime(exit *corev1.ContainerStateTerminated) time.Duration {
	if exit.StartedAt.Unix() <= 0 {
		return 0
	}
	return max(exit.FinishedAt.Sub(exit.StartedAt.Time), 0)
}

func describeExit(exit *corev1.ContainerStateTerminated) string {
	switch {
	case exit == nil:
		return ""
	case exit.Reason == "", exit.Reason == "Error":
		return fmt.Sprintf("exit code %d", exit.ExitCode)
	}
	return fmt.Sprintf("exit code %d (%s)", exit.ExitCode, printable.Line(exit.Reason, 64))
}

func isUnschedulable(c corev1.PodCondition) bool {
	return c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse && c.Reason == corev1.PodReasonUnschedulable
}

// trouble says why a pod of ours does not run, in words that a retry does not change.
func trouble(pod *corev1.Pod) string {
	status := &pod.Status
	if status.Phase == corev1.PodSucceeded || status.Phase == corev1.PodFailed {
		return printable.Line(printable.Clauses(string(status.Phase), status.Reason, status.Message), MessageLimit)
	}
	switch health := ptr.Deref(healthOf(pod), Health{}); health.Fault {
	case NotScheduled:
		return printable.Clauses(corev1.PodReasonUnschedulable, health.Cause)
	case PullFailed:
		return "ImagePullBackOff: cannot pull image " + health.Cause
	case Crashed:
		return "CrashLoopBackOff: container " + health.Container + " keeps exiting"
	case Misconfigured:
		return printable.Clauses("CreateContainerConfigError", health.Cause)
	default:
		return ""
	}
}
