package uninstall

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/internal/installation"
	"servicepods.io/servicepods/internal/marks"
)

// These name the list entries to remove, where a merge patch would replace the
// whole list. So they need no lock, and cannot drop another controller's entry.
var (
	removeConditions = strategicPatch(`{"status":{"conditions":[{"type":%q,"$patch":"delete"},{"type":%q,"$patch":"delete"},{"type":%q,"$patch":"delete"}]}}`,
		marks.Backed, marks.Swept, marks.Yielded)
	removeMarks = strategicPatch(`{"metadata":{"$deleteFromPrimitiveList/finalizers":[%q],"annotations":{%q:null,%q:null,%q:null}}}`,
		marks.Finalizer, marks.OriginalSelector, marks.Restricted, marks.SweepCutoff)
)

func strategicPatch(format string, keys ...any) client.Patch {
	return client.RawPatch(types.StrategicMergePatchType, fmt.Appendf(nil, format, keys...))
}

// markRemovals covers every namespace: the settings may have been wider once.
func (u *Uninstaller) markRemovals(ctx context.Context) (removals []removal, err error) {
	err = installation.EachPage(ctx, u.client, &corev1.ServiceList{}, func(page *corev1.ServiceList) {
		for _, service := range page.Items {
			hasCondition := slices.ContainsFunc(service.Status.Conditions, func(c metav1.Condition) bool {
				return c.Type == marks.Backed || c.Type == marks.Swept || c.Type == marks.Yielded
			})
			hasMarks := slices.Contains(service.Finalizers, marks.Finalizer) ||
				metav1.HasAnnotation(service.ObjectMeta, marks.OriginalSelector) ||
				metav1.HasAnnotation(service.ObjectMeta, marks.Restricted) ||
				metav1.HasAnnotation(service.ObjectMeta, marks.SweepCutoff)
			if hasCondition || hasMarks {
				removals = append(removals, u.unmark(client.ObjectKeyFromObject(&service), hasCondition))
			}
		}
	})
	return removals, err
}

func (u *Uninstaller) unmark(key client.ObjectKey, hasCondition bool) removal {
	return removal{"Service " + key.String(), func(ctx context.Context) error {
		// The finalizer goes first, as it is the one mark that does harm if it stays.
		service := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}}
		err := u.client.Patch(ctx, service, removeMarks)
		if err != nil || !hasCondition {
			return err
		}
		return u.client.Status().Patch(ctx, service, removeConditions)
	}}
}
