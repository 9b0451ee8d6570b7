package manifest

import (
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	strictjson "sigs.k8s.io/json"
)

// Apply returns what `kubectl apply` would make of a stored object, or of none
// if stored is nil, before admission. It is kubectl's three-way merge: what the
// document leaves out is removed only if the last apply had set it.
func (d Document) Apply(stored Object) (Object, error) {
	merged, err := d.merge(stored)
	if err != nil {
		return nil, fmt.Errorf("%s: merging it with the stored object: %w", d.Origin, plain(err))
	}
	merged.SetNamespace(d.Object.GetNamespace())
	return merged, nil
}

func (d Document) merge(stored Object) (Object, error) {
	exists := stored != nil
	if !exists {
		stored = d.Empty()
	}
	current, err := json.Marshal(stored)
	if err != nil {
		return nil, err
	}
	last, err := lastApplied(stored)
	if err != nil {
		return nil, fmt.Errorf("annotation %s: %w", corev1.LastAppliedConfigAnnotation, err)
	}
	modified, err := withAnnotations(d.raw)
	if err != nil {
		return nil, err
	}
	// A list that is new is copied whole, so a new object needs no limit.
	if exists {
		if err := checkMergeSize(last, modified, current); err != nil {
			return nil, err
		}
	}
	rules, err := strategicpatch.NewPatchMetaFromStruct(stored)
	if err != nil {
		return nil, err
	}
	patch, err := strategicpatch.CreateThreeWayMergePatch(last, modified, current, rules, true)
	if err != nil {
		return nil, err
	}
	result, err := strategicpatch.StrategicMergePatchUsingLookupPatchMeta(current, patch, rules)
	if err != nil {
		return nil, err
	}
	merged := d.Empty()
	return merged, strictjson.UnmarshalCaseSensitivePreserveInts(result, merged)
}

func checkMergeSize(versions ...[]byte) error {
	for _, raw := range versions {
		if raw == nil {
			continue
		}
		var content object
		if err := json.Unmarshal(raw, &content); err != nil {
			return err
		}
		if _, squares := listSizes(content); squares > MergeLimit*MergeLimit {
			return errTooLongLists
		}
	}
	return nil
}

func lastApplied(stored Object) ([]byte, error) {
	text := stored.GetAnnotations()[corev1.LastAppliedConfigAnnotation]
	if text == "" {
		return nil, nil
	}
	var content object
	if err := strictjson.UnmarshalCaseSensitivePreserveInts([]byte(text), &content); err != nil {
		return nil, err
	}
	dropServerFields(content)
	return json.Marshal(content)
}

// withAnnotations gives a document a map of annotations, as kubectl does when it
// adds its own. Without one, the merge would remove everyone else's.
func withAnnotations(raw []byte) ([]byte, error) {
	var content object
	if err := strictjson.UnmarshalCaseSensitivePreserveInts(raw, &content); err != nil {
		return nil, err
	}
	if metadata, ok := content["metadata"].(object); ok && metadata["annotations"] == nil {
		metadata["annotations"] = object{}
	}
	return json.Marshal(content)
}
