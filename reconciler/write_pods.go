package reconciler

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/plan"
	"servicepods.io/servicepods/internal/state"
)

// confirmedFor is how long one confirmation is acted on. A longer sweep confirms
// again, and lets other Services have the worker in between.
const confirmedFor = time.Second

// podWrite is a deletion, or a change to the annotation that schedules one.
type podWrite struct {
	plan.Verdict
	action podAction
}

type podAction int

const (
	deleteNow podAction = iota
	schedule
	cancel
)

func (w writes) podWrites() []podWrite {
	var all []podWrite
	add := func(action podAction, verdicts []plan.Verdict) {
		for _, verdict := range verdicts {
			all = append(all, podWrite{verdict, action})
		}
	}
	add(cancel, w.cancel)
	add(deleteNow, w.withdraw)
	add(deleteNow, w.sweep.Delete)
	add(schedule, w.sweep.Unscheduled(w.sweepBegan))
	return all
}

// podResults is what became of a reconcile's writes to pods and workloads.
type podResults struct {
	accepted []plan.Verdict
	refused  []types.UID
	// answered counts the writes that were accepted or refused.
	answered int
	// refusal describes the first of refused.
	refusal string
	// conflicted means that a pod changed after it was judged.
	conflicted bool
	// outOfTime means that the confirmation grew too old for the rest.
	outOfTime bool
	// backingOff means that a write was left out because it was refused before.
	backingOff bool
	// allAccepted means that no pod is left to write to, now or later.
	allAccepted bool
}

// incomplete reports whether a write of this reconcile has yet to be accepted.
func (r podResults) incomplete() bool {
	return len(r.refused) > 0 || r.conflicted || r.outOfTime || r.backingOff
}

// request is one write to a pod or to a workload.
type request struct {
	uid  types.UID
	send func() error
	// refused counts a refusal. It reports the first of a reconcile, and describes it.
	refused func(err error, first bool) string
}

// writePods makes the writes to pods, and those to the workloads that run them.
func (r *reconciler) writePods(ctx context.Context, due writes) podResults {
	var done podResults
	// Refused ones go last, so that they cannot use up the time of every reconcile.
	var first, retries []request
	for _, w := range append(r.podRequests(ctx, due, &done.accepted), r.workloadRequests(ctx, due)...) {
		switch {
		case !due.refused.Has(w.uid):
			first = append(first, w)
		case due.retryRefused:
			retries = append(retries, w)
		default:
			done.backingOff = true
		}
	}

	for i, w := range append(first, retries...) {
		if i > 0 && r.clock.Since(due.confirmedAt) > confirmedFor {
			done.outOfTime = true
			break
		}
		switch err := w.send(); {
		case err == nil:
			done.answered++
		case apierrors.IsNotFound(err):
		case apierrors.IsConflict(err):
			done.conflicted = true
		default:
			done.answered++
			done.refusal = cmp.Or(done.refusal, w.refused(err, len(done.refused) == 0))
			done.refused = append(done.refused, w.uid)
		}
	}
	done.allAccepted = !done.incomplete() && !due.deletionsHeld
	return done
}

// podRequests returns requests that add to accepted as they succeed.
func (r *reconciler) podRequests(ctx context.Context, due writes, accepted *[]plan.Verdict) []request {
	var all []request
	for _, w := range due.podWrites() {
		all = append(all, request{
			uid: w.Pod.UID,
			send: func() error {
				err := r.writePod(ctx, due, w)
				if err == nil {
					*accepted = append(*accepted, w.Verdict)
				}
				return err
			},
			refused: func(err error, first bool) string {
				countFailedPodWrite(w.action.verb(), err)
				if !first {
					return ""
				}
				return r.report.podWriteRefused(ctx, due.target, w, err)
			},
		})
	}
	return all
}

func (a podAction) verb() string {
	if a == deleteNow {
		return verbDelete
	}
	return verbPatch
}

func (r *reconciler) writePod(ctx context.Context, due writes, w podWrite) error {
	var err error
	switch w.action {
	case deleteNow:
		err = r.deletePod(ctx, w.Pod, due.serviceName())
		if err == nil {
			r.report.podDeleted(ctx, due.target, w.Verdict)
		}
	case schedule:
		scheduled := due.sweep.ScheduleFor(w.Pod, due.service, r.clock.Now())
		_, err = r.annotatePod(ctx, w.Pod, marks.DeleteAfter, new(scheduled.String()))
		if err == nil {
			r.report.deletionScheduled(ctx, due.target, w.Verdict, scheduled)
		}
	case cancel:
		_, err = r.annotatePod(ctx, w.Pod, marks.DeleteAfter, nil)
		if err == nil {
			r.report.deletionCancelled(ctx, due.target, w.Verdict)
		}
	}
	return err
}

// annotatePod sets an annotation, or removes it for nil, on the very version
// of the pod that was judged.
func (r *reconciler) annotatePod(ctx context.Context, pod *state.Pod, key string, value *string) (*corev1.Pod, error) {
	var patch struct {
		Metadata struct {
			ResourceVersion string             `json:"resourceVersion"`
			Annotations     map[string]*string `json:"annotations"`
		} `json:"metadata"`
	}
	patch.Metadata.ResourceVersion, patch.Metadata.Annotations = pod.ResourceVersion, map[string]*string{key: value}
	body, err := json.Marshal(patch)
	if err != nil {
		return nil, err
	}
	return r.client.Pods(pod.Namespace).Patch(ctx, pod.Name, types.MergePatchType, body, metav1.PatchOptions{FieldManager: marks.FieldManager})
}

// deletePod deletes the very version of the pod that was judged.
func (r *reconciler) deletePod(ctx context.Context, pod *state.Pod, service string) error {
	pods := r.client.Pods(pod.Namespace)
	deleteAt := func(version string) error {
		return pods.Delete(ctx, pod.Name, metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &pod.UID, ResourceVersion: &version}})
	}
	conflict := deleteAt(pod.ResourceVersion)
	if !apierrors.IsConflict(conflict) || pod.ForeignTo(service) {
		return conflict
	}

	live, err := pods.Get(ctx, pod.Name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	switch plan.RecheckWithdrawal(pod, state.NewPod(live)) {
	case plan.StillDue:
		return deleteAt(live.ResourceVersion)
	case plan.NoLongerOurs:
		return apierrors.NewNotFound(corev1.Resource("pods"), pod.Name)
	default:
		return conflict
	}
}

// deleteStrays deletes placeholders whose Service is gone.
func (r *reconciler) deleteStrays(ctx context.Context, strays []plan.Verdict) error {
	var errs []error
	for _, stray := range strays {
		if r.planner.Settings.DryRun {
			log.FromContext(ctx).Info("Dry run: would delete pod", "pod", stray.Pod.Name, "reason", stray.Reason)
			continue
		}
		err := r.deletePod(ctx, stray.Pod, stray.Pod.CreatedFor)
		switch {
		case err == nil:
			countDeleted(ctx, stray)
		case !apierrors.IsNotFound(err):
			countFailedPodWrite(verbDelete, err)
			errs = append(errs, fmt.Errorf("deleting pod %s: %w", stray.Pod.Name, err))
		}
	}
	return errors.Join(errs...)
}
