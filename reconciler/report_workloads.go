package reconciler

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/plan"
	"servicepods.io/servicepods/internal/printable"
	"servicepods.io/servicepods/internal/state"
)

var (
	eventScaledDown         = eventKind{corev1.EventTypeNormal, "ScaledDown", "ScaleWorkload"}
	eventRestored           = eventKind{corev1.EventTypeNormal, "Restored", "ScaleWorkload"}
	eventScaleDownScheduled = eventKind{corev1.EventTypeNormal, "ScaleDownScheduled", "AnnotateWorkload"}
	eventScaleDownCancelled = eventKind{corev1.EventTypeNormal, "ScaleDownCancelled", "AnnotateWorkload"}
	eventWorkloadsSpared    = eventKind{corev1.EventTypeNormal, "WorkloadsSpared", "SpareWorkloads"}
	eventScaleFailed        = eventKind{corev1.EventTypeWarning, "ScaleFailed", "ScaleWorkload"}
)

// workloadWritten records its event on the workload, which outlives the Service.
// scheduled is for ScheduleScaleDown.
func (r reporter) workloadWritten(ctx context.Context, to target, one plan.Scaling, scheduled time.Time) {
	log.FromContext(ctx).Info("Updated workload", "workload", one.Workload.String(), "action", one.Action, "reason", one.Reason)
	say := func(kind eventKind, format string, args ...any) {
		r.event(target{namespace: to.namespace}, kind, workloadReference(one.Workload), fmt.Sprintf(format, args...))
	}
	switch scale := one.Workload.Scale; one.Action {
	case plan.ScaleDown:
		workloadsScaled.WithLabelValues(string(one.Reason)).Inc()
		say(eventScaledDown, "Scaled from %d to 0, since Service %s gave it up (%s). The count comes back when a Service selects it again",
			scale.Replicas, one.Service, one.Reason)
	case plan.Restore:
		workloadsScaled.WithLabelValues(string(one.Reason)).Inc()
		say(eventRestored, "Scaled back to %d (%s): %s", scale.Former, one.Reason, one.Text)
	case plan.ScheduleScaleDown:
		say(eventScaleDownScheduled, "Will be scaled to 0 at %s, since Service %s gave it up (%s), unless a Service selects it again or it is annotated %s=true",
			scheduled.Format(time.RFC3339), one.Service, one.Reason, marks.Keep)
	case plan.CancelScaleDown:
		say(eventScaleDownCancelled, "Will not be scaled to 0 (%s): %s", one.Reason, one.Text)
	default:
	}
}

// workloadsSpared records one event for each reason.
func (r reporter) workloadsSpared(ctx context.Context, due writes) {
	for _, group := range due.sweep.Workloads.With(plan.SpareWorkload).ByReason() {
		reason, names := group[0].Reason, group.Describe(plan.WithNames)
		workloadsSpared.WithLabelValues(string(reason)).Add(float64(len(group)))
		log.FromContext(ctx).Info("Spared workloads", "workloads", names, "reason", reason)
		r.event(due.target, eventWorkloadsSpared, workloadReference(group[0].Workload), fmt.Sprintf("Did not scale %s (%s), %s", names, reason, group.Text()))
	}
}

// workloadWriteRefused returns the text for the condition.
func (r reporter) workloadWriteRefused(ctx context.Context, to target, one plan.Scaling, err error) string {
	log.FromContext(ctx).Error(err, "Cannot update workload", "workload", one.Workload.String(), "action", one.Action)
	failure := "cannot finish " + printable.Line(err.Error(), errorLimit)
	var wayOut string
	switch {
	case to.service != nil:
		wayOut = fmt.Sprintf("To go on without scaling it, annotate the workload with %s=true or the Service with %s=%s", marks.Keep, marks.DeletionPolicyKey, marks.Unowned)
	case one.Action == plan.Restore:
		wayOut = fmt.Sprintf("To go on, scale it to %d by hand", one.Workload.Scale.Former)
	case one.Action == plan.ForgetReplicas:
		wayOut = "To go on, remove its annotation " + marks.Replicas
	case one.Action == plan.DisownReplicas:
		wayOut = "Meanwhile, a server-side apply of another count needs --force-conflicts"
	default:
		wayOut = "To leave it as it is, remove its annotation " + marks.DeleteAfter
	}
	r.event(to, eventScaleFailed, workloadReference(one.Workload), wayOut+". Will retry; "+failure)
	return failure
}

// logMarkedDryRun logs what is due when that changes.
func logMarkedDryRun(ctx context.Context, due plan.Scalings, said *reported) {
	var text []string
	for _, one := range due {
		text = append(text, one.Workload.String(), string(one.Action))
	}
	if said.dryRun != fmt.Sprint(text) {
		said.dryRun = fmt.Sprint(text)
		logWouldUpdate(ctx, due)
	}
}

func logWouldUpdate(ctx context.Context, scalings plan.Scalings) {
	for _, one := range scalings {
		log.FromContext(ctx).Info("Dry run: would update workload", "workload", one.Workload.String(), "action", one.Action, "reason", one.Reason)
	}
}

func workloadReference(w *state.Workload) *corev1.ObjectReference {
	reference := &corev1.ObjectReference{APIVersion: "apps/v1", Kind: string(w.Kind), Namespace: w.Namespace, Name: w.Name}
	if w.Scale != nil {
		// The version keeps the recorder from merging this event with an earlier one.
		reference.UID, reference.ResourceVersion = w.Scale.UID, w.Scale.ResourceVersion
	}
	return reference
}
