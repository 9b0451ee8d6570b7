package faults

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/test/cluster"
	"servicepods.io/servicepods/test/kit"
)

// Few names and labels, so that Services and pods often overlap.
var (
	serviceNames = []string{"s1", "s2", "s3"}
	podNames     = []string{"p1", "p2", "p3", "p4", "p5", "p6", "p7", "p8"}
	labelSets    = []string{"app=a", "app=b", "app=c", "app=d", "app=a,tier=x", "app=b,tier=x", "tier=x"}
)

const (
	helmPolicy    = "helm.sh/resource-policy"
	argoOptions   = "argocd.argoproj.io/sync-options"
	workloadLabel = "controller-revision-hash"
)

func plain(*metav1.ObjectMeta) {}

// user makes random changes to one namespace.
type user struct {
	*kit.Namespace
	history *history
	random  *rand.Rand
	owner   *corev1.ConfigMap

	surroundings

	selectors  map[string]string   // the last one chosen for each Service name
	reselected sets.Set[string]    // Services given a new selector in this round
	deleted    sets.Set[types.UID] // pods that the user deleted
	scaled     sets.Set[string]    // versions of the Deployment at which the user scaled it
	rests      []uint64            // resource versions at which the namespace was at rest
}

func newUser(t *testing.T, h *history, random *rand.Rand) *user {
	t.Helper()
	u := &user{
		Namespace: env.Namespace(t), history: h, random: random,
		owner:     &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "owner"}},
		selectors: map[string]string{}, deleted: sets.New[types.UID](), scaled: sets.New[string](),
	}
	u.Create(u.owner)
	must(t, u.toggleDeployment(t.Context()))
	return u
}

func pick[T any](u *user, from ...T) T { return from[u.random.IntN(len(from))] }

// round makes a burst of changes without a pause, then waits for rest.
func (u *user) round(ctx context.Context, operations *atomic.Int64) error {
	u.reselected = sets.New[string]()
	for range 4 + u.random.IntN(20) {
		operate := pick(u,
			u.createService, u.createService, u.createService, u.deleteService, u.deleteService,
			u.reselect, u.reselect, u.reselect, u.reselect, u.setPolicy, u.setPolicy, u.optInOrOut,
			u.createPod, u.createPod, u.createPod, u.createPod, u.editPod, u.editPod, u.deletePod, u.deletePod,
			u.toggleBudget, u.toggleWorkload, u.toggleDeployment, u.editDeployment,
			u.exposeOrDelete, u.exposeOrDelete, u.exposeOrDelete, u.exposeOrDelete, u.setOwners)
		switch err := operate(ctx); {
		case err == nil:
			operations.Add(1)
		case !apierrors.IsNotFound(err) && !apierrors.IsAlreadyExists(err) && !apierrors.IsConflict(err):
			return err
		}
	}
	// A selector that was changed and changed back looks at rest while the
	// controller may still be acting on the change. It has finished with that
	// when it puts the condition back.
	for name := range u.reselected {
		if err := u.Client.Status().Patch(ctx, kit.Service(name, ""), merge(`{"status":{"conditions":null}}`)); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return cluster.Await(ctx, "rest", u.atRest)
}

func merge(format string, args ...any) client.Patch {
	return client.RawPatch(types.MergePatchType, fmt.Appendf(nil, format, args...))
}

func (u *user) createService(ctx context.Context) error {
	name, selector := pick(u, serviceNames...), pick(u, labelSets...)
	err := u.Client.Create(ctx, kit.Service(name, selector, pick(u, plain, plain, kit.ScalesDown), pick(u, plain, plain, kit.Annotation(kit.DeletionDelay, "1s"))))
	if err == nil {
		u.selectors[name] = selector
	}
	return err
}

func (u *user) deleteService(ctx context.Context) error {
	policy := metav1.DeletePropagationBackground
	if u.random.IntN(8) == 0 {
		policy = pick(u, metav1.DeletePropagationOrphan, metav1.DeletePropagationForeground)
	}
	return u.Client.Delete(ctx, kit.Service(pick(u, serviceNames...), ""), client.PropagationPolicy(policy))
}

func (u *user) reselect(ctx context.Context) error {
	name := pick(u, serviceNames...)
	u.reselected.Insert(name)
	u.selectors[name] = pick(u, append([]string{""}, labelSets...)...)
	return u.Client.Patch(ctx, kit.Service(name, ""), kit.SelectorPatch(u.selectors[name]))
}

func (u *user) setPolicy(ctx context.Context) error {
	return u.Client.Patch(ctx, kit.Service(pick(u, serviceNames...), ""), merge(`{"metadata":{"annotations":{%q:%q,%q:%q}}}`,
		kit.CreationPolicy, pick(u, "Never", "IfNoWorkload", "IfNoPods", "IfNoneReady"),
		kit.DeletionPolicy, pick(u, "Created", "Unowned", "ScaleDown", "All", "All")))
}

// setOwners keeps the ConfigMap among any owners, so that the garbage collector
// leaves the Service when the pod goes.
func (u *user) setOwners(ctx context.Context) error {
	service, count, pod := kit.Service(pick(u, serviceNames...), ""), u.random.IntN(3), kit.Pod(pick(u, podNames...), "")
	controller := pick(u, true, false)
	if count == 2 {
		if err := u.Client.Get(ctx, client.ObjectKeyFromObject(pod), pod); err != nil {
			return err
		}
	}
	owners, err := json.Marshal([]metav1.OwnerReference{
		{APIVersion: "v1", Kind: "ConfigMap", Name: u.owner.Name, UID: u.owner.UID, Controller: &controller},
		{APIVersion: "v1", Kind: "Pod", Name: pod.Name, UID: pod.UID},
	}[:count])
	if err != nil {
		return err
	}
	return u.Client.Patch(ctx, service, merge(`{"metadata":{"ownerReferences":%s}}`, owners))
}

func (u *user) optInOrOut(ctx context.Context) error {
	return u.Client.Patch(ctx, kit.Service(pick(u, serviceNames...), ""),
		merge(`{"metadata":{"labels":{%q:%s}}}`, kit.Enabled, pick(u, `"false"`, "null", "null")))
}

// createPod mostly puts the pod behind a Service.
func (u *user) createPod(ctx context.Context) error {
	keep := pick(u, kit.Annotation(kit.Keep, "true"), kit.Label(kit.Keep, "true"), kit.Annotation(helmPolicy, "keep"), kit.Annotation(argoOptions, "Prune=false"))
	selected := u.selectors[pick(u, serviceNames...)]
	return u.Client.Create(ctx, kit.Pod(pick(u, podNames...), pick(u, selected, selected, selected, pick(u, labelSets...)),
		kit.Simulate(pick(u, cluster.Ready, cluster.Ready, cluster.Unready, cluster.Succeeded)),
		pick(u, plain, plain, plain, plain, ownedBy(u.owner), keep, kit.Label(workloadLabel, "db-7d9"))))
}

func (u *user) editPod(ctx context.Context) error {
	return u.Client.Patch(ctx, kit.Pod(pick(u, podNames...), ""), pick(u,
		merge(`{"metadata":{"labels":{"app":%q}}}`, pick(u, "a", "b", "c", "d")),
		merge(`{"metadata":{"annotations":{%q:%s}}}`, kit.Keep, pick(u, `"true"`, `"false"`, "null"))))
}

// deletePod takes any pod, ours included.
func (u *user) deletePod(ctx context.Context) error {
	choice := u.random.Uint32()
	var pods corev1.PodList
	if err := u.Client.List(ctx, &pods); err != nil {
		return err
	}
	if len(pods.Items) == 0 {
		return apierrors.NewNotFound(corev1.Resource("pods"), "")
	}
	pod := &pods.Items[choice%uint32(len(pods.Items))]
	// With the version as a precondition, success means that the controller was not first.
	err := u.Client.Delete(ctx, pod, client.Preconditions{UID: &pod.UID, ResourceVersion: &pod.ResourceVersion})
	if err == nil && pod.DeletionTimestamp == nil {
		u.deleted.Insert(pod.UID)
	}
	return err
}

func (u *user) toggleBudget(ctx context.Context) error {
	selector := pick(u, labelSets...)
	return u.toggle(ctx, &u.budget, selector, kit.Budget("budget", selector))
}

// toggleWorkload uses a ReplicaSet that is scaled to zero. Its selector asks for
// a label that no pod has, so that it adopts none.
func (u *user) toggleWorkload(ctx context.Context) error {
	template := pick(u, labelSets...) + ",workload=idle"
	spec := kit.Deployment("", template, 0).Spec
	return u.toggle(ctx, &u.workload, template, &appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{Name: "workload"},
		Spec:       appsv1.ReplicaSetSpec{Replicas: spec.Replicas, Selector: spec.Selector, Template: spec.Template},
	})
}

// toggleDeployment uses one that is paused. It has no ReplicaSet to adopt the pods
// that its selector matches.
func (u *user) toggleDeployment(ctx context.Context) error {
	selector := pick(u, "app=e", pick(u, labelSets...))
	deployment := kit.Deployment(soakDeployment, selector, pick[int32](u, 0, 2, 2, 3))
	deployment.Spec.Paused = true
	return u.toggle(ctx, &u.deployment, selector, deployment)
}

func (u *user) toggle(ctx context.Context, known *labels.Set, set string, object client.Object) error {
	if *known != nil {
		*known = nil
		return u.Client.Delete(ctx, object)
	}
	*known = kit.Labels(set)
	return u.Client.Create(ctx, object)
}

// atRest asks the API server only when the watches say so: polling it would cost
// more than the operations do.
func (u *user) atRest(ctx context.Context) error {
	seen := world{surroundings: u.surroundings}
	seen.services, seen.pods = u.history.seen(u.Name)
	if err := seen.atRest(); err != nil {
		return err
	}
	var services corev1.ServiceList
	var pods corev1.PodList
	if err := u.Client.List(ctx, &services); err != nil {
		return err
	}
	if err := u.Client.List(ctx, &pods); err != nil {
		return err
	}
	if err := (world{services.Items, pods.Items, u.surroundings}).atRest(); err != nil {
		return err
	}
	if err := u.deploymentAtRest(ctx, services.Items); err != nil {
		return err
	}
	u.rests = append(u.rests, revision(services.ResourceVersion))
	return nil
}
