// Package installation finds servicepods in a cluster, and holds the results of
// checking it.
package installation

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/internal/settings"
)

// LeaseName is the name of the leader's Lease in the controller's namespace.
const LeaseName = "servicepods"

// ErrNotInstalled means that the cluster was asked, and has no controller.
var ErrNotInstalled = errors.New("servicepods is not installed")

// Labels selects every object of the chart.
func Labels() client.MatchingLabels {
	return client.MatchingLabels{"app.kubernetes.io/name": "servicepods"}
}

// ControllerLabels selects the controller's Deployment and pods.
func ControllerLabels() client.MatchingLabels {
	labels := Labels()
	labels["app.kubernetes.io/component"] = "controller"
	return labels
}

// Installation is a controller's Deployment. The chart names the other objects after it.
type Installation struct {
	*appsv1.Deployment
}

// Find looks in one namespace, or in all if it is empty. Its error wraps
// ErrNotInstalled or the API server's, so apierrors.IsForbidden works on it.
func Find(ctx context.Context, c client.Reader, namespace string) (*Installation, error) {
	var list appsv1.DeploymentList
	if err := c.List(ctx, &list, ControllerLabels(), client.InNamespace(namespace)); err != nil {
		return nil, fmt.Errorf("looking for the servicepods controller: %w", err)
	}
	switch {
	case len(list.Items) == 1:
		return &Installation{&list.Items[0]}, nil
	case len(list.Items) == 0 && namespace == "":
		return nil, ErrNotInstalled
	case len(list.Items) == 0:
		return nil, fmt.Errorf("%w in namespace %q", ErrNotInstalled, namespace)
	}
	names := make([]string, len(list.Items))
	for i, d := range list.Items {
		names[i] = d.Namespace + "/" + d.Name
	}
	return nil, fmt.Errorf("more than one Deployment is labelled as the servicepods controller (%s): delete all but one", strings.Join(names, ", "))
}

// String is the Deployment's namespace and name.
func (i *Installation) String() string { return i.Namespace + "/" + i.Name }

// Key names an object in the controller's namespace.
func (i *Installation) Key(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: i.Namespace, Name: name}
}

// Webhook reads the webhook configuration. It is empty, not nil, on an error.
func (i *Installation) Webhook(ctx context.Context, c client.Reader) (*admissionv1.MutatingWebhookConfiguration, error) {
	config := &admissionv1.MutatingWebhookConfiguration{}
	return config, c.Get(ctx, client.ObjectKey{Name: i.Name}, config)
}

// Settings returns what the controller runs with. It is apart from Find because
// a controller that a bad flag keeps down must still be found and removed.
func (i *Installation) Settings() (settings.Settings, error) {
	container, ok := i.container()
	if !ok {
		return settings.Settings{}, fmt.Errorf("no container of Deployment %s has the argument \"run\"", i)
	}
	s, err := settings.FromArgs(i.expandedArgs(container))
	if err != nil {
		return settings.Settings{}, fmt.Errorf("reading the arguments of Deployment %s: %w", i, err)
	}
	return s, nil
}

// ElectsLeader reports whether the controller is told to hold the Lease.
func (i *Installation) ElectsLeader() bool {
	container, _ := i.container()
	return slices.Contains(container.Args, "--leader-elect") || slices.Contains(container.Args, "--leader-elect=true")
}

// TLSSecret returns the name of the Secret with the serving certificate, if any is mounted.
func (i *Installation) TLSSecret() string {
	for _, volume := range i.Spec.Template.Spec.Volumes {
		if volume.Name == "tls" && volume.Secret != nil {
			return volume.Secret.SecretName
		}
	}
	return ""
}

func (i *Installation) container() (corev1.Container, bool) {
	for _, c := range i.Spec.Template.Spec.Containers {
		if len(c.Args) > 0 && c.Args[0] == "run" {
			return c, true
		}
	}
	return corev1.Container{}, false
}

// expandedArgs replaces $(NAME) as the kubelet does, for the variables that the
// Deployment alone decides: literals and the pod's annotations.
func (i *Installation) expandedArgs(c corev1.Container) []string {
	pairs := []string{"$$", "$"}
	for _, env := range slices.Backward(c.Env) { // the last definition counts
		value, known := env.Value, env.ValueFrom == nil
		if !known && env.ValueFrom.FieldRef != nil {
			key := strings.TrimSuffix(strings.TrimPrefix(env.ValueFrom.FieldRef.FieldPath, "metadata.annotations['"), "']")
			value, known = i.Spec.Template.Annotations[key]
		}
		if known {
			pairs = append(pairs, "$("+env.Name+")", value)
		}
	}
	replacer := strings.NewReplacer(pairs...)
	args := make([]string, len(c.Args))
	for n, arg := range c.Args {
		args[n] = replacer.Replace(arg)
	}
	return args
}
