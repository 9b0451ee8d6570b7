package reconciler

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/plan"
	"servicepods.io/servicepods/internal/printable"
	"servicepods.io/servicepods/internal/state"
)

// noteLimit is the longest note that the API server takes.
const noteLimit = 1024

type eventKind struct{ severity, reason, action string }

var (
	eventPodCreated         = eventKind{corev1.EventTypeNormal, "PodCreated", "CreatePod"}
	eventPodDeleted         = eventKind{corev1.EventTypeNormal, "PodDeleted", "DeletePod"}
	eventPodsSpared         = eventKind{corev1.EventTypeNormal, "PodsSpared", "SparePods"}
	eventDeletionScheduled  = eventKind{corev1.EventTypeNormal, "DeletionScheduled", "AnnotatePod"}
	eventDeletionCancelled  = eventKind{corev1.EventTypeNormal, "DeletionCancelled", "AnnotatePod"}
	eventScaledDown         = eventKind{corev1.EventTypeNormal, "ScaledDown", "ScaleWorkload"}
	eventRestored           = eventKind{corev1.EventTypeNormal, "Restored", "ScaleWorkload"}
	eventScaleDownScheduled = eventKind{corev1.EventTypeNormal, "ScaleDownScheduled", "AnnotateWorkload"}
	eventScaleDownCancelled = eventKind{corev1.EventTypeNormal, "ScaleDownCancelled", "AnnotateWorkload"}
	eventWorkloadsSpared    = eventKind{corev1.EventTypeNormal, "WorkloadsSpared", "SpareWorkloads"}
	eventPutToSleep         = eventKind{corev1.EventTypeNormal, "PutToSleep", "ScaleWorkload"}
	eventWoken              = eventKind{corev1.EventTypeNormal, "Woken", "ScaleWorkload"}
	eventEndpointsFrozen    = eventKind{corev1.EventTypeWarning, "EndpointsFrozen", "DeletePod"}
	eventCreateFailed       = eventKind{corev1.EventTypeWarning, "CreateFailed", "CreatePod"}
	eventDeleteFailed       = eventKind{corev1.EventTypeWarning, "DeleteFailed", "DeletePod"}
	eventScaleFailed        = eventKind{corev1.EventTypeWarning, "ScaleFailed", "ScaleWorkload"}
	eventUpdateFailed       = eventKind{corev1.EventTypeWarning, "UpdateFailed", "UpdateService"}
	eventInvalidValue       = eventKind{corev1.EventTypeWarning, "InvalidValue", "ReadService"}
	eventKeepsBeingUndone   = eventKind{corev1.EventTypeWarning, "KeepsBeingUndone", "Repair"}
)

// reporter tells people what was done: in events, in the log and in counters.
type reporter struct{ recorder events.EventRecorder }

// done reports a write that was accepted.
func (r reporter) done(ctx context.Context, j job, a plan.Action) {
	logger := log.FromContext(ctx)
	if j.key.Kind != state.KindService && a.For != "" {
		logger = logger.WithValues("name", a.For)
	}
	if a.Verb == plan.Schedule && a.Delay == 0 {
		return // what follows at once is reported
	}
	if a.Workload != nil {
		logger.Info("Updated workload", "workload", a.Name(), "action", a.WorkloadVerb(), "reason", a.Reason)
		a.Service = nil // The event goes on the workload, which outlives the Service.
	}
	say := func(kind eventKind, format string, args ...any) {
		r.event(j, a.Service, kind, reference(a.Target), fmt.Sprintf(format, args...))
	}
	switch {
	case a.Verb == plan.Mark:
		logger.Info("Updated the Service's marks", "step", a.Step, "selector", a.Service.Selector)
		r.spared(ctx, j)
	case a.Verb == plan.Join:
		logger.Info("Joined the holder to the Service", "slice", a.NewSlice.Name, "pod", a.NewSlice.OwnerReferences[0].Name)
	case a.Verb == plan.Unjoin:
		logger.Info("Took the holder out of the Service", "slice", a.Slice.Name)
	case a.Verb == plan.Retire:
		logger.Info("Retired a holder, which ends with its last connection", "pod", a.Name())
	case a.Verb == plan.Delete:
		podsDeleted.WithLabelValues(string(a.Reason)).Inc()
		logger.Info("Deleted pod", "pod", a.Name(), "reason", a.Reason)
		say(eventPodDeleted, "Deleted pod %s (%s): %s", a.Name(), a.Reason, a.Text)
	case a.Verb == plan.Schedule && a.Pod != nil:
		at := a.NewSchedule.Time.Format(time.RFC3339)
		logger.Info("Scheduled the deletion of a pod", "pod", a.Name(), "reason", a.Reason, "time", at)
		say(eventDeletionScheduled, "Pod %s will be deleted at %s (%s), unless a Service selects it again or it is annotated %s=true", a.Name(), at, a.Reason, marks.Keep)
	case a.Verb == plan.Cancel && a.Pod != nil:
		logger.Info("Cancelled the deletion of a pod", "pod", a.Name(), "reason", a.Reason)
		say(eventDeletionCancelled, "Pod %s will not be deleted (%s): %s", a.Name(), a.Reason, a.Text)
	case a.Verb == plan.Schedule:
		say(eventScaleDownScheduled, "Will be scaled to 0 at %s, since Service %s gave it up (%s), unless a Service selects it again or it is annotated %s=true",
			a.NewSchedule.Time.Format(time.RFC3339), a.For, a.Reason, marks.Keep)
	case a.Verb == plan.Cancel:
		say(eventScaleDownCancelled, "Will not be scaled to 0 (%s): %s", a.Reason, a.Text)
	case a.Verb == plan.ScaleDown:
		workloadsScaled.WithLabelValues(string(a.Reason)).Inc()
		say(eventScaledDown, "Scaled from %d to 0, since Service %s gave it up (%s). The count comes back when a Service selects it again",
			a.Workload.Count(), a.For, a.Reason)
	case a.Verb == plan.PutToSleep:
		workloadsScaled.WithLabelValues(string(a.Reason)).Inc()
		say(eventPutToSleep, "Put to sleep (%s): %s", a.Reason, a.Text)
	case a.Verb == plan.EndSleep:
		// Not at the WakeUp, which may have been another replica's or the command line's.
		say(eventWoken, "Woken by %s", a.Text)
	case a.Verb == plan.Restore:
		workloadsScaled.WithLabelValues(string(a.Reason)).Inc()
		say(eventRestored, "Scaled back to %d (%s): %s", a.Workload.Scale.Former, a.Reason, a.Text)
	}
}

// podCreated is apart from done because the event needs the UID in the API server's answer.
func (r reporter) podCreated(ctx context.Context, j job, a plan.Action, pod *corev1.Pod) {
	podsCreated.WithLabelValues(string(a.Source())).Inc()
	created := reference(plan.Target{Pod: &state.Pod{Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID}})
	if j.Service == nil {
		log.FromContext(ctx).Info("Created a holder", "pod", pod.Name)
		r.event(j, nil, eventPodCreated, created, "Created as the holder of the namespace's Services that are under OnDemand")
		return
	}
	log.FromContext(ctx).Info("Created pod", "pod", pod.Name, "selector", j.Service.Selector)
	r.event(j, j.Service, eventPodCreated, created, fmt.Sprintf("Created %s, %s, for selector %s", pod.Name, plan.DescribeSource(j.Service), j.Service.Selector))
}

// spared records one event for each reason to spare pods or workloads, however many there are.
func (r reporter) spared(ctx context.Context, j job) {
	kept := j.due.With(plan.Keep)
	for _, group := range append(kept.OnPods().ByReason(), kept.OnWorkloads().ByReason()...) {
		first, names := group[0], group.Names()
		kind, counter, noun := eventPodsSpared, podsSpared, "pods"
		note := fmt.Sprintf("Kept %s (%s), %s: %s", plan.CountPods(len(group)), first.Reason, group.SharedText(), names)
		if first.Workload != nil {
			kind, counter, noun = eventWorkloadsSpared, workloadsSpared, "workloads"
			note = fmt.Sprintf("Did not scale %s (%s), %s", names, first.Reason, group.SharedText())
		}
		if first.Reason == plan.Typo {
			kind.severity = corev1.EventTypeWarning
			note += fmt.Sprintf(". It was %s, and is %s", j.Service.OldSelector(), j.Service.Selector)
		}
		counter.WithLabelValues(string(first.Reason)).Add(float64(len(group)))
		log.FromContext(ctx).Info("Spared "+noun, noun, names, "reason", first.Reason)
		related := reference(first.Target)
		if j.Service.Marks.Restricted {
			// Whoever chose its selector may have no right to see what that matches.
			note, related = fmt.Sprintf("Kept the %s that it selected (%s)", noun, plan.Restricted), nil
		}
		r.event(j, j.Service, kind, related, note)
	}
}

// event records an event on the Service, or on the target if there is none. The recorder
// merges events whatever their notes say, so the Service's version and the target keep them apart.
func (r reporter) event(j job, service *state.Service, kind eventKind, target runtime.Object, note string) {
	if j.namespace.Terminating {
		return // it would be refused, and the refusal logged
	}
	if service == nil && target == nil {
		return // A holder that does not exist has nowhere to have one. The Services' conditions say it.
	}
	regarding, related := target, runtime.Object(nil)
	if service != nil {
		regarding, related = service.Reference(), target
	}
	r.recorder.Eventf(regarding, related, kind.severity, kind.reason, kind.action, "%s", printable.Line(note, noteLimit))
}

// reference returns nil for no target.
func reference(t plan.Target) runtime.Object {
	switch pod, w := t.Pod, t.Workload; {
	case pod != nil:
		return &corev1.ObjectReference{APIVersion: "v1", Kind: string(state.KindPod), Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID}
	case w == nil:
		return nil
	default:
		return w.Reference()
	}
}
