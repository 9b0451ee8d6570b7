package reconciler

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/plan"
	"servicepods.io/servicepods/internal/printable"
	"servicepods.io/servicepods/internal/state"
)

const (
	// noteLimit is the longest note that the API server takes.
	noteLimit = 1024
	// errorLimit leaves room in a note for the way out.
	errorLimit = 640
)

type eventKind struct{ severity, reason, action string }

var (
	eventPodCreated        = eventKind{corev1.EventTypeNormal, "PodCreated", "CreatePod"}
	eventPodDeleted        = eventKind{corev1.EventTypeNormal, "PodDeleted", "DeletePod"}
	eventPodsSpared        = eventKind{corev1.EventTypeNormal, "PodsSpared", "SparePods"}
	eventDeletionScheduled = eventKind{corev1.EventTypeNormal, "DeletionScheduled", "AnnotatePod"}
	eventDeletionCancelled = eventKind{corev1.EventTypeNormal, "DeletionCancelled", "AnnotatePod"}
	eventEndpointsFrozen   = eventKind{corev1.EventTypeWarning, "EndpointsFrozen", "DeletePod"}
	eventCreateFailed      = eventKind{corev1.EventTypeWarning, "CreateFailed", "CreatePod"}
	eventDeleteFailed      = eventKind{corev1.EventTypeWarning, "DeleteFailed", "DeletePod"}
	eventUpdateFailed      = eventKind{corev1.EventTypeWarning, "UpdateFailed", "UpdateService"}
	eventInvalidValue      = eventKind{corev1.EventTypeWarning, "InvalidValue", "ReadService"}
	eventKeepsBeingUndone  = eventKind{corev1.EventTypeWarning, "KeepsBeingUndone", "Repair"}
)

// reporter tells people what was done: in events, in the log and in counters.
type reporter struct{ recorder events.EventRecorder }

func (r reporter) podCreated(ctx context.Context, to target, pod *corev1.Pod) {
	podsCreated.WithLabelValues(string(to.service.Source.Kind())).Inc()
	log.FromContext(ctx).Info("Created pod", "pod", pod.Name, "selector", to.service.Selector)
	r.event(to, eventPodCreated, podReference(pod.Namespace, pod.Name, pod.UID),
		fmt.Sprintf("Created %s, %s, for selector %s", pod.Name, plan.DescribeSource(to.service), to.service.Selector))
}

func (r reporter) podDeleted(ctx context.Context, to target, verdict plan.Verdict) {
	countDeleted(ctx, verdict)
	r.event(to, eventPodDeleted, related(verdict.Pod), fmt.Sprintf("Deleted pod %s (%s): %s", verdict.Pod.Name, verdict.Reason, verdict.Text))
}

func (r reporter) deletionScheduled(ctx context.Context, to target, verdict plan.Verdict, schedule marks.Schedule) {
	at := schedule.Time.Format(time.RFC3339)
	log.FromContext(ctx).Info("Scheduled the deletion of a pod", "pod", verdict.Pod.Name, "reason", verdict.Reason, "time", at)
	r.event(to, eventDeletionScheduled, related(verdict.Pod), fmt.Sprintf(
		"Pod %s will be deleted at %s (%s), unless a Service selects it again or it is annotated %s=true", verdict.Pod.Name, at, verdict.Reason, marks.Keep))
}

func (r reporter) deletionCancelled(ctx context.Context, to target, verdict plan.Verdict) {
	log.FromContext(ctx).Info("Cancelled the deletion of a pod", "pod", verdict.Pod.Name, "reason", verdict.Reason)
	r.event(to, eventDeletionCancelled, related(verdict.Pod), fmt.Sprintf("Pod %s will not be deleted (%s): %s", verdict.Pod.Name, verdict.Reason, verdict.Text))
}

func countDeleted(ctx context.Context, verdict plan.Verdict) {
	podsDeleted.WithLabelValues(string(verdict.Reason)).Inc()
	log.FromContext(ctx).Info("Deleted pod", "pod", verdict.Pod.Name, "reason", verdict.Reason)
}

// stepTaken records one event for each reason to spare pods, however many there are.
func (r reporter) stepTaken(ctx context.Context, due writes) {
	log.FromContext(ctx).Info("Updated the Service's marks", "step", due.step, "selector", due.service.Selector)
	for _, group := range plan.GroupBy(due.sweep.Spare, func(why plan.Why) plan.Reason { return why.Reason }) {
		first, names := group[0], plan.PodNames(group)
		podsSpared.WithLabelValues(string(first.Reason)).Add(float64(len(group)))
		log.FromContext(ctx).Info("Spared pods", "pods", names, "reason", first.Reason)

		text := first.Text
		if slices.ContainsFunc(group, func(v plan.Verdict) bool { return v.Text != first.Text }) {
			text += " or others"
		}
		r.event(due.target, eventPodsSpared, related(first.Pod), fmt.Sprintf("Kept %s (%s), %s: %s", plan.CountPods(len(group)), first.Reason, text, names))
	}
	r.workloadsSpared(ctx, due)
}

// creationRefused is given the error of each attempt, and returns the text for the condition.
func (r reporter) creationRefused(ctx context.Context, to target, pod string, errs []error) string {
	first, last := errs[0], errs[len(errs)-1]
	countFailedPodWrite(verbCreate, first)
	log.FromContext(ctx).Error(errors.Join(errs...), "Cannot create pod", "pod", pod)
	cause := printable.Line(first.Error(), errorLimit)
	if last.Error() != first.Error() {
		cause = printable.Line(first.Error(), errorLimit*2/3) + "; and without resources: " + printable.Line(last.Error(), errorLimit*2/3)
	}
	failure := "cannot create pod " + pod + ": " + cause
	r.event(to, eventCreateFailed, nil, "Will retry; "+failure)
	return failure
}

// podWriteRefused returns the text for the condition.
func (r reporter) podWriteRefused(ctx context.Context, to target, w podWrite, err error) string {
	verb := "delete"
	if w.action != deleteNow {
		verb = "annotate"
	}
	log.FromContext(ctx).Error(err, "Cannot "+verb+" pod", "pod", w.Pod.Name)
	failure := "cannot " + verb + " pod " + w.Pod.Name + ": " + printable.Line(err.Error(), errorLimit)
	wayOut := fmt.Sprintf("To go on without deleting it, annotate the pod with %s=true or the Service with %s=%s", marks.Keep, marks.DeletionPolicyKey, marks.Created)
	switch {
	case to.service == nil:
		wayOut = fmt.Sprintf("To keep the pod, remove its annotation %s", marks.DeleteAfter)
	case !w.Pod.ForeignTo(to.service.Name):
		wayOut = fmt.Sprintf("To go on, delete the pod by hand or, if the Service is terminating, remove its finalizer %s", marks.Finalizer)
	}
	r.event(to, eventDeleteFailed, related(w.Pod), wayOut+". Will retry; "+failure)
	return failure
}

func (r reporter) updateRefused(to target, err error) {
	wayOut := "To go on, change the Service so that it passes, or exempt servicepods from what refuses it"
	if s := to.service; !s.Terminating() && s.AwaitsCleanup() {
		wayOut += fmt.Sprintf(", or run: kubectl -n %s annotate service %s --overwrite %s=%s", s.Namespace, s.Name, marks.OriginalSelector, s.Selector)
	} else {
		wayOut += ". If the platform manages the namespace, add it to --exclude-namespaces"
	}
	r.event(to, eventUpdateFailed, nil, "Will retry "+printable.Line(err.Error(), errorLimit*2/3)+". "+wayOut)
}

func (r reporter) problems(ctx context.Context, to target, problems []string) {
	log.FromContext(ctx).Info("Found invalid values", "problems", problems)
	r.event(to, eventInvalidValue, nil, strings.Join(problems, ". "))
}

func (r reporter) contested(ctx context.Context, to target, what string) {
	log.FromContext(ctx).Info("Backing off from a write that keeps being undone", "what", what)
	r.event(to, eventKeepsBeingUndone, nil, fmt.Sprintf(
		"Something keeps deleting or changing %s. Each repair now waits twice as long as the last, up to %s", what, repeatedRepairs.limit))
}

// event records an event on the Service, or on the pod or workload if there is none. The recorder
// merges events whatever their notes say, so the Service's version and the related
// pod keep them apart.
func (r reporter) event(to target, kind eventKind, pod runtime.Object, note string) {
	if to.namespace.Terminating {
		return // it would be refused, and the refusal logged
	}
	s := to.service
	if s == nil {
		r.recorder.Eventf(pod, nil, kind.severity, kind.reason, kind.action, "%s", printable.Line(note, noteLimit))
		return
	}
	r.recorder.Eventf(s.Reference(), pod, kind.severity, kind.reason, kind.action, "%s", printable.Line(note, noteLimit))
}

func related(pod *state.Pod) runtime.Object { return podReference(pod.Namespace, pod.Name, pod.UID) }

func podReference(namespace, name string, uid types.UID) runtime.Object {
	return &corev1.ObjectReference{APIVersion: "v1", Kind: string(state.KindPod), Namespace: namespace, Name: name, UID: uid}
}
