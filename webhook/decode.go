package webhook

import (
	"errors"
	"fmt"
	"slices"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"servicepods.io/servicepods/internal/printable"
	"servicepods.io/servicepods/internal/state"
)

// write is a request, decoded.
type write struct {
	// stored is nil on a create.
	stored *state.Service
	// requested is what would be stored. On a delete it is terminating.
	requested *state.Service
	// object is the request's own, and nil on a delete.
	object *corev1.Service
	dryRun bool
}

func decode(request admission.Request) (write, error) {
	w := write{dryRun: request.DryRun != nil && *request.DryRun}
	if request.Kind.Group != "" || request.Kind.Kind != string(state.KindService) {
		return w, fmt.Errorf("the request is for kind %s, not Service", printable.Quote(request.Kind.Kind))
	}
	old := &corev1.Service{}
	var err error
	if request.Operation != admissionv1.Create {
		if old, err = decodeService(request.OldObject, request.Namespace); err != nil {
			return w, fmt.Errorf("oldObject: %w", err)
		}
		w.stored = state.NewService(old)
	}
	if request.Operation == admissionv1.Delete {
		w.requested = w.stored.AsDeleted(orphans(request.Options, old))
		return w, nil
	}

	if w.object, err = decodeService(request.Object, request.Namespace); err != nil {
		return w, fmt.Errorf("object: %w", err)
	}
	// The API server sets these after mutating admission: a replacement lacks
	// them, and a copied manifest has another object's.
	w.object.UID, w.object.CreationTimestamp, w.object.DeletionTimestamp = old.UID, old.CreationTimestamp, old.DeletionTimestamp
	w.requested = state.NewService(w.object)
	return w, nil
}

func decodeService(raw runtime.RawExtension, namespace string) (*corev1.Service, error) {
	if len(raw.Raw) == 0 {
		return nil, errors.New("it is missing")
	}
	service := &corev1.Service{}
	if err := json.Unmarshal(raw.Raw, service); err != nil {
		return nil, err
	}
	service.Namespace = namespace
	return service, nil
}

// orphans reads a deletion's options as the API server does: they decide, and
// where they are silent, a finalizer already on the Service.
func orphans(raw runtime.RawExtension, service *corev1.Service) bool {
	var options metav1.DeleteOptions
	if err := json.Unmarshal(raw.Raw, &options); err == nil {
		if legacy := options.OrphanDependents; legacy != nil { //nolint:staticcheck // Deprecated, and still honoured.
			return *legacy
		}
		if options.PropagationPolicy != nil {
			return *options.PropagationPolicy == metav1.DeletePropagationOrphan
		}
	}
	return slices.Contains(service.Finalizers, metav1.FinalizerOrphanDependents)
}
