package reconciler

import (
	"context"
	"errors"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/log"

	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/plan"
	"servicepods.io/servicepods/internal/printable"
)

// errorLimit leaves room in an event's note for the way out.
const errorLimit = 640

// refused counts a write that failed, and returns its description for the Service's
// condition, if it belongs there. Unless asked to announce it, it does no more: one
// policy may refuse a thousand deletions.
func (r reporter) refused(ctx context.Context, j job, a plan.Action, err error, announce bool) string {
	countFailure(a, err)
	cause := printable.Line(err.Error(), errorLimit)
	if both, ok := errors.AsType[twoRefusals](err); ok {
		cause = both.Error()
	}
	var message, failure, note string
	var kind eventKind
	var subject []any
	switch {
	case a.Verb == plan.Mark:
		message, kind = "Cannot update the Service", eventUpdateFailed
		note = "Will retry " + printable.Line(err.Error(), errorLimit*2/3) + ". " + wayOut(a)
	case a.Verb == plan.SetConditions:
		message = "Cannot update the Service"
	case a.Verb == plan.ShowDiagnosis:
		// The page is only out of date.
		message, subject = "Cannot annotate pod", []any{"pod", a.Name()}
	case a.Verb == plan.Create:
		message, subject, kind = "Cannot create pod", []any{"pod", a.NewPod.Name}, eventCreateFailed
		failure = "cannot create pod " + a.NewPod.Name + ": " + cause
		note = "Will retry; " + failure
	case a.Verb == plan.Join:
		message, subject, kind = "Cannot join the holder to the Service", []any{"slice", a.NewSlice.Name}, eventCreateFailed
		failure = "cannot write EndpointSlice " + a.NewSlice.Name + ": " + cause
		note = "Will retry; " + failure
	case a.Verb == plan.Unjoin:
		message, subject, kind = "Cannot take the holder out of the Service", []any{"slice", a.Slice.Name}, eventDeleteFailed
		failure = "cannot delete EndpointSlice " + a.Slice.Name + ": " + cause
		note = "To go on, delete it by hand. Will retry; " + failure
	case a.Workload != nil:
		message, subject, kind = "Cannot update workload", []any{"workload", a.Name(), "action", a.WorkloadVerb()}, eventScaleFailed
		failure = "cannot finish " + cause
		note = wayOut(a) + ". Will retry; " + failure
	default:
		verb := "annotate"
		if a.Verb == plan.Delete {
			verb = "delete"
		}
		message, subject, kind = "Cannot "+verb+" pod", []any{"pod", a.Name()}, eventDeleteFailed
		failure = "cannot " + verb + " pod " + a.Name() + ": " + cause
		note = wayOut(a) + ". Will retry; " + failure
	}
	if announce {
		log.FromContext(ctx).Error(err, message, subject...)
	}
	if announce && note != "" {
		r.event(j, a.Service, kind, reference(a.Target), note)
	}
	return failure
}

// wayOut says how to go on if a write keeps being refused.
func wayOut(a plan.Action) string {
	const exempt = "To go on, change the Service so that it passes, or exempt servicepods from what refuses it"
	inSweep := a.Verb == plan.Schedule || a.Service != nil && a.Service.Terminating()
	switch s := a.Service; {
	case a.Verb == plan.Mark && !s.Terminating() && s.AwaitsCleanup():
		return fmt.Sprintf("%s, or record the change, after which its scheduled pods go: kubectl -n %s annotate service %s --overwrite %s=%s", exempt, s.Namespace, s.Name, marks.OriginalSelector, s.Selector)
	case a.Verb == plan.Mark:
		return exempt + ". If the platform manages the namespace, add it to --exclude-namespaces"
	case a.Ours:
		return "To go on, delete the pod by hand or, if the Service is terminating, remove its finalizer " + marks.Finalizer
	case inSweep && a.Pod != nil:
		return fmt.Sprintf("To go on without deleting it, annotate the pod with %s=true or the Service with %s=%s", marks.Keep, marks.DeletionPolicyKey, marks.Created)
	case inSweep:
		return fmt.Sprintf("To go on without scaling it, annotate the workload with %s=true or the Service with %s=%s", marks.Keep, marks.DeletionPolicyKey, marks.Unowned)
	case a.Pod != nil:
		return "To keep the pod, remove its annotation " + marks.DeleteAfter
	case a.Verb == plan.Restore:
		return fmt.Sprintf("To go on, scale it to %d by hand", a.Workload.Scale.Former)
	case a.Verb == plan.ForgetReplicas:
		return "To go on, remove its annotation " + marks.Replicas
	case a.Verb == plan.PutToSleep:
		return fmt.Sprintf("To leave it awake, annotate it with %s=true", marks.Keep)
	case a.Verb == plan.RememberSleep:
		return "Meanwhile, a wake of the namespace does not start it"
	case a.Verb == plan.WakeUp:
		return "To go on, start it by hand"
	case a.Verb == plan.EndSleep, a.Verb == plan.CancelSleep:
		return fmt.Sprintf("To go on, remove its annotations %s and %s", marks.Asleep, marks.SleepBy)
	case a.Verb == plan.RememberReplicas:
		return fmt.Sprintf("Meanwhile, a restart of servicepods would forget that it had %d replicas", a.Replicas)
	case a.Verb == plan.DisownReplicas:
		return "Meanwhile, a server-side apply of another count needs --force-conflicts"
	}
	return "To leave it as it is, remove its annotation " + marks.DeleteAfter
}

// keepBeingUndone warns of the writes that someone undoes as fast as we make them.
func (r reporter) keepBeingUndone(ctx context.Context, j job, contested plan.Actions) {
	for _, a := range contested {
		what := "the Service's finalizer or annotations"
		switch a.Verb {
		case plan.Create:
			what = "pod " + a.NewPod.Name
		case plan.Join:
			what = "EndpointSlice " + a.NewSlice.Name
		case plan.Retire:
			what = "the holder's annotation " + marks.Retired
		case plan.SetConditions:
			what = "the condition " + marks.Backed + " or " + marks.Serving
		case plan.ShowDiagnosis:
			what = "the placeholder's annotation " + marks.Diagnosis
		default:
		}
		log.FromContext(ctx).Info("Backing off from a write that keeps being undone", "what", what)
		r.event(j, j.Service, eventKeepsBeingUndone, nil, fmt.Sprintf(
			"Something keeps deleting or changing %s. Each repair now waits twice as long as the last, up to %s", what, repetitions.limit))
	}
}
