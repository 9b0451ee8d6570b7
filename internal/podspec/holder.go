package podspec

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"servicepods.io/servicepods/internal/labelset"
	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/settings"
	"servicepods.io/servicepods/internal/state"
	"servicepods.io/servicepods/internal/wake/call"
)

// What the holder's program and its pod agree on.
const (
	// HolderGracePeriod is how long a holder that is deleted has to finish its connections.
	HolderGracePeriod = 30 * time.Second
	// HolderReadinessPort is above the ports that Linux gives to outgoing connections.
	HolderReadinessPort = 61441
)

// HolderLabels returns the labels of every holder.
func HolderLabels(overrides settings.Overrides) labelset.Set {
	return labelset.From(overrides.Labels).With(marks.Holder + "=true")
}

// Holder returns one of a namespace's holders, of which the first has the number 0. It says
// nothing of any Service, so it is out of date only when the installation changes.
//
// Its Name is only a stem: see marks.HolderName.
func Holder(namespace *state.Namespace, number int, in *settings.Settings) *corev1.Pod {
	overrides := in.PlaceholderOverrides
	spec := standInSpec(newContainer(state.HolderContainer, in.PlaceholderImage, nil, nil), overrides)
	// A headless Service's port cannot be moved, and may be a low one.
	spec.SecurityContext.Sysctls = lowPorts()
	spec.TerminationGracePeriodSeconds = new(int64(HolderGracePeriod / time.Second))
	// A retired holder says that it has finished by exiting.
	spec.RestartPolicy = corev1.RestartPolicyOnFailure
	tokenFile := mountToken(&spec)
	container := &spec.Containers[0]
	container.Args = []string{
		state.HolderContainer, "--namespace=" + namespace.Name, "--wake-address=" + in.Workloads.WakeAddress,
		"--token-file=" + tokenFile, fmt.Sprint("--hold-timeout=", in.Workloads.HoldTimeout),
	}
	container.ReadinessProbe = &corev1.Probe{
		ProbeHandler:  corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: "/", Port: intstr.FromInt32(HolderReadinessPort)}},
		PeriodSeconds: 1, TimeoutSeconds: 3,
	}

	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: namespace.Name, Labels: HolderLabels(overrides).Map(), Annotations: evictable(),
			// kubectl drain refuses a pod that has no controller, and a workload could adopt it.
			OwnerReferences: []metav1.OwnerReference{{
				APIVersion: "v1", Kind: string(state.KindNamespace), Name: namespace.Name, UID: namespace.UID, Controller: new(true),
			}},
		},
		// The spec shares memory with the settings, and encoding a Quantity writes to it.
		Spec: *spec.DeepCopy(),
	}
	maps.Copy(pod.Annotations, overrides.Annotations)
	content, _ := json.Marshal(pod) // A Pod always encodes.
	pod.Name = marks.HolderStem(number, sha256.Sum256(content))
	return pod
}

// mountToken returns the path of a token that is bound to the pod, and is good for
// nothing but the holder's calls.
func mountToken(spec *corev1.PodSpec) string {
	const volume, dir, file = "servicepods-wake", "/var/run/secrets/servicepods.io/wake", "token"
	spec.Volumes = append(spec.Volumes, corev1.Volume{Name: volume, VolumeSource: corev1.VolumeSource{Projected: &corev1.ProjectedVolumeSource{
		Sources: []corev1.VolumeProjection{{ServiceAccountToken: &corev1.ServiceAccountTokenProjection{
			Audience: call.Audience, Path: file, ExpirationSeconds: new(int64(time.Hour / time.Second)),
		}}},
	}}})
	container := &spec.Containers[0]
	container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{Name: volume, MountPath: dir, ReadOnly: true})
	return path.Join(dir, file)
}
