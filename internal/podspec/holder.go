package podspec

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"servicepods.io/servicepods/internal/labelset"
	"servicepods.io/servicepods/internal/settings"
	"servicepods.io/servicepods/internal/state"
)

// Holder returns the placeholder of a Service under OnDemand.
//
// The time since which the Service has not been serving is part of its name. The
// last one may still be relaying, and would otherwise hold the name until it ends.
func Holder(service *state.Service, neighbours []*state.Service, in *settings.Settings, since time.Time) *corev1.Pod {
	pod := Placeholder(service, neighbours, in.PlaceholderImage, in.PlaceholderOverrides)
	container := &pod.Spec.Containers[0]
	container.Env = append(container.Env, corev1.EnvVar{Name: "SERVICEPODS_NOT_SERVING_SINCE", Value: since.UTC().Format(time.RFC3339)})
	return newPod(service, labelset.From(pod.Labels), pod.Annotations, pod.Spec)
}
