package e2e

import (
	"fmt"
	"math/rand/v2"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/internal/guard"
	"servicepods.io/servicepods/internal/settings"
	"servicepods.io/servicepods/internal/state"
	"servicepods.io/servicepods/test/cluster"
	"servicepods.io/servicepods/test/kit"
)

// A guardUser may write every Service and every Namespace.
type guardUser struct {
	*cluster.User
	rights []guard.Right
	// only lists the namespaces in which the rights hold. Nil means all.
	only []string
}

func (u *guardUser) rightsIn(namespace string) []guard.Right {
	if u.only != nil && !slices.Contains(u.only, namespace) {
		return nil
	}
	return u.rights
}

// A guardTarget is a Service or a Namespace to write to.
type guardTarget struct {
	// namespace is a Namespace's own name.
	namespace string
	// inherited is the namespace of a Service.
	inherited *state.Namespace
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

// violations asks the Go copy.
func (r guardRequest) violations() []guard.Violation {
	rights := r.user.rightsIn(r.target.namespace)
	if !r.target.isService {
		stored, _ := r.target.stored.(*corev1.Namespace)
		return guard.Namespaces.Check(guard.NamespaceWrite(stored, r.object().(*corev1.Namespace), guardSettings(r.optIn)), rights...)
	}
	stored, _ := r.target.stored.(*corev1.Service)
	requested := r.object().(*corev1.Service)
	if r.subresource != "" {
		requested.Spec = stored.Spec
	}
	return guard.Services.Check(guard.ServiceWrite(stored, requested, r.target.inherited, guardSettings(r.optIn)), rights...)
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
		violations := request.violations()
		if len(violations) == 1 && violations[0].Kind == guard.MissingRight {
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
