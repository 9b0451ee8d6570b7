package kit

import (
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"servicepods.io/servicepods/test/cluster"
)

// The public names, spelled out and not imported, so that a change to one in
// the product fails the tests.
const (
	Finalizer        = "servicepods.io/delete-pods"
	OriginalSelector = "servicepods.io/original-selector"
	Restricted       = "servicepods.io/restricted"
	SweepCutoff      = "servicepods.io/sweep-cutoff"
	Backed           = "servicepods.io/Backed"
	Serving          = "servicepods.io/Serving"
	Diagnosis        = "servicepods.io/diagnosis"
	CreatedFor       = "servicepods.io/created-for"
	Enabled          = "servicepods.io/enabled"
	CreationPolicy   = "servicepods.io/creation-policy"
	DeletionPolicy   = "servicepods.io/deletion-policy"
	DeletionDelay    = "servicepods.io/deletion-delay"
	DeleteAfter      = "servicepods.io/delete-after"
	Yielded          = "servicepods.io/Yielded"
	Swept            = "servicepods.io/Swept"
	Image            = "servicepods.io/image"
	PodTemplate      = "servicepods.io/pod-template"
	Keep             = "servicepods.io/keep"
	Holder           = "servicepods.io/holder"
	Retired          = "servicepods.io/retired"
	LastReplicas     = "servicepods.io/last-replicas"
	WakeReplicas     = "servicepods.io/wake-replicas"
	WakeIgnore       = "servicepods.io/wake-ignore"
	SleepAfter       = "servicepods.io/sleep-after"
	SleepBy          = "servicepods.io/sleep-by"
	Asleep           = "servicepods.io/asleep"
)

// An Option changes the metadata of an object being built.
type Option func(*metav1.ObjectMeta)

// Annotation sets an annotation.
func Annotation(key, value string) Option {
	return func(meta *metav1.ObjectMeta) { metav1.SetMetaDataAnnotation(meta, key, value) }
}

// Label sets a label.
func Label(key, value string) Option {
	return func(meta *metav1.ObjectMeta) { metav1.SetMetaDataLabel(meta, key, value) }
}

// Simulate tells the simulated node what to do with a pod, or with the pods of a namespace.
func Simulate(fate cluster.Fate) Option { return Annotation(cluster.SimulateKey, string(fate)) }

// Labels parses "app=web,tier=front", the form in which every builder takes
// labels and selectors. It panics on anything else.
func Labels(text string) map[string]string {
	if text == "" {
		return nil
	}
	set, err := labels.ConvertSelectorToLabelsMap(text)
	if err != nil {
		panic(fmt.Sprintf("labels %q: %v", text, err))
	}
	return set
}

func objectMeta(name, labels string, opts []Option) metav1.ObjectMeta {
	meta := metav1.ObjectMeta{Name: name, Labels: Labels(labels)}
	for _, opt := range opts {
		opt(&meta)
	}
	return meta
}

// Service builds a Service whose port 80, named http, leads to port 8080.
func Service(name, selector string, opts ...Option) *corev1.Service {
	return &corev1.Service{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Service"},
		ObjectMeta: objectMeta(name, "", opts),
		Spec: corev1.ServiceSpec{
			Selector: Labels(selector),
			Ports:    []corev1.ServicePort{{Name: "http", Port: 80, TargetPort: intstr.FromInt32(8080)}},
		},
	}
}

// Pod builds a pod with no owner.
func Pod(name, labels string, opts ...Option) *corev1.Pod {
	return &corev1.Pod{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"},
		ObjectMeta: objectMeta(name, labels, opts),
		Spec: corev1.PodSpec{
			Containers:                   []corev1.Container{{Name: "app", Image: "app.invalid/app:1"}},
			AutomountServiceAccountToken: new(false),
		},
	}
}

// Deployment builds a Deployment. The labels and options go to its pods.
func Deployment(name, labels string, replicas int32, opts ...Option) *appsv1.Deployment {
	pod := Pod("", labels, opts...)
	return &appsv1.Deployment{
		TypeMeta:   metav1.TypeMeta{APIVersion: "apps/v1", Kind: "Deployment"},
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: appsv1.DeploymentSpec{
			Replicas: &replicas,
			Selector: &metav1.LabelSelector{MatchLabels: Labels(labels)},
			Template: corev1.PodTemplateSpec{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec},
		},
	}
}

// StatefulSet is Deployment for a StatefulSet, which names a Service of its own name.
func StatefulSet(name, labels string, replicas int32, opts ...Option) *appsv1.StatefulSet {
	spec := Deployment(name, labels, replicas, opts...).Spec
	return &appsv1.StatefulSet{
		TypeMeta:   metav1.TypeMeta{APIVersion: "apps/v1", Kind: "StatefulSet"},
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       appsv1.StatefulSetSpec{ServiceName: name, Replicas: spec.Replicas, Selector: spec.Selector, Template: spec.Template},
	}
}

// CronJob builds one that is due only on a leap day. The options go to the CronJob itself.
func CronJob(name string, opts ...Option) *batchv1.CronJob {
	pod := Pod("", "").Spec
	pod.RestartPolicy = corev1.RestartPolicyNever
	cron := &batchv1.CronJob{TypeMeta: metav1.TypeMeta{APIVersion: "batch/v1", Kind: "CronJob"}, ObjectMeta: objectMeta(name, "", opts)}
	cron.Spec.Schedule, cron.Spec.JobTemplate.Spec.Template.Spec = "0 0 29 2 *", pod
	return cron
}

// Budget builds a PodDisruptionBudget that lets one pod be unavailable.
func Budget(name, selector string) *policyv1.PodDisruptionBudget {
	return &policyv1.PodDisruptionBudget{
		TypeMeta:   metav1.TypeMeta{APIVersion: "policy/v1", Kind: "PodDisruptionBudget"},
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: policyv1.PodDisruptionBudgetSpec{
			Selector:       &metav1.LabelSelector{MatchLabels: Labels(selector)},
			MaxUnavailable: new(intstr.FromInt32(1)),
		},
	}
}

// SecretVolume is a volume that has the name of its Secret.
func SecretVolume(name string) corev1.Volume {
	return corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: name}}}
}
