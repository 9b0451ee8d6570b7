package e2e

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"servicepods.io/servicepods/test/cluster"
	"servicepods.io/servicepods/test/kit"
	"servicepods.io/servicepods/test/proxy"
)

// runWatched is runWith through a proxy.
func runWatched(t *testing.T, flags ...string) (*cluster.Controller, *proxy.Proxy) {
	t.Helper()
	via, err := env.NewProxy()
	must(t, err)
	t.Cleanup(via.Close)
	env.Outage(t)
	return env.StartController(t, cluster.ControllerOptions{Args: append(slices.Clone(quick), flags...), Via: via}), via
}

func requests(via *proxy.Proxy, match func(proxy.Request) bool) []string {
	var found []string
	for _, request := range via.Requests() {
		if match(request) {
			found = append(found, request.String())
		}
	}
	return found
}

func TestDryRunFlag(t *testing.T) {
	ns := env.Namespace(t)
	a, b, c := threePods(ns)
	ns.Create(kit.Service("doomed", "app=c"))
	controller, via := runWatched(t, "--dry-run")

	kit.Eventually(t, "the webhook to be called", func() error {
		admin(t, ns).dryRun().create(kit.Service("new", "app=new")).marked(marks{})
		return kit.Lacking(controller.Log(), "Dry run: would admit")
	})
	admin(t, ns).create(kit.Service("new", "app=new")).marked(marks{})
	ns.SetSelector("web", "app=b")
	ns.Delete(named("doomed"))
	must(t, controller.AwaitLog(t.Context(), ns.Name, "would create pod", "app=new"))
	must(t, controller.AwaitLog(t.Context(), ns.Name, "would delete pod", `"pod":"a"`))
	must(t, controller.AwaitLog(t.Context(), ns.Name, "would delete pod", `"pod":"c"`))
	must(t, controller.Stop())

	assertEqual(t, "writes", requests(via, proxy.Request.IsWrite), nil)
	must(t, untouched(ns, "new"))
	ns.AssertKept(a, b, c)
}

func TestPolicyFlags(t *testing.T) {
	runWith(t, "--deletion-policy=All", "--creation-policy=IfNoPods", "--webhook-port=0", "--placeholder-image=app.invalid/other:2")
	ns, careful := env.Namespace(t), env.Namespace(t, deletion("Unowned"), creation("IfNoWorkload"))
	deleted, spared := deploy(ns, "old", "app=old"), deploy(careful, "old", "app=old")
	for _, ns := range []*kit.Namespace{ns, careful} {
		ns.Create(kit.Deployment("new", "app=new", 0))
		admin(t, ns).create(kit.Service("web", "app=old")).marked(marks{}) // there is no webhook
		ns.AwaitSelector("web")
		ns.SetSelector("web", "app=new")
		ns.AwaitSelector("web")
	}
	ns.AwaitGone(deleted)
	assertEqual(t, "image", ns.AwaitOurPod("web").Spec.Containers[0].Image, "app.invalid/other:2")
	careful.AwaitBacked("web", unbacked, "WorkloadExists")
	careful.AssertKept(spared)
}

func TestNamespaceFlags(t *testing.T) {
	chosen, excluded, unlisted := env.Namespace(t), env.Namespace(t), env.Namespace(t)
	for _, ns := range []*kit.Namespace{chosen, excluded, unlisted} {
		threePods(ns)
		ns.Create(kit.Service("idle", "app=idle"))
		ns.AwaitOurPod("idle")
	}
	runWith(t, "--namespaces="+chosen.Name+","+excluded.Name, "--exclude-namespaces="+excluded.Name)

	for _, ns := range []*kit.Namespace{excluded, unlisted} {
		awaitUntouched(t, ns, "web")
		awaitUntouched(t, ns, "idle")
		deleteService(ns, "web")
	}
	deleteService(chosen, "web")
	assertEqual(t, "pods where chosen", kit.Names(chosen.Pods("")), []string{"b", "c", chosen.AwaitOurPod("idle").Name})
	assertEqual(t, "pods where excluded", kit.Names(excluded.Pods("")), []string{"a", "b", "c"})
	assertEqual(t, "pods where not listed", kit.Names(unlisted.Pods("")), []string{"a", "b", "c"})
}

// Only lower bounds are checked, which a slow machine cannot break.
func TestCreateDelayAndRate(t *testing.T) {
	const delay, rate, services = 2 * time.Second, 4, 16
	runWith(t, "--create-delay="+delay.String(), fmt.Sprint("--create-rate=", rate))
	ns := env.Namespace(t)
	assertTakes := func(what string, least time.Duration, work func()) {
		t.Helper()
		start := time.Now()
		work()
		if took := time.Since(start); took < least {
			t.Errorf("%s took %s, want at least %s", what, took, least)
		}
	}

	assertTakes("the first pod", delay, func() {
		ns.Create(kit.Service("web", "app=web"))
		ns.AwaitOurPod("web")
	})
	theirs := kit.Pod("theirs", "app=web")
	ns.Create(theirs)
	awaitNoPodFor(t, ns, "web")
	assertTakes("a pod that is needed again", delay, func() {
		ns.Delete(theirs)
		ns.AwaitOurPod("web")
	})

	// One second's worth may come at once.
	assertTakes("many pods", delay+(services-rate)*time.Second/rate, func() {
		for i := range services {
			ns.Create(kit.Service(fmt.Sprint("many-", i), fmt.Sprint("kind=many,app=", i)))
		}
		kit.Eventually(t, "a pod for each", func() error { return differs(len(ns.Pods("kind=many")), services) })
	})
}

func TestAnInstallersServiceGetsNoPod(t *testing.T) {
	controller := runWith(t, "--create-delay=1h")
	ns := env.Namespace(t)
	ns.Create(kit.Service("web", "app=web"))
	ns.AwaitBacked("web", unbacked, "")
	deploy(ns, "web", "app=web")
	ns.AwaitBacked("web", backed, "ExistingPods")
	assertEqual(t, "pods created", controller.LogLines(ns.Name, "Created pod"), nil)
}
