package webhook

import (
	"maps"
	"slices"
	"strings"

	"gomodules.xyz/jsonpatch/v2"
	corev1 "k8s.io/api/core/v1"

	"servicepods.io/servicepods/internal/marks"
)

// jsonPatch spells a change to an object's marks as a JSON patch. It is written
// out, not diffed from a re-encoded Service, which would drop any field newer than
// our Go types. Admission never removes the finalizer.
func jsonPatch(object *corev1.Service, change marks.Patch) []jsonpatch.Operation {
	var operations []jsonpatch.Operation
	switch {
	case len(change.AddFinalizers) == 0:
	case len(object.Finalizers) == 0:
		operations = append(operations, jsonpatch.NewOperation("add", "/metadata/finalizers", []string{marks.Finalizer}))
	default:
		operations = append(operations, jsonpatch.NewOperation("add", "/metadata/finalizers/-", marks.Finalizer))
	}

	// "add" needs its parent to exist, and replaces a member that does.
	if len(object.Annotations) == 0 && len(change.Annotations) > 0 {
		return append(operations, jsonpatch.NewOperation("add", "/metadata/annotations", change.Annotations))
	}
	for _, key := range slices.Sorted(maps.Keys(change.Annotations)) {
		if value := change.Annotations[key]; value != nil {
			operations = append(operations, jsonpatch.NewOperation("add", annotationPath(key), *value))
		} else {
			operations = append(operations, jsonpatch.NewOperation("remove", annotationPath(key), nil))
		}
	}
	return operations
}

func annotationPath(key string) string {
	return "/metadata/annotations/" + strings.ReplaceAll(key, "/", "~1")
}
