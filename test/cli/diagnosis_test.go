package cli

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"servicepods.io/servicepods/test/cluster"
	"servicepods.io/servicepods/test/kit"
)

func TestStatusSaysWhyAndWhatToRun(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	ns.Create(kit.Deployment("shop", "app=shop", 0), kit.Service("idle", "app=shop"), kit.Service("typo", "app=shpo"),
		kit.Pod("api-1", "app=api", kit.Simulate(cluster.CrashLoop)), kit.Service("api", "app=api"))
	ns.AwaitServing("idle", metav1.ConditionFalse, "ScaledToZero")
	ns.AwaitServing("typo", metav1.ConditionFalse, "SelectorMismatch")
	ns.AwaitServing("api", metav1.ConditionFalse, "CrashLooping")

	kubectl := "kubectl -n " + ns.Name + " "
	const scale = "scale deployment/shop --replicas=1"
	kit.WantText(t, run(t, env.User, 0, "", "status", "-n", ns.Name).Stdout,
		"api CrashLooping pod api-1 keeps crashing in container app", "idle ScaledToZero Deployment shop is scaled to zero",
		"typo SelectorMismatch the selector has app=shpo; Deployment shop has app=shop",
		"Next: "+kubectl+"logs pod/api-1 -c app --previous "+kubectl+scale+" "+kubectl+"edit service/typo")
	kit.WantText(t, run(t, env.User, 0, "", "status", "idle", "-n", ns.Name).Stdout, "State: ScaledToZero Cause: Deployment shop is scaled to zero Next: "+kubectl+scale)

	// Someone who may not read Deployments is given the controller's diagnosis, not NoPods.
	narrow := ns.User("narrow", kit.Rule("services", "list"), kit.Rule("pods", "list"))
	kit.WantText(t, run(t, narrow, 0, "", "status", "idle", "-n", ns.Name).Stdout, "State: ScaledToZero")

	ns.Kubectl("", strings.Fields(scale)...)
	ns.AwaitServing("idle", metav1.ConditionTrue, "")
	page := run(t, env.User, 0, "", "status", "idle", "-n", ns.Name).Stdout
	if kit.WantText(t, page, "State: Serving"); strings.Contains(page, "Next:") {
		t.Errorf("a Service that is serving has something to mend:\n%s", page)
	}
}

func TestPlanWarnsOfANearMiss(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	ns.Create(kit.Deployment("blue", "app=shop,colour=blue", 1))
	kit.WantText(t, plan(t, env.User, ns, manifests(t, kit.Service("shop", "app=shop,colour=bleu"))).stderr,
		"/shop: SelectorMismatch: the selector has colour=bleu; Deployment blue has colour=blue")
	kit.WantText(t, plan(t, env.User, ns, manifests(t, kit.Service("api", "app=aip"), kit.Deployment("api", "app=api", 1))).stderr,
		"/api: SelectorMismatch: the selector has app=aip; Deployment api has app=api")

	green := manifests(t, kit.Service("green", "app=shop,colour=green"), kit.Deployment("green", "app=shop,colour=green", 0), kit.Service("blue", "app=shop,colour=blue"))
	if warnings := plan(t, env.User, ns, green).stderr; strings.Contains(warnings, "SelectorMismatch") {
		t.Errorf("a false alarm: %s", warnings)
	}
}
