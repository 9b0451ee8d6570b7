package uninstall

import (
	"context"
	"fmt"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/internal/installation"
)

const webhookKind = "MutatingWebhookConfiguration"

var policyKinds = []string{
	"ValidatingAdmissionPolicyBinding", "ValidatingAdmissionPolicy",
	"MutatingAdmissionPolicyBinding", "MutatingAdmissionPolicy",
}

// findAdmission returns our objects of one kind that are to be deleted.
func (u *Uninstaller) findAdmission(ctx context.Context, kind string) ([]metav1.PartialObjectMetadata, error) {
	var list metav1.PartialObjectMetadataList
	list.SetGroupVersionKind(admissionv1.SchemeGroupVersion.WithKind(kind + "List"))
	err := u.client.List(ctx, &list, installation.Labels())
	// Before Kubernetes 1.36 there are no mutating policies.
	if err != nil && !meta.IsNoMatchError(err) {
		return nil, fmt.Errorf("looking for our %s: %w", kind, err)
	}
	// This one limits our own accounts, so it must last as long as their rights do.
	return slices.DeleteFunc(list.Items, func(object metav1.PartialObjectMetadata) bool {
		return strings.HasSuffix(object.Name, installation.OwnFieldsSuffix)
	}), nil
}

func (u *Uninstaller) deleteAdmission(ctx context.Context, kinds ...string) error {
	for _, kind := range kinds {
		objects, err := u.findAdmission(ctx, kind)
		if err != nil {
			return err
		}
		for _, object := range objects {
			object.SetGroupVersionKind(admissionv1.SchemeGroupVersion.WithKind(kind))
			err := u.client.Delete(ctx, &object)
			if client.IgnoreNotFound(err) != nil {
				return fmt.Errorf("deleting %s %s: %w", kind, object.Name, err)
			}
			u.report("Deleted %s %s", kind, object.Name)
		}
	}
	return nil
}
