package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/internal/installation"
	"servicepods.io/servicepods/internal/marks"
)

// probeAttempts is how many namespaces to try, since a quota or a policy may
// refuse the probe in some.
const probeAttempts = 20

// probe is the one check that goes the whole way from the API server to a
// replica. The webhook fails open, so nothing else shows that the way is blocked.
func (e *checker) probe(ctx context.Context, refusals map[string]error) installation.Result {
	if _, err := e.installed.Webhook(ctx, e.client); apierrors.IsNotFound(err) {
		return installation.Failed.Because("MutatingWebhookConfiguration %s does not exist", e.installed.Name).WithFix(installation.Reapply)
	}
	if e.settings.DryRun {
		return installation.Skipped.Because("under --dry-run the webhook marks nothing")
	}
	candidates := sets.List(e.coverage.covered.Difference(e.coverage.unselected).Difference(sets.KeySet(refusals)))
	switch none := installation.Warning.Because("servicepods covers no namespace that exists"); {
	case e.coverage.err != nil:
		return installation.CheckError(e.coverage.err)
	case e.coverage.covered.Len() == 0 && e.settings.OptIn:
		return none.WithFix("Have one join: kubectl label namespace NAME %s=true", marks.Enabled)
	case e.coverage.covered.Len() == 0:
		return none.WithFix(listsFix)
	case len(candidates) == 0:
		return installation.Skipped.Because("each covered namespace refuses our writes, or the webhook's selector leaves it out")
	}
	var err error
	for _, namespace := range candidates[:min(len(candidates), probeAttempts)] {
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
			"If the checks above pass, let the API server reach the controller's pods on port %d: look for a firewall or a NetworkPolicy. "+
				"docs/platforms.md has the values for a control plane that cannot.", e.installed.WebhookPort())
	}
	return installation.CheckError(fmt.Errorf("the dry-run Service was refused: %w", err))
}

func (e *checker) guard(ctx context.Context) installation.Result {
	if e.settings.DryRun {
		return installation.Skipped.Because("under --dry-run nothing is refused")
	}
	var missing []string
	expected := installation.GuardObjects(e.installed.Name)
	for _, part := range expected {
		var object metav1.PartialObjectMetadata
		object.SetGroupVersionKind(admissionv1.SchemeGroupVersion.WithKind(string(part.Kind)))
		if err := e.client.Get(ctx, client.ObjectKey{Name: part.Name}, &object); apierrors.IsNotFound(err) {
			missing = append(missing, part.String())
		} else if err != nil {
			return installation.CheckError(err)
		}
	}
	switch {
	case len(missing) == 0:
		return e.guardAgrees(ctx)
	case len(missing) == len(expected) && !e.installed.ExpectsGuard():
		return installation.Warning.Because("the guard is off: whoever may write a Service can have pods deleted and created in its namespace").WithFix(
			"Set the chart's guard.enabled to true.")
	}
	return installation.Failed.Because("missing: %s", strings.Join(missing, ", ")).WithFix(installation.Reapply)
}

// guardAgrees compares flags with the constants that stand for them in the guard.
// A guard that alone has optIn takes covered namespaces for opted out, and restricts
// nobody there. One that lacks a default that scales lets anyone fall back on it.
func (e *checker) guardAgrees(ctx context.Context) installation.Result {
	for _, suffix := range []string{"-services", "-namespaces"} {
		var policy admissionv1.ValidatingAdmissionPolicy
		if err := e.client.Get(ctx, client.ObjectKey{Name: e.installed.Name + suffix}, &policy); err != nil {
			return installation.CheckError(err)
		}
		optIn := slices.Contains(policy.Spec.Variables, admissionv1.Variable{Name: "optIn", Expression: "true"})
		if optIn != e.settings.OptIn {
			return installation.Failed.Because("ValidatingAdmissionPolicy %s has optIn %t, and the controller has --opt-in=%t",
				policy.Name, optIn, e.settings.OptIn).WithFix(optInFix)
		}
		for _, d := range []struct{ constant, flag, inForce, scaling string }{
			{"defaultCreationPolicy", "--creation-policy", string(e.settings.CreationPolicy), string(marks.OnDemand)},
			{"defaultDeletionPolicy", "--deletion-policy", string(e.settings.DeletionPolicy), string(marks.ScaleDown)},
		} {
			known := slices.Contains(policy.Spec.Variables, admissionv1.Variable{Name: d.constant, Expression: "'" + d.scaling + "'"})
			if known != (d.inForce == d.scaling) {
				return installation.Failed.Because("the controller has %s=%s, and ValidatingAdmissionPolicy %s has another %s", d.flag, d.inForce, policy.Name, d.constant).WithFix(
					"Use the chart's creationPolicy and deletionPolicy, which set both. docs/security.md has the patch for kustomize.")
			}
		}
	}
	return installation.OK.Because("the admission policies and their bindings exist")
}
