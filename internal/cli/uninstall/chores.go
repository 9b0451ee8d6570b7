package uninstall

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/internal/installation"
	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/state"
)

// These name the list entries to remove, where a merge patch would replace the
// whole list. So they need no lock, and cannot drop another controller's entry.
var (
	removeCondition = strategicPatch(`{"status":{"conditions":[{"type":%q,"$patch":"delete"}]}}`, marks.Backed)
	removeMarks     = strategicPatch(`{"metadata":{"$deleteFromPrimitiveList/finalizers":[%q],"annotations":{%q:null,%q:null}}}`,
		marks.Finalizer, marks.OriginalSelector, marks.Restricted)
)

func strategicPatch(format string, keys ...any) client.Patch {
	return client.RawPatch(types.StrategicMergePatchType, fmt.Appendf(nil, format, keys...))
}

// serviceChores covers every namespace: the settings may have been wider once.
func (u *Uninstaller) serviceChores(ctx context.Context) (chores []chore, err error) {
	err = installation.EachPage(ctx, u.client, &corev1.ServiceList{}, func(page *corev1.ServiceList) {
		for _, service := range page.Items {
			hasCondition := meta.FindStatusCondition(service.Status.Conditions, marks.Backed) != nil
			hasMarks := slices.Contains(service.Finalizers, marks.Finalizer) ||
				metav1.HasAnnotation(service.ObjectMeta, marks.OriginalSelector) ||
				metav1.HasAnnotation(service.ObjectMeta, marks.Restricted)
			if hasCondition || hasMarks {
				chores = append(chores, u.unmark(client.ObjectKeyFromObject(&service), hasCondition))
			}
		}
	})
	return chores, err
}

func (u *Uninstaller) unmark(key client.ObjectKey, hasCondition bool) chore {
	return chore{"Service " + key.String(), func(ctx context.Context) error {
		// The finalizer goes first, as it is the one mark that does harm if it stays.
		service := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}}
		if err := u.client.Patch(ctx, service, removeMarks); err != nil || !hasCondition {
			return err
		}
		return u.client.Status().Patch(ctx, service, removeCondition)
	}}
}

// podChores also counts the pods of ours that stay.
func (u *Uninstaller) podChores(ctx context.Context) (chores []chore, spared int, err error) {
	var ours []*state.Pod
	list := &metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "PodList"}}
	err = installation.EachPage(ctx, u.client, list, func(page *metav1.PartialObjectMetadataList) {
		for _, item := range page.Items {
			if !metav1.HasAnnotation(item.ObjectMeta, marks.CreatedFor) {
				continue
			}
			if pod := state.NewPod(&corev1.Pod{ObjectMeta: item.ObjectMeta}); pod.CreatedFor != "" && !pod.Terminating {
				ours = append(ours, pod)
			}
		}
	})
	if err != nil {
		return nil, 0, err
	}
	for _, pod := range ours {
		stays, err := u.stays(ctx, pod)
		switch {
		case client.IgnoreNotFound(err) != nil:
			return nil, 0, err
		case stays:
			spared++
		default:
			chores = append(chores, u.deletePod(pod))
		}
	}
	return chores, spared, nil
}

// stays reports whether the pod runs a user's program that is to be kept: on
// request, or because --cascade=orphan has handed it over to the user.
func (u *Uninstaller) stays(ctx context.Context, pod *state.Pod) (bool, error) {
	if !u.options.KeepPods && pod.Owner.Exists() {
		return false, nil
	}
	var whole corev1.Pod // only its spec tells a placeholder
	if err := u.client.Get(ctx, client.ObjectKey{Namespace: pod.Namespace, Name: pod.Name}, &whole); err != nil {
		return false, err
	}
	return !state.NewPod(&whole).Placeholder, nil
}

func (u *Uninstaller) deletePod(pod *state.Pod) chore {
	return chore{"pod " + pod.Namespace + "/" + pod.Name, func(ctx context.Context) error {
		// A pod that was replaced or adopted meanwhile is judged afresh by the next pass.
		return u.client.Delete(ctx, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name}},
			client.Preconditions{UID: &pod.UID, ResourceVersion: &pod.ResourceVersion})
	}}
}
