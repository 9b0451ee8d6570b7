// Package podspec builds the pods that servicepods creates: for a Service, and a namespace's holder.
package podspec

import (
	"crypto/sha256"
	"encoding/json"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"servicepods.io/servicepods/internal/labelset"
	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/state"
)

// FromImage returns a pod that runs the Service's image. Many images need to
// start as root, so it is hardened only where the namespace would refuse it
// otherwise.
func FromImage(service *state.Service, namespace *state.Namespace) *corev1.Pod {
	ports := containerPorts([]*state.Service{service}, func(state.Port, socket) bool { return true })
	var listening []int32
	for _, port := range ports {
		if port.Protocol == corev1.ProtocolTCP {
			listening = append(listening, port.ContainerPort)
		}
	}
	spec := newSpec(newContainer("main", service.Source.Image, ports, listening))
	if namespace.Hardened {
		harden(&spec)
	}
	if namespace.Hardened && !namespace.AssignsUsers {
		// The image may name no user, or root. The placeholder's names one, and so its pod need not.
		const nonRoot = 65532
		spec.SecurityContext.RunAsUser, spec.SecurityContext.RunAsGroup = new(int64(nonRoot)), new(int64(nonRoot))
	}
	return newPod(service, service.Selector, evictable(), spec)
}

// FromTemplate returns the template's pod, with the selector among its labels.
func FromTemplate(service *state.Service, template *state.Template) *corev1.Pod {
	return newPod(service, template.Labels.With(service.Selector), template.Annotations, template.Spec)
}

// newContainer is ready when the first port that it listens on is, or at once if there is none.
func newContainer(name, image string, ports []corev1.ContainerPort, listening []int32) corev1.Container {
	container := corev1.Container{
		Name:            name,
		Image:           image,
		Ports:           ports,
		SecurityContext: &corev1.SecurityContext{AllowPrivilegeEscalation: new(false)},
	}
	if len(listening) > 0 {
		container.ReadinessProbe = &corev1.Probe{
			ProbeHandler:  corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: intstr.FromInt32(listening[0])}},
			PeriodSeconds: 1,
		}
	}
	return container
}

func newSpec(container corev1.Container) corev1.PodSpec {
	return corev1.PodSpec{
		Containers:                   []corev1.Container{container},
		AutomountServiceAccountToken: new(false),
		EnableServiceLinks:           new(false),
		SecurityContext: &corev1.PodSecurityContext{
			SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		},
	}
}

// harden makes a spec from newSpec pass the restricted Pod Security level.
func harden(spec *corev1.PodSpec) {
	spec.SecurityContext.RunAsNonRoot = new(true)
	container := &spec.Containers[0]
	container.SecurityContext.Capabilities = &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}}
	if slices.ContainsFunc(container.Ports, func(p corev1.ContainerPort) bool { return p.ContainerPort < 1024 }) {
		spec.SecurityContext.Sysctls = lowPorts()
	}
}

// lowPorts lets a process that is not root listen below 1024, which NET_BIND_SERVICE does not.
// The sysctl is private to the pod, and is on Kubernetes' safe list.
func lowPorts() []corev1.Sysctl {
	return []corev1.Sysctl{{Name: "net.ipv4.ip_unprivileged_port_start", Value: "0"}}
}

// evictable lets the cluster autoscaler remove a node under the pod; it does not
// know that a Service's pod comes back.
func evictable() map[string]string {
	return map[string]string{"cluster-autoscaler.kubernetes.io/safe-to-evict": "true"}
}

// newPod names the pod after everything in it. A second attempt to create the
// same pod therefore fails, and a pod under any other name is out of date.
func newPod(service *state.Service, labels labelset.Set, annotations map[string]string, spec corev1.PodSpec) *corev1.Pod {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace:   service.Namespace,
			Labels:      labels.Map(),
			Annotations: map[string]string{},
			OwnerReferences: []metav1.OwnerReference{{
				APIVersion: "v1", Kind: string(state.KindService), Name: service.Name, UID: service.UID, Controller: new(true),
			}},
		},
		// The spec shares memory with the cache, and encoding a Quantity writes to it.
		Spec: *spec.DeepCopy(),
	}
	maps.Copy(pod.Annotations, annotations)
	pod.Annotations[marks.CreatedFor] = service.Name

	// JSON, unlike protobuf, leaves out the fields that a newer API adds, so an
	// upgrade does not rename every pod. A Pod always encodes.
	content, _ := json.Marshal(pod)
	pod.Name = marks.PodName(service.Name, sha256.Sum256(content))
	return pod
}
