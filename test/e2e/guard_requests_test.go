package e2e

import (
	"context"
	"fmt"
	"math/rand/v2"
	"path"
	"slices"
	"strings"
	"sync"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/internal/guard"
	"servicepods.io/servicepods/internal/settings"
	"servicepods.io/servicepods/test/cluster"
	"servicepods.io/servicepods/test/kit"
)

// A guardUser may write every Service and every Namespace.
type guardUser struct {
	*cluster.User
	rights []rbacv1.PolicyRule
	// only lists the namespaces in which the rights hold. Nil means all.
	only []string
}

func (u *guardUser) may(_ context.Context, a authorizationv1.ResourceAttributes) (bool, error) {
	return (u.only == nil || slices.Contains(u.only, a.Namespace)) && slices.ContainsFunc(u.rights, func(rule rbacv1.PolicyRule) bool {
		return slices.Contains(rule.Verbs, a.Verb) && slices.Contains(rule.Resources, path.Join(a.Resource, a.Subresource))
	}), nil
}

// A guardTarget is a Service or a Namespace to write to.
type guardTarget struct {
	// namespace is a Namespace's own name.
	namespace string
	// inherited is the namespace of a Service.
	inherited *corev1.Namespace
	isService bool
	shape     shape
	// stored is nil if the object does not exist, which makes the write a create.
	stored client.Object
}

// A guardRequest is one dry run.
type guardRequest struct {
	user        *guardUser
	target      *guardTarget
	subresource string
	shape       shape
	optIn       bool
}

// guardSettings are those of the comparison's two rounds. The second has optIn, and
// default policies that scale.
func guardSettings(optIn bool) *settings.Settings {
	s := &settings.Settings{DeletionDelay: guardDefaultDelay, OptIn: optIn, CreationPolicy: "IfNoWorkload", DeletionPolicy: "Unowned"}
	if optIn {
		s.CreationPolicy, s.DeletionPolicy = "OnDemand", "ScaleDown"
	}
	return s
}

// guards are the command line's, by whether they are for the second round.
var guards = sync.OnceValue(func() map[bool]*guard.Guard {
	return map[bool]*guard.Guard{false: orPanic(guard.New(guardSettings(false))), true: orPanic(guard.New(guardSettings(true)))}
})

func orPanic[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// removesPolicy reports whether the request leaves a policy to be inherited.
func (r guardRequest) removesPolicy() bool {
	return slices.ContainsFunc([]string{kit.CreationPolicy, kit.DeletionPolicy}, func(key string) bool { return r.target.shape.has(key) && !r.shape.has(key) })
}

func (r guardRequest) String() string {
	write := "creates"
	if r.target.stored != nil {
		write = fmt.Sprintf("updates (subresource %q)\n\t%+q to", r.subresource, r.target.shape)
	}
	return fmt.Sprintf("in %s (%+v), %s %s\n\t%+q", r.target.namespace, r.target.inherited, r.user.Name, write, r.shape)
}

func (r guardRequest) object() client.Object {
	if !r.target.isService {
		namespace := r.shape.namespace()
		namespace.Name = r.target.namespace
		return namespace
	}
	service := r.shape.service()
	service.Namespace, service.Name = r.target.namespace, "new"
	stored := r.target.stored
	if stored == nil {
		return service
	}
	// With the resource version, a stored Service that has changed shows as a conflict.
	service.Name, service.ResourceVersion = stored.GetName(), stored.GetResourceVersion()
	if stored.GetDeletionTimestamp() != nil { // a new finalizer would be refused ahead of the guard
		service.Finalizers = slices.DeleteFunc(service.Finalizers, func(f string) bool { return !slices.Contains(stored.GetFinalizers(), f) })
	}
	return service
}

// predicted returns the refusals that the command line foresees.
func (r guardRequest) predicted() []guard.Refusal {
	ctx, g := context.Background(), guards()[r.optIn]
	if !r.target.isService {
		stored, _ := r.target.stored.(*corev1.Namespace)
		return orPanic(g.Namespace(ctx, stored, r.object().(*corev1.Namespace), r.user.may))
	}
	stored, _ := r.target.stored.(*corev1.Service)
	requested := r.object().(*corev1.Service)
	if r.subresource != "" {
		requested.Spec = stored.Spec
	}
	return orPanic(g.Service(ctx, stored, requested, r.target.inherited, r.user.may))
}

// adjoins reports whether two requests differ in the user or in one aspect, and in nothing else.
func (r guardRequest) adjoins(other guardRequest) bool {
	if r.target != other.target || r.subresource != other.subresource || r.optIn != other.optIn {
		return false
	}
	if r.user != other.user {
		return r.shape.distance(other.shape) == 0
	}
	return r.shape.distance(other.shape) == 1
}

// guardRequests gathers the requests for one kind of object.
type guardRequests struct {
	// The first user has no rights over pods.
	users        []*guardUser
	aspects      []string
	subresources []string
	optIn        bool

	targets []*guardTarget
	all     []guardRequest
	turn    int
}

// addCombinations adds a write for every combination of values for these aspects,
// from the user with no rights. If a missing right is all that refuses it, the
// other users take turns to send it too. One that removes a policy is refused only in
// the second round, so it is also sent by someone who has every right.
func (g *guardRequests) addCombinations(target *guardTarget, keys ...string) {
	if !slices.Contains(g.targets, target) {
		g.targets = append(g.targets, target)
	}
	for _, s := range target.shape.combinations(keys...) {
		request := guardRequest{user: g.users[0], target: target, shape: s}
		g.all = append(g.all, request)
		if request.removesPolicy() {
			g.all = append(g.all, guardRequest{user: g.users[len(g.users)-2], target: target, shape: s})
		}
		if refusals := request.predicted(); len(refusals) == 1 && strings.Contains(refusals[0].Text, "needs the right to") {
			request.user = g.users[1+g.turn%(len(g.users)-1)]
			g.all = append(g.all, request)
			g.turn++
		}
	}
}

// addRandom adds writes that change up to four aspects of any target.
func (g *guardRequests) addRandom(random *rand.Rand, count int) {
	for range count {
		target := pick(random, g.targets)
		request := guardRequest{user: pick(random, g.users), target: target, shape: target.shape.varied(random, g.aspects, 1+random.IntN(4))}
		if target.stored != nil {
			request.subresource = pick(random, g.subresources)
		}
		g.all = append(g.all, request)
	}
}
