package state

import (
	"bytes"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"servicepods.io/servicepods/internal/marks"
)

// The fields whose managers we ask about.
var (
	replicasField = fieldpath.MakePathOrDie("spec", "replicas")
	suspendField  = fieldpath.MakePathOrDie("spec", "suspend")
	selectorField = fieldpath.MakePathOrDie("spec", "selector")
	typeField     = fieldpath.MakePathOrDie("spec", "type")
	scheduleField = fieldpath.MakePathOrDie("metadata", "annotations", marks.DeleteAfter)
	originalField = fieldpath.MakePathOrDie("metadata", "annotations", marks.OriginalSelector)
)

func owns(entry metav1.ManagedFieldsEntry, field fieldpath.Path) bool {
	var fields fieldpath.Set
	return entry.FieldsV1 != nil && fields.FromJSON(bytes.NewReader(entry.FieldsV1.GetRawBytes())) == nil && fields.Has(field)
}

// weOwn reports whether our field manager was the last to change a field.
func weOwn(object metav1.Object, field fieldpath.Path) bool {
	return slices.ContainsFunc(object.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager == marks.FieldManager && entry.Subresource == "" && owns(entry, field)
	})
}

// othersOwn reports whether a client other than ours wrote a field. What a webhook
// injects belongs to nobody.
func othersOwn(object metav1.Object, field fieldpath.Path) bool {
	return slices.ContainsFunc(object.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager != marks.FieldManager && owns(entry, field)
	})
}

// writtenBy returns a time by which a field had its value, or zero if nobody owns it.
// The API server keeps one time for each manager, that of its last change to any field.
func writtenBy(object metav1.Object, field fieldpath.Path) (earliest time.Time) {
	for _, entry := range object.GetManagedFields() {
		if entry.Time != nil && owns(entry, field) && (earliest.IsZero() || entry.Time.Time.Before(earliest)) {
			earliest = entry.Time.Time
		}
	}
	return earliest
}
