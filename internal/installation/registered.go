package installation

import (
	"cmp"
	"context"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// registeredControllers returns the Deployments that our cluster-scoped objects
// name. Those objects have the Deployment's name, and refer to its namespace.
// Uninstalling deletes the webhook configuration first and leaves the binding,
// so the binding tells what is half removed. With an error, it returns none.
func registeredControllers(ctx context.Context, c client.Reader, candidates Names) (Names, error) {
	configs, webhookErr := webhookConfigurations(ctx, c, candidates)
	if webhookErr != nil && !apierrors.IsForbidden(webhookErr) {
		return nil, webhookErr
	}
	var names Names
	for _, config := range configs {
		for _, webhook := range config.Webhooks {
			if service := webhook.ClientConfig.Service; service != nil {
				names = append(names, client.ObjectKey{Namespace: service.Namespace, Name: config.Name})
			}
		}
	}
	if len(names) > 0 {
		return names, nil
	}

	var bindings rbacv1.ClusterRoleBindingList
	bindingErr := c.List(ctx, &bindings, Labels())
	for _, binding := range bindings.Items {
		for _, subject := range binding.Subjects {
			if subject.Kind == rbacv1.ServiceAccountKind {
				names = append(names, client.ObjectKey{Namespace: subject.Namespace, Name: binding.Name})
			}
		}
	}
	if len(names) > 0 {
		return names, nil
	}
	return nil, cmp.Or(bindingErr, webhookErr)
}

// webhookConfigurations returns ours. A user who may not list them may still be
// allowed to get the one that has the controller's name.
func webhookConfigurations(ctx context.Context, c client.Reader, candidates Names) ([]admissionv1.MutatingWebhookConfiguration, error) {
	var list admissionv1.MutatingWebhookConfigurationList
	listErr := c.List(ctx, &list, Labels())
	if !apierrors.IsForbidden(listErr) {
		return list.Items, listErr
	}
	names := sets.New[string]()
	for _, key := range candidates {
		names.Insert(key.Name)
	}
	ours := labels.SelectorFromSet(labels.Set(Labels()))
	for _, name := range sets.List(names) {
		var config admissionv1.MutatingWebhookConfiguration
		err := c.Get(ctx, client.ObjectKey{Name: name}, &config)
		switch {
		case apierrors.IsForbidden(err), apierrors.IsNotFound(err):
		case err != nil:
			return nil, err
		// Someone else's webhook may lead to a tenant's namespace.
		case ours.Matches(labels.Set(config.Labels)):
			return []admissionv1.MutatingWebhookConfiguration{config}, nil
		}
	}
	return nil, listErr
}
