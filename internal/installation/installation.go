// Package installation finds servicepods in a cluster, and holds the results of
// checking it.
package installation

import (
	"context"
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
func (i *Installation) ElectsLeader() bool { return i.hasSwitch("--leader-elect") }

// SecuresMetrics reports whether the controller has the API server authorize its scrapers.
func (i *Installation) SecuresMetrics() bool { return i.hasSwitch("--metrics-secure") }

func (i *Installation) hasSwitch(flag string) bool {
	container, _ := i.container()
	return slices.Contains(container.Args, flag) || slices.Contains(container.Args, flag+"=true")
}

// WebhookPort returns the port on which the API server must reach the controller's pods.
func (i *Installation) WebhookPort() int32 {
	container, _ := i.container()
	for _, port := range container.Ports {
		if port.Name == "webhook" {
			return port.ContainerPort
		}
	}
	return 9443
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
