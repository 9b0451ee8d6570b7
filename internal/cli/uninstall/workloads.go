package uninstall

import (
	"cmp"
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/internal/installation"
	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/state"
)

// markedWorkloads are the Deployments and StatefulSets that uninstalling concerns.
type markedWorkloads struct {
	atZero, scheduled, remembered []*state.Workload
	// unread names the kinds that the user may not list.
	unread []string
}

func (u *Uninstaller) findWorkloads(ctx context.Context) (markedWorkloads, error) {
	var found markedWorkloads
	note := func(object metav1.Object, record state.Record) {
		w, _ := record.(*state.Workload)
		if formerCount(w) > 0 {
			found.atZero = append(found.atZero, w)
		}
		if _, annotated := object.GetAnnotations()[marks.DeleteAfter]; annotated {
			found.scheduled = append(found.scheduled, w)
		}
		if _, annotated := object.GetAnnotations()[marks.LastReplicas]; annotated {
			found.remembered = append(found.remembered, w)
		}
	}
	deployments := installation.EachPage(ctx, u.client, &appsv1.DeploymentList{}, func(page *appsv1.DeploymentList) {
		for i := range page.Items {
			note(&page.Items[i], state.NewRecord(&page.Items[i]))
		}
	})
	statefulSets := installation.EachPage(ctx, u.client, &appsv1.StatefulSetList{}, func(page *appsv1.StatefulSetList) {
		for i := range page.Items {
			note(&page.Items[i], state.NewRecord(&page.Items[i]))
		}
	})
	for _, listed := range []struct {
		kind state.Kind
		err  error
	}{{state.KindDeployment, deployments}, {state.KindStatefulSet, statefulSets}} {
		switch {
		case listed.err == nil:
		case !apierrors.IsForbidden(listed.err):
			return found, fmt.Errorf("looking for %ss that were scaled down: %w", listed.kind, listed.err)
		case u.scalesWorkloads():
			found.unread = append(found.unread, string(listed.kind))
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

// leaveWorkloads calls off the scheduled scale-downs, and names the workloads that stay
// at zero. With no controller a schedule does nothing, so a refusal is only reported.
func (u *Uninstaller) leaveWorkloads(ctx context.Context) error {
	found, err := u.findWorkloads(ctx)
	if err != nil {
		return err
	}
	for _, failure := range u.removeAll(ctx, "Scheduled scale-downs cancelled", removalsOf(found.scheduled, u.unannotate(marks.DeleteAfter))) {
		u.report("Remove the annotation %s before installing again, from %s", marks.DeleteAfter, failure)
	}
	for _, failure := range u.removeAll(ctx, "Remembered counts removed", removalsOf(found.remembered, u.unannotate(marks.LastReplicas))) {
		u.report("The annotation %s stays on %s", marks.LastReplicas, failure)
	}
	for _, w := range found.atZero {
		u.report("Left at zero: %s", describeAtZero(w))
	}
	for _, kind := range found.unread {
		u.report("You may not list %ss. Those with the annotation %s stay at zero", kind, marks.Replicas)
	}
	return ctx.Err()
}

// unannotate uses a merge patch, which a request for metadata alone can carry.
func (u *Uninstaller) unannotate(key string) func(*state.Workload) removal {
	patch := client.RawPatch(client.Merge.Type(), fmt.Appendf(nil, `{"metadata":{"annotations":{%q:null}}}`, key))
	return func(w *state.Workload) removal {
		return removal{fullName(w), func(ctx context.Context) error {
			return u.client.Patch(ctx, &metav1.PartialObjectMetadata{
				TypeMeta:   metav1.TypeMeta{APIVersion: "apps/v1", Kind: string(w.Kind)},
				ObjectMeta: metav1.ObjectMeta{Namespace: w.Namespace, Name: w.Name},
			}, patch)
		}}
	}
}

func (l *listing) workloads(found markedWorkloads) {
	for _, w := range found.scheduled {
		l.would("cancel the scheduled scale-down of %s", fullName(w))
	}
	for _, w := range found.remembered {
		l.would("remove the annotation %s from %s", marks.LastReplicas, fullName(w))
	}
	for _, w := range found.atZero {
		l.uninstaller.report("Would leave at zero: %s", describeAtZero(w))
	}
	l.unread = append(l.unread, found.unread...)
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
