package state

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"servicepods.io/servicepods/internal/labelset"
	"servicepods.io/servicepods/internal/printable"
)

// legacyJobNameLabel is batchv1.JobNameLabel without its prefix. Jobs set both.
const legacyJobNameLabel = "job-name"

// Workload is the record of any built-in controller of pods.
type Workload struct {
	Kind      Kind
	Namespace string
	Name      string
	// Owner is its controller, if it has one.
	Owner Owner

	// Selector is its own, by which it adopts pods.
	Selector Matcher
	// labels are those that all its pods have from the start.
	labels labelset.Set
	// Ports are those of its template, and ListsPorts is as for a Pod. HasProbe means a readiness
	// or a startup probe. All three are zero unless HasSpec: ReplicaSets are too many to decode that of.
	Ports                         DeclaredPorts
	HasSpec, ListsPorts, HasProbe bool

	Progress
	// Scale is nil for a workload that we never scale.
	Scale *Scale
	// adopted takes its place in one that has gained a controller while it had a Schedule.
	adopted *Scale
	// Sleeper is nil for a workload that sleep never stops.
	Sleeper *Sleeper
}

// Progress is how far a workload is from running. It holds no count, so most
// changes to a workload's status leave its record as it is.
type Progress struct {
	WantsPods, HasPods, HasReadyPods bool
	// ReportsRefusals means that the kind has a ReplicaFailure condition, and
	// Refused that it says that a pod could not be created.
	ReportsRefusals, Refused bool
	// Refusal is the API server's answer to that pod.
	Refusal string
	// Finished is for a Job.
	Finished bool
}

func newWorkload(kind Kind, object metav1.Object, selector *metav1.LabelSelector, podLabels map[string]string, progress Progress) *Workload {
	return &Workload{
		Kind: kind, Namespace: object.GetNamespace(), Name: object.GetName(), Owner: controllerOf(object),
		Selector: newMatcher(selector), labels: labelset.From(podLabels), Progress: progress,
	}
}

func (w *Workload) withSpec(spec *corev1.PodSpec) *Workload {
	w.Ports, w.HasSpec, w.ListsPorts, w.HasProbe = declaredPorts(spec), true, listsPorts(spec), hasProbe(spec)
	return w
}

func progressOf(desired, existing, ready int32) Progress {
	return Progress{WantsPods: desired > 0, HasPods: existing > 0, HasReadyPods: ready > 0}
}

// readCondition looks for ReplicaFailure, which has the same words in all three
// kinds that have one, and is also set when a deletion fails.
func (p *Progress) readCondition(conditionType string, status corev1.ConditionStatus, reason, message string) {
	if conditionType == string(appsv1.ReplicaSetReplicaFailure) && status == corev1.ConditionTrue && reason != "FailedDelete" {
		p.Refused, p.Refusal = true, printable.Message(message, MessageLimit)
	}
}

// newDeployment, like newReplicaSet, is given only some of the object's fields by
// the watches: see listwatch.NewSkimmingClient.
func newDeployment(d *appsv1.Deployment) *Workload {
	progress := progressOf(ptr.Deref(d.Spec.Replicas, 1), d.Status.Replicas, d.Status.ReadyReplicas)
	progress.ReportsRefusals = true
	for _, c := range d.Status.Conditions {
		progress.readCondition(string(c.Type), c.Status, c.Reason, c.Message)
	}
	w := newWorkload(KindDeployment, d, d.Spec.Selector, d.Spec.Template.Labels, progress).withSpec(&d.Spec.Template.Spec)
	w.readScale(d, d.Spec.Replicas, &d.Spec.Template)
	w.Sleeper = newSleeper(d, &d.Spec.Template, !w.WantsPods, d.Annotations["deployment.kubernetes.io/revision"])
	return w
}

func newReplicaSet(s *appsv1.ReplicaSet) *Workload {
	progress := progressOf(ptr.Deref(s.Spec.Replicas, 1), s.Status.Replicas, s.Status.ReadyReplicas)
	progress.ReportsRefusals = true
	for _, c := range s.Status.Conditions {
		progress.readCondition(string(c.Type), c.Status, c.Reason, c.Message)
	}
	return newWorkload(KindReplicaSet, s, s.Spec.Selector, s.Spec.Template.Labels, progress)
}

func newReplicationController(r *corev1.ReplicationController) *Workload {
	progress := progressOf(ptr.Deref(r.Spec.Replicas, 1), r.Status.Replicas, r.Status.ReadyReplicas)
	progress.ReportsRefusals = true
	for _, c := range r.Status.Conditions {
		progress.readCondition(string(c.Type), c.Status, c.Reason, c.Message)
	}
	podLabels := ptr.Deref(r.Spec.Template, corev1.PodTemplateSpec{}).Labels
	selector := &metav1.LabelSelector{MatchLabels: r.Spec.Selector}
	if len(r.Spec.Selector) == 0 {
		selector.MatchLabels = podLabels // the API server's default, which a manifest lacks
	}
	return newWorkload(KindReplicationController, r, selector, podLabels, progress)
}

func newStatefulSet(s *appsv1.StatefulSet) *Workload {
	podLabels := map[string]string{appsv1.StatefulSetPodNameLabel: s.Name} // see workloadSelector
	maps.Copy(podLabels, s.Spec.Template.Labels)
	progress := progressOf(ptr.Deref(s.Spec.Replicas, 1), s.Status.Replicas, s.Status.ReadyReplicas)
	w := newWorkload(KindStatefulSet, s, s.Spec.Selector, podLabels, progress).withSpec(&s.Spec.Template.Spec)
	w.readScale(s, s.Spec.Replicas, &s.Spec.Template)
	if w.Sleeper = newSleeper(s, &s.Spec.Template, !w.WantsPods, s.Status.UpdateRevision); w.Sleeper != nil && len(s.Spec.VolumeClaimTemplates) > 0 {
		w.Sleeper.LosesData = false
	}
	if w.Scale != nil {
		w.Scale.Subdomain, w.Scale.FirstOrdinal = s.Spec.ServiceName, ptr.Deref(s.Spec.Ordinals, appsv1.StatefulSetOrdinals{}).Start
	}
	if retention := s.Spec.PersistentVolumeClaimRetentionPolicy; w.Scale != nil && retention != nil {
		w.Scale.LosesClaims = retention.WhenScaled == appsv1.DeletePersistentVolumeClaimRetentionPolicyType && len(s.Spec.VolumeClaimTemplates) > 0
	}
	return w
}

func newDaemonSet(d *appsv1.DaemonSet) *Workload {
	progress := progressOf(d.Status.DesiredNumberScheduled, d.Status.CurrentNumberScheduled, d.Status.NumberReady)
	return newWorkload(KindDaemonSet, d, d.Spec.Selector, d.Spec.Template.Labels, progress).withSpec(&d.Spec.Template.Spec)
}

func newJob(j *batchv1.Job) *Workload {
	// The API server adds these to the template. A manifest does not have them yet.
	podLabels := map[string]string{}
	if !ptr.Deref(j.Spec.ManualSelector, false) {
		podLabels[batchv1.JobNameLabel], podLabels[legacyJobNameLabel] = j.Name, j.Name
	}
	maps.Copy(podLabels, j.Spec.Template.Labels)

	// One that is backing off from a failed pod has none active, and is not being refused.
	progress := progressOf(ptr.Deref(j.Spec.Parallelism, 1), j.Status.Active+j.Status.Failed, ptr.Deref(j.Status.Ready, 0))
	progress.Finished = slices.ContainsFunc(j.Status.Conditions, func(c batchv1.JobCondition) bool {
		return (c.Type == batchv1.JobComplete || c.Type == batchv1.JobFailed) && c.Status == corev1.ConditionTrue
	})
	progress.WantsPods = progress.WantsPods && !progress.Finished && !ptr.Deref(j.Spec.Suspend, false)
	return newWorkload(KindJob, j, j.Spec.Selector, podLabels, progress).withSpec(&j.Spec.Template.Spec)
}

// newCronJob leaves adopting and wanting pods to the CronJob's Jobs.
func newCronJob(c *batchv1.CronJob) *Workload {
	template := &c.Spec.JobTemplate.Spec.Template
	w := newWorkload(KindCronJob, c, nil, template.Labels, Progress{}).withSpec(&template.Spec)
	if w.Sleeper = newSleeper(c, template, ptr.Deref(c.Spec.Suspend, false), ""); w.Sleeper != nil {
		w.Sleeper.LosesData, w.Sleeper.OwnsSuspend = false, weOwn(c, suspendField)
	}
	return w
}

// workloadSelector is the selector to match pod templates with. A Service for one
// member of a StatefulSet or an indexed Job selects on labels that the controller
// adds and no template has. So an index is dropped, and a member's name is
// replaced with its set's, which newStatefulSet records under the same key.
func workloadSelector(selector labelset.Set) labelset.Set {
	if !slices.ContainsFunc(memberLabels, selector.Has) {
		return selector
	}
	labels := selector.Map()
	delete(labels, appsv1.PodIndexLabel)
	delete(labels, batchv1.JobCompletionIndexAnnotation)
	if member := labels[appsv1.StatefulSetPodNameLabel]; strings.Contains(member, "-") {
		labels[appsv1.StatefulSetPodNameLabel] = member[:strings.LastIndex(member, "-")]
	}
	return labelset.From(labels)
}

// PodLabels returns the labels that all its pods have from the start.
func (w *Workload) PodLabels() labelset.Set { return w.labels }

// Provides reports whether a Service's selector would select the workload's pods, or a member.
func (w *Workload) Provides(selector labelset.Set) bool {
	return workloadSelector(selector).Selects(w.labels)
}

// CompareWorkloads orders them by name, and then by kind.
func CompareWorkloads(a, b *Workload) int {
	return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Kind, b.Kind))
}

// IsGenerated is true of a Deployment's ReplicaSet and of a CronJob's Job.
func (w *Workload) IsGenerated() bool { return isWorkload(w.Owner) }

// IsScalable reports whether it has a number of replicas.
func (w *Workload) IsScalable() bool { return w.ReportsRefusals || w.Kind == KindStatefulSet }

// Reference is for an event. The version keeps the recorder from merging that with an earlier one.
func (w *Workload) Reference() *corev1.ObjectReference {
	ref := &corev1.ObjectReference{APIVersion: "apps/v1", Kind: string(w.Kind), Namespace: w.Namespace, Name: w.Name}
	if w.Kind == KindCronJob {
		ref.APIVersion = "batch/v1"
	}
	ref.UID, ref.ResourceVersion = w.Version()
	return ref
}

// Key implements Record.
func (w *Workload) Key() Key { return Key{w.Kind, w.Namespace, w.Name} }

// String is for messages.
func (w *Workload) String() string { return string(w.Kind) + " " + w.Name }

// ForKubectl is for commands, and for output that may be pasted into one.
func (w *Workload) ForKubectl() string { return w.Kind.ForKubectl(w.Name) }
