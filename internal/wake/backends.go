package wake

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"servicepods.io/servicepods/internal/state"
	"servicepods.io/servicepods/internal/wake/call"
)

// maxBackends bounds the reads that one call costs.
const maxBackends = 3

// backends reads the pods that the cache shows ready. That gives their addresses and
// ports, which no record holds, and does not wait for the EndpointSlices to follow.
func (h *handler) backends(ctx context.Context, service *state.Service) (call.Answer, error) {
	var answer call.Answer
	var ready []*state.Pod
	h.cluster.View(service.Namespace, func(ix *state.Index) {
		pods := slices.Collect(ix.RealPods(service.Selector))
		answer.Starting = slices.ContainsFunc(pods, func(pod *state.Pod) bool {
			return !pod.Ready && !pod.Terminating && !pod.Finished && !pod.Unschedulable
		})
		ready = slices.DeleteFunc(pods, func(pod *state.Pod) bool { return !pod.Ready })
	})
	rand.Shuffle(len(ready), func(i, j int) { ready[i], ready[j] = ready[j], ready[i] })

	for _, cached := range ready[:min(len(ready), maxBackends)] {
		pod, err := h.client.CoreV1().Pods(cached.Namespace).Get(ctx, cached.Name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			continue
		}
		if err != nil {
			return call.Answer{}, fmt.Errorf("reading pod %s: %w", cached.Name, err)
		}
		if live := state.NewPod(pod); live.Ready && !live.Placeholder && service.Selector.Selects(live.Labels) {
			answer.Backends = append(answer.Backends, backendOf(pod))
		}
	}
	return answer, nil
}

func backendOf(pod *corev1.Pod) call.Backend {
	backend := call.Backend{NamedPorts: map[string]uint16{}}
	for _, ip := range pod.Status.PodIPs {
		if address, err := netip.ParseAddr(ip.IP); err == nil {
			backend.Addresses = append(backend.Addresses, address)
		}
	}
	// As in Kubernetes, the first container that has a name decides its number.
	for _, port := range slices.Backward(state.ServingPorts(&pod.Spec)) {
		if port.Name != "" && port.Protocol == corev1.ProtocolTCP {
			backend.NamedPorts[port.Name] = uint16(port.ContainerPort)
		}
	}
	return backend
}
