package reconciler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/plan"
	"servicepods.io/servicepods/internal/printable"
	"servicepods.io/servicepods/internal/scale"
	"servicepods.io/servicepods/internal/state"
)

var (
	// errSuperseded means that the object is no longer as it was judged.
	errSuperseded = errors.New("it has changed")
	errIgnored    = errors.New("admission left the object as it was")
)

// write makes one write, to the very version of the object that was judged. If that is
// the Service, it returns the next version.
func (r *reconciler) write(ctx context.Context, j job, a plan.Action) (*state.Service, error) {
	switch a.Verb {
	case plan.Mark:
		return r.patchMarks(ctx, a.Service, a.Marks)
	case plan.SetConditions:
		return r.patchConditions(ctx, a.Service, *a.Conditions)
	case plan.Create:
		return nil, r.createPod(ctx, j, a)
	case plan.Delete:
		return nil, r.deletePod(ctx, a)
	case plan.Schedule:
		return nil, r.annotate(ctx, a.Target, marks.DeleteAfter, new(a.NewSchedule.String()))
	case plan.Cancel:
		return nil, r.annotate(ctx, a.Target, marks.DeleteAfter, nil)
	case plan.ShowDiagnosis:
		return nil, r.annotate(ctx, a.Target, marks.Diagnosis, new(string(a.Diagnosis)))
	case plan.Join:
		return nil, r.putSlice(ctx, a)
	case plan.Unjoin:
		return nil, r.client.DiscoveryV1().EndpointSlices(a.Slice.Namespace).
			Delete(ctx, a.Slice.Name, metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &a.Slice.Join.UID}})
	case plan.Retire:
		return nil, r.annotate(ctx, a.Target, marks.Retired, new(r.clock.Now().UTC().Format(time.RFC3339)))
	case plan.RememberReplicas:
		return nil, r.annotate(ctx, a.Target, marks.LastReplicas, new(strconv.Itoa(int(a.Replicas))))
	case plan.RememberSleep:
		return nil, r.annotate(ctx, a.Target, marks.Asleep, new(a.Sleep.String()))
	case plan.PutToSleep, plan.WakeUp, plan.EndSleep, plan.CancelSleep:
		return nil, scale.WriteSleep(ctx, r.client, a)
	case plan.ForgetReplicas:
		return nil, r.annotate(ctx, a.Target, marks.Replicas, nil)
	case plan.DisownReplicas:
		return nil, scale.Disown(ctx, r.client, a.Workload)
	case plan.ScaleDown:
		// The count and its annotation change in one request, so no crash can part them.
		return nil, scale.Write(ctx, r.client, a.Workload, scale.Change{
			Replicas:    new(int32(0)),
			Annotations: map[string]*string{marks.Replicas: new(strconv.Itoa(int(a.Workload.Count()))), marks.DeleteAfter: nil, marks.Asleep: nil},
		})
	case plan.Restore:
		return nil, scale.Write(ctx, r.client, a.Workload, scale.Change{
			Replicas: &a.Workload.Scale.Former, Annotations: map[string]*string{marks.Replicas: nil},
		})
	default:
		return nil, fmt.Errorf("%s is no write", a.Verb)
	}
}

func (r *reconciler) createPod(ctx context.Context, j job, a plan.Action) error {
	var first, last error
	for _, attempt := range a.PodAttempts() {
		pod, err := r.client.CoreV1().Pods(attempt.Namespace).Create(ctx, attempt, metav1.CreateOptions{FieldManager: marks.FieldManager})
		switch {
		case err == nil:
			r.report.podCreated(ctx, j, a, pod)
			return nil
		case apierrors.IsAlreadyExists(err) && !a.NameTaken, apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
			return errSuperseded
		}
		first, last = cmp.Or(first, err), err
		// Only admission and validation look at resources, and these are their answers.
		if !apierrors.IsForbidden(err) && !apierrors.IsInvalid(err) && !apierrors.IsBadRequest(err) {
			break
		}
	}
	if first.Error() == last.Error() {
		return first
	}
	return twoRefusals{first, last}
}

// twoRefusals holds the answers to a pod with the resources that we chose, and without.
type twoRefusals struct{ sized, bare error }

func (e twoRefusals) Error() string {
	const half = errorLimit * 2 / 3
	return printable.Line(e.sized.Error(), half) + "; and without resources: " + printable.Line(e.bare.Error(), half)
}

func (e twoRefusals) Unwrap() error { return e.sized }

func (r *reconciler) putSlice(ctx context.Context, a plan.Action) (err error) {
	slice, client := a.NewSlice.DeepCopy(), r.client.DiscoveryV1().EndpointSlices(a.NewSlice.Namespace)
	if a.Slice == nil {
		_, err = client.Create(ctx, slice, metav1.CreateOptions{FieldManager: marks.FieldManager})
	} else {
		slice.ResourceVersion = a.Slice.Join.ResourceVersion
		_, err = client.Update(ctx, slice, metav1.UpdateOptions{FieldManager: marks.FieldManager})
	}
	if apierrors.IsAlreadyExists(err) && !a.NameTaken || apierrors.IsNotFound(err) || apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		return errSuperseded
	}
	return err
}

func (r *reconciler) deletePod(ctx context.Context, a plan.Action) error {
	pod, pods := a.Pod, r.client.CoreV1().Pods(a.Pod.Namespace)
	deleteAt := func(version string) error {
		return pods.Delete(ctx, pod.Name, metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &pod.UID, ResourceVersion: &version}})
	}
	conflict := deleteAt(pod.ResourceVersion)
	if !apierrors.IsConflict(conflict) || !a.Ours {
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

// annotate sets an annotation, or removes it for nil.
func (r *reconciler) annotate(ctx context.Context, t plan.Target, key string, value *string) error {
	change := scale.Annotation(key, value)
	if t.Workload != nil {
		return scale.Write(ctx, r.client, t.Workload, change)
	}
	_, err := r.client.CoreV1().Pods(t.Pod.Namespace).
		Patch(ctx, t.Pod.Name, types.MergePatchType, change.MergePatch(t.Pod.ResourceVersion), metav1.PatchOptions{FieldManager: marks.FieldManager})
	return err
}
