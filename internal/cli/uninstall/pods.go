package uninstall

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/internal/installation"
	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/state"
)

var removeSchedule = strategicPatch(`{"metadata":{"annotations":{%q:null}}}`, marks.DeleteAfter)

// judgePods sorts the pods that are ours into those to delete and those to keep.
func (u *Uninstaller) judgePods(ctx context.Context, candidates []*state.Pod) (doomed, kept []*state.Pod, err error) {
	for _, pod := range candidates {
		pod, err := u.withSpec(ctx, pod)
		switch {
		case apierrors.IsNotFound(err):
		case err != nil:
			return nil, nil, err
		case pod.Holder() != nil:
			doomed = append(doomed, pod) // Its slices go with it.
		case pod.CreatedFor == "":
		case u.keeps(pod):
			kept = append(kept, pod)
		default:
			doomed = append(doomed, pod)
		}
	}
	return doomed, kept, nil
}

// scanPods reads only metadata. It returns the pods that may be ours, and those
// that are scheduled for deletion.
func (u *Uninstaller) scanPods(ctx context.Context) (candidates []*state.Pod, scheduled []client.ObjectKey, err error) {
	list := &metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "PodList"}}
	err = installation.Each(ctx, u.client, list, func(item *metav1.PartialObjectMetadata) {
		if metav1.HasAnnotation(item.ObjectMeta, marks.DeleteAfter) {
			scheduled = append(scheduled, client.ObjectKeyFromObject(item))
		}
		if !state.MayBeOurs(item) || item.DeletionTimestamp != nil {
			return
		}
		pod := state.NewPod(&corev1.Pod{ObjectMeta: item.ObjectMeta})
		if pod.CreatedFor != "" || pod.Holder() != nil || marks.IsPodName(item.Annotations[marks.CreatedFor], pod.Name) || marks.IsPodName(pod.Owner.Name(), pod.Name) {
			candidates = append(candidates, pod)
		}
	})
	return candidates, scheduled, err
}

func (u *Uninstaller) unschedule(key client.ObjectKey) removal {
	return removal{"pod " + key.String(), func(ctx context.Context) error {
		return u.client.Patch(ctx, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}}, removeSchedule)
	}}
}

// withSpec reads the whole pod where that can change its fate. Only the spec
// tells a placeholder, which stays ours even if a ReplicaSet has adopted it.
func (u *Uninstaller) withSpec(ctx context.Context, pod *state.Pod) (*state.Pod, error) {
	if pod.CreatedFor != "" && !u.keeps(pod) {
		return pod, nil
	}
	var whole corev1.Pod
	if err := u.client.Get(ctx, client.ObjectKey{Namespace: pod.Namespace, Name: pod.Name}, &whole); err != nil {
		return nil, err
	}
	return state.NewPod(&whole), nil
}

// keeps reports whether a pod of ours runs a user's program that is to stay: on
// request, or because --cascade=orphan has handed it over to the user.
func (u *Uninstaller) keeps(pod *state.Pod) bool {
	return !pod.Placeholder && (u.options.KeepPods || !pod.Owner.Exists())
}

func (u *Uninstaller) deletePod(pod *state.Pod) removal {
	return removal{"pod " + pod.Namespace + "/" + pod.Name, func(ctx context.Context) error {
		// A pod that was replaced or adopted meanwhile is judged afresh by the next pass.
		return u.client.Delete(ctx, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name}},
			client.Preconditions{UID: &pod.UID, ResourceVersion: &pod.ResourceVersion})
	}}
}
