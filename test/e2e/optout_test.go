package e2e

import (
	"encoding/json"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/test/kit"
)

func TestOptedOutFromTheStart(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ namespace, service []kit.Option }{
		"Service":                    {service: []kit.Option{optedOut}},
		"Namespace":                  {namespace: []kit.Option{optedOut}},
		"Namespace and Service true": {[]kit.Option{optedOut}, []kit.Option{kit.Label(kit.Enabled, "true")}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ns := env.Namespace(t, c.namespace...)
			pod := kit.Pod("old", "app=old")
			ns.Create(pod)
			admin(t, ns).create(kit.Service("web", "app=old", c.service...)).marked(marks{}).silent()
			admin(t, ns).setSelector("web", "app=new").marked(marks{}).silent()
			ns.Settle()
			must(t, untouched(ns, "web"))
			ns.AssertKept(pod)
		})
	}
}

func TestOptingOutAndIn(t *testing.T) {
	t.Parallel()
	for name, targets := range map[string]func(*kit.Namespace) []client.Object{
		"Service":   func(*kit.Namespace) []client.Object { return []client.Object{named("idle"), named("busy")} },
		"Namespace": func(ns *kit.Namespace) []client.Object { return []client.Object{ns.Object()} },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ns := env.Namespace(t)
			theirs := kit.Pod("theirs", "app=busy")
			ns.Create(theirs, kit.Service("idle", "app=idle"), kit.Service("busy", "app=busy", held, deletion("All")))
			ns.AwaitBacked("idle", backed, "Placeholder")
			ns.AwaitBacked("busy", backed, "ExistingPods")

			for _, target := range targets(ns) {
				admin(t, ns).patchObject(target, optOut).accepted()
			}
			awaitUntouched(t, ns, "idle")
			awaitUntouched(t, ns, "busy")
			ns.AssertKept(theirs)
			busy := admin(t, ns).patch("busy", unrelatedWrite).marked(marks{}).service
			assertEqual(t, "others' finalizers", busy.Finalizers, []string{holdFinalizer})
			assertEqual(t, "the user's own annotation", busy.Annotations[kit.DeletionPolicy], "All")

			for _, target := range targets(ns) {
				admin(t, ns).patchObject(target, optIn).accepted()
			}
			ns.AwaitOurPod("idle")
			ns.AwaitSelector("busy")
			ns.AssertKept(theirs)
		})
	}
}

func TestOptingOutWithANewSelectorDeletesNothing(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	pod := kit.Pod("old", "app=old")
	ns.Create(pod, kit.Service("web", "app=old"))
	ns.Patch(named("web"), `{"metadata":{"labels":{"`+kit.Enabled+`":"false"}},"spec":{"selector":{"app":"new"}}}`)
	awaitUntouched(t, ns, "web")
	admin(t, ns).patch("web", optIn).marked(enrolled("app=new"))
	ns.AwaitOurPod("web")
	ns.AssertKept(pod)
}

func TestOptingInWithANewSelectorDeletesNothing(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	pod := kit.Pod("old", "app=old")
	ns.Create(pod, kit.Service("web", "app=old", optedOut))
	admin(t, ns).patch("web", merge(`{"metadata":{"labels":null},"spec":{"selector":{"app":"new"}}}`)).marked(enrolled("app=new"))
	ns.AwaitOurPod("web")
	ns.AssertKept(pod)
}

func TestNearMissesOfOptingOut(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	for name, value := range map[string]string{"capital": "False", "word": "no", "digit": "0", "empty": ""} {
		label := kit.Label(kit.Enabled, value)
		admin(t, ns).create(kit.Service(name, "app="+name, label)).marked(enrolled("app="+name)).warned(kit.Enabled, "false")
		ns.AwaitEvent(name, "Warning InvalidValue", kit.Enabled)
	}
	admin(t, ns).create(kit.Service("plain", "app=plain", kit.Label(kit.Enabled, "true"))).accepted()

	admin(t, ns).patchObject(ns.Object(), merge(`{"metadata":{"labels":{%q:"False"}}}`, kit.Enabled)).warned(kit.Enabled, `"false"`)
	admin(t, ns).create(kit.Service("later", "app=later")).marked(enrolled("app=later"))
	ns.AwaitOurPod("later")
}

func TestSystemNamespacesAreLeftOut(t *testing.T) {
	t.Parallel()
	certManager := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "cert-manager"}}
	must(t, client.IgnoreAlreadyExists(env.Client.Create(t.Context(), certManager)))
	var services []*corev1.Service
	for _, namespace := range []string{"kube-system", "kube-public", "kube-node-lease", "cert-manager", env.Installation.Namespace} {
		s := kit.Service("", "app=left-out")
		s.Namespace, s.GenerateName = namespace, "left-out-"
		must(t, env.Client.Create(t.Context(), s))
		services = append(services, s)
	}
	env.Namespace(t).Settle()
	for _, s := range services {
		var now corev1.Service
		must(t, env.Client.Get(t.Context(), client.ObjectKeyFromObject(s), &now))
		assertEqual(t, "marks in "+s.Namespace, marksOf(&now), marks{})
		assertEqual(t, "version in "+s.Namespace, now.ResourceVersion, s.ResourceVersion)
	}
	var pods corev1.PodList
	must(t, env.Client.List(t.Context(), &pods, client.MatchingLabels{"app": "left-out"}))
	assertEqual(t, "pods", kit.Names(pods.Items), nil)
}

func TestReplacingAndCopyingInAnOptedOutNamespace(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	author, pod := editor(t, ns), kit.Pod("pod", "app=web")
	ns.Create(pod)
	author.create(kit.Service("web", "app=web")).marked(restricted("app=web"))
	export := func(name string, opts ...kit.Option) *corev1.Service {
		s := kit.Service(name, "app=edited", append(opts, kit.Annotation(kit.OriginalSelector, "app=web"))...)
		s.Finalizers = []string{kit.Finalizer}
		return s
	}
	asRestricted := kit.Annotation(kit.Restricted, "true")
	// The webhook drops the stale annotation from a Service that has itself opted out.
	assertEqual(t, kit.OriginalSelector, marksOf(author.create(export("own-label", optedOut)).accepted().service).Original, "")

	admin(t, ns).patchObject(ns.Object(), optOut).accepted()
	awaitReleased(t, ns, "web")
	kit.Eventually(t, "admission to see the opt-out", func() error {
		return differs(marksOf(author.dryRun().create(kit.Service("probe", "app=probe")).service), marks{})
	})
	author.replace(kit.Service("web", "app=web")).marked(marks{}).silent()

	admin(t, ns).create(export("created")).silent()
	admin(t, ns).create(export("labelled", optedOut)).silent()
	ns.Create(kit.Service("replaced", "app=other"))
	admin(t, ns).replace(export("replaced")).silent()
	applied, err := json.Marshal(export("applied"))
	must(t, err)
	ns.Kubectl(string(applied), "apply", "--filename=-")
	author.create(export("authors", asRestricted)).silent()
	author.create(export("forged")).refused("right to delete pods", "leave the annotation out")

	for _, name := range []string{"created", "labelled", "replaced", "applied"} {
		awaitUntouched(t, ns, name)
	}
	awaitReleased(t, ns, "authors")
	admin(t, ns).patchObject(ns.Object(), optIn).accepted()
	assertEqual(t, "marks", marksOf(ns.AwaitSelector("authors")), restricted("app=edited"))
	ns.AssertKept(pod)
}
