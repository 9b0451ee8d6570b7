package workloads

import (
	"fmt"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/test/cluster"
	"servicepods.io/servicepods/test/kit"
)

// A lever is a policy that scales, with the Deployment that it would scale. That
// Deployment and the Service of a scenario have the lever's name.
type lever struct {
	name, key, value string
	// mild is a value that anyone may set.
	mild          string
	before, after int32
}

var levers = []lever{
	{name: "asleep", key: kit.CreationPolicy, value: "OnDemand", mild: "IfNoneReady", before: 0, after: 1},
	{name: "awake", key: kit.DeletionPolicy, value: "ScaleDown", mild: "Created", before: 1, after: 0},
}

func (l lever) selector() string   { return "app=" + l.name }
func (l lever) policy() kit.Option { return kit.Annotation(l.key, l.value) }

// service selects the lever's Deployment.
func (l lever) service(opts ...kit.Option) *corev1.Service {
	return kit.Service(l.name, l.selector(), opts...)
}

// A tenancy is a namespace with a Deployment for each lever, and two users who may not scale.
type tenancy struct {
	*kit.Namespace
	t *testing.T
	// The editor may write the Services and the Namespace. The deleter may also write pods.
	editor, deleter tenant
}

// anchor is an administrator's Service under OnDemand, so that each tenancy has a holder to ask.
const anchor = "anchor"

func newTenancy(t *testing.T) *tenancy {
	ns := env.Namespace(t)
	ns.Create(kit.Service(anchor, "app="+anchor, kit.OnDemand))
	for _, l := range levers {
		ns.Create(kit.Deployment(l.name, l.selector(), l.before))
	}
	writes := kit.Rule("services")
	writes.Resources = append(writes.Resources, "services/status", "namespaces", "namespaces/status", "namespaces/finalize")
	as := func(user *cluster.User) tenant { return tenant{t, client.NewNamespacedClient(user.Client, ns.Name)} }
	return &tenancy{ns, t, as(ns.User("editor", writes)), as(ns.User("deleter", writes, kit.Rule("pods")))}
}

type tenant struct {
	t      *testing.T
	client client.Client
}

func (u tenant) create(object client.Object) error { return u.client.Create(u.t.Context(), object) }

func (u tenant) patch(object client.Object, patch string) error {
	return u.client.Patch(u.t.Context(), object, client.RawPatch(types.MergePatchType, []byte(patch)))
}

// refusedEveryWay sends a patch of metadata to the object and to its status.
func (u tenant) refusedEveryWay(object client.Object, patch string) {
	u.t.Helper()
	u.refused(u.patch(object, patch))
	u.refused(u.client.Status().Patch(u.t.Context(), object, client.RawPatch(types.MergePatchType, []byte(patch))))
}

// refused takes only the guard's refusal, and not RBAC's. The guard names the first right that is missing.
func (u tenant) refused(err error) {
	u.t.Helper()
	if err == nil || !strings.Contains(err.Error(), "ValidatingAdmissionPolicy") || !strings.Contains(err.Error(), "needs the right to") {
		u.t.Errorf("got %v, want the guard's refusal for a missing right", err)
	}
}

// restricted makes a write that must leave a Service restricted. Where nothing adds
// the mark, in an outage before Kubernetes 1.36, it follows the refusal's advice.
func (u tenant) restricted(write func(annotated bool) (*corev1.Service, error)) {
	u.t.Helper()
	service, err := write(false)
	if err != nil {
		u.refused(err)
		service, err = write(true)
	}
	if must(u.t, err); service.Annotations[kit.Restricted] != "true" {
		u.t.Errorf("Service %s is not restricted", service.Name)
	}
}

func (u tenant) createRestricted(service *corev1.Service) {
	u.t.Helper()
	u.restricted(func(annotated bool) (*corev1.Service, error) {
		if annotated {
			kit.Annotation(kit.Restricted, "true")(&service.ObjectMeta)
		}
		return service, u.create(service)
	})
}

// annotationPatch takes the value in JSON.
func annotationPatch(key, value string) string {
	return fmt.Sprintf(`{"metadata":{"annotations":{%q:%s}}}`, key, value)
}

// pullLevers does all that is left to someone with rights on Services: it connects
// to each, and then deletes it. It returns whether the holder had joined the first lever's
// Service, and each lever's count after the step that would change it.
func (n *tenancy) pullLevers() (joined bool, counts []int32) {
	n.t.Helper()
	holder := n.AwaitJoined(anchor)
	n.Settle()
	joined = len(n.HolderSlices(levers[0].name)) > 0
	holder.Visit(env.Controller, levers[0].name)
	woken := n.replicas(levers[0].name)
	var services corev1.ServiceList
	must(n.t, n.Client.List(n.t.Context(), &services))
	for _, service := range services.Items {
		must(n.t, n.editor.client.Delete(n.t.Context(), &service))
		n.AwaitGone(&service)
	}
	return joined, []int32{woken, n.replicas(levers[1].name)}
}

func (n *tenancy) replicas(name string) int32 {
	n.t.Helper()
	var deployment appsv1.Deployment
	must(n.t, n.Client.Get(n.t.Context(), client.ObjectKey{Name: name}, &deployment))
	return *deployment.Spec.Replicas
}

func newTenant(t *testing.T, ns *kit.Namespace, name string, rules ...rbacv1.PolicyRule) tenant {
	return tenant{t, client.NewNamespacedClient(ns.User(name, rules...).Client, ns.Name)}
}
