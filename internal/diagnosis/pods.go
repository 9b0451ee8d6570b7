package diagnosis

import (
	"cmp"
	"iter"
	"strings"

	"k8s.io/utils/ptr"

	"servicepods.io/servicepods/internal/printable"
	"servicepods.io/servicepods/internal/state"
)

// pods yields those that the Service selects, less placeholders and those that are going.
func (e examination) pods() iter.Seq[*state.Pod] {
	return func(yield func(*state.Pod) bool) {
		for pod := range e.ix.RealPods(e.service.Selector) {
			if !pod.Terminating && !yield(pod) {
				return
			}
		}
	}
}

// serving checks that a ready pod has a port to serve on: one that lacks a named
// target port is an endpoint all the same.
func (e examination) serving() Diagnosis {
	var d Diagnosis
	for pod := range e.pods() {
		if !pod.Ready || !e.reaches(pod) {
			continue
		}
		if e.storedReason() != CrashLooping {
			return Diagnosis{Serving: true}
		}
		if health := healthOf(pod); !d.Serving || health.RecoversAt.Before(d.DoubtedUntil) {
			d = Diagnosis{Serving: true, DoubtedUntil: health.RecoversAt, DoubtedFor: health.Probation}
		}
	}
	return d
}

// ofLivePods names the pod whose fault is to be mended first.
func (e examination) ofLivePods() Diagnosis {
	var worst, waiting *state.Pod
	var reason Reason
	named, anyReached := e.storedPod(), e.reachesAny()
	for pod := range e.pods() {
		// Beside a pod that has the port, one that lacks it is an old version on its way out.
		if pod.Finished || anyReached && !e.reaches(pod) {
			continue
		}
		r := e.reasonOf(pod)
		if worst == nil || cmp.Or(compareUrgency(stage(r), stage(reason)), compareNames(pod.Name, worst.Name, named)) < 0 {
			worst, reason = pod, r
		}
		waiting = firstToBeStuck(waiting, pod)
	}
	if worst == nil {
		return Diagnosis{}
	}
	d := e.describe(worst, reason)
	if waiting != nil && stage(reason) == Starting {
		d.IfItLasts, d.WorsensAt, d.WorsensAfter = new(stuck(waiting)), stuckAt(waiting), patience(waiting.Health.Sandbox)
	}
	return d
}

// stage ranks NotReady with Starting. Neither need be a fault, and the condition then
// follows one pod on its way up, not each replica in turn.
func stage(r Reason) Reason {
	if r == NotReady {
		return Starting
	}
	return r
}

func (e examination) reasonOf(pod *state.Pod) Reason {
	switch fault := healthOf(pod).Fault; {
	case fault == state.NotScheduled:
		return Unschedulable
	case fault == state.PullFailed:
		return ImagePullFailed
	case fault == state.Crashed:
		return CrashLooping
	case fault == state.Misconfigured:
		return ConfigError
	case !e.reaches(pod):
		return PortMismatch
	case pod.Ready && e.storedReason() == NotReady:
		// It will be an endpoint in a moment, which is not worth a write of its own.
		return NotReady
	case pod.Ready, fault == state.NotStarted:
		return Starting
	}
	return NotReady
}

func (e examination) describe(pod *state.Pod, reason Reason) Diagnosis {
	health := healthOf(pod)
	d := Diagnosis{Reason: reason, Subject: Subject{Kind: state.KindPod, Name: pod.Name}}
	var text string
	switch reason {
	case Unschedulable:
		text = printable.Clauses("cannot be scheduled", health.Cause)
	case ImagePullFailed:
		text = "cannot pull image " + health.Cause + " for container " + health.Container
	case CrashLooping:
		text, d.Subject.Container = "keeps crashing in container "+health.Container, health.Container
	case ConfigError:
		text = printable.Clauses("cannot start container "+health.Container, health.Cause)
	case PortMismatch:
		text = "does not declare the target port " + e.service.Ports[0].Target.StrVal
	case Starting:
		text = "is starting"
	default:
		text = "is running, and is not ready"
	}
	d.Message = podPrefix + pod.Name + " " + text
	if health.Detail == "" {
		return d
	}
	// The exit code and the registry's answer can differ at each retry. The first is kept.
	if strings.HasPrefix(e.stored.Message, d.Message+": ") {
		d.Message = e.stored.Message
	} else {
		d.Message += ": " + health.Detail
	}
	return d
}

func (e examination) ofFinishedPods() Diagnosis {
	var first string
	named := e.storedPod()
	for pod := range e.pods() {
		if first == "" || compareNames(pod.Name, first, named) < 0 {
			first = pod.Name
		}
	}
	if first == "" {
		return Diagnosis{}
	}
	return Diagnosis{Reason: Finished, Message: podPrefix + first + " has finished", Subject: Subject{Kind: state.KindPod, Name: first}}
}

// lastToRecover returns the health of the pod that the condition names, or zero if that
// is not running again. A restricted Service's condition names none, so any pod counts.
func (e examination) lastToRecover() (last state.Health) {
	named := e.storedPod()
	for pod := range e.pods() {
		if health := healthOf(pod); (named == "" || named == pod.Name) && health.RecoversAt.After(last.RecoversAt) {
			last = health
		}
	}
	return last
}

// podPrefix and a name begin each message that is about a pod.
const podPrefix = "pod "

// storedPod returns the pod that the condition names, or "".
func (e examination) storedPod() string {
	rest, found := strings.CutPrefix(e.stored.Message, podPrefix)
	if !found {
		return ""
	}
	name, _, _ := strings.Cut(rest, " ")
	return name
}

// compareNames orders two names, with the one that the condition has already first.
func compareNames(a, b, stored string) int {
	switch stored {
	case a:
		return -1
	case b:
		return 1
	}
	return cmp.Compare(a, b)
}

func healthOf(pod *state.Pod) state.Health { return ptr.Deref(pod.Health, state.Health{}) }
