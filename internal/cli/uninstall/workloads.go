package uninstall

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/internal/installation"
	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/scale"
	"servicepods.io/servicepods/internal/state"
)

// notes are the annotations that mean nothing once no workload sleeps and nothing wakes.
var notes = []string{marks.LastReplicas, marks.Asleep, marks.Woken, marks.SleepBy}

// markedWorkloads are the Deployments, StatefulSets and CronJobs that uninstalling concerns.
type markedWorkloads struct {
	atZero, scheduled, asleep []*state.Workload
	// noted are the others that have one of the notes.
	noted []*state.Workload
	// unread names the kinds that the user may not list.
	unread []state.Kind
}

func (u *Uninstaller) findWorkloads(ctx context.Context) (markedWorkloads, error) {
	var found markedWorkloads
	note := func(object client.Object) {
		w, _ := state.NewRecord(object).(*state.Workload)
		// One that sleeps is woken, though it may still have the count from an earlier stop by hand.
		if formerCount(w) > 0 && !w.IsAsleep() {
			found.atZero = append(found.atZero, w)
		}
		if _, annotated := object.GetAnnotations()[marks.DeleteAfter]; annotated {
			found.scheduled = append(found.scheduled, w)
		}
		if w.IsAsleep() {
			found.asleep = append(found.asleep, w)
		} else if sets.KeySet(object.GetAnnotations()).HasAny(notes...) {
			found.noted = append(found.noted, w)
		}
	}
	for _, listed := range []struct {
		kind  state.Kind
		empty client.ObjectList
	}{{state.KindDeployment, &appsv1.DeploymentList{}}, {state.KindStatefulSet, &appsv1.StatefulSetList{}}, {state.KindCronJob, &batchv1.CronJobList{}}} {
		switch err := installation.Each(ctx, u.client, listed.empty, note); {
		case err == nil:
		case !apierrors.IsForbidden(err):
			return found, fmt.Errorf("looking for %s that were scaled down: %w", listed.kind.Plural(), err)
		case u.scalesWorkloads():
			found.unread = append(found.unread, listed.kind)
		}
	}
	return found, nil
}

// scalesWorkloads is false of an installation whose uninstall hook has no rights over workloads.
func (u *Uninstaller) scalesWorkloads() bool {
	if u.Installation == nil {
		return false
	}
	settings, err := u.Installation.Settings()
	return err == nil && settings.Workloads.Scale
}

// leaveWorkloads wakes what sleeps, calls off the scheduled scale-downs, and names the workloads that stay
// at zero. With no controller a schedule does nothing, so a refusal is only reported.
func (u *Uninstaller) leaveWorkloads(ctx context.Context) error {
	found, err := u.findWorkloads(ctx)
	if err != nil {
		return err
	}
	stillAsleep := u.removeAll(ctx, "Workloads woken", removalsOf(found.asleep, u.wake))
	for _, failure := range u.removeAll(ctx, "Scheduled scale-downs cancelled", removalsOf(found.scheduled, u.unannotate(marks.DeleteAfter))) {
		u.report("Remove the annotation %s before installing again, from %s", marks.DeleteAfter, failure)
	}
	for _, failure := range u.removeAll(ctx, "Workloads tidied", removalsOf(found.noted, u.unannotate(notes...))) {
		u.report("Our annotations stay on %s", failure)
	}
	for _, w := range found.atZero {
		u.report("Left at zero: %s", describeAtZero(w))
	}
	for _, kind := range found.unread {
		u.report("You may not list %s. Those with the annotation %s or %s stay at zero", kind.Plural(), marks.Replicas, marks.Asleep)
	}
	if len(stillAsleep) > 0 {
		return fmt.Errorf("could not wake everything; remove the cause and uninstall again:\n%w", errors.Join(stillAsleep[:min(len(stillAsleep), failuresShown)]...))
	}
	return ctx.Err()
}

func (u *Uninstaller) unannotate(keys ...string) func(*state.Workload) removal {
	return func(w *state.Workload) removal { return u.change(w, scale.Change{}, keys) }
}

func (u *Uninstaller) wake(w *state.Workload) removal {
	return u.change(w, scale.Run(w, true, w.CountAfterSleep()), notes)
}

// change uses a merge patch, which a request for metadata alone can carry.
func (u *Uninstaller) change(w *state.Workload, change scale.Change, removed []string) removal {
	change.Annotations = map[string]*string{}
	for _, key := range removed {
		change.Annotations[key] = nil
	}
	return removal{fullName(w), func(ctx context.Context) error {
		return u.client.Patch(ctx, &metav1.PartialObjectMetadata{
			TypeMeta:   metav1.TypeMeta{APIVersion: w.Reference().APIVersion, Kind: string(w.Kind)},
			ObjectMeta: metav1.ObjectMeta{Namespace: w.Namespace, Name: w.Name},
		}, client.RawPatch(client.Merge.Type(), change.MergePatch("")))
	}}
}

func (l *listing) workloads(found markedWorkloads) {
	for _, w := range found.scheduled {
		l.would("cancel the scheduled scale-down of %s", fullName(w))
	}
	for _, w := range found.asleep {
		l.would("wake %s", fullName(w))
	}
	for _, w := range found.noted {
		l.would("remove our annotations from %s", fullName(w))
	}
	for _, w := range found.atZero {
		l.uninstaller.report("Would leave at zero: %s", describeAtZero(w))
	}
	for _, kind := range found.unread {
		l.unread = append(l.unread, string(kind))
	}
}

func fullName(w *state.Workload) string { return fmt.Sprintf("%s %s/%s", w.Kind, w.Namespace, w.Name) }

func describeAtZero(w *state.Workload) string {
	return fmt.Sprintf("%s. To bring it back: kubectl -n %s scale %s --replicas=%d", fullName(w), w.Namespace, w.ForKubectl(), formerCount(w))
}

// formerCount is 0 unless the workload is at zero, and has the count from before in an annotation of ours.
func formerCount(w *state.Workload) int32 {
	if w.Scale == nil || w.Scale.Replicas > 0 {
		return 0
	}
	return cmp.Or(w.Scale.Former, w.Scale.LastReplicas)
}
