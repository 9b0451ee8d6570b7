package lifecycle

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/test/cluster"
	"servicepods.io/servicepods/test/kit"
)

const (
	writer = fullname + "-writer"
	// scoped starts the names of the namespaces that are covered, and that the chart does not bind.
	scoped = "scoped-"
	lacks  = "does not give servicepods the RoleBinding " + writer
)

// confined is a release with rbac.scope namespaces.
type confined struct {
	*release
	replica *cluster.Controller
}

func (r *release) unboundNamespace(t *testing.T, name string) *kit.Namespace {
	t.Helper()
	return r.Namespace(t, func(meta *metav1.ObjectMeta) {
		meta.Name = scoped + name + r.home.Name[strings.LastIndex(r.home.Name, "-"):]
	})
}

// sample returns one of config/samples/pipeline, with this release's names.
func (r *release) sample(t *testing.T, file string) string {
	t.Helper()
	text, err := os.ReadFile("../../config/samples/pipeline/" + file)
	must(t, err)
	return strings.NewReplacer("servicepods-system", r.home.Name, "servicepods", fullname).Replace(string(text))
}

// bind applies the sample as a pipeline would, with no rights but those of the other sample.
func (r *release) bind(t *testing.T, ns *kit.Namespace) {
	t.Helper()
	pipeline, err := r.NewUser("pipeline@" + ns.Name)
	must(t, err)
	ns.Kubectl("", "create", "rolebinding", "pipeline", "--clusterrole="+fullname+"-binder", "--user="+pipeline.Name)
	kit.Eventually(t, "the pipeline to bind "+ns.Name, func() error {
		_, err := pipeline.KubectlInput(t.Context(), r.sample(t, "role-binding.yaml"), "apply", "--namespace="+ns.Name, "--filename=-")
		return err
	})
}

func unbind(ns *kit.Namespace) { ns.Delete(&rbacv1.RoleBinding{ObjectMeta: named(writer)}) }

// writesOf lists by access reviews what an account may do to the pods, workloads and endpoints of a namespace.
func (r *release) writesOf(t *testing.T, account, namespace string) (allowed []string) {
	t.Helper()
	for group, resources := range map[string]string{
		"":                 "pods pods/status pods/eviction pods/exec pods/ephemeralcontainers replicationcontrollers podtemplates endpoints",
		"apps":             "deployments deployments/scale statefulsets statefulsets/scale replicasets daemonsets",
		"batch":            "jobs cronjobs",
		"discovery.k8s.io": "endpointslices",
		rbacv1.GroupName:   "rolebindings",
	} {
		for name := range strings.FieldsSeq(resources) {
			for verb := range strings.FieldsSeq("create update patch delete deletecollection") {
				resource, subresource, _ := strings.Cut(name, "/")
				review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
					User:               r.account(account),
					Groups:             []string{"system:serviceaccounts", "system:serviceaccounts:" + r.home.Name, "system:authenticated"},
					ResourceAttributes: &authorizationv1.ResourceAttributes{Namespace: namespace, Verb: verb, Group: group, Resource: resource, Subresource: subresource},
				}}
				if must(t, r.Client.Create(t.Context(), review)); review.Status.Allowed {
					allowed = append(allowed, verb+" "+name)
				}
			}
		}
	}
	slices.Sort(allowed)
	return allowed
}

func TestScopeNamespaces(t *testing.T) {
	r := newRelease(t)
	r.install(t, "rbac.scope=namespaces", "workloads.enabled=true", "namespaces={"+r.apps.Name+","+scoped+"*}")
	c := confined{r, r.StartController(t, cluster.ControllerOptions{})}
	r.home.Kubectl(r.sample(t, "binder.yaml"), "apply", "--filename=-")
	piped, lost := r.unboundNamespace(t, "piped"), r.unboundNamespace(t, "lost")

	// The refusals are counted for the whole controller, so this runs before any RoleBinding changes.
	t.Run("with no RoleBinding", func(t *testing.T) { c.onlyDiagnoses(t, r.Existing(t, piped.Name)) })
	t.Run("side by side", func(t *testing.T) {
		for name, test := range map[string]func(*testing.T){
			"access reviews":                c.writesOnlyWhereBound,
			"patches of Services":           c.keepsToItsOwnFields,
			"the three rules":               c.followsTheRules,
			"a RoleBinding goes in a sleep": c.losesItsBindingAsleep,
			"a namespace is deleted":        c.releasesADeletedNamespace,
		} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				test(t)
			})
		}
	})

	t.Log("The RoleBindings arrive")
	r.bind(t, piped)
	r.bind(t, lost)
	placeholder := piped.AwaitOurPod("empty")
	piped.AssertSpared(kit.Pod("old", ""), kit.Pod("bare", ""))

	t.Log("One goes, and leaves a placeholder")
	lost.Create(kit.Service("web", "app=web"))
	stranded := lost.AwaitOurPod("web")
	lost.AwaitBacked("web", metav1.ConditionTrue, "Placeholder")
	unbind(lost)
	lost.AwaitBacked("web", metav1.ConditionTrue, "Placeholder", "cannot be taken out", lacks)
	awaitFinding(t, r.User, "bindings", "Warning", lost.Name+"/web", "Bind the namespace again")
	c.doctorChecksTheScope(t, piped)

	t.Log("The hook cleans up where it may, and says where it may not")
	shop := kit.Deployment("shop", "app=shop", 2)
	piped.Create(shop, kit.Service("shop", "app=shop", kit.OnDemand))
	wantOutput(t, r.User, "sleep --namespace="+piped.Name, "deployment/shop is asleep")
	scheduled := scheduledPod(t, r.apps)
	must(t, c.replica.Stop())
	r.uninstallWith(t, func(kubeconfig string, runHook func() error) {
		for _, namespace := range []string{lost.Name, "kube-system"} {
			if allowed := r.writesOf(t, fullname+"-uninstall", namespace); len(allowed) > 0 {
				t.Errorf("in %s, the hook may %q", namespace, allowed)
			}
		}
		wantError(t, runHook(), "pod "+lost.Name+"/"+stranded.Name, "forbidden", "uninstall again")
		piped.AssertCount(shop, "2")
		_, err := r.Kubectl(t.Context(), "--kubeconfig="+kubeconfig, "label", "service", "kubernetes", "a=b", "--namespace=default", "--dry-run=server")
		wantError(t, err, "only its own finalizer")
		lost.Delete(stranded)
		must(t, runHook())
	})
	piped.AwaitGone(placeholder)
	wantUnscheduled(t, r.apps, scheduled)
	for _, ns := range []*kit.Namespace{r.apps, piped, lost} {
		wantNoTraces(t, ns)
	}
	r.apps.AwaitGone(&rbacv1.RoleBinding{ObjectMeta: named(writer)}, &admissionv1.ValidatingAdmissionPolicy{ObjectMeta: named(fullname + "-own-fields")})
}

// onlyDiagnoses leaves the Service empty, and the pods old and bare, whose selectors were given up.
func (c confined) onlyDiagnoses(t *testing.T, ns *kit.Namespace) {
	old, bare, gone := kit.Pod("old", "track=old"), kit.Pod("bare", "app=bare"), kit.Service("gone", "app=bare")
	ns.Create(kit.Deployment("api", "app=api", 1), old, bare, gone, kit.Service("api", "app=aip"), kit.Service("empty", "track=old"))
	ns.AwaitServing("api", metav1.ConditionFalse, "SelectorMismatch")
	ns.AwaitBacked("gone", metav1.ConditionTrue, "ExistingPods")
	for _, dryRun := range []struct{ command, want string }{
		{"create service clusterip new --tcp=80", "would create no pod: the namespace " + lacks},
		{"delete service gone", "keeps 1 out of reach"},
	} {
		if warnings := ns.Kubectl("", append(strings.Fields(dryRun.command), "--dry-run=server")...).Stderr; !strings.Contains(warnings, dryRun.want) || strings.Contains(warnings, "would delete") {
			t.Errorf("%s warns %q, want %q", dryRun.command, warnings, dryRun.want)
		}
	}
	ns.SetSelector("empty", "role=none")
	ns.AwaitSelector("empty")
	ns.AwaitBacked("empty", metav1.ConditionFalse, "CreationDisabled", lacks)
	ns.DeleteAndAwait("gone")

	// The guard would refuse to let the controller lift this one's restriction.
	ns.Create(kit.Service("tenants", "app=tenants", kit.Annotation(kit.Restricted, "true")))
	ns.Kubectl("", "label", "service", "tenants", kit.Enabled+"=false")
	ns.DeleteAndAwait("tenants")

	ns.Create(kit.Deployment("idle", "app=idle", 0), kit.Service("idle", "app=idle", kit.OnDemand))
	ns.AwaitServing("idle", metav1.ConditionFalse, "WakeBlocked", lacks)
	if out, err := servicepods(t.Context(), c.User, "sleep", "--namespace="+ns.Name); err == nil || !strings.Contains(out.Stdout+out.Stderr, lacks) {
		t.Errorf("sleep ends with %v, and prints %+v", err, out)
	}
	ns.AssertCount(kit.Deployment("api", "", 0), "1")

	awaitFinding(t, c.User, "bindings", "Warning", ns.Name, "only the diagnosis", "kubectl create rolebinding "+writer)
	awaitFinding(t, c.User, "workloads", "Warning", ns.Name+" cannot wake: Service idle: the namespace "+lacks)
	awaitFinding(t, c.User, "rights", "OK")
	developer := ns.User("developer", kit.Rule("services"), kit.Rule("pods"))
	wantOutput(t, developer, "doctor --namespace="+ns.Name, "no RoleBinding "+writer+" names the controller in "+ns.Name)
	wantOutput(t, developer, "plan --namespace="+ns.Name, "No changes.") // It goes by the conditions.
	awaitHealthy(t, c.release)
	ns.DeleteAndAwait("idle")

	kit.Eventually(t, "the controller to be idle", func() error { return c.replica.Idle(t.Context()) })
	ns.AssertSpared(old, bare)
	if refused := c.replica.LogLines("forbidden"); len(refused) > 0 {
		t.Errorf("the controller was refused: %s", refused)
	}
	if warnings := ns.Kubectl("", "get", "events", "--field-selector=type=Warning,reportingComponent=servicepods").Stdout; warnings != "" {
		t.Errorf("it recorded:\n%s", warnings)
	}
}

func (c confined) writesOnlyWhereBound(t *testing.T) {
	want := []string{
		"create endpointslices", "create pods", "delete endpointslices", "delete pods",
		"patch cronjobs", "patch deployments", "patch pods", "patch statefulsets", "update endpointslices",
	}
	if got := c.writesOf(t, fullname, c.apps.Name); !slices.Equal(got, want) {
		t.Errorf("where it is bound, the controller may %q, want %q", got, want)
	}
	for _, namespace := range []string{"", "kube-system", c.home.Name, c.unboundNamespace(t, "reviewed").Name} {
		if got := c.writesOf(t, fullname, namespace); len(got) > 0 {
			t.Errorf("in namespace %q, the controller may %q", namespace, got)
		}
	}
	_, err := c.Kubectl(t.Context(), "get", "rolebindings", "--all-namespaces", "--as="+c.account(fullname))
	wantError(t, err, "forbidden")
}

func (c confined) keepsToItsOwnFields(t *testing.T) {
	// The lists leave this namespace out, and the right to patch reaches it all the same.
	ns := c.Namespace(t)
	service := kit.Service("web", "app=web", kit.Label("team", "a"), kit.Annotation("example.com/internal", "true"))
	service.Spec.Type, service.Finalizers = corev1.ServiceTypeLoadBalancer, []string{"example.com/z", "example.com/a"}
	ns.Create(service)
	setConditions(t, ns, "web", "Theirs")
	// This cluster, unlike most, asks for the right to delete an object of whoever gives it an owner.
	must(t, c.Grant(t.Context(), c.account(fullname), ns.Name, kit.Rule("services", "delete")))
	config := rest.CopyConfig(c.Config)
	config.Impersonate.UserName = c.account(fullname)
	controller, err := corev1client.NewForConfig(config)
	must(t, err)
	patch := func(subresource, body string) error {
		_, err := controller.Services(ns.Name).Patch(t.Context(), "web", types.StrategicMergePatchType, []byte(body),
			metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}}, strings.Fields(subresource)...)
		return err
	}
	const condition = `{"status":{"conditions":[{"type":%q,"status":"False","reason":"Because","message":"","lastTransitionTime":"2026-01-01T00:00:00Z"}]}}`
	const stamp = `{"metadata":{"labels":{"stamp":"1"},"annotations":{"stamp":"1"}}}`
	for _, refused := range [][2]string{
		{"", `{"spec":{"externalIPs":["192.0.2.1"]}}`},
		{"", `{"spec":{"selector":{"app":"other"}}}`},
		{"", `{"metadata":{"labels":{"service.kubernetes.io/service-proxy-name":"none"}}}`},
		{"", `{"metadata":{"annotations":{"example.com/internal":null}}}`},
		{"", `{"metadata":{"annotations":{"servicepods.io/image":"other"}}}`},
		{"", `{"metadata":{"ownerReferences":[{"apiVersion":"v1","kind":"ConfigMap","name":"absent","uid":"1"}]}}`},
		{"", `{"metadata":{"finalizers":["example.com/more"]}}`},
		{"", `{"metadata":{"$deleteFromPrimitiveList/finalizers":["example.com/a"]}}`},
		{"status", `{"status":{"loadBalancer":{"ingress":[{"ip":"192.0.2.1"}]}}}`},
		{"status", fmt.Sprintf(condition, "Theirs")},
		{"status", stamp},
	} {
		if err := patch(refused[0], refused[1]); err == nil || !strings.Contains(err.Error(), "only its own finalizer") {
			t.Errorf("%s: got %v, want the policy's refusal", refused, err)
		}
	}
	must(t, patch("", `{"metadata":{"finalizers":["servicepods.io/delete-pods"],"annotations":{"servicepods.io/original-selector":"app=web"}}}`))
	must(t, patch("status", fmt.Sprintf(condition, kit.Serving)))
	must(t, ns.Client.Patch(t.Context(), service, client.RawPatch(types.MergePatchType, []byte(`{"spec":{"selector":{"app":"other"}}}`))))

	ns.Delete(service)
	must(t, patch("", stamp))
	wantError(t, patch("", `{"spec":{"externalIPs":["192.0.2.1"]}}`), "only its own finalizer")
	ns.Patch(service, `{"metadata":{"finalizers":null}}`)
}

func (c confined) followsTheRules(t *testing.T) {
	ns := c.Existing(t, c.apps.Name)
	first, second := kit.Pod("first", "app=first"), kit.Pod("second", "track=second")
	ns.Create(first, second, kit.Service("web", "app=first"), kit.Service("new", "app=new"))
	placeholder := ns.AwaitOurPod("new")
	ns.AwaitBacked("web", metav1.ConditionTrue, "ExistingPods")
	ns.SetSelector("web", "track=second")
	ns.AwaitGone(first)
	ns.DeleteAndAwait("web")
	ns.DeleteAndAwait("new")
	ns.AwaitGone(second, placeholder)
}

func (c confined) losesItsBindingAsleep(t *testing.T) {
	ns := c.unboundNamespace(t, "asleep")
	c.bind(t, ns)
	shop := kit.Deployment("shop", "app=shop", 2)
	ns.Create(shop, kit.Service("shop", "app=shop", kit.OnDemand))
	wantOutput(t, c.User, "sleep --namespace="+ns.Name, "deployment/shop is asleep")
	holder := ns.AwaitJoined("shop")

	unbind(ns)
	ns.AwaitServing("shop", metav1.ConditionFalse, "WakeBlocked", lacks)
	wantOutput(t, c.User, "status --namespace="+ns.Name, "UnableToWake")
	if routes := holder.Routes(c.replica); len(routes.Services) != 1 || holder.Visit(c.replica, "shop") {
		t.Errorf("want the holder to keep its port and wake nothing; its routes are %+v", routes)
	}

	ns.Kubectl(c.sample(t, "role-binding.yaml"), "apply", "--filename=-")
	holder.Wake(c.replica, "shop")
	ns.AwaitCount(shop, "2")
}

func (c confined) releasesADeletedNamespace(t *testing.T) {
	ns := c.unboundNamespace(t, "deleted")
	c.bind(t, ns)
	services := []client.Object{kit.Service("db", "app=db"), kit.Service("web", "app=web")}
	ns.Create(kit.Pod("db", "app=db"))
	ns.Create(services...)
	placeholder := ns.AwaitOurPod("web")
	// Kubernetes empties a namespace kind by kind. This sets up the worst order: the
	// RoleBinding goes while the Services wait for their pods, which go last.
	ns.Webhook(kit.Webhook{Resource: "pods", Operations: []admissionv1.OperationType{admissionv1.Delete}, Handle: kit.Deny("not yet")})
	kit.AwaitRefusal(t, func() error { return ns.Client.Delete(t.Context(), placeholder, client.DryRunAll) })
	must(t, ns.Client.DeleteAllOf(t.Context(), &corev1.Service{}))
	ns.AwaitEvent("web", "DeleteFailed", "not yet")
	ns.Delete(ns.Object())
	must(t, client.IgnoreNotFound(ns.Client.Delete(t.Context(), &rbacv1.RoleBinding{ObjectMeta: named(writer)})))
	ns.AwaitGone(services...)
	ns.AssertKept(placeholder)
}

func (c confined) doctorChecksTheScope(t *testing.T, bound *kit.Namespace) {
	wantOutput(t, c.User, "doctor --namespace="+bound.Name, "each covered namespace has RoleBinding "+writer)

	auditor, err := c.NewUser("auditor@" + bound.Name)
	must(t, err)
	must(t, c.Grant(t.Context(), auditor.Name, "", rbacv1.PolicyRule{
		APIGroups: []string{"", "apps", "batch", "policy", "discovery.k8s.io", "networking.k8s.io", admissionv1.GroupName}, Resources: []string{"*"}, Verbs: []string{"get", "list"},
	}))
	// A RoleBinding that cannot be read is not taken to be missing.
	for _, service := range []string{"api", "empty"} {
		bound.AwaitBacked(service, metav1.ConditionTrue, "Placeholder")
	}
	out, _ := servicepods(t.Context(), auditor, "plan", "--all-namespaces", "--creation-policy=Never") // It exits with 1 for a change.
	if !strings.Contains(out.Stdout, bound.AwaitOurPod("empty").Name) || strings.Contains(out.Stdout, scoped+"lost") {
		t.Errorf("want placeholders to go only in %s:\n%s%s", bound.Name, out.Stdout, out.Stderr)
	}

	c.apps.Kubectl("", "create", "clusterrolebinding", "too-wide", "--clusterrole="+writer, "--user="+c.account(fullname))
	awaitFinding(t, c.User, "bindings", "Warning", "create, delete, patch pods", "in every namespace")
	c.apps.Kubectl("", "delete", "clusterrolebinding", "too-wide")

	binding := &rbacv1.RoleBinding{ObjectMeta: named(writer)}
	must(t, bound.Client.Patch(t.Context(), binding, jsonPatch(`[{"op":"remove","path":"/subjects/1"}]`)))
	awaitFinding(t, c.User, "bindings", "Warning", "helm uninstall could not clean up in "+bound.Name)
	bound.Kubectl(c.sample(t, "role-binding.yaml"), "apply", "--filename=-")
}

func TestTheValuesForOnlyTheDiagnosis(t *testing.T) {
	r := newRelease(t)
	ns := r.unboundNamespace(t, "diagnosed")
	r.installFrom(t, []string{"--values=../../config/chart/profiles/diagnosis-only.yaml"}, "namespaces={"+ns.Name+"*}")
	r.StartController(t, cluster.ControllerOptions{})
	pod := kit.Pod("db", "app=db")
	ns.Create(pod, kit.Deployment("api", "app=api", 1), kit.Service("api", "app=aip"), kit.Service("db", "app=db"))
	ns.AwaitServing("api", metav1.ConditionFalse, "SelectorMismatch")
	ns.DeleteAndAwait("db")
	ns.AssertSpared(pod)
	if allowed, ours := r.writesOf(t, fullname, ns.Name), ns.OurPods("api"); len(allowed)+len(ours) > 0 {
		t.Errorf("the controller may %q, and has made %v", allowed, kit.Names(ours))
	}
	if report := awaitHealthy(t, r); strings.Contains(report, "Warning") || !strings.Contains(report, "only the diagnosis is asked for") {
		t.Errorf("doctor says:\n%s", report)
	}

	must(t, r.Client.Delete(t.Context(), &admissionv1.ValidatingAdmissionPolicyBinding{ObjectMeta: named(fullname + "-own-fields")}))
	awaitFinding(t, r.User, "bindings", "Failed", "any field of any Service")
}
