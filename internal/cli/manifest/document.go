package manifest

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
	strictjson "sigs.k8s.io/json"

	"servicepods.io/servicepods/internal/printable"
)

// Object is an API object of a known kind.
type Object interface {
	metav1.Object
	runtime.Object
}

// kinds are those that bear on a plan. Each entry is an empty object to copy.
var kinds = map[schema.GroupVersionKind]Object{
	corev1.SchemeGroupVersion.WithKind("Namespace"):             &corev1.Namespace{},
	corev1.SchemeGroupVersion.WithKind("Service"):               &corev1.Service{},
	corev1.SchemeGroupVersion.WithKind("Pod"):                   &corev1.Pod{},
	corev1.SchemeGroupVersion.WithKind("PodTemplate"):           &corev1.PodTemplate{},
	appsv1.SchemeGroupVersion.WithKind("Deployment"):            &appsv1.Deployment{},
	appsv1.SchemeGroupVersion.WithKind("ReplicaSet"):            &appsv1.ReplicaSet{},
	appsv1.SchemeGroupVersion.WithKind("StatefulSet"):           &appsv1.StatefulSet{},
	appsv1.SchemeGroupVersion.WithKind("DaemonSet"):             &appsv1.DaemonSet{},
	corev1.SchemeGroupVersion.WithKind("ReplicationController"): &corev1.ReplicationController{},
	batchv1.SchemeGroupVersion.WithKind("Job"):                  &batchv1.Job{},
	batchv1.SchemeGroupVersion.WithKind("CronJob"):              &batchv1.CronJob{},
	policyv1.SchemeGroupVersion.WithKind("PodDisruptionBudget"): &policyv1.PodDisruptionBudget{},
	discoveryv1.SchemeGroupVersion.WithKind("EndpointSlice"):    &discoveryv1.EndpointSlice{},
	networkingv1.SchemeGroupVersion.WithKind("NetworkPolicy"):   &networkingv1.NetworkPolicy{},
}

// Document is one object of a manifest.
type Document struct {
	// Origin is for messages: "app.yaml, document 2 (Service web)".
	Origin string
	Kind   string
	// Object is the document by itself. Apply gives what would be stored.
	Object Object
	// Unknown describes the fields that the kind does not have, in this release.
	Unknown []string

	// raw keeps what Object cannot: which fields are absent, and which null.
	raw []byte
}

// Empty returns a new object of the document's kind.
func (d Document) Empty() Object { return emptyLike(d.Object) }

func emptyLike(example Object) Object {
	empty, _ := reflect.New(reflect.TypeOf(example).Elem()).Interface().(Object)
	return empty
}

// decode takes one value of a file: nothing, an object or a list of objects.
func (d *decoder) decode(origin string, value any) error {
	if err := d.budget.chargeItems(1); err != nil {
		return fmt.Errorf("%s: %w", origin, err)
	}
	if value == nil {
		return nil
	}
	content, ok := value.(object)
	if !ok {
		return fmt.Errorf("%s: it is %s, not a Kubernetes object", origin, describe(value))
	}
	kind, _ := content["kind"].(string)
	apiVersion, _ := content["apiVersion"].(string)
	if kind == "" || apiVersion == "" {
		return fmt.Errorf("%s: a Kubernetes object needs an apiVersion and a kind", origin)
	}
	if items, ok := content["items"]; ok && strings.HasSuffix(kind, "List") {
		return d.decodeList(origin, items, apiVersion, strings.TrimSuffix(kind, "List"))
	}

	d.objects++
	name, _, _ := unstructured.NestedString(content, "metadata", "name")
	prefix, _, _ := unstructured.NestedString(content, "metadata", "generateName")
	if kind == "Job" && name == "" && prefix != "" {
		// Argo CD's hooks are written so. Such a Job is created, and never applied.
		return nil
	}
	origin = printable.Line(fmt.Sprintf("%s (%s)", origin, strings.TrimSpace(kind+" "+name)), 512)
	example, err := exampleOf(schema.FromAPIVersionAndKind(apiVersion, kind))
	if example != nil {
		err = d.keep(Document{Origin: origin, Kind: kind, Object: emptyLike(example)}, content)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", origin, err)
	}
	return nil
}

func (d *decoder) keep(document Document, content object) error {
	if err := checkStringMaps(document.Kind, content); err != nil {
		return err
	}
	dropServerFields(content)
	items, _ := listSizes(content)
	if err := d.budget.chargeItems(items); err != nil {
		return err
	}
	if err := document.fill(content); err != nil {
		return err
	}
	d.documents = append(d.documents, document)
	return nil
}

func (d *decoder) decodeList(origin string, value any, apiVersion, itemKind string) error {
	items, ok := value.([]any)
	if !ok && value != nil {
		return fmt.Errorf("%s: items is %s, not a list", origin, describe(value))
	}
	origin = printable.Line(origin, 512) // Lists can nest thousands deep.
	for i, item := range items {
		// The API server leaves the kind out of a typed list's items.
		if content, ok := item.(object); ok && content["kind"] == nil && content["apiVersion"] == nil {
			content["apiVersion"], content["kind"] = apiVersion, itemKind
		}
		if err := d.decode(fmt.Sprintf("%s, item %d", origin, i+1), item); err != nil {
			return err
		}
	}
	return nil
}

// exampleOf returns nil for a kind that has no bearing. Passing over a misspelt
// one would answer that nothing changes.
func exampleOf(given schema.GroupVersionKind) (Object, error) {
	if example, ok := kinds[given]; ok {
		return example, nil
	}
	for known := range kinds {
		// The group of a custom resource, such as Knative's Service, has a dot.
		if strings.EqualFold(known.Kind, strings.TrimSpace(given.Kind)) && (given.Group == known.Group || !strings.Contains(given.Group, ".")) {
			return nil, fmt.Errorf("it must have apiVersion: %s and kind: %s", known.GroupVersion(), known.Kind)
		}
	}
	// No custom resource can be in these groups.
	if (given.Group == corev1.GroupName || given.Group == appsv1.GroupName) && !scheme.Scheme.Recognizes(given) {
		return nil, fmt.Errorf("apiVersion %s has no kind %s", printable.Quote(given.GroupVersion().String()), printable.Quote(given.Kind))
	}
	return nil, nil
}

func (d *Document) fill(content object) error {
	var err error
	if d.raw, err = json.Marshal(content); err != nil {
		return err
	}
	unknown, err := strictjson.UnmarshalStrict(d.raw, d.Object, strictjson.DisallowUnknownFields)
	if mismatch := (*json.UnmarshalTypeError)(nil); errors.As(err, &mismatch) {
		return fmt.Errorf("%s: found %s where %s belongs", mismatch.Field, mismatch.Value, mismatch.Type)
	} else if err != nil {
		return err
	}
	for _, field := range unknown {
		d.Unknown = append(d.Unknown, field.Error())
	}
	return checkNames(d.Object)
}

// dropServerFields removes what an exported object has and an apply cannot set.
func dropServerFields(content object) {
	delete(content, "status")
	for _, field := range []string{"uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds", "managedFields"} {
		unstructured.RemoveNestedField(content, "metadata", field)
	}
	unstructured.RemoveNestedField(content, "metadata", "annotations", corev1.LastAppliedConfigAnnotation)
}
