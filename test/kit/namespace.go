package kit

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/test/cluster"
)

// Namespace is one test's namespace. Its methods act as the administrator, and
// fail the test on an error.
type Namespace struct {
	Name string
	// Client is confined to the namespace, for requests that are meant to fail.
	Client client.Client

	t   testing.TB
	env *Env
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// Namespace creates a namespace named after the test. If the test fails, what
// the namespace holds and what the controller logged about it are printed.
//
// It is not deleted, because that costs more than most tests and the cluster is
// about to go.
func (e *Env) Namespace(t testing.TB, opts ...Option) *Namespace {
	t.Helper()
	prefix := notInName.ReplaceAllString(strings.ToLower(strings.TrimPrefix(t.Name(), "Test")), "-")
	object := &corev1.Namespace{ObjectMeta: objectMeta("", "", opts)}
	// The API server ignores this if an option has set the name.
	object.GenerateName = strings.Trim(prefix[:min(len(prefix), 40)], "-") + "-"
	if err := e.Client.Create(t.Context(), object); err != nil {
		t.Fatalf("creating a namespace: %v", err)
	}
	ns := e.Existing(t, object.Name)
	// No pod is admitted without it, and the controller manager may be slow or off.
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "default"}}
	ns.must(client.IgnoreAlreadyExists(ns.Client.Create(t.Context(), account)))
	return ns
}

// Existing is Namespace for one that is there already.
func (e *Env) Existing(t testing.TB, name string) *Namespace {
	ns := &Namespace{Name: name, Client: client.NewNamespacedClient(e.Client, name), t: t, env: e}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(ns.describe())
		}
	})
	return ns
}

func (ns *Namespace) must(err error) {
	ns.t.Helper()
	if err != nil {
		ns.t.Fatalf("in namespace %s: %v", ns.Name, err)
	}
}

// Create creates the objects in order, and fills them in from the answer.
func (ns *Namespace) Create(objects ...client.Object) {
	ns.t.Helper()
	for _, object := range objects {
		ns.must(ns.Client.Create(ns.t.Context(), object))
	}
}

// Delete asks for an object's deletion, and does not wait for it.
func (ns *Namespace) Delete(object client.Object, opts ...client.DeleteOption) {
	ns.t.Helper()
	ns.must(ns.Client.Delete(ns.t.Context(), object, opts...))
}

// Patch applies a JSON merge patch, and fills object in from the answer.
func (ns *Namespace) Patch(object client.Object, patch string) {
	ns.t.Helper()
	ns.must(ns.Client.Patch(ns.t.Context(), object, client.RawPatch(types.MergePatchType, []byte(patch))))
}

// Annotate sets an annotation on an object; ns.Object() for the namespace itself.
func (ns *Namespace) Annotate(object client.Object, key, value string) {
	ns.t.Helper()
	ns.Patch(object, fmt.Sprintf(`{"metadata":{"annotations":{%q:%q}}}`, key, value))
}

// Object names the Namespace itself, for Patch, Annotate, Delete and AwaitGone.
func (ns *Namespace) Object() *corev1.Namespace {
	return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: ns.Name}}
}

// SetSelector replaces a Service's selector.
func (ns *Namespace) SetSelector(service, selector string) {
	ns.t.Helper()
	ns.must(ns.Client.Patch(ns.t.Context(), Service(service, ""), SelectorPatch(selector)))
}

// SelectorPatch replaces a Service's whole selector, and needs no resource version.
func SelectorPatch(selector string) client.Patch {
	var pairs []string
	for key, value := range Labels(selector) {
		pairs = append(pairs, fmt.Sprintf("%q:%q", key, value))
	}
	return client.RawPatch(types.JSONPatchType, fmt.Appendf(nil, `[{"op":"add","path":"/spec/selector","value":{%s}}]`, strings.Join(pairs, ",")))
}

// Service reads a Service.
func (ns *Namespace) Service(name string) *corev1.Service {
	ns.t.Helper()
	var service corev1.Service
	ns.must(ns.Client.Get(ns.t.Context(), client.ObjectKey{Name: name}, &service))
	return &service
}

// Pods returns the pods that match selector ("" for all) and are not being deleted.
func (ns *Namespace) Pods(selector string) []corev1.Pod {
	ns.t.Helper()
	var pods corev1.PodList
	ns.must(ns.Client.List(ns.t.Context(), &pods, client.MatchingLabels(Labels(selector))))
	return slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool { return pod.DeletionTimestamp != nil })
}

// OurPods returns the pods that servicepods created for a Service and that are not being deleted.
func (ns *Namespace) OurPods(service string) []corev1.Pod {
	ns.t.Helper()
	return slices.DeleteFunc(ns.Pods(""), func(pod corev1.Pod) bool { return pod.Annotations[CreatedFor] != service })
}

// Events returns the events about the object of that name. It leaves out those of the API server's
// repair of addresses, which can race with the creation of any Service and then warns about it.
func (ns *Namespace) Events(regarding string) []eventsv1.Event {
	ns.t.Helper()
	var events eventsv1.EventList
	ns.must(ns.Client.List(ns.t.Context(), &events, client.MatchingFields{"regarding.name": regarding}))
	return slices.DeleteFunc(events.Items, func(e eventsv1.Event) bool { return e.ReportingController == "ipallocator-repair-controller" })
}

// Kubectl runs kubectl in the namespace, with stdin for "-f -".
func (ns *Namespace) Kubectl(stdin string, args ...string) cluster.Output {
	ns.t.Helper()
	out, err := ns.env.KubectlInput(ns.t.Context(), stdin, append([]string{"--namespace", ns.Name}, args...)...)
	ns.must(err)
	return out
}

// User returns a new user who has these rights in the namespace and no others.
// Its Client is not confined to the namespace.
func (ns *Namespace) User(name string, rules ...rbacv1.PolicyRule) *cluster.User {
	ns.t.Helper()
	user, err := ns.env.NewUser(name + "@" + ns.Name)
	ns.must(err)
	ns.must(ns.env.Grant(ns.t.Context(), user.Name, ns.Name, rules...))
	return user
}

// Rule builds the right to do verbs (all, if there are none) to a core resource.
func Rule(resource string, verbs ...string) rbacv1.PolicyRule {
	if len(verbs) == 0 {
		verbs = []string{rbacv1.VerbAll}
	}
	return rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{resource}, Verbs: verbs}
}

func (ns *Namespace) describe() string {
	ctx := context.WithoutCancel(ns.t.Context())
	var services corev1.ServiceList
	var pods corev1.PodList
	var events eventsv1.EventList
	for _, list := range []client.ObjectList{&services, &pods, &events} {
		if err := ns.Client.List(ctx, list); err != nil {
			return err.Error()
		}
	}
	var b strings.Builder
	fmt.Fprintf(&b, "namespace %s holds:\n", ns.Name)
	for _, s := range services.Items {
		fmt.Fprintf(&b, "service %s selector=%q terminating=%t finalizers=%v annotations=%v\n",
			s.Name, labels.Set(s.Spec.Selector), s.DeletionTimestamp != nil, s.Finalizers, s.Annotations)
		for _, c := range s.Status.Conditions {
			fmt.Fprintf(&b, "  %s=%s %s: %s\n", c.Type, c.Status, c.Reason, c.Message)
		}
	}
	for _, p := range pods.Items {
		fmt.Fprintf(&b, "pod %s %s labels=%q terminating=%t annotations=%v\n",
			p.Name, p.Status.Phase, labels.Set(p.Labels), p.DeletionTimestamp != nil, p.Annotations)
	}
	for _, e := range events.Items {
		fmt.Fprintf(&b, "event %s %s %s: %s\n", e.Regarding.Name, e.Type, e.Reason, e.Note)
	}
	if ns.env.Installation == nil { // on a real node the replicas are pods
		return b.String()
	}
	for _, replica := range ns.env.Installation.Replicas() {
		if lines := replica.LogLines(ns.Name); len(lines) > 0 {
			fmt.Fprintf(&b, "replica %d last logged about it:\n%s\n", replica.PID(), cluster.Tail(strings.Join(lines, ""), 25))
		}
	}
	return b.String()
}
