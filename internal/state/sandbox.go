package state

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"servicepods.io/servicepods/internal/printable"
)

// SandboxWait describes a pod whose kubelet has yet to report its volumes mounted and
// its network set up. The kubelet says which of them is missing only in events.
type SandboxWait struct {
	Since time.Time
	// Needs lists what its volumes cannot do without, as in "Secret db, claim data".
	Needs string
	// MayBePulling means that the kubelet is older than 1.37, which gave the condition a reason.
	// An old one reports the sandbox only after it has pulled the pod's first image.
	MayBePulling bool
}

// AwaitsSandbox reports whether a pod's record needs its volumes and the times of its conditions.
func AwaitsSandbox(pod *corev1.Pod) bool {
	return pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed &&
		slices.ContainsFunc(pod.Status.Conditions, lacksSandbox)
}

func lacksSandbox(c corev1.PodCondition) bool {
	return c.Type == corev1.PodReadyToStartContainers && c.Status == corev1.ConditionFalse
}

func sandboxWaitOf(pod *corev1.Pod) *SandboxWait {
	if !AwaitsSandbox(pod) {
		return nil
	}
	wait := &SandboxWait{Needs: volumeNeeds(pod.Spec.Volumes)}
	for _, c := range pod.Status.Conditions {
		if lacksSandbox(c) {
			wait.MayBePulling = c.Reason == ""
		}
		// The API server times the binding, which corrects a node whose clock is behind.
		if (lacksSandbox(c) || c.Type == corev1.PodScheduled) && c.LastTransitionTime.After(wait.Since) {
			wait.Since = c.LastTransitionTime.Time
		}
	}
	return wait
}

// tokenVolume begins the name of the volume that the API server adds to nearly every pod.
const tokenVolume = "kube-api-access-"

func volumeNeeds(volumes []corev1.Volume) string {
	const listed = 12
	var needs []string
	add := func(kind, name string, optional *bool) {
		if !ptr.Deref(optional, false) {
			needs = append(needs, kind+" "+name)
		}
	}
	for _, v := range volumes {
		switch {
		case v.EmptyDir != nil, v.DownwardAPI != nil, v.Image != nil, strings.HasPrefix(v.Name, tokenVolume):
		case v.Secret != nil:
			add("Secret", v.Secret.SecretName, v.Secret.Optional)
		case v.ConfigMap != nil:
			add("ConfigMap", v.ConfigMap.Name, v.ConfigMap.Optional)
		case v.PersistentVolumeClaim != nil:
			add("claim", v.PersistentVolumeClaim.ClaimName, nil)
		case v.Projected != nil:
			for _, source := range v.Projected.Sources {
				if source.Secret != nil {
					add("Secret", source.Secret.Name, source.Secret.Optional)
				}
				if source.ConfigMap != nil {
					add("ConfigMap", source.ConfigMap.Name, source.ConfigMap.Optional)
				}
			}
		default:
			add("volume", v.Name, nil)
		}
	}
	slices.Sort(needs)
	needs = slices.Compact(needs)
	// The API server does not validate the name of a volume's Secret.
	return printable.Line(printable.List(needs[:min(len(needs), listed)], len(needs)), MessageLimit)
}
