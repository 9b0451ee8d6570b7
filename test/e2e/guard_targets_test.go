package e2e

import (
	"context"
	"fmt"
	"math/rand/v2"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/test/kit"
)

// newGuardUsers returns a user for several combinations of rights, starting with
// none, and one who has them all in one namespace only.
func newGuardUsers(t *testing.T, home *kit.Namespace) []*guardUser {
	create, remove := kit.Rule("pods", "create"), kit.Rule("pods", "delete")
	scale := rbacv1.PolicyRule{APIGroups: []string{"apps"}, Resources: []string{"deployments/scale", "statefulsets/scale"}, Verbs: []string{"patch"}}
	sleep := rbacv1.PolicyRule{APIGroups: []string{"batch"}, Resources: []string{"cronjobs"}, Verbs: []string{"patch"}}
	users := []*guardUser{
		{},
		{rights: []rbacv1.PolicyRule{create}},
		{rights: []rbacv1.PolicyRule{remove}},
		{rights: []rbacv1.PolicyRule{scale}},
		{rights: []rbacv1.PolicyRule{create, remove}},
		{rights: []rbacv1.PolicyRule{create, remove, scale, sleep}},
		{rights: []rbacv1.PolicyRule{create, remove, scale, sleep}, only: []string{home.Name}},
	}
	for i, user := range users {
		var err error
		user.User, err = env.NewUser(fmt.Sprintf("user-%d@%s", i, home.Name))
		must(t, err)
		writes := kit.Rule("services", "create", "update", "delete")
		writes.Resources = append(writes.Resources, "services/status", "namespaces", "namespaces/status", "namespaces/finalize")
		must(t, env.Grant(t.Context(), user.Name, "", writes))

		scope := ""
		if user.only != nil {
			scope = home.Name
		}
		must(t, env.Grant(t.Context(), user.Name, scope, user.rights...))
	}
	return users
}

// storeServices stores the Services to write to, and returns the systematic
// writes: from each value of an aspect to each other, the interplays, and creates.
func storeServices(t *testing.T, random *rand.Rand, users []*guardUser, in, out *kit.Namespace) *guardRequests {
	delayed, invalid := env.Namespace(t, delay("0.4h")), env.Namespace(t, delay("1d"))
	scaling := env.Namespace(t, kit.Annotation(kit.CreationPolicy, "ondemand "), deletion("ScaleDown"))
	mild := env.Namespace(t, kit.Annotation(kit.CreationPolicy, "Never"), deletion("Created"))
	sleepy := []*kit.Namespace{env.Namespace(t, kit.Annotation(kit.SleepAfter, "1h"), kit.Annotation(kit.CreationPolicy, "Never"))}
	for _, period := range aspects[kit.SleepAfter][1:] {
		sleepy = append(sleepy, env.Namespace(t, kit.Annotation(kit.SleepAfter, period)))
	}
	all, inherited := append([]*kit.Namespace{in, out, delayed, invalid, scaling, mild}, sleepy...), map[*kit.Namespace]*corev1.Namespace{}
	for _, ns := range all {
		inherited[ns] = readNamespace(t, ns)
	}
	exemptFromMutatingPolicy(t, all...)
	requests := &guardRequests{users: users, aspects: serviceAspects, subresources: []string{"", "", "status"}}
	store := func(ns *kit.Namespace, s shape) *guardTarget {
		service := s.service()
		service.GenerateName = "stored-"
		ns.Create(service)
		t.Cleanup(func() { discard(t, service) })
		return &guardTarget{namespace: ns.Name, inherited: inherited[ns], isService: true, shape: s, stored: service}
	}
	for _, key := range serviceAspects {
		for _, s := range enrolledShape.combinations(key) {
			requests.addCombinations(store(in, s), key)
		}
	}
	for _, interplay := range interplays {
		requests.addCombinations(store(in, interplay.stored), interplay.keys...)
		requests.addCombinations(store(out, interplay.stored), interplay.keys...)
	}
	for _, ns := range []*kit.Namespace{delayed, invalid} {
		requests.addCombinations(store(ns, enrolledShape), kit.DeletionDelay)
		requests.addCombinations(store(ns, enrolledShape.with(kit.DeletionDelay, "0")), kit.DeletionDelay)
	}
	for _, ns := range []*kit.Namespace{scaling, mild} {
		requests.addCombinations(store(ns, enrolledShape.with(kit.CreationPolicy, "Never")), kit.CreationPolicy)
		requests.addCombinations(store(ns, enrolledShape.with(kit.DeletionPolicy, "Created")), kit.DeletionPolicy)
	}
	for _, ns := range sleepy {
		requests.addCombinations(store(ns, enrolledShape.with(kit.CreationPolicy, "Never")), kit.CreationPolicy)
	}
	for range 10 {
		ns := pick(random, []*kit.Namespace{in, out})
		requests.addCombinations(store(ns, enrolledShape.varied(random, serviceAspects, 5)))
	}
	for _, ns := range []*kit.Namespace{in, out} {
		absent := &guardTarget{namespace: ns.Name, inherited: inherited[ns], isService: true, shape: shape{}}
		for _, key := range serviceAspects {
			requests.addCombinations(absent, key)
		}
		requests.addCombinations(absent, shapeSelector, kit.OriginalSelector)
		requests.addCombinations(absent, shapeOrphan, kit.Restricted)
		for _, s := range longShapes() {
			requests.all = append(requests.all, guardRequest{user: users[len(users)-1], target: absent, shape: s})
		}
	}
	return requests
}

func readNamespace(t *testing.T, ns *kit.Namespace) *corev1.Namespace {
	object := ns.Object()
	must(t, env.Client.Get(t.Context(), client.ObjectKeyFromObject(object), object))
	return object
}

// terminate deletes the Services whose shape says so. The guard must be in force,
// or the garbage collector removes the orphan finalizer.
func terminate(t *testing.T, targets []*guardTarget) {
	for _, target := range targets {
		if target.shape.has(shapeTerminating) {
			must(t, env.Client.Delete(t.Context(), target.stored))
			must(t, env.Client.Get(t.Context(), client.ObjectKeyFromObject(target.stored), target.stored))
		}
	}
}

// discard removes a Service before the controller is back, which spares later tests its work.
func discard(t *testing.T, service *corev1.Service) {
	ctx := context.WithoutCancel(t.Context())
	must(t, env.Client.Patch(ctx, service, merge(`{"metadata":{"finalizers":null}}`)))
	must(t, client.IgnoreNotFound(env.Client.Delete(ctx, service)))
}

// storeNamespaces is storeServices for Namespaces. Home is among the targets.
func storeNamespaces(t *testing.T, users []*guardUser, home *kit.Namespace) *guardRequests {
	requests := &guardRequests{users: users, aspects: namespaceAspects, subresources: []string{"", "status", "finalize"}}
	own := &guardTarget{namespace: home.Name, shape: shape{}, stored: home.Object()}
	absent := &guardTarget{namespace: home.Name + "-new", shape: shape{}}
	store := func(s shape) *guardTarget {
		namespace := s.namespace()
		namespace.GenerateName = "guard-stored-"
		must(t, env.Client.Create(t.Context(), namespace))
		return &guardTarget{namespace: namespace.Name, shape: s, stored: namespace}
	}
	for _, key := range namespaceAspects {
		for _, s := range (shape{}).combinations(key) {
			requests.addCombinations(store(s), key)
		}
		requests.addCombinations(own, key)
		requests.addCombinations(absent, key)
	}
	requests.addCombinations(store(shape{kit.CreationPolicy: "Never", kit.SleepAfter: "10s"}), kit.CreationPolicy, kit.SleepAfter)
	return requests
}
