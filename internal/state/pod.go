package state

import (
	"net/netip"
	"slices"
	"strings"
	"time"
	"unique"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"servicepods.io/servicepods/internal/labelset"
	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/printable"
)

// PlaceholderContainer is the name of the placeholder's container, and its
// first argument. Together they tell it from a pod that a user described.
const PlaceholderContainer = "placeholder"

// Pod is the record of a pod. There is one for every pod in the cluster, so
// each field counts.
type Pod struct {
	Namespace       string
	Name            string
	UID             types.UID
	ResourceVersion string
	Labels          labelset.Set
	Created         Second
	IPs             PodIPs
	// Owner is the controller, or else any other owner.
	Owner Owner

	// CreatedFor is the name of the Service, if the pod is one of ours.
	CreatedFor string
	// Own is what only those have, and holders.
	Own *OwnFields

	// Health is nil if the pod has no fault, or is finished or terminating.
	Health *Health

	// Schedule is nil unless a deletion of this very pod is pending.
	Schedule *marks.Schedule

	Keep marks.KeepMark
	// WorkloadLabel means that it has a label that a built-in controller gives its pods.
	WorkloadLabel bool
	// Placeholder is true of a holder too, which is for no one Service.
	Placeholder   bool
	Mirror        bool
	Terminating   bool
	Finished      bool
	Ready         bool
	Unschedulable bool

	// These keep one copy of the text of Namespace and Labels alive for all
	// the replicas of a workload.
	shared       unique.Handle[replicaFields]
	sharedLabels unique.Handle[labelset.Set]
}

// Second is a Unix time. The API's timestamps are no finer, and a time.Time is three times the size.
type Second int64

// Time returns it in UTC.
func (s Second) Time() time.Time { return time.Unix(int64(s), 0).UTC() }

// PodIPs is a pod's addresses with spaces between them, or empty until it has reported one.
type PodIPs string

// onHost stands for the addresses of a pod on its node's network, which are not its own.
const onHost PodIPs = "-"

func podIPs(p *corev1.Pod) PodIPs {
	if p.Spec.HostNetwork {
		return onHost
	}
	texts := make([]string, 0, 2)
	for _, ip := range p.Status.PodIPs {
		texts = append(texts, ip.IP)
	}
	return PodIPs(strings.Join(texts, " "))
}

// Addresses returns those that are the pod's alone.
func (ips PodIPs) Addresses() (all []netip.Addr) {
	for text := range strings.FieldsSeq(string(ips)) {
		if address, err := netip.ParseAddr(text); err == nil {
			all = append(all, address)
		}
	}
	return all
}

// OwnFields are apart from a Pod because few pods are ours.
type OwnFields struct {
	Trouble, Diagnosis string
	Holder             *Holder
}

// replicaFields is what the replicas of a workload have in common.
type replicaFields struct {
	namespace  string
	ports      DeclaredPorts
	listsPorts bool
}

// NewPod returns the record of a pod. Unless it MayBeOurs or AwaitsSandbox, the watches
// decode only some of its fields: see listwatch.NewSkimmingClient.
func NewPod(p *corev1.Pod) *Pod {
	shared := unique.Make(replicaFields{p.Namespace, declaredPorts(&p.Spec), listsPorts(&p.Spec)})
	record := &Pod{
		shared:          shared,
		Namespace:       shared.Value().namespace,
		Name:            p.Name,
		UID:             p.UID,
		ResourceVersion: p.ResourceVersion,
		Labels:          labelset.From(p.Labels),
		Owner:           ownerOf(p),
		Created:         Second(p.CreationTimestamp.Unix()),
		IPs:             podIPs(p),
		Keep:            marks.ReadKeep(p.Labels, p.Annotations),
		WorkloadLabel:   slices.ContainsFunc(workloadLabels, func(key string) bool { return metav1.HasLabel(p.ObjectMeta, key) }),
		Terminating:     p.DeletionTimestamp != nil,
		Finished:        p.Status.Phase == corev1.PodSucceeded || p.Status.Phase == corev1.PodFailed,
	}
	// A member's labels are its own, and a handle would take half as much again.
	if !slices.ContainsFunc(memberLabels, func(key string) bool { return metav1.HasLabel(p.ObjectMeta, key) }) {
		record.sharedLabels = unique.Make(record.Labels)
		record.Labels = record.sharedLabels.Value()
	}
	_, record.Mirror = p.Annotations[corev1.MirrorPodAnnotationKey]
	for _, c := range p.Status.Conditions {
		switch {
		case c.Type == corev1.PodReady:
			record.Ready = c.Status == corev1.ConditionTrue && !record.Terminating && !record.Finished
		case isUnschedulable(c):
			record.Unschedulable = !record.Terminating && !record.Finished
		}
	}
	placeholder := slices.ContainsFunc(p.Spec.Containers, runsPlaceholder)
	if IsHolder(p) {
		record.readHolder(p)
	} else if service := createdFor(record, p.Annotations[marks.CreatedFor], placeholder); service != "" {
		record.CreatedFor, record.Placeholder = service, placeholder
		record.Own = &OwnFields{Trouble: trouble(p), Diagnosis: printable.Line(p.Annotations[marks.Diagnosis], 64)}
	}
	if !record.Finished && !record.Terminating {
		record.Health = healthOf(p)
	}
	if record.ForeignTo("") && !record.Mirror {
		record.Schedule = marks.ReadSchedule(p.Annotations, p.UID)
	}
	return record
}

// memberLabels tell apart the pods of a StatefulSet or of an indexed Job.
var memberLabels = []string{appsv1.StatefulSetPodNameLabel, appsv1.PodIndexLabel, batchv1.JobCompletionIndexAnnotation}

var workloadLabels = []string{
	appsv1.ControllerRevisionHashLabelKey, appsv1.DefaultDeploymentUniqueLabelKey,
	batchv1.JobNameLabel, batchv1.ControllerUidLabel, legacyJobNameLabel, "controller-uid",
}

// MayBeOurs reports, from its metadata alone, whether a pod could be one of ours.
func MayBeOurs(pod metav1.Object) bool {
	return pod.GetAnnotations()[marks.CreatedFor] != "" || ownerOf(pod).Kind() == KindService || IsHolder(pod)
}

// createdFor returns the name of the Service that we created a pod for, or "".
func createdFor(pod *Pod, annotation string, placeholder bool) string {
	switch {
	case annotation != "" && isOurs(pod, annotation, placeholder):
		return annotation
	case placeholder && pod.Owner.Kind() == KindService && marks.IsPodName(pod.Owner.Name(), pod.Name):
		// It has lost the annotation, and must not pass for a real backend.
		return pod.Owner.Name()
	}
	return ""
}

// isOurs asks for more than the annotation, which gets copied into debugging
// pods and workload templates: the owner or the name must agree with it.
func isOurs(pod *Pod, service string, placeholder bool) bool {
	if pod.Owner.Kind() == KindService {
		return pod.Owner.Name() == service
	}
	// An orphaning has stripped the pod's owner. A user can then take a program over,
	// with a keep mark or a new owner. A placeholder stays ours even if it is adopted.
	return marks.IsPodName(service, pod.Name) && (placeholder || !pod.Owner.Exists() && !pod.Keep.Exists())
}

func runsPlaceholder(c corev1.Container) bool {
	return c.Name == PlaceholderContainer && len(c.Args) > 0 && c.Args[0] == PlaceholderContainer
}

// Ports returns those that the pod declares.
func (p *Pod) Ports() DeclaredPorts { return p.replicaFields().ports }

// ListsPorts reports whether some of them are the application's, and not only a sidecar's.
func (p *Pod) ListsPorts() bool { return p.replicaFields().listsPorts }

// WithPortsOf gives a pod that is only imagined the ports of its workload's template.
func (p *Pod) WithPortsOf(w *Workload) *Pod {
	pod := *p
	pod.shared = unique.Make(replicaFields{p.Namespace, w.Ports, w.ListsPorts})
	return &pod
}

func (p *Pod) replicaFields() replicaFields {
	if p.shared == (unique.Handle[replicaFields]{}) {
		return replicaFields{}
	}
	return p.shared.Value()
}

// Trouble says why a pod of ours does not run, or is empty.
func (p *Pod) Trouble() string { return ptr.Deref(p.Own, OwnFields{}).Trouble }

// Diagnosis is the reason that a placeholder has been told to show, or is empty.
func (p *Pod) Diagnosis() string { return ptr.Deref(p.Own, OwnFields{}).Diagnosis }

// LeftBehind reports a user's program that we started and that an orphaning has
// set free. To every Service but the one it names, it is a pod like any other.
func (p *Pod) LeftBehind() bool { return p.CreatedFor != "" && !p.Placeholder && !p.Owner.Exists() }

// ForeignTo reports whether the pod is someone else's, as a Service sees it.
// The pods that we create for other Services are neither its own nor foreign.
func (p *Pod) ForeignTo(service string) bool {
	return p.CreatedFor == "" && !p.Placeholder || p.LeftBehind() && p.CreatedFor != service
}

// Key implements Record.
func (p *Pod) Key() Key { return Key{KindPod, p.Namespace, p.Name} }
