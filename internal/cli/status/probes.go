package status

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"servicepods.io/servicepods/internal/cli/probe"
	"servicepods.io/servicepods/internal/cli/snapshot"
	"servicepods.io/servicepods/internal/diagnosis"
	"servicepods.io/servicepods/internal/state"
)

// probedPods bounds the pods that are tried for one Service.
const probedPods = 3

// Probe is what --probe found at one port of one pod, or why it left something out.
type Probe struct {
	// Pod is empty, and Port is 0, for what is left out from the start.
	Pod string `json:"pod,omitempty"`
	// Port is the pod's.
	Port int32 `json:"port,omitempty"`
	// Check is set if the kubelet uses the port and the Service does not: "the readiness probe of container app".
	Check   string        `json:"check,omitempty"`
	Outcome probe.Outcome `json:"outcome"`
	Message string        `json:"message"`

	pod *state.Pod
}

// runningPods never has a placeholder or a holder, so a probe wakes nothing and is no visit.
func runningPods(ix *state.Index, service *state.Service) (running []*state.Pod) {
	for pod := range ix.RealPods(service.Selector) {
		if pod.IPs != "" && !pod.Terminating && !pod.Finished && ptr.Deref(pod.Health, state.Health{}).Fault == state.NoFault {
			running = append(running, pod)
		}
	}
	// Beside a ready pod, one that is not gets no traffic, and may only be starting.
	if slices.ContainsFunc(running, func(pod *state.Pod) bool { return pod.Ready }) {
		running = slices.DeleteFunc(running, func(pod *state.Pod) bool { return !pod.Ready })
	}
	slices.SortFunc(running, byName)
	return running
}

// Probe connects to the ports of the report's Services, and adds what it finds.
func (r Report) Probe(ctx context.Context, reader *snapshot.Reader, check probe.Check) error {
	for i, s := range r.Services {
		r.cluster.View(s.Namespace, func(ix *state.Index) { r.Services[i].running = runningPods(ix, s.record) })
	}
	unready := r.readUnreadyPods(ctx, reader)
	// turns puts every Service's first port ahead of any Service's second, in case time runs out.
	turns := map[probe.Target]int{}
	for i := range r.Services {
		s := &r.Services[i]
		s.Probes = s.chooseProbes(unready)
		for turn, p := range s.Probes {
			if p.pod != nil {
				turns[p.target()] = min(turn+1, cmp.Or(turns[p.target()], turn+1))
			}
		}
	}
	targets := slices.SortedFunc(maps.Keys(turns), func(a, b probe.Target) int {
		return cmp.Or(cmp.Compare(turns[a], turns[b]), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Pod, b.Pod), cmp.Compare(a.Port, b.Port))
	})
	results := map[probe.Target]probe.Result{}
	anyFault := false
	for i, result := range probe.All(ctx, targets, check) {
		results[targets[i]], anyFault = result, anyFault || result.Outcome().IsFault()
	}
	policies := map[string][]*state.NetworkPolicy{}
	if anyFault {
		list := reader.Clientset.NetworkingV1().NetworkPolicies(r.scope.Namespace).List
		each(ctx, reader, "NetworkPolicies", r.scope.Namespace, "", list, func(policy *networkingv1.NetworkPolicy) {
			policies[policy.Namespace] = append(policies[policy.Namespace], state.NewRecord(policy).(*state.NetworkPolicy))
		})
	}
	for i := range r.Services {
		r.Services[i].addResults(results, policies[r.Services[i].Namespace])
	}
	return ctx.Err()
}

func (p Probe) target() probe.Target {
	return probe.Target{Namespace: p.pod.Namespace, Pod: p.Pod, Port: p.Port}
}

// readUnreadyPods reads whole the pods of the diagnosis NotReady, since records have no probes.
func (r Report) readUnreadyPods(ctx context.Context, reader *snapshot.Reader) map[state.Key]*corev1.Pod {
	pods := map[state.Key]*corev1.Pod{}
	for _, s := range r.Services {
		if s.State == State(diagnosis.NotReady) && len(s.running) > 0 {
			pods[s.running[0].Key()] = nil
		}
	}
	if len(pods) == 0 {
		return nil
	}
	each(ctx, reader, "Pods", r.scope.Namespace, "status.phase=Running", reader.Clientset.CoreV1().Pods(r.scope.Namespace).List, func(pod *corev1.Pod) {
		key := state.Key{Kind: state.KindPod, Namespace: pod.Namespace, Name: pod.Name}
		if _, wanted := pods[key]; wanted {
			pods[key] = pod.DeepCopy() // The item would keep its whole page in memory.
		}
	})
	return pods
}

func (s Service) chooseProbes(unready map[state.Key]*corev1.Pod) (all []Probe) {
	leftOut := func(why string) Probe { return Probe{Outcome: probe.LeftOut, Message: why} }
	switch {
	case s.State == Asleep, s.State == State(diagnosis.WakeBlocked):
		return []Probe{leftOut("the Service is asleep, and a probe wakes nothing")}
	case s.Selector == "":
		return []Probe{leftOut("the Service selects no pods")}
	case len(s.running) == 0:
		return []Probe{leftOut("no pod of the application is running")}
	case len(s.record.Ports) == 0:
		return []Probe{leftOut("the Service has no ports")}
	}
	add := func(pod *state.Pod, port int32, check string) {
		if !slices.ContainsFunc(all, func(p Probe) bool { return p.pod == pod && p.Port == port }) {
			all = append(all, Probe{Pod: pod.Name, Port: port, Check: check, pod: pod})
		}
	}
	var skipped []Probe
	for _, port := range s.record.Ports {
		if port.Protocol != corev1.ProtocolTCP {
			skipped = append(skipped, leftOut(fmt.Sprintf("port %s is %s", port.Target.String(), port.Protocol)))
			continue
		}
		tried := 0
		for _, pod := range s.running {
			if number := pod.Ports().Table().Number(port); number != 0 {
				add(pod, number, "")
				tried++
			}
			if tried == probedPods {
				break
			}
		}
		if tried == 0 {
			skipped = append(skipped, leftOut("no pod declares the target port "+port.Target.String()))
		}
	}
	if pod := unready[s.running[0].Key()]; pod != nil {
		for _, c := range slices.Concat(pod.Spec.Containers, pod.Spec.InitContainers) {
			if port, kind := failingCheck(pod, c); port != 0 {
				add(s.running[0], port, fmt.Sprintf("the %s probe of container %s", kind, c.Name))
			}
		}
	}
	return append(all, skipped...)
}

// failingCheck returns the port of the kubelet's probe that a container has yet to pass, or 0.
func failingCheck(pod *corev1.Pod, c corev1.Container) (port int32, kind string) {
	statuses := slices.Concat(pod.Status.ContainerStatuses, pod.Status.InitContainerStatuses)
	i := slices.IndexFunc(statuses, func(status corev1.ContainerStatus) bool { return status.Name == c.Name })
	if i < 0 || statuses[i].Ready {
		return 0, ""
	}
	check, kind := c.ReadinessProbe, "readiness"
	if c.StartupProbe != nil && !ptr.Deref(statuses[i].Started, false) {
		check, kind = c.StartupProbe, "startup"
	}
	var at intstr.IntOrString
	switch {
	case check == nil:
	case check.HTTPGet != nil && check.HTTPGet.Host == "":
		at = check.HTTPGet.Port
	case check.TCPSocket != nil && check.TCPSocket.Host == "":
		at = check.TCPSocket.Port
	case check.GRPC != nil:
		at = intstr.FromInt32(check.GRPC.Port)
	}
	// The kubelet looks for a name in the container's own ports. If it finds none, its event says so.
	if i := slices.IndexFunc(c.Ports, func(p corev1.ContainerPort) bool { return at.StrVal != "" && p.Name == at.StrVal }); i >= 0 {
		return c.Ports[i].ContainerPort, kind
	}
	return at.IntVal, kind
}

// addResults also ends the state Serving if every port has failed. The condition keeps its meaning.
func (s *Service) addResults(results map[probe.Target]probe.Result, policies []*state.NetworkPolicy) {
	var faults, others []probe.Outcome
	for i := range s.Probes {
		p := &s.Probes[i]
		if p.pod == nil {
			continue
		}
		result := results[p.target()]
		p.Outcome, p.Message = result.Outcome(), describeResult(result, p.pod, policies)
		if p.Outcome.IsFault() {
			faults = append(faults, p.Outcome)
		} else {
			others = append(others, p.Outcome)
		}
	}
	if s.State == Serving && len(faults) > 0 && len(others) == 0 {
		s.State, s.Cause = State(faults[0]), s.Cause+", but no port answered the probe"
	}
}
