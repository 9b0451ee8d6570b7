package podspec

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/settings"
	"servicepods.io/servicepods/internal/state"
)

// WithOurResources returns a copy of a pod with the resources that we choose for
// its sort, or false if they are not ours to choose.
//
// They are added after the pod was named. So it has one name with them and
// without, and a running pod is not replaced when we choose others.
func WithOurResources(pod *corev1.Pod, source marks.SourceKind) (*corev1.Pod, bool) {
	if source == marks.FromTemplate || len(pod.Spec.Containers[0].Resources.Requests)+len(pod.Spec.Containers[0].Resources.Limits) > 0 {
		return nil, false
	}
	// A compute quota admits no pod without requests, and an autoscaler cannot measure
	// one. A limit could kill a user's program, so only the placeholder has any.
	resources := corev1.ResourceRequirements{Requests: cpuAndMemory("10m", "32Mi")}
	switch {
	case pod.Spec.Containers[0].Name == state.HolderContainer:
		resources = holderResources()
	case source == marks.Placeholder:
		resources = corev1.ResourceRequirements{Requests: cpuAndMemory("5m", "16Mi"), Limits: cpuAndMemory("200m", "64Mi")}
	}
	sized := pod.DeepCopy()
	sized.Spec.Containers[0].Resources = resources
	return sized, true
}

// holderResources has what it needs when idle, and limits for a thousand relays with their sockets' buffers.
func holderResources() corev1.ResourceRequirements {
	return corev1.ResourceRequirements{Requests: cpuAndMemory("5m", "16Mi"), Limits: cpuAndMemory("500m", "256Mi")}
}

// HolderQuota returns what a holder uses of a ResourceQuota.
func HolderQuota(overrides settings.Overrides) corev1.ResourceList {
	resources := overrides.Resources
	if len(resources.Requests)+len(resources.Limits) == 0 {
		resources = holderResources()
	}
	used := corev1.ResourceList{corev1.ResourcePods: resource.MustParse("1"), "count/pods": resource.MustParse("1")}
	for name, limit := range resources.Limits {
		used["limits."+name], used["requests."+name], used[name] = limit, limit, limit
	}
	for name, request := range resources.Requests {
		used["requests."+name], used[name] = request, request
	}
	return used
}

func cpuAndMemory(cpu, memory string) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu), corev1.ResourceMemory: resource.MustParse(memory)}
}
