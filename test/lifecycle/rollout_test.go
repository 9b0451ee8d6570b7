package lifecycle

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/test/cluster"
	"servicepods.io/servicepods/test/kit"
)

// helmUpgrade keeps the values that it is not given.
func (r *release) helmUpgrade(t *testing.T, flags ...string) error {
	return r.helm(t.Context(), append([]string{"upgrade", releaseName, "../../config/chart", "--reuse-values"}, flags...)...)
}

// reconfigure changes values, and starts no replica. It has to take back the
// fields that lead the webhook to loopback.
func (r *release) reconfigure(t *testing.T, values ...string) {
	t.Helper()
	must(t, r.helmUpgrade(t, "--force-conflicts", "--set="+strings.Join(values, ",")))
	var err error
	r.Installation, err = r.Adopt(t.Context(), r.home.Name, fullname)
	must(t, err)
}

// covering is the value namespaces, for apps and these others.
func (r *release) covering(others ...string) string {
	return "namespaces={" + strings.Join(append([]string{r.apps.Name}, others...), ",") + "}"
}

// prefixed makes a namespace whose name starts in a chosen way.
func (r *release) prefixed(t *testing.T, prefix string, opts ...kit.Option) *kit.Namespace {
	return r.Namespace(t, append(opts, func(meta *metav1.ObjectMeta) { meta.Name = prefix + r.apps.Name })...)
}

var webhookCallCounts = regexp.MustCompile(`(?m)^apiserver_admission_webhook_admission_duration_seconds_count\{name="\w+\.servicepods\.io".*\} (\d+)$`)

// webhookCalls asks the API server, which also counts a call that fails.
func (r *release) webhookCalls(t *testing.T) (calls int) {
	t.Helper()
	metrics, err := r.Clientset.RESTClient().Get().AbsPath("/metrics").DoRaw(t.Context())
	must(t, err)
	for _, match := range webhookCallCounts.FindAllSubmatch(metrics, -1) {
		n, err := strconv.Atoi(string(match[1]))
		must(t, err)
		calls += n
	}
	return calls
}

// awaitAdmission waits until someone who may write only Services finds that a
// new one in the namespace is, or is not, sent to the webhook and marked.
func (r *release) awaitAdmission(t *testing.T, ns *kit.Namespace, covered bool) {
	t.Helper()
	tenant := client.NewNamespacedClient(ns.User("prober", kit.Rule("services")).Client, ns.Name)
	kit.Eventually(t, fmt.Sprintf("admission to cover %s: %t", ns.Name, covered), func() error {
		before, service := r.webhookCalls(t), kit.Service("probe", "app=probe")
		if err := tenant.Create(t.Context(), service, client.DryRunAll); err != nil {
			return err
		}
		called := r.webhookCalls(t) > before
		if called != covered || len(service.Finalizers) > 0 != covered || len(service.Annotations) > 0 != covered {
			return fmt.Errorf("called: %t, finalizers %v, annotations %v", called, service.Finalizers, service.Annotations)
		}
		return nil
	})
}

func awaitNoTraces(t *testing.T, ns *kit.Namespace) {
	t.Helper()
	kit.Eventually(t, ns.Name+" to be released", func() error {
		left := traces(t, ns)
		for _, pod := range ns.Pods("") {
			if pod.Annotations[kit.CreatedFor]+pod.Annotations[kit.DeleteAfter] != "" {
				left = append(left, "pod "+pod.Name)
			}
		}
		if len(left) > 0 {
			return fmt.Errorf("left: %v", left)
		}
		return nil
	})
}

var joined = kit.Label(kit.Enabled, "true")

func labelled(value string) client.Patch {
	return client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"metadata":{"labels":{%q:%q}}}`, kit.Enabled, value))
}

func TestTurningOptInOn(t *testing.T) {
	r := newRelease(t).install(t)
	other := r.Namespace(t)
	must(t, r.Client.Patch(t.Context(), r.apps.Object(), labelled("true")))
	r.reconfigure(t, r.covering(other.Name), "deletionPolicy=All")
	replica := r.StartController(t, cluster.ControllerOptions{})
	r.awaitAdmission(t, other, true)

	t.Log("The namespace has a placeholder, a scheduled pod, and two sweeps that are due")
	var own []client.Object
	for _, name := range []string{"busy", "scheduled", "deleted", "changed"} {
		own = append(own, kit.Pod(name, "app="+name))
		other.Create(own[len(own)-1], kit.Service(name, "app="+name))
	}
	for _, ns := range []*kit.Namespace{r.apps, other} {
		ns.Create(kit.Service("idle", "app=idle"))
	}
	other.AwaitOurPod("idle")
	staying := r.apps.AwaitOurPod("idle")
	other.Annotate(kit.Service("scheduled", ""), kit.DeletionDelay, "1h")
	scheduled := other.Service("scheduled")
	other.Delete(scheduled)
	other.AwaitGone(scheduled)
	must(t, replica.Stop())
	deleted := other.Service("deleted")
	other.Delete(deleted)
	other.SetSelector("changed", "app=next")

	out, _ := servicepods(t.Context(), r.User, "plan", "--opt-in", "-n", other.Name)
	if !strings.Contains(out.Stdout, "Would delete 1 pod, create 0, cancel the deletion of 1") {
		t.Errorf("plan --opt-in should foresee the end of the placeholder and of the schedule alone:\n%s%s", out.Stdout, out.Stderr)
	}

	r.reconfigure(t, "optIn=true")
	r.StartController(t, cluster.ControllerOptions{})
	other.AwaitGone(deleted)
	awaitNoTraces(t, other)
	other.AssertKept(own...)
	r.awaitAdmission(t, other, false)
	r.awaitAdmission(t, r.apps, true)
	r.apps.AwaitSelector("idle")
	r.apps.AssertKept(staying)
}

func TestJoining(t *testing.T) {
	r := newRelease(t).install(t)
	must(t, r.Client.Patch(t.Context(), r.apps.Object(), labelled("true")))
	r.reconfigure(t, "optIn=true", "deletionDelay=1s", r.covering("join-*"))
	r.StartController(t, cluster.ControllerOptions{})
	ns := r.prefixed(t, "join-")
	user := ns.User("tenant", kit.Rule("services"), kit.Rule("namespaces"), kit.Rule("namespaces/status"), kit.Rule("namespaces/finalize"))
	tenant := client.NewNamespacedClient(user.Client, ns.Name)
	r.awaitAdmission(t, ns, false)
	kit.Eventually(t, "the guard to have optIn", func() error {
		if user.Client.Patch(t.Context(), ns.Object(), labelled("true"), client.DryRunAll) == nil {
			return fmt.Errorf("%s may have the namespace join", user.Name)
		}
		return nil
	})

	t.Log("Nothing can be planted beforehand")
	for key, value := range map[string]string{
		kit.DeletionPolicy: "All", kit.DeletionDelay: "0", kit.Image: "app.invalid/mine", kit.PodTemplate: "page", kit.OriginalSelector: "app=victim",
	} {
		wantError(t, tenant.Create(t.Context(), kit.Service("planted", "app=web", kit.Annotation(key, value))), key, "needs the right to")
	}
	policy := client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"annotations":{"`+kit.DeletionPolicy+`":"All"}}}`))
	wantError(t, user.Client.Patch(t.Context(), ns.Object(), policy), "needs the right to delete pods")
	must(t, tenant.Create(t.Context(), kit.Service("web", "app=web")))
	ns.Create(kit.Pod("bare", "app=bare"), kit.Service("bare", "app=bare", kit.Annotation(kit.CreationPolicy, "Never")))

	t.Log("The command line knows")
	wantOutput(t, r.User, "status -o json -n "+ns.Name, `"optIn": true`, "NamespaceExcluded", "has not joined")
	wantOutput(t, r.User, "plan -n "+ns.Name, "No changes.", "in namespaces labelled "+kit.Enabled+"=true")
	awaitFinding(t, r.User, "marks", "OK", "(0)")
	awaitHealthy(t, r)
	binary, err := r.Product()
	must(t, err)
	manifest := fmt.Sprintf("{apiVersion: v1, kind: Namespace, metadata: {name: %s, labels: {%s: 'true'}}}", ns.Name, kit.Enabled)
	if out, _ := servicepods(t.Context(), r.User, "plan", "--opt-in=false", "-o=json", "-n", ns.Name); !strings.Contains(out.Stdout, `"pod": "bare"`) {
		t.Errorf("plan does not list the pod that joining would expose:\n%s%s", out.Stdout, out.Stderr)
	}
	viewer := ns.User("viewer", rbacv1.PolicyRule{APIGroups: []string{"*"}, Resources: []string{"*"}, Verbs: []string{"get", "list"}})
	out, _ := viewer.Exec(t.Context(), manifest, binary, "plan", "--opt-in", "-f", "-")
	if !strings.Contains(out.Stdout, "Would enroll 2 Services") || !strings.Contains(out.Stderr, "admission would refuse this from you: labelling") {
		t.Errorf("plan for the label:\n%s%s", out.Stdout, out.Stderr)
	}
	blind := ns.User("blind", kit.Rule("services", "list"), kit.Rule("pods", "list"))
	wantOutput(t, blind, "status --opt-in -o json -n "+ns.Name, "going on as if namespace "+ns.Name+" were", "Enroll")
	wantNoTraces(t, ns)

	t.Log("Joining needs the right to delete pods")
	const refusal = "labelling an existing namespace"
	wantError(t, user.Client.Patch(t.Context(), ns.Object(), labelled("true")), refusal)
	wantError(t, user.Client.Status().Patch(t.Context(), ns.Object(), labelled("true")), refusal)
	whole := ns.Object()
	joined(&whole.ObjectMeta)
	wantError(t, user.Client.SubResource("finalize").Update(t.Context(), whole), refusal)
	var warnings []string
	must(t, user.Client.Patch(cluster.WithWarnings(t.Context(), &warnings), ns.Object(), labelled("True")))
	if len(warnings) != 1 || !strings.Contains(warnings[0], `does not opt in unless its value is exactly "true"`) {
		t.Errorf("the warnings of a near miss are %q", warnings)
	}
	must(t, r.Grant(t.Context(), user.Name, ns.Name, kit.Rule("pods", "delete")))
	must(t, user.Client.Patch(t.Context(), ns.Object(), labelled("true")))
	ns.AwaitOurPod("web")
	r.awaitAdmission(t, ns, true)

	t.Log("A new namespace needs nothing")
	must(t, r.Grant(t.Context(), user.Name, "", kit.Rule("namespaces", "create")))
	fresh := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "join-"}}
	joined(&fresh.ObjectMeta)
	must(t, user.Client.Create(t.Context(), fresh, client.DryRunAll))

	t.Log("doctor finds a label that does nothing, and a flag that admission does not know of")
	unlisted := r.Namespace(t, joined)
	awaitFinding(t, r.User, "namespaces", "Warning", "has no effect on")
	r.awaitAdmission(t, unlisted, false)
	r.prefixed(t, "join-later-")
	r.reconfigure(t, "optIn=false")
	r.home.Kubectl("", "patch", "deployment", fullname, "--type=json", "--patch", `[{"op":"add","path":"/spec/template/spec/containers/0/args/-","value":"--opt-in"}]`)
	awaitFinding(t, r.User, "namespaces", "Failed", "have not joined")
	awaitFinding(t, r.User, "guard", "Failed", "has optIn false")
}

func TestDoctorBeforeAnyNamespaceHasJoined(t *testing.T) {
	r := newRelease(t).install(t)
	must(t, r.helmUpgrade(t, "--force-conflicts", "--set=optIn=true"))
	awaitFinding(t, r.User, "webhook", "Warning", "kubectl label namespace NAME "+kit.Enabled+"=true")
}

func TestPatterns(t *testing.T) {
	r := newRelease(t).install(t)
	chosen, excluded, unlisted := r.prefixed(t, "pr-"), r.prefixed(t, "pr-keep-"), r.prefixed(t, "a-pr-")
	r.reconfigure(t, r.covering("pr-*", r.home.Name+"*", "kube-*"), "excludeNamespaces={pr-keep*,kube-*}")
	replica := r.StartController(t, cluster.ControllerOptions{})
	r.awaitAdmission(t, r.apps, true)

	for _, ns := range []*kit.Namespace{chosen, excluded, unlisted, r.home} {
		covered := ns == chosen
		r.awaitAdmission(t, ns, covered)
		ns.Create(kit.Service("web", "app=web"), kit.Service("held", "app=held", kit.Annotation(kit.Restricted, "true")))
		tenant := client.NewDryRunClient(client.NewNamespacedClient(ns.User("tenant", kit.Rule("services"), kit.Rule("namespaces")).Client, ns.Name))
		policy := client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"annotations":{"`+kit.DeletionPolicy+`":"All"}}}`))
		kit.Eventually(t, "each policy of the guard to go by the patterns in "+ns.Name, func() error {
			refusals := []error{
				tenant.Patch(t.Context(), kit.Service("web", ""), policy),
				tenant.Patch(t.Context(), ns.Object(), policy),
				tenant.Delete(t.Context(), kit.Service("held", ""), client.PropagationPolicy(metav1.DeletePropagationOrphan)),
			}
			if slices.ContainsFunc(refusals, func(err error) bool { return (err != nil) != covered }) {
				return fmt.Errorf("the refusals are %v", refusals)
			}
			return nil
		})
		ns.Delete(kit.Service("held", ""))
	}
	chosen.AwaitOurPod("web")
	kit.Eventually(t, "the controller to be idle", func() error { return replica.Idle(t.Context()) })
	for _, ns := range []*kit.Namespace{excluded, unlisted, r.home} {
		wantNoTraces(t, ns)
		wantOutput(t, r.User, "status -o json -n "+ns.Name, "NamespaceExcluded")
		wantOutput(t, r.User, "plan -n "+ns.Name, "No changes.")
	}
	awaitFinding(t, r.User, "namespaces", "OK", "acts in "+r.apps.Name+", "+chosen.Name+", pr-probe ")

	t.Log("A write is needed in the namespaces that a pattern matches, and in no namespace of its name")
	must(t, replica.Stop())
	account := r.account(fullname)
	r.revoke(t, "delete", "pods")
	for _, name := range []string{r.apps.Name, "pr-probe"} { // the second is Adopt's
		must(t, r.Grant(t.Context(), account, name, kit.Rule("pods", "delete")))
	}
	awaitFinding(t, r.User, "rights", "Failed", "delete pods in namespace "+chosen.Name)
	must(t, r.Grant(t.Context(), account, chosen.Name, kit.Rule("pods", "delete")))
	awaitFinding(t, r.User, "rights", "OK")
}
