package state

import (
	"iter"
	"maps"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"servicepods.io/servicepods/internal/marks"
)

// HolderContainer is the name of a holder's container, and its first argument.
const HolderContainer = "holder"

// Holder is what only the record of a holder's pod has.
type Holder struct {
	// Number is 0 but for the further holders that headless Services may need.
	Number    int
	LastVisit marks.Visit
	Node      string
	// Retired is when another took over, or zero.
	Retired time.Time
}

// IsHolder goes by a pod's metadata. The label alone does not do, since people copy labels.
func IsHolder(pod metav1.Object) bool {
	_, named := marks.HolderNumber(pod.GetName())
	return named && controllerOf(pod).Kind() == KindNamespace
}

// readHolder completes the record of a holder's pod.
func (p *Pod) readHolder(pod *corev1.Pod) {
	holder := &Holder{Node: pod.Spec.NodeName, LastVisit: marks.ReadVisit(pod.Annotations)}
	holder.Number, _ = marks.HolderNumber(pod.Name)
	// A time that cannot be read retires nothing.
	holder.Retired, _ = time.Parse(time.RFC3339, pod.Annotations[marks.Retired])
	// An injected sidecar keeps the pod running after a retired holder has exited.
	p.Finished = p.Finished || slices.ContainsFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool {
		return c.Name == HolderContainer && c.State.Terminated != nil && c.State.Terminated.ExitCode == 0
	})
	// A balancer's readiness gate opens only for a pod that is an endpoint already. The kubelet
	// gives this reason only once every container is ready.
	gated := slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Reason == "ReadinessGatesNotReady"
	})
	p.Ready = (p.Ready || gated) && !p.Terminating && !p.Finished && p.IPs != ""
	p.Placeholder, p.Own = true, &OwnFields{Trouble: trouble(pod), Holder: holder}
}

// Holder returns nil unless the pod is one.
func (p *Pod) Holder() *Holder {
	if p.Own == nil {
		return nil
	}
	return p.Own.Holder
}

// Holders returns the namespace's holders, by name.
func (ix *Index) Holders() []*Pod { return ix.holders.sorted() }

// HolderSlices yields the slices of ours.
func (ix *Index) HolderSlices() iter.Seq[*Slice] { return maps.Values(ix.holderSlices) }

// SlicesAtHolderPort returns the slices of ours that lead to a port of the holder that has this number.
func (ix *Index) SlicesAtHolderPort(number int, port int32) []*Slice {
	return ix.slicesByHolderPort[holderPort(number, port)]
}

func holderPort(number int, port int32) string {
	return strconv.Itoa(number) + ":" + strconv.Itoa(int(port))
}

// HeadlessServices returns them from the oldest.
func (ix *Index) HeadlessServices() []*Service {
	return slices.SortedFunc(maps.Values(ix.headless), CompareAge)
}

// YieldedServices returns, by name, those that have the condition marks.Yielded.
func (ix *Index) YieldedServices() []*Service { return ix.yielded.sorted() }

// RefusedWorkloads returns, by name, those that want a pod and are refused it.
func (ix *Index) RefusedWorkloads() []*Workload { return ix.refused.sorted() }
