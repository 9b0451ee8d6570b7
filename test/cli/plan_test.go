package cli

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"servicepods.io/servicepods/test/kit"
)

func apply(ns *kit.Namespace, text string) func() {
	return func() { ns.Kubectl(text, "apply", "-f", "-") }
}

func TestPlanASelectorChange(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	ns.Create(kit.Pod("bare", "app=web,v=1"), kit.Pod("pet", "app=web,v=1", kit.Annotation(kit.Keep, "true")), kit.Deployment("d", "app=web,v=1,d=1", 1))
	ns.AwaitReadyPods("app=web", 3)
	first := manifests(t, kit.Service("web", "app=web,v=1"))
	apply(ns, first)()
	plan(t, env.User, ns, first).expect(t, "web None NotNeeded")

	second := manifests(t, kit.Service("web", "app=next"))
	f := plan(t, env.User, ns, second)
	f.expect(t, "web Advance", "web Delete bare SelectorChanged", "web Keep pet Keep", "web Keep "+ns.Pods("d=1")[0].Name+" Owned", "web Create app=next")
	if f.Settings.Source != "Controller" || f.stderr != "" {
		t.Errorf("settings %+v, standard error %q", f.Settings, f.stderr)
	}
	out := run(t, env.User, 1, second, "plan", "-n", ns.Name, "-f", "-")
	kit.WantText(t, out.Stdout, "web Advance the selector changes from app=web,v=1 to app=next", "web Delete bare the selector changed", "Would delete 1 pod, create 1, keep 2.")
	kit.WantText(t, out.Stderr, "Deployment servicepods-system/servicepods")
	f.comesTrue(t, ns, apply(ns, second))
}

func TestPlanJudgesDocumentsTogether(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	ns.Create(kit.Service("waiting", "app=late"))
	placeholder := ns.AwaitOurPod("waiting")

	pod := kit.Deployment("db", "app=db", 1).Spec
	text := manifests(t,
		kit.Service("alone", "app=alone"),
		kit.Service("api", "app=api"), kit.Deployment("api", "app=api", 0),
		kit.Service("eager", "app=eager", kit.Annotation(kit.CreationPolicy, "IfNoPods")), kit.Deployment("eager", "app=eager", 0),
		kit.Service("served", "app=late", kit.Annotation(kit.CreationPolicy, "IfNoPods")), kit.Deployment("late", "app=late", 1),
		kit.Service("db-0", "statefulset.kubernetes.io/pod-name=db-0"),
		&appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{Name: "db"}, Spec: appsv1.StatefulSetSpec{Selector: pod.Selector, Template: pod.Template}},
		kit.Service("bare", "app=bare"), kit.Pod("bare", "app=bare"),
		kit.Service("guarded", "app=guarded"), kit.Budget("guard", "app=guarded"),
		kit.Service("page", "app=page,x=y", kit.Annotation(kit.PodTemplate, "page")),
		&corev1.PodTemplate{ObjectMeta: metav1.ObjectMeta{Name: "page"}, Template: kit.Deployment("page", "from=template", 1).Spec.Template},
		kit.Service("out", "app=out", kit.Label(kit.Enabled, "false")),
		&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "other"}},
	)
	f := plan(t, env.User, ns, text)
	f.expect(t,
		"alone Enroll", "alone Create app=alone",
		"api Enroll", "api None WorkloadExists",
		"eager Enroll", "eager Create app=eager",
		"served Enroll", "served None NotNeeded",
		"waiting Delete "+placeholder.Name+" NotNeeded", "waiting None NotNeeded",
		"db-0 Enroll", "db-0 None NotNeeded",
		"bare Enroll", "bare None NotNeeded",
		"guarded Enroll", "guarded None DisruptionBudget",
		"page Enroll", "page Create app=page,from=template,x=y",
		"out None OptedOut")
	f.comesTrue(t, ns, apply(ns, text))
	if again := plan(t, env.User, ns, text); again.Changes {
		t.Errorf("applying it again would change: %+v", again.Actions)
	}
}

func TestPlanWithItsNamespace(t *testing.T) {
	t.Parallel()
	service := kit.Service("web", "app=web", kit.Label("team", "a"))
	service.Namespace = "yet-to-be"
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "yet-to-be", Annotations: map[string]string{kit.CreationPolicy: "never"}}}

	out := run(t, env.User, 1, manifests(t, service, namespace), "plan", "-f", "-")
	kit.WantText(t, out.Stdout, "yet-to-be web None no pod: the creation policy is Never")
	out = run(t, env.User, 1, manifests(t, service, namespace), "plan", "-f", "-", "-l", "team=a")
	kit.WantText(t, out.Stdout, "yet-to-be web Create a placeholder pod labelled app=web")
	kit.WantText(t, out.Stderr, "namespace yet-to-be does not exist")
	out = run(t, env.User, 2, manifests(t, service), "plan", "-f", "-", "-n", "default")
	kit.WantText(t, out.Stderr, "standard input, document 1 (Service web): its namespace is yet-to-be, but --namespace is default")
}

func TestPlanMergesAsKubectlApplyDoes(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	ns.Create(kit.Pod("old", "app=old,hand=1"))
	apply(ns, manifests(t, kit.Service("web", "app=old", kit.Annotation(kit.CreationPolicy, "Never"))))()
	ns.Patch(ns.Service("web"), `{"metadata": {"annotations": {"`+kit.DeletionPolicy+`": "Created"}}, "spec": {"selector": {"hand": "1"}}}`)
	ns.AwaitSelector("web")

	// The applied annotation goes. The one set by hand stays, and so does the selector's key.
	text := manifests(t, kit.Service("web", "app=new"))
	f := plan(t, env.User, ns, text)
	f.expect(t, "web Advance", "web Keep old PolicyCreated", "web Create app=new,hand=1")
	kit.WantText(t, f.stderr, "kubectl apply leaves hand=1 in the selector")
	f.comesTrue(t, ns, apply(ns, text))
}

func TestPlanADeletion(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	ns.Create(kit.Pod("own", "app=web"), kit.Pod("shared", "app=web,tier=front"),
		kit.Service("web", "app=web"), kit.Service("front", "tier=front"), kit.Service("canary", "app=web,track=canary"))
	ns.AwaitBacked("canary", metav1.ConditionFalse, "SelectedByOtherService")

	plan(t, env.User, ns, "", "--delete=web,front").expect(t,
		"front Release", "front Delete shared ServiceDeleted", "web Release", "web Delete own ServiceDeleted", "canary Create app=web,track=canary")
	plan(t, env.User, ns, "", "--delete=front", "--cascade=orphan").expect(t, "front Release", "front Keep shared Orphaned")
	plan(t, env.User, ns, "", "--delete=front", "--deletion-policy=created").expect(t, "front Release", "front Keep shared PolicyCreated")

	f := plan(t, env.User, ns, "", "--delete", "svc/web")
	f.expect(t, "web Release", "web Delete own ServiceDeleted", "web Keep shared SelectedByOtherService", "canary Create app=web,track=canary")
	f.comesTrue(t, ns, func() { ns.Delete(ns.Service("web")) })
}

func TestPlanAnOptOut(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	ns.Create(kit.Service("web", "app=web"))
	placeholder := ns.AwaitOurPod("web")
	text := manifests(t, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: ns.Name, Labels: map[string]string{kit.Enabled: "false"}}})
	f := plan(t, env.User, ns, text)
	f.expect(t, "web Leave OptedOut", "web Delete "+placeholder.Name+" OptedOut", "web None OptedOut")
	f.comesTrue(t, ns, apply(ns, text))
}

func TestPlanForAUserOfOneNamespace(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	user := ns.User("developer", viewer(kit.Rule("services"))...)
	ns.Create(kit.Pod("bare", "app=web"), kit.Service("web", "app=web"),
		&corev1.PodTemplate{ObjectMeta: metav1.ObjectMeta{Name: "page"}, Template: kit.Deployment("page", "a=b", 1).Spec.Template},
		kit.Service("page", "app=page", kit.Annotation(kit.PodTemplate, "page")))
	ns.AwaitOurPod("page")

	now := plan(t, user, ns, "")
	if now.Changes || now.Settings.Source != "Forbidden" {
		t.Errorf("got %+v", now)
	}
	kit.WantText(t, now.stderr, "you may not list PodTemplates")
	kit.WantText(t, run(t, user, 0, "", "plan", "-n", ns.Name).Stderr, "You may not list Deployments", "using the defaults")
	kit.WantText(t, run(t, user, 2, "", "plan", "-A").Stderr, "listing Services", "forbidden")
	kit.WantText(t, plan(t, user, ns, manifests(t, kit.Service("app", "app=app", kit.Annotation(kit.Image, "nginx")))).stderr,
		"admission would refuse this from you", "the right to create pods")

	text := manifests(t, kit.Service("web", "app=next"))
	plan(t, env.User, ns, text).expect(t, "web Advance", "web Delete bare SelectorChanged", "web Create app=next")
	f := plan(t, user, ns, text)
	f.expect(t, "web Restrict Restricted", "web Advance", "web Keep bare Restricted", "web Create app=next")
	kit.WantText(t, f.stderr, "could delete more: ask with --as")
	f.comesTrue(t, ns, func() {
		if _, err := user.KubectlInput(t.Context(), text, "apply", "-n", ns.Name, "-f", "-"); err != nil {
			t.Fatal(err)
		}
	})

	kit.WantText(t, plan(t, user, ns, "", "--delete", "web", "--cascade=orphan").stderr, "Service web: admission would refuse this from you: orphaning")
	hasty := manifests(t, kit.Service("hasty", "app=hasty", kit.Annotation(kit.DeletionDelay, "1m")))
	kit.WantText(t, plan(t, user, ns, hasty, "--deletion-delay=1h").stderr, "admission would refuse this from you", kit.DeletionDelay)
}

func TestPlanErrorsAreNotChanges(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct {
		stdin string
		args  []string
		want  string
	}{
		{"", []string{"plan", "--bogus"}, "unknown flag: --bogus"},
		{"", []string{"plna"}, `unknown command "plna"`},
		{"", []string{"plan", "-o", "xml"}, "it must be wide, json or yaml"},
		{"", []string{"plan", "web"}, `unexpected argument "web"`},
		{"", []string{"plan", "-f", ""}, "need a value"},
		{"", []string{"plan", "-l", "a in"}, `--selector="a in" is not a label selector`},
		{"", []string{"plan", "--deletion-policy=Some"}, "not one of Created, Unowned, ScaleDown, All"},
		{"", []string{"plan", "--namespaces=A"}, "is not the name of a namespace"},
		{"", []string{"plan", "--delete=pod/web"}, "is not the name of a Service"},
		{"", []string{"plan", "--delete=absent"}, "there is no Service absent in namespace default"},
		{"", []string{"plan", "--context=absent"}, "absent"},
		{"", []string{"plan", "-f", "-"}, "the input holds no objects"},
		{manifests(t, kit.Service("web", "a=b", kit.Annotation(kit.CreationPolicy, "Always"))), []string{"plan", "-f", "-"},
			`document 1 (Service web): servicepods.io/creation-policy must be one of Never,`},
		{manifests(t, kit.Service("web", "a=b", kit.Annotation(kit.Image, "a b"))), []string{"plan", "-f", "-"}, "must be an image reference"},
	} {
		kit.WantText(t, run(t, env.User, 2, tc.stdin, tc.args...).Stderr, tc.want)
	}
}
