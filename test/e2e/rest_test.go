package e2e

import (
	"testing"

	"servicepods.io/servicepods/test/cluster"
	"servicepods.io/servicepods/test/kit"
	"servicepods.io/servicepods/test/proxy"
)

func TestARestartAtRestWritesNothing(t *testing.T) {
	ns := env.Namespace(t)
	threePods(ns)
	ns.Create(
		kit.Pod("unready", "app=unready", kit.Simulate(cluster.Unready)), kit.Service("unready", "app=unready"),
		kit.Deployment("zero", "app=zero", 0), kit.Service("zero", "app=zero"),
		kit.Budget("budget", "app=budget"), kit.Service("budget", "app=budget"),
		kit.Service("shared-1", "app=shared"), kit.Service("shared-2", "app=shared"),
		kit.Service("image", "app=image", kit.Annotation(kit.Image, "app.invalid/app:1")),
		pageTemplate("app.invalid/page:1"), kit.Service("template", "app=template", kit.Annotation(kit.PodTemplate, "page")),
		kit.Service("opted-out", "app=a", optedOut), kit.Service("selects-nothing", ""))
	editor(t, ns).create(kit.Service("restricted", "app=b")).accepted()
	ns.Settle()
	for _, service := range []string{"shared-1", "shared-2", "image", "template", "restricted"} {
		ns.AwaitBacked(service, backed, "")
	}
	ns.AwaitReadyPods("app=shared", 2)
	ns.Settle()

	controller, via := runWatched(t)
	must(t, controller.AwaitLog(t.Context(), ns.Name, "Endpoint", `"pod":"a"`))
	ns.Settle()
	assertEqual(t, "writes and lists", requests(via, func(r proxy.Request) bool {
		return r.Namespace == ns.Name && (r.IsWrite() || r.Verb == "list")
	}), nil)
}

func TestUpdatesThatNeedNothingSkipTheWebhook(t *testing.T) {
	ns := env.Namespace(t)
	users := []requester{admin(t, ns), editor(t, ns)}
	ns.Create(kit.Service("web", "app=web"), kit.Service("selects-nothing", ""), kit.Service("opted-out", "app=other", optedOut))
	before := webhookCalls(t, env.Controller)

	for i, user := range users {
		for _, service := range []string{"web", "selects-nothing", "opted-out"} {
			user.patch(service, merge(`{"metadata":{"labels":{"round":"%d"},"annotations":{"round":"%[1]d"}}}`, i)).silent()
			user.patch(service, merge(`{"spec":{"ports":[{"port":%d}]}}`, 81+i)).silent()
			user.patchStatus(service, merge(`{"metadata":{"annotations":{"status":"%d"}}}`, i)).silent()
		}
	}
	ns.AwaitBacked("web", backed, "Placeholder")
	assertEqual(t, "calls for those updates and the reconciler's", webhookCalls(t, env.Controller)-before, 0)

	ns.SetSelector("web", "app=next")
	awaitWebhookCall(t, env.Controller, before)
}

// awaitWebhookCall waits for at least one call. A single patch can make
// several: the API server admits it again when another write came between.
func awaitWebhookCall(t *testing.T, replica *cluster.Controller, before float64) {
	t.Helper()
	kit.Eventually(t, "a call of the webhook", func() error { return differs(webhookCalls(t, replica) > before, true) })
}

func webhookCalls(t *testing.T, replica *cluster.Controller) float64 {
	t.Helper()
	return scrape(t, replica).Sum("controller_runtime_webhook_requests_total")
}
