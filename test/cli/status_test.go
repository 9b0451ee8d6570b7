package cli

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"servicepods.io/servicepods/test/kit"
)

func TestStatus(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t, kit.Annotation(kit.CreationPolicy, "IfNoPods"))
	owned := kit.Pod("owned", "app=web")
	owned.OwnerReferences = []metav1.OwnerReference{{APIVersion: "example.com/v1", Kind: "Job\x1b[2J", Name: "a\nb", UID: "1"}}
	ns.Create(kit.Pod("bare", "app=web"), owned, kit.Service("web", "app=web", kit.Label("test", ns.Name)),
		kit.Service("idle", "app=idle"), kit.Service("out", "app=out", kit.Label(kit.Enabled, "false")))
	ns.AwaitBacked("idle", metav1.ConditionTrue, "Placeholder")
	pods := ns.AwaitReadyPods("app=web", 2)
	ns.Settle()

	kit.WantText(t, run(t, env.User, 0, "", "status", "-n", ns.Name).Stdout,
		"NAME STATE CAUSE idle NoPods no pod or workload matches the selector; only a placeholder answers "+
			"out LeftOut the Service has opted out web Serving 2 pods are ready")

	wide := run(t, env.User, 0, "", "status", "-A", "-l", "test="+ns.Name, "-o", "wide").Stdout
	kit.WantText(t, wide, ns.Name+" web app=web <none> IfNoPods (namespace) Unowned (flag) True ExistingPods pods that servicepods did not create are ready")
	if lines := strings.Count(wide, "\n"); lines != 5 {
		t.Errorf("-l left %d lines:\n%s", lines, wide)
	}

	page := run(t, env.User, 0, "", "status", "svc/web", "-n", ns.Name).Stdout
	kit.WantText(t, page, pods[0].Status.PodIP+" http:8080/TCP true "+pods[0].Name+" simulated", "bare Ready <none> deleted", "owned Ready Job [2J a b kept: owned by Job [2J a b")

	ours := ns.AwaitOurPod("idle")
	var got, want map[string]any
	decode(t, run(t, env.User, 0, "", "status", "idle", "-n", ns.Name, "-o", "json").Stdout, &got, nil)
	if err := yaml.Unmarshal([]byte(strings.NewReplacer("NS", ns.Name, "POD", ours.Name, "IP", ours.Status.PodIP).Replace(`
settings: {source: Controller, creationPolicy: IfNoWorkload, deletionPolicy: Unowned, deletionDelay: 0s}
scheduled: []
services:
- {namespace: NS, name: idle, state: NoPods, cause: no pod or workload matches the selector; only a placeholder answers,
   selector: app=idle, backed: true, reason: Placeholder, message: a placeholder pod answers,
   serving: false, diagnosis: {reason: NoPods, message: no pod or workload matches the selector, next: kubectl -n NS get pods --show-labels},
   creationPolicy: {value: IfNoPods, from: namespace}, deletionPolicy: {value: Unowned, from: flag}, deletionDelay: {value: 0s, from: flag},
   endpoints: [{address: IP, ports: "http:8080/TCP", ready: true, pod: POD, node: simulated}],
   pods: [{name: POD, state: Ready, owner: Service idle, createdFor: idle,
           onDelete: {deleted: true, reason: ServiceDeleted, message: the Service was deleted}}]}`)), &want); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}

	kit.WantText(t, run(t, env.User, 1, "", "status", "absent", "-n", ns.Name).Stderr, "there is no Service absent")
	kit.WantText(t, run(t, env.User, 0, "", "status", "-n", ns.Name, "-l", "a=b").Stderr, "No Services in namespace "+ns.Name+" with labels a=b.")

	narrow := ns.User("narrow", kit.Rule("services", "list"), kit.Rule("pods", "list"))
	out := run(t, narrow, 0, "", "status", "-n", ns.Name, "-o", "wide")
	kit.WantText(t, out.Stdout, "web Serving 2 pods are ready", "web app=web <none> IfNoWorkload (flag) Unowned (flag) 1m0s (flag) True ExistingPods")
	kit.WantText(t, out.Stderr, "you may not read Namespaces, EndpointSlices, Deployments, ReplicationControllers, Jobs, CronJobs, ReplicaSets",
		"NetworkPolicies in namespace",
		"you may not list Ingresses in namespace "+ns.Name+": they are left out", "using the defaults")
	kit.WantText(t, run(t, narrow, 1, "", "status", "-n", ns.Name, "--watch").Stderr, "you may not watch services")
}

func TestWorkThatAnOutageLeftPending(t *testing.T) {
	ns := env.Namespace(t)
	ns.Create(kit.Pod("old", "app=old"), kit.Service("web", "app=old"))
	ns.AwaitSelector("web")
	end := env.Outage(t)
	ns.SetSelector("web", "app=new")
	ns.Create(kit.Service("late", "app=late"))

	kit.WantText(t, run(t, env.User, 0, "", "status", "-n", ns.Name, "-o", "wide").Stdout, "late app=late Enroll", "web app=new Advance")
	kit.WantText(t, run(t, env.User, 0, "", "status", "web", "-n", ns.Name).Stdout, "Pending: the selector changes from app=old to app=new", "old Ready")
	// A change is not charged with what would happen anyway.
	plan(t, env.User, ns, manifests(t, kit.Pod("unrelated", "app=none"))).expect(t)
	f := plan(t, env.User, ns, "")
	f.expect(t, "late Enroll", "late Create app=late", "web Advance", "web Delete old SelectorChanged", "web Create app=new")
	f.comesTrue(t, ns, end)
}

func TestStatusAgreesOnABlockedWorkload(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	refused := kit.Deployment("web", "app=web", 1)
	refused.Spec.Template.Spec.PriorityClassName = "absent"
	ns.Create(refused, kit.Service("web", "app=web", kit.Annotation(kit.CreationPolicy, "IfNoPods")))
	ns.AwaitBacked("web", metav1.ConditionFalse, "WorkloadBlocked", "its events say why")

	narrow := ns.User("narrow", kit.Rule("services", "list"), kit.Rule("pods", "list"))
	kit.WantText(t, run(t, env.User, 0, "", "status", "web", "-n", ns.Name, "-o", "wide").Stdout, "Backed: False Reason: WorkloadBlocked:")
	kit.WantText(t, run(t, narrow, 0, "", "status", "web", "-n", ns.Name, "-o", "wide").Stdout, "Backed: False Reason: WorkloadBlocked:", "its events say why")
}
