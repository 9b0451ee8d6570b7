package podspec

import (
	"math"
	"path"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"

	"servicepods.io/servicepods/internal/settings"
	"servicepods.io/servicepods/internal/state"
	"servicepods.io/servicepods/internal/wake/call"
)

// Holder returns the placeholder of a Service under OnDemand.
//
// The time since which the Service has not been serving is part of its name. The
// last one may still be relaying, and would otherwise hold the name until it ends.
func Holder(service *state.Service, neighbours []*state.Service, in *settings.Settings, since time.Time) *corev1.Pod {
	ports := holderPorts(append([]*state.Service{service}, neighbours...))
	holding := Holding{WakeAddress: in.Workloads.WakeAddress, Timeout: in.Workloads.HoldTimeout, NamedPorts: map[uint16]string{}}
	var open []int32
	for _, port := range ports {
		if port.Protocol != corev1.ProtocolTCP {
			continue
		}
		open = append(open, port.ContainerPort)
		if port.Name != "" {
			holding.NamedPorts[uint16(port.ContainerPort)] = port.Name
		}
	}
	holding.ReadinessPort = readinessPort(sets.New(open...))

	spec := placeholderSpec(service, ports, open, in.PlaceholderImage, in.PlaceholderOverrides)
	holding.TokenFile = mountToken(&spec, holding.GracePeriod())
	spec.TerminationGracePeriodSeconds = new(int64(holding.GracePeriod() / time.Second))
	container := &spec.Containers[0]
	container.Env = append(container.Env, holding.env()...)
	container.Env = append(container.Env, corev1.EnvVar{Name: "SERVICEPODS_NOT_SERVING_SINCE", Value: since.UTC().Format(time.RFC3339)})
	container.ReadinessProbe = &corev1.Probe{
		ProbeHandler:  corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: "/", Port: intstr.FromInt32(int32(holding.ReadinessPort))}},
		PeriodSeconds: 1, TimeoutSeconds: 3,
	}
	return newPlaceholder(service, in.PlaceholderOverrides, spec)
}

func isHolder(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Spec.Containers[0].Env, func(v corev1.EnvVar) bool { return v.Name == WakeAddressEnv })
}

// holderPorts gives a named target a number that is no numbered target. The port
// that a client reaches is all that says where to relay it.
func holderPorts(services []*state.Service) []corev1.ContainerPort {
	numbered := sets.New[socket]()
	for _, service := range services {
		for _, port := range service.Ports {
			numbered.Insert(socket{port.Protocol, port.Target.IntVal})
		}
	}
	return containerPorts(services, func(_ state.Port, at socket) bool { return !numbered.Has(at) })
}

func readinessPort(taken sets.Set[int32]) uint16 {
	port := int32(9440)
	for taken.Has(port) && port < math.MaxUint16 {
		port++
	}
	return uint16(port)
}

// mountToken returns the path of a token that is bound to the pod, and is good for
// nothing but the wake call.
func mountToken(spec *corev1.PodSpec, grace time.Duration) string {
	const volume, dir, file = "servicepods-wake", "/var/run/secrets/servicepods.io/wake", "token"
	spec.Volumes = append(spec.Volumes, corev1.Volume{Name: volume, VolumeSource: corev1.VolumeSource{Projected: &corev1.ProjectedVolumeSource{
		Sources: []corev1.VolumeProjection{{ServiceAccountToken: &corev1.ServiceAccountTokenProjection{
			Audience: call.Audience, Path: file,
			// The kubelet renews it when a fifth is left, but not while the pod terminates.
			ExpirationSeconds: new(int64(max(time.Hour, 6*grace) / time.Second)),
		}}},
	}}})
	container := &spec.Containers[0]
	container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{Name: volume, MountPath: dir, ReadOnly: true})
	return path.Join(dir, file)
}
