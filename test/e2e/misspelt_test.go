package e2e

import (
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/test/kit"
)

func label(key, value string) client.Patch {
	return merge(`{"metadata":{"labels":{%q:%q}}}`, key, value)
}

func TestAMistakenKeyOnAServiceGetsAWarning(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	user := admin(t, ns)
	const misspelt = "servicepods.io/creationPolicy"
	user.create(kit.Service("web", "app=web", kit.Annotation(misspelt, "Never"))).warned("web", misspelt, "write the annotation "+kit.CreationPolicy)
	ns.AwaitEvent("web", "Warning", misspelt, kit.CreationPolicy)
	user.create(kit.Service("selects-nothing", "", kit.Annotation(kit.Enabled, "false"))).marked(marks{}).warned("write the label " + kit.Enabled)

	user.patch("web", label(kit.DeletionPolicy, "Created")).warned("write the annotation " + kit.DeletionPolicy)
	user.patch("web", annotate("service-pods.io/deletion-delay", "1h")).warned("write the annotation " + kit.DeletionDelay)
	user.patch("web", annotate("servicepods.io/wakeIgnore", "/healthz")).warned("write the annotation " + kit.WakeIgnore)
	user.patch("web", annotate(kit.Keep, "true")).warned(kit.Keep, "on a pod")
	a := editor(t, ns).patch("web", label("servicepod.io/enabled", "false")).marked(enrolled("app=web"))
	a.warned("write the label " + kit.Enabled)
	assertEqual(t, "warnings, when all but one of the keys were there before", len(a.warnings), 1)
}

func TestOnlyANewMistakenKeyCallsTheWebhook(t *testing.T) {
	ns := env.Namespace(t)
	user := admin(t, ns)
	ns.Create(kit.Service("web", "app=web", kit.Annotation(kit.Enabled, "false")))
	ns.AwaitBacked("web", backed, "Placeholder")
	before := webhookCalls(t, env.Controller)
	for _, patch := range []client.Patch{
		unrelatedWrite, annotate(kit.Enabled, "true"), annotate(kit.CreationPolicy, "IfNoPods"), annotate(kit.DeletionDelay, "1h"),
		annotate(kit.WakeIgnore, "/healthz"), annotate("service.beta.kubernetes.io/aws-load-balancer-type", "nlb"), label("servicemesh.io/enabled", "true"),
	} {
		user.patch("web", patch).silent()
	}
	assertEqual(t, "calls for those keys", webhookCalls(t, env.Controller)-before, 0)

	user.patch("web", label(kit.Image, "nginx")).warned("write the annotation " + kit.Image)
	awaitWebhookCall(t, env.Controller, before)
}

func TestAMistakenKeyOnANamespaceGetsAWarning(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	write := func(patch client.Patch) answer { return admin(t, ns).patchObject(ns.Object(), patch) }
	write(annotate(kit.Enabled, "false")).warned("annotation "+kit.Enabled+" has no effect", "the label "+kit.Enabled)
	write(label("servicepod.io/enabled", "false")).warned("label servicepod.io/enabled has no effect", "the label "+kit.Enabled)
	write(label(kit.DeletionPolicy, "Created")).warned("label " + kit.DeletionPolicy + " has no effect")
	write(annotate("servicepods.io/creationPolicy", "Never")).warned("creationPolicy has no effect", kit.CreationPolicy)
	write(annotate(kit.Image, "nginx")).warned(kit.Image+" has no effect", "annotate a Service")
	write(label(kit.WakeIgnore, "Pingdom")).warned("label "+kit.WakeIgnore+" has no effect", "and "+kit.WakeIgnore)
	write(annotate("servicepod.io/sleepAfter", "30m")).warned("sleepAfter has no effect", kit.SleepAfter)
	write(unrelatedWrite).silent()
	write(annotate(kit.SleepAfter, "30m")).silent()
	write(annotate(kit.WakeIgnore, "/healthz")).silent()
	write(annotate(kit.DeletionDelay, "1h")).silent()
	write(label("servicemesh.io/enabled", "true")).silent()

	created := ns.Object()
	created.Name, created.Annotations = ns.Name+"-new", map[string]string{kit.Enabled: "false"}
	admin(t, ns).dryRun().create(created).warned("the label " + kit.Enabled)

	ns.Create(kit.Service("web", "app=web"))
	ns.AwaitEvent("web", "Warning", "on the namespace", "write the label "+kit.Enabled)
}
