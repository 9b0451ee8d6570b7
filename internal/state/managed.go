package state

import (
	"bytes"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"servicepods.io/servicepods/internal/marks"
)

// weOwn reports whether our field manager was the last to change a field. We write
// so few fields of a workload that the last element of a path tells them apart.
func weOwn(object metav1.Object, field string) bool {
	return slices.ContainsFunc(object.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager == marks.FieldManager && entry.Subresource == "" && entry.FieldsV1 != nil &&
			bytes.Contains(entry.FieldsV1.GetRawBytes(), []byte(`"f:`+field+`"`))
	})
}
