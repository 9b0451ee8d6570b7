package reconciler

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/plan"
	"servicepods.io/servicepods/internal/state"
)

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
