package reconciler

import (
	"cmp"
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"servicepods.io/servicepods/internal/diagnosis"
	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/plan"
	"servicepods.io/servicepods/internal/state"
)

// writes is the part of a plan that may be carried out now.
type writes struct {
	target

	withdraw []plan.Verdict
	sweep    plan.Sweep
	// sweepBegan is when the sweep was first due, from which a deletion delay counts.
	sweepBegan time.Time
	// cancel lists the pods whose scheduled deletion is called off.
	cancel []plan.Verdict
	// scalings lists the writes to marked workloads. A sweep has its own.
	scalings plan.Scalings
	// deletionsHeld means that other deletions must wait, and the step with them.
	deletionsHeld bool
	// refused holds the pods and workloads to which a write was refused before. They go last, and
	// only with retryRefused.
	refused      sets.Set[types.UID]
	retryRefused bool

	step  plan.Step
	marks marks.Marks

	// create holds the forms of the pod to try in turn, if it is to be created.
	create    []*corev1.Pod
	nameTaken bool

	// diagnosis is for the placeholder to show. tell is that pod, if it shows another.
	diagnosis diagnosis.Reason
	tell      *state.Pod

	// conditions is nil unless they are to be written. backed is the desired one in any case.
	conditions *plan.Conditions
	backed     plan.Backing

	// requeue is when the first of the writes that were left out is due.
	requeue requeue

	// confirmedAt and checkpointed are set by confirm.
	confirmedAt  time.Time
	checkpointed bool
}

// result is what became of some writes.
type result struct {
	pods         podResults
	marked       bool
	cutoffStored bool
	// marksRefused means that a write of the marks failed for a reason other than a conflict.
	marksRefused bool

	creation        creation
	creationRefusal string
	telling         telling

	conditionSent bool
	// conditionUndone means that admission left the Service as it was, so no event will come.
	conditionUndone bool

	// replaced holds the versions of the Service that the writes replaced.
	replaced []string
	// err is from a read or a write of the Service.
	err error
}

// unfinished reports whether something is left to do that no watch event will bring.
func (r result) unfinished() bool {
	return r.pods.incomplete() || r.creation == creationRefused || r.conditionUndone || r.telling == podChanged || r.telling == tellingRefused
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
func (r *reconciler) write(ctx context.Context, due writes) result {
	var done result
	if begun, needed := due.sweep.MarksToBegin(due.service); needed {
		_, err := r.patchMarks(ctx, due.target, begun)
		switch {
		case err == nil:
			// The write's own event brings the deletions, after reads that are fresh again.
			return result{cutoffStored: true, replaced: []string{due.service.ResourceVersion}}
		case errors.Is(err, errSuperseded):
			return result{err: err}
		}
		done.err, done.marksRefused = err, true
		due.sweep, due.deletionsHeld = plan.Sweep{}, true
	}

	service := due.service
	done.pods = r.writePods(ctx, due)
	if done.pods.allAccepted && due.step != plan.Stay {
		written, err := r.patchMarks(ctx, due.target, due.marks)
		switch {
		case errors.Is(err, errSuperseded):
			done.err = err
			return done
		case err != nil:
			// The new selector still gets its pod, and the condition says what is done.
			done.err, done.marksRefused = err, true
		default:
			r.report.stepTaken(ctx, due)
			done.marked, done.replaced, service = true, []string{service.ResourceVersion}, written
		}
	}
	if len(due.create) > 0 {
		done.creation, done.creationRefusal = r.createPod(ctx, due)
	}
	if due.tell != nil {
		done.telling = r.tellPlaceholder(ctx, due)
	}
	if due.conditions != nil {
		written, err := r.patchConditions(ctx, service, *due.conditions)
		switch {
		case err != nil:
			done.err = cmp.Or(done.err, err)
		case written.ResourceVersion == service.ResourceVersion:
			done.conditionSent, done.conditionUndone = true, true
		default:
			done.conditionSent, done.replaced = true, append(done.replaced, service.ResourceVersion)
		}
	}
	return done
}

func (r *reconciler) createPod(ctx context.Context, due writes) (outcome creation, refusal string) {
	var errs []error
	for _, attempt := range due.create {
		pod, err := r.client.Pods(due.service.Namespace).Create(ctx, attempt, metav1.CreateOptions{FieldManager: marks.FieldManager})
		switch {
		case err == nil:
			r.creating.Set(due.service.Namespace, true, passingWait)
			r.report.podCreated(ctx, due.target, pod)
			return created, ""
		case apierrors.IsAlreadyExists(err) && !due.nameTaken, apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
			return awaitsCache, ""
		}
		errs = append(errs, err)
		// Only admission and validation look at resources, and these are their answers.
		if !apierrors.IsForbidden(err) && !apierrors.IsInvalid(err) && !apierrors.IsBadRequest(err) {
			break
		}
	}
	return creationRefused, r.report.creationRefused(ctx, due.target, due.create[0].Name, errs)
}
