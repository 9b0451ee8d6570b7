package installation

import (
	"context"
	"errors"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/internal/printable"
)

// UsualNamespace is where the shipped manifests put the controller.
const UsualNamespace = "servicepods-system"

// NotInstalledError means that the cluster was asked, and has no controller.
type NotInstalledError struct {
	// Searched is the namespace that was searched, or empty for all of them.
	Searched string
	// Registered is the namespace in which a cluster-scoped object of ours says
	// that the controller is, if one is left.
	Registered string
	// Lookalikes are the Deployments that have only the controller's labels.
	Lookalikes Names
}

func (e *NotInstalledError) Error() string {
	if e.Searched == "" {
		return "servicepods is not installed"
	}
	return fmt.Sprintf("servicepods is not installed in namespace %q", e.Searched)
}

// UnconfirmedError means that some Deployments have the controller's labels, and
// the user may not read what would tell the controller from a tenant's copy.
type UnconfirmedError struct {
	Candidates Names
	// Forbidden is the API server's refusal.
	Forbidden error
}

func (e *UnconfirmedError) Error() string {
	return fmt.Sprintf("cannot tell whether a Deployment with the controller's labels (%s) is the controller, "+
		"without reading our MutatingWebhookConfiguration or ClusterRoleBinding: %v", e.Candidates, e.Forbidden)
}

func (e *UnconfirmedError) Unwrap() error { return e.Forbidden }

// Names are those of Deployments, of which tenants can make any number.
type Names []client.ObjectKey

func (n Names) String() string {
	const shown = 5
	var names []string
	for _, key := range n[:min(len(n), shown)] {
		names = append(names, key.String())
	}
	return printable.List(names, len(n))
}

// Find looks in one namespace, or in all if it is empty. Any tenant can give a
// Deployment our labels, so it must also be one that a cluster-scoped object of
// ours names. If none of those can be seen, a namespace that the user gave is
// trusted, and so is UsualNamespace for a user who may not look.
//
// The error is a *NotInstalledError, an *UnconfirmedError, or another.
// apierrors.IsForbidden works on it.
func Find(ctx context.Context, c client.Reader, namespace string) (*Installation, error) {
	var list appsv1.DeploymentList
	if err := c.List(ctx, &list, ControllerLabels(), client.InNamespace(namespace)); err != nil {
		return nil, fmt.Errorf("looking for the servicepods controller: %w", err)
	}
	var candidates Names
	for _, d := range list.Items {
		candidates = append(candidates, client.ObjectKeyFromObject(&d))
	}
	registered, err := registeredControllers(ctx, c, candidates)
	forbidden := apierrors.IsForbidden(err)
	if err != nil && !forbidden {
		return nil, fmt.Errorf("looking for the servicepods controller: %w", err)
	}

	trusted := slices.DeleteFunc(slices.Clone(candidates), func(key client.ObjectKey) bool {
		if len(registered) > 0 {
			return !slices.Contains(registered, key)
		}
		return key.Namespace != namespace && (!forbidden || key.Namespace != UsualNamespace)
	})
	switch {
	case len(trusted) == 1:
		return &Installation{&list.Items[slices.Index(candidates, trusted[0])]}, nil
	case len(trusted) > 1:
		return nil, fmt.Errorf("more than one Deployment is labelled as the servicepods controller (%s): delete all but one", trusted)
	case forbidden && len(candidates) > 0:
		return nil, &UnconfirmedError{Candidates: candidates, Forbidden: err}
	}
	absent := &NotInstalledError{Searched: namespace, Lookalikes: candidates}
	if len(registered) > 0 {
		absent.Registered = registered[0].Namespace
	}
	return nil, absent
}

// IsNotInstalled reports whether err is a *NotInstalledError.
func IsNotInstalled(err error) bool {
	_, ok := errors.AsType[*NotInstalledError](err)
	return ok
}
