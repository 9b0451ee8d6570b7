package doctor

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/internal/installation"
	"servicepods.io/servicepods/internal/marks"
)

// probeAttempts is how many namespaces to try, since a quota or a policy may
// refuse the probe in some.
const probeAttempts = 5

// probe is the one check that goes the whole way from the API server to a
// replica. The webhook fails open, so nothing else shows that the way is blocked.
func (e *checker) probe(ctx context.Context) installation.Result {
	if _, err := e.installed.Webhook(ctx, e.client); apierrors.IsNotFound(err) {
		return installation.Failed.Because("MutatingWebhookConfiguration %s does not exist", e.installed.Name).WithFix(installation.Reapply)
	}
	if e.settings.DryRun {
		return installation.Skipped.Because("under --dry-run the webhook marks nothing")
	}
	covered, err := e.coveredNamespaces(ctx)
	if err != nil {
		return installation.CheckError(err)
	}
	if len(covered) == 0 {
		return installation.Warning.Because("servicepods covers no namespace that exists").WithFix("Check the chart's namespaces and excludeNamespaces.")
	}
	for _, namespace := range slices.Sorted(maps.Keys(covered))[:min(len(covered), probeAttempts)] {
		service := &corev1.Service{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, GenerateName: "servicepods-doctor-"},
			Spec:       corev1.ServiceSpec{ClusterIP: corev1.ClusterIPNone, Selector: map[string]string{"app": "servicepods-doctor"}},
		}
		if err = e.client.Create(ctx, service, client.DryRunAll); err != nil {
			continue
		}
		if slices.Contains(service.Finalizers, marks.Finalizer) {
			return installation.OK.Because("a dry-run Service in namespace %s came back with our marks", namespace)
		}
		return installation.Failed.Because("a dry-run Service in namespace %s came back without our marks", namespace).WithFix(
			"If the checks above pass, let the API server reach the controller's pods on port 9443: look for a firewall or a NetworkPolicy.")
	}
	return installation.CheckError(fmt.Errorf("the dry-run Service was refused: %w", err))
}

func (e *checker) guard(ctx context.Context) installation.Result {
	if e.settings.DryRun {
		return installation.Skipped.Because("under --dry-run nothing is refused")
	}
	var missing []string
	expected := 0
	for _, suffix := range []string{"-services", "-orphaning", "-namespaces", "-namespace-label"} {
		for _, kind := range []string{"ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding"} {
			expected++
			var object metav1.PartialObjectMetadata
			object.SetGroupVersionKind(admissionv1.SchemeGroupVersion.WithKind(kind))
			name := e.installed.Name + suffix
			if err := e.client.Get(ctx, client.ObjectKey{Name: name}, &object); apierrors.IsNotFound(err) {
				missing = append(missing, kind+" "+name)
			} else if err != nil {
				return installation.CheckError(err)
			}
		}
	}
	switch len(missing) {
	case 0:
		return installation.OK.Because("the admission policies and their bindings exist")
	case expected:
		return installation.Warning.Because("the guard is off: whoever may write a Service can have pods deleted and created in its namespace").WithFix(
			"Set the chart's guard.enabled to true.")
	}
	return installation.Failed.Because("missing: %s", strings.Join(missing, ", ")).WithFix(installation.Reapply)
}
