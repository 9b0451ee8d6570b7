package podspec

import (
	"fmt"
	"maps"
	"path"
	"time"

	corev1 "k8s.io/api/core/v1"

	"servicepods.io/servicepods/internal/labelset"
	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/settings"
	"servicepods.io/servicepods/internal/state"
)

// What the placeholder's program and its pod agree on.
const (
	// DiagnosisFileEnv names the file that holds the annotation marks.Diagnosis.
	DiagnosisFileEnv = "SERVICEPODS_DIAGNOSIS_FILE"
	// PlaceholderGracePeriod is how long a placeholder has to hand over.
	PlaceholderGracePeriod = 10 * time.Second
)

// Placeholder returns the default pod. It also listens for the neighbours, the
// other Services that select it.
func Placeholder(service *state.Service, neighbours []*state.Service, image string, overrides settings.Overrides) *corev1.Pod {
	ports, open := placeholderPorts(append([]*state.Service{service}, neighbours...))
	container := newContainer(state.PlaceholderContainer, image, ports, open)
	container.Args = []string{state.PlaceholderContainer, "--service=" + service.Namespace + "/" + service.Name}
	for _, port := range open {
		container.Args = append(container.Args, fmt.Sprintf("--port=%d", port))
	}
	spec := standInSpec(container, overrides)
	mountDiagnosis(&spec)
	spec.TerminationGracePeriodSeconds = new(int64(PlaceholderGracePeriod / time.Second))
	annotations := evictable()
	maps.Copy(annotations, overrides.Annotations)
	return newPod(service, labelset.From(overrides.Labels).With(service.Selector), annotations, spec)
}

// standInSpec is what a placeholder and a holder have in common.
func standInSpec(container corev1.Container, overrides settings.Overrides) corev1.PodSpec {
	container.ImagePullPolicy = overrides.ImagePullPolicy
	container.SecurityContext.ReadOnlyRootFilesystem = new(true)
	container.Resources = overrides.Resources

	spec := newSpec(container)
	harden(&spec)
	spec.ImagePullSecrets = overrides.ImagePullSecrets
	spec.Tolerations = overrides.Tolerations
	spec.Affinity = overrides.Affinity
	spec.PriorityClassName = overrides.PriorityClassName
	spec.NodeSelector = map[string]string{corev1.LabelOSStable: string(corev1.Linux)}
	maps.Copy(spec.NodeSelector, overrides.NodeSelector)
	return spec
}

// mountDiagnosis uses a volume because the kubelet keeps that up to date, and
// does not so keep a variable or a subPath.
func mountDiagnosis(spec *corev1.PodSpec) {
	const volume, dir, file = "servicepods", "/etc/servicepods", "diagnosis"
	spec.Volumes = []corev1.Volume{{Name: volume, VolumeSource: corev1.VolumeSource{DownwardAPI: &corev1.DownwardAPIVolumeSource{
		Items: []corev1.DownwardAPIVolumeFile{{
			Path:     file,
			FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.annotations['" + marks.Diagnosis + "']"},
		}},
	}}}}
	container := &spec.Containers[0]
	container.VolumeMounts = []corev1.VolumeMount{{Name: volume, MountPath: dir, ReadOnly: true}}
	container.Env = []corev1.EnvVar{{Name: DiagnosisFileEnv, Value: path.Join(dir, file)}}
}
