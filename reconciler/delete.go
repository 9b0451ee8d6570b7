package reconciler

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"servicepods.io/servicepods/internal/plan"
	"servicepods.io/servicepods/internal/state"
)

// confirmedFor is how long one confirmation is acted on. A longer sweep confirms
// again, and lets other Services have the worker in between.
const confirmedFor = time.Second

// deletions is what became of a reconcile's deletions.
type deletions struct {
	accepted []plan.Verdict
	refused  []types.UID
	// refusal describes the first of refused.
	refusal string
	// retry means that a deletion was due and has not been accepted.
	retry bool
	// allAccepted means that no pod is left to delete, now or later.
	allAccepted bool
}

func (r *reconciler) deletePods(ctx context.Context, due writes) deletions {
	var done deletions
	// Refused pods go last, so that they cannot use up the time of every reconcile.
	var verdicts, retries []plan.Verdict
	for _, verdict := range slices.Concat(due.withdraw, due.sweep.Delete) {
		switch {
		case !due.refused.Has(verdict.Pod.UID):
			verdicts = append(verdicts, verdict)
		case due.retryRefused:
			retries = append(retries, verdict)
		default:
			done.retry = true
		}
	}

	for i, verdict := range append(verdicts, retries...) {
		if i > 0 && r.clock.Since(due.confirmedAt) > confirmedFor {
			done.retry = true
			break
		}
		err := r.deletePod(ctx, verdict.Pod, due.service.Name)
		switch {
		case err == nil:
			r.report.podDeleted(ctx, due.target, verdict)
			done.accepted = append(done.accepted, verdict)
		case apierrors.IsNotFound(err):
		case apierrors.IsConflict(err):
			done.retry = true // it changed after it was judged
		default:
			countFailedPodWrite(verbDelete, err)
			if len(done.refused) == 0 {
				done.refusal = r.report.deletionRefused(ctx, due.target, verdict.Pod, err)
			}
			done.refused, done.retry = append(done.refused, verdict.Pod.UID), true
		}
	}
	done.allAccepted = !done.retry && !due.deletionsHeld
	return done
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
