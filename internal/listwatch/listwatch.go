// Package listwatch lists and watches API objects, and turns them into records.
package listwatch

import (
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	appsv1client "k8s.io/client-go/kubernetes/typed/apps/v1"
	batchv1client "k8s.io/client-go/kubernetes/typed/batch/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	policyv1client "k8s.io/client-go/kubernetes/typed/policy/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/pager"

	"servicepods.io/servicepods/internal/settings"
	"servicepods.io/servicepods/internal/state"
)

// pageSize bounds how many whole objects are in memory at once. The pager holds two pages.
const pageSize = 250

// Resource is one of the kinds that the planner reads.
type Resource struct {
	Kind state.Kind

	example runtime.Object
	list    cache.ListWithContextFunc
	watch   cache.WatchFuncWithContext
}

// Resources returns every kind that the planner reads under some settings, within one
// namespace or, given "", all of them. Namespaces themselves are not narrowed.
func Resources(client kubernetes.Interface, namespace string, in *settings.Settings) []Resource {
	all := []Resource{
		resource(state.KindNamespace, &corev1.Namespace{}, client.CoreV1().Namespaces()),
		Services(client.CoreV1(), namespace),
		Pods(client.CoreV1(), namespace),
		resource(state.KindTemplate, &corev1.PodTemplate{}, client.CoreV1().PodTemplates(namespace)),
		resource(state.KindSlice, &discoveryv1.EndpointSlice{}, client.DiscoveryV1().EndpointSlices(namespace)),
		Deployments(client.AppsV1(), namespace),
		resource(state.KindReplicationController, &corev1.ReplicationController{}, client.CoreV1().ReplicationControllers(namespace)),
		resource(state.KindJob, &batchv1.Job{}, client.BatchV1().Jobs(namespace)),
		CronJobs(client.BatchV1(), namespace),
		resource(state.KindReplicaSet, &appsv1.ReplicaSet{}, client.AppsV1().ReplicaSets(namespace)),
		StatefulSets(client.AppsV1(), namespace),
		resource(state.KindDaemonSet, &appsv1.DaemonSet{}, client.AppsV1().DaemonSets(namespace)),
		Budgets(client.PolicyV1(), namespace),
	}
	if in.Workloads.Scale {
		all = append(all, resource(state.KindNetworkPolicy, &networkingv1.NetworkPolicy{}, client.NetworkingV1().NetworkPolicies(namespace)))
	}
	if in.Binding.Name != "" {
		all = append(all, Bindings(client, namespace, in.Binding.Name))
	}
	return all
}

// Bindings returns the RoleBindings of one name. RBAC can grant a list or a watch by name
// if the request selects by it, so the controller needs no sight of anyone else's.
func Bindings(client kubernetes.Interface, namespace, name string) Resource {
	byName := func(options *metav1.ListOptions) {
		options.FieldSelector = metav1.SingleObject(metav1.ObjectMeta{Name: name}).FieldSelector
	}
	source := cache.NewFilteredListWatchFromClient(client.RbacV1().RESTClient(), "rolebindings", namespace, byName)
	return Resource{Kind: state.KindBinding, example: &rbacv1.RoleBinding{}, list: source.ListWithContext, watch: source.WatchWithContext}
}

// Services returns the Services of a namespace.
func Services(client corev1client.CoreV1Interface, namespace string) Resource {
	return resource(state.KindService, &corev1.Service{}, client.Services(namespace))
}

// Pods returns the pods of a namespace.
func Pods(client corev1client.CoreV1Interface, namespace string) Resource {
	return resource(state.KindPod, &corev1.Pod{}, client.Pods(namespace))
}

// Deployments returns the Deployments of a namespace.
func Deployments(client appsv1client.AppsV1Interface, namespace string) Resource {
	return resource(state.KindDeployment, &appsv1.Deployment{}, client.Deployments(namespace))
}

// StatefulSets returns the StatefulSets of a namespace.
func StatefulSets(client appsv1client.AppsV1Interface, namespace string) Resource {
	return resource(state.KindStatefulSet, &appsv1.StatefulSet{}, client.StatefulSets(namespace))
}

// CronJobs returns the CronJobs of a namespace.
func CronJobs(client batchv1client.BatchV1Interface, namespace string) Resource {
	return resource(state.KindCronJob, &batchv1.CronJob{}, client.CronJobs(namespace))
}

// Budgets returns the PodDisruptionBudgets of a namespace.
func Budgets(client policyv1client.PolicyV1Interface, namespace string) Resource {
	return resource(state.KindBudget, &policyv1.PodDisruptionBudget{}, client.PodDisruptionBudgets(namespace))
}

// typedClient is what client-go's generated clients have in common.
type typedClient[L runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (L, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

func resource[L runtime.Object](kind state.Kind, example runtime.Object, client typedClient[L]) Resource {
	list := func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return client.List(ctx, options)
	}
	return Resource{Kind: kind, example: example, list: list, watch: client.Watch}
}

// List passes put the record of each object that the label selector matches. It
// is a consistent read, never served from a cache that lags, and returns the
// resource version that it stands at.
func (r Resource) List(ctx context.Context, labelSelector string, put func(state.Record)) (string, error) {
	var version string
	pages := pager.ListPager{PageSize: pageSize, PageFn: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		page, err := r.list(ctx, options)
		if list, isList := page.(metav1.ListInterface); err == nil && isList {
			version = list.GetResourceVersion()
		}
		return page, err
	}}
	if err := pages.EachListItem(ctx, metav1.ListOptions{LabelSelector: labelSelector}, func(object runtime.Object) error {
		put(state.NewRecord(object))
		return nil
	}); err != nil {
		return "", fmt.Errorf("listing %s: %w", r.Kind.Plural(), err)
	}
	return version, nil
}
