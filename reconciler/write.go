package reconciler

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/plan"
	"servicepods.io/servicepods/internal/state"
)

// writes is the part of a plan that may be carried out now.
type writes struct {
	target

	withdraw []plan.Verdict
	sweep    plan.Sweep
	// deletionsHeld means that other deletions must wait, and the step with them.
	deletionsHeld bool
	// refused holds the pods whose deletion was refused before. They go last, and
	// only with retryRefused.
	refused      sets.Set[types.UID]
	retryRefused bool

	step  plan.Step
	marks marks.Marks

	// pod is nil unless it is to be created.
	pod       *corev1.Pod
	nameTaken bool

	// condition is nil unless it is to be written. backed is the plan's in any case.
	condition *plan.Backing
	backed    plan.Backing

	// requeue is when the first of the writes that were left out is due.
	requeue requeue

	// confirmedAt and checkpointed are set by confirm.
	confirmedAt  time.Time
	checkpointed bool
}

// result is what became of some writes.
type result struct {
	deletions deletions
	marked    bool

	creation        creation
	creationRefusal string

	conditionSent bool
	// conditionUndone means that admission left the Service as it was, so no event will come.
	conditionUndone bool

	// replaced holds the versions of the Service that the writes replaced.
	replaced []string
	// err is from a read or a write of the Service, and ended the reconcile.
	err error
}

// unfinished reports whether something is left to do that no watch event will bring.
func (r result) unfinished() bool {
	return r.deletions.retry || r.creation == creationRefused || r.conditionUndone
}

// creation is what became of a pod's creation.
type creation int

const (
	notAttempted creation = iota
	created
	// awaitsCache means that the pod exists, or the namespace is going, and the cache does not show it yet.
	awaitsCache
	creationRefused
)

// write makes confirmed writes. A crash after any of them is safe: the marks,
// which say what is left to do, change only once every deletion is accepted.
func (r *reconciler) write(ctx context.Context, due writes) (done result) {
	service := due.service
	if begun, needed := due.sweep.MarksToBegin(service); needed {
		// The write's own event brings the deletions, after reads that are fresh again.
		_, done.err = r.patchMarks(ctx, due.target, begun)
		return done.replacing(service)
	}

	done.deletions = r.deletePods(ctx, due)
	if done.deletions.allAccepted && due.step != plan.Stay {
		service, done.err = r.patchMarks(ctx, due.target, due.marks)
		if done.err != nil {
			return done
		}
		r.report.stepTaken(ctx, due)
		done = done.replacing(due.service)
		done.marked = true
	}
	if due.pod != nil {
		done.creation, done.creationRefusal = r.createPod(ctx, due)
	}
	if due.condition != nil {
		var written *state.Service
		written, done.err = r.patchCondition(ctx, service, *due.condition)
		done.conditionSent = done.err == nil
		done.conditionUndone = done.conditionSent && written.ResourceVersion == service.ResourceVersion
		if !done.conditionUndone {
			done = done.replacing(service)
		}
	}
	return done
}

// replacing notes that the last write replaced this version, unless it failed.
func (r result) replacing(service *state.Service) result {
	if r.err == nil {
		r.replaced = append(r.replaced, service.ResourceVersion)
	}
	return r
}

func (r *reconciler) createPod(ctx context.Context, due writes) (outcome creation, refusal string) {
	pod, err := r.client.Pods(due.service.Namespace).Create(ctx, due.pod, metav1.CreateOptions{FieldManager: name})
	switch {
	case err == nil:
		r.report.podCreated(ctx, due.target, pod)
		return created, ""
	case apierrors.IsAlreadyExists(err) && !due.nameTaken, apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
		return awaitsCache, ""
	}
	return creationRefused, r.report.creationRefused(ctx, due.target, due.pod, err)
}
