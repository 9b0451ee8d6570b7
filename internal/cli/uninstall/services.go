package uninstall

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/internal/installation"
	"servicepods.io/servicepods/internal/marks"
)

// What servicepods writes on a Service, beside its finalizer.
var (
	ourAnnotations = []string{marks.OriginalSelector, marks.Restricted, marks.SweepCutoff}
	ourConditions  = []string{marks.Backed, marks.Serving, marks.Swept, marks.Yielded}
)

// These name the list entries to remove, where a merge patch would replace the
// whole list. So they need no lock, and cannot drop another controller's entry.
var (
	removeConditions = strategicPatch(`{"status":{"conditions":[%s]}}`, forEach(`{"type":%q,"$patch":"delete"}`, ourConditions))
	removeMarks      = strategicPatch(`{"metadata":{"$deleteFromPrimitiveList/finalizers":[%q],"annotations":{%s}}}`,
		marks.Finalizer, forEach(`%q:null`, ourAnnotations))
)

// forEach formats every key, and joins the results with commas.
func forEach(format string, keys []string) string {
	entries := make([]string, len(keys))
	for i, key := range keys {
		entries[i] = fmt.Sprintf(format, key)
	}
	return strings.Join(entries, ",")
}

func strategicPatch(format string, keys ...any) client.Patch {
	return client.RawPatch(types.StrategicMergePatchType, fmt.Appendf(nil, format, keys...))
}

// markedService is a Service, and what it has of ours.
type markedService struct {
	key client.ObjectKey
	uid types.UID
	// marks are the finalizer and the keys of annotations; conditions are types.
	marks, conditions []string
	// goes says that it is being deleted, and only our finalizer holds it.
	goes bool
}

// markedServices covers every namespace: the settings may have been wider once.
func (u *Uninstaller) markedServices(ctx context.Context) (found []markedService, err error) {
	err = installation.Each(ctx, u.client, &corev1.ServiceList{}, func(item *corev1.Service) {
		if service := readMarks(item); len(service.marks)+len(service.conditions) > 0 {
			found = append(found, service)
		}
	})
	return found, err
}

func readMarks(service *corev1.Service) markedService {
	found := markedService{
		key:  client.ObjectKeyFromObject(service),
		uid:  service.UID,
		goes: service.DeletionTimestamp != nil && slices.Equal(service.Finalizers, []string{marks.Finalizer}),
	}
	if slices.Contains(service.Finalizers, marks.Finalizer) {
		found.marks = append(found.marks, marks.Finalizer)
	}
	for _, key := range ourAnnotations {
		if metav1.HasAnnotation(service.ObjectMeta, key) {
			found.marks = append(found.marks, key)
		}
	}
	for _, condition := range ourConditions {
		if meta.FindStatusCondition(service.Status.Conditions, condition) != nil {
			found.conditions = append(found.conditions, condition)
		}
	}
	return found
}

func (u *Uninstaller) unmark(marked markedService) removal {
	return removal{"Service " + marked.key.String(), func(ctx context.Context) error {
		// The finalizer goes first, as it is the one mark that does harm if it stays.
		service := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: marked.key.Namespace, Name: marked.key.Name}}
		err := u.client.Patch(ctx, service, removeMarks)
		if err != nil || len(marked.conditions) == 0 {
			return err
		}
		return u.client.Status().Patch(ctx, service, removeConditions)
	}}
}
