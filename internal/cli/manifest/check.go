package manifest

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"

	"servicepods.io/servicepods/internal/printable"
)

// checkStringMaps checks the labels, annotations and selectors that a plan
// reads. The rest of validation is left to the API server.
func checkStringMaps(kind string, content object) error {
	paths := []string{"metadata.labels", "metadata.annotations", "spec.template.metadata.labels", "template.metadata.labels",
		"spec.jobTemplate.spec.template.metadata.labels"}
	if kind == "Service" || kind == "ReplicationController" {
		paths = append(paths, "spec.selector")
	}
	for _, path := range paths {
		value, _, _ := unstructured.NestedFieldNoCopy(content, strings.Split(path, ".")...)
		if err := checkStringMap(value, path != "metadata.annotations"); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
	}
	return nil
}

func checkStringMap(value any, areLabels bool) error {
	members, ok := value.(object)
	if !ok && value != nil {
		return fmt.Errorf("it is %s, not a map of keys to values", describe(value))
	}
	for _, key := range slices.Sorted(maps.Keys(members)) {
		switch member := members[key].(type) {
		case nil: // asks for the key's removal
		case string:
			if problems := append(validation.IsQualifiedName(key), validation.IsValidLabelValue(member)...); areLabels && len(problems) > 0 {
				return fmt.Errorf("%s is not a valid label: %s", printable.Quote(key+"="+member), problems[0])
			}
		case object, []any:
			if key == "matchLabels" || key == "matchExpressions" {
				return fmt.Errorf("it takes plain labels, as in \"app: web\", and no %s", key)
			}
			return fmt.Errorf("the value of %s is %s, not a string", printable.Quote(key), describe(member))
		default:
			return fmt.Errorf("the value of %s is %s: put it in quotes", printable.Quote(key), describe(member))
		}
	}
	return nil
}

func checkNames(o Object) error {
	isName := validation.IsDNS1123Subdomain
	switch o := o.(type) {
	case *corev1.Service, *corev1.Namespace:
		isName = validation.IsDNS1123Label
	case *policyv1.PodDisruptionBudget:
		if _, err := metav1.LabelSelectorAsSelector(o.Spec.Selector); err != nil {
			return fmt.Errorf("spec.selector: %w", err)
		}
	}
	if o.GetName() == "" {
		return errors.New("metadata.name is missing")
	}
	if problems := isName(o.GetName()); len(problems) > 0 {
		return errors.New("metadata.name: " + problems[0])
	}
	if problems := validation.IsDNS1123Label(o.GetNamespace()); o.GetNamespace() != "" && len(problems) > 0 {
		return errors.New("metadata.namespace: " + problems[0])
	}
	return nil
}

func describe(value any) string {
	switch v := value.(type) {
	case object:
		return "a map"
	case []any:
		return "a list"
	case string:
		return "the text " + printable.Quote(v)
	case bool:
		return fmt.Sprintf("the boolean %t", v)
	default:
		return fmt.Sprintf("the number %v", v)
	}
}
