package e2e

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/test/cluster"
	"servicepods.io/servicepods/test/kit"
)

// awaitPreview repeats a dry run until the cache that serves previews has caught up.
func awaitPreview(t *testing.T, dryRun func() answer, parts ...string) answer {
	t.Helper()
	var a answer
	kit.Eventually(t, "a preview", func() error {
		a = dryRun().accepted()
		return kit.Lacking(a.text(), parts...)
	})
	return a
}

// mixedPods puts two bare pods, a kept one and a Deployment's behind the Service "web".
func mixedPods(ns *kit.Namespace) (deployed *corev1.Pod) {
	deployed = deploy(ns, "shop", "app=web,kind=deployed")
	ns.Create(kit.Pod("bare-1", "app=web"), kit.Pod("bare-2", "app=web"), kit.Pod("kept", "app=web", kit.Annotation(kit.Keep, "true")),
		kit.Service("web", "app=web"))
	return deployed
}

func TestWhatWasPreviewedHappens(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		request func(requester) answer
		creates bool
	}{
		"change": {func(r requester) answer { return r.setSelector("web", "app=next") }, true},
		"delete": {func(r requester) answer { return r.delete("web") }, false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ns := env.Namespace(t)
			deployed := mixedPods(ns)
			ns.AwaitBacked("web", backed, "ExistingPods")
			preview := awaitPreview(t, func() answer { return c.request(admin(t, ns).dryRun()) },
				"would delete 2 pods (bare-1, bare-2)", "keeps 1 owned by ReplicaSet "+deployed.OwnerReferences[0].Name, "keeps 1 marked "+kit.Keep)
			assertEqual(t, "announces a pod", strings.Contains(preview.text(), "would create a placeholder pod"), c.creates)

			// The shorter words may be packed into fewer warnings.
			clauses := strings.NewReplacer("\nservicepods: web: ", "; ", "would delete", "deletes", "would create", "creates")
			happened := c.request(admin(t, ns)).accepted().text()
			assertEqual(t, "the real request says would", strings.Contains(happened, "would"), false)
			assertEqual(t, "the real request's warnings", clauses.Replace(happened), clauses.Replace(preview.text()))
			if c.creates {
				ns.AwaitSelector("web")
				ns.AwaitOurPod("web")
			} else {
				ns.AwaitGone(named("web"))
			}
			assertEqual(t, "pods left", kit.Names(ns.Pods("app=web")), []string{"kept", deployed.Name})
		})
	}
}

func TestPreviewsInKubectl(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	create := func(selector string) func() answer {
		return func() answer { return admin(t, ns).dryRun().create(kit.Service("new", selector)) }
	}
	threePods(ns)
	ns.Create(kit.Budget("guarding", "app=guarded"))
	awaitPreview(t, create("app=idle"), "would create a placeholder pod")
	awaitPreview(t, create("app=b"), "would create no pod", "other pods")
	awaitPreview(t, create("app=guarded"), "would create no pod", "PodDisruptionBudget guarding")

	must(t, kit.Lacking(ns.Kubectl("", "delete", "service", "web", "--dry-run=server").Stderr, "Warning: servicepods", "would delete 1 pod (a)"))
	awaitPreview(t, func() answer { return admin(t, ns).dryRun().patch("web", toExternalName) }, "would delete 1 pod (a)")
	if out := ns.Kubectl("", "delete", "service", "web", "--cascade=orphan", "--dry-run=server"); strings.Contains(out.Stderr, "would delete") {
		t.Errorf("the preview of --cascade=orphan is %q", out.Stderr)
	}
}

func TestNoPreviewWhenThereIsNothingToSay(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t, creation("Never"))
	user := admin(t, ns)
	ns.Create(kit.Pod("pod", "app=other"))
	user.create(kit.Service("web", "app=web")).silent()
	user.create(kit.Service("wants-a-pod", "app=idle", creation("IfNoPods"))).silent()
	user.create(kit.Service("opted-out", "app=other", optedOut)).silent()
	user.patch("web", unrelatedWrite).silent()
	user.setSelector("web", "app=next").silent()
	user.delete("web").silent()
	user.delete("opted-out").silent()
}

func TestPreviewsNameNoPodWithoutRights(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	mixedPods(ns)
	ns.Create(kit.Deployment("shop-idle", "app=zero", 0))
	user := editor(t, ns).dryRun()
	for _, a := range []answer{
		awaitPreview(t, func() answer { return user.delete("web") }, "would delete 2 pods", "keeps 1 owned"),
		// The change restricts the Service, so it deletes nothing.
		awaitPreview(t, func() answer { return user.setSelector("web", "app=next") }, "keeps 3", "restricted"),
		awaitPreview(t, func() answer { return user.create(kit.Service("new", "app=web")) }, "would create no pod"),
		awaitPreview(t, func() answer { return user.create(kit.Service("new", "app=zero")) }, "would create no pod"),
	} {
		for _, name := range []string{"bare-", "kept", "shop"} {
			if strings.Contains(a.text(), name) {
				t.Errorf("%q names %s", a.text(), name)
			}
		}
	}
}

func TestAPreviewOfManyPodsIsShort(t *testing.T) {
	t.Parallel()
	const workers, each, owners = 8, 125, 20
	ns := env.Namespace(t)
	create := func(name string, opts ...kit.Option) {
		pod := kit.Pod(name, "app=web", opts...)
		pod.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "test.servicepods.io/idle"}} // no work for the node
		if err := ns.Client.Create(t.Context(), pod); err != nil {
			t.Error(err)
		}
	}
	long := strings.Repeat("-long", 48)
	var creating sync.WaitGroup
	for worker := range workers {
		creating.Go(func() {
			for i := range each {
				create(fmt.Sprintf("checkout-frontend-preview-4821-%d-%d", worker, i))
			}
		})
	}
	for i := range owners {
		create(fmt.Sprint("owned-", i), ownedBy(newOwner(ns, fmt.Sprint(i, long)), true))
	}
	creating.Wait()
	ns.Create(kit.Service("web", "app=web"))

	a := awaitPreview(t, func() answer { return admin(t, ns).dryRun().delete("web") }, "would delete 1000 pods (checkout-", " more)", "keeps")
	if len(a.warnings) > 5 {
		t.Errorf("%d warnings: %q", len(a.warnings), a.warnings)
	}
	for _, warning := range a.warnings {
		if len(warning) > 256 { // the API server may cut a longer one
			t.Errorf("a warning of %d bytes: %q", len(warning), warning)
		}
	}
}

// routeWebhook sends every webhook call to a loopback port until the test ends.
func routeWebhook(t *testing.T, port int) {
	t.Helper()
	var config admissionv1.MutatingWebhookConfiguration
	must(t, env.Client.Get(t.Context(), client.ObjectKey{Name: env.Installation.Name}, &config))
	must(t, env.Installation.RouteWebhook(t.Context(), port))
	t.Cleanup(func() {
		ctx := context.WithoutCancel(t.Context())
		must(t, env.Installation.RouteWebhook(ctx, int(*config.Webhooks[0].ClientConfig.Service.Port)))
		must(t, env.Controller.AwaitReady(ctx))
	})
}

func TestAFollowerServesPreviews(t *testing.T) {
	ns := env.Namespace(t)
	threePods(ns) // the other replica has acted, so it leads
	follower := env.StartController(t, cluster.ControllerOptions{Args: quick})
	routeWebhook(t, follower.WebhookPort)

	kit.Eventually(t, "a preview from the follower", func() error {
		before := webhookCalls(t, env.Controller)
		a := admin(t, ns).dryRun().delete("web").accepted()
		if webhookCalls(t, env.Controller) != before {
			return fmt.Errorf("the leader answered %q", a.warnings)
		}
		return kit.Lacking(a.text(), "would delete 1 pod (a)")
	})
	metrics := scrape(t, follower)
	assertEqual(t, "the follower leads", metrics.Sum("leader_election_master_status"), 0)
	assertEqual(t, "Services that the follower counts", metrics.Sum("servicepods_services"), 0)

	// Stopped here, so that the route back is checked against the leader alone.
	must(t, follower.Stop())
}
