package doctor

import (
	"context"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/internal/installation"
	"servicepods.io/servicepods/internal/marks"
)

func (e *checker) guard(ctx context.Context) installation.Result {
	if e.settings.DryRun {
		return installation.Skipped.Because("under --dry-run nothing is refused")
	}
	expected := installation.GuardObjects(e.installed.Name)
	missing, err := e.missing(ctx, expected)
	switch {
	case err != nil:
		return installation.CheckError(err)
	case len(missing) == 0:
		return e.guardAgrees(ctx)
	case len(missing) == len(expected) && !e.installed.ExpectsGuard():
		return installation.Warning.Because("the guard is off: whoever may write a Service can have pods deleted and created in its namespace").WithFix(
			"Set the chart's guard.enabled to true.")
	}
	return installation.Failed.Because("missing: %s", strings.Join(missing, ", ")).WithFix(installation.Reapply)
}

func (e *checker) missing(ctx context.Context, expected []installation.GuardObject) (names []string, err error) {
	for _, part := range expected {
		var object metav1.PartialObjectMetadata
		object.SetGroupVersionKind(admissionv1.SchemeGroupVersion.WithKind(string(part.Kind)))
		if err := e.client.Get(ctx, client.ObjectKey{Name: part.Name}, &object); apierrors.IsNotFound(err) {
			names = append(names, part.String())
		} else if err != nil {
			return nil, err
		}
	}
	return names, nil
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
					"Use the chart's creationPolicy and deletionPolicy, which set both. docs/kustomize.md has the patch for kustomize.")
			}
		}
	}
	return installation.OK.Because("the admission policies and their bindings exist")
}
