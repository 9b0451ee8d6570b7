package e2e

import (
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/test/kit"
)

func TestKeepMarks(t *testing.T) {
	t.Parallel()
	const syncOptions, prune = "argocd.argoproj.io/sync-options", "kustomize.toolkit.fluxcd.io/prune"
	ns := env.Namespace(t, deletion("All"))
	var kept []string
	for name, mark := range map[string]kit.Option{
		"our-label":   kit.Label(kit.Keep, "true"),
		"helm-keep":   kit.Annotation("helm.sh/resource-policy", "keep"),
		"helm-hook":   kit.Annotation("helm.sh/hook", "test"),
		"argo-hook":   kit.Annotation("argocd.argoproj.io/hook", "PostSync"),
		"argo-delete": kit.Annotation(syncOptions, "Delete=false"),
		"argo-prune":  kit.Annotation(syncOptions, "Validate=false, Prune=false"),
		"flux":        kit.Annotation(prune, "disabled"),
		"flux-label":  kit.Label(prune, "disabled"),
		"kapp":        kit.Annotation("kapp.k14s.io/delete-strategy", "orphan"),
		"cli-utils":   kit.Annotation("cli-utils.sigs.k8s.io/on-remove", "keep"),
		"config-sync": kit.Annotation("client.lifecycle.config.k8s.io/deletion", "detach"),
	} {
		ns.Create(kit.Pod(name, "app=web", mark))
		kept = append(kept, name)
	}
	ns.Create(
		kit.Pod("our-label-false", "app=web", kit.Label(kit.Keep, "false")),
		kit.Pod("argo-other", "app=web", kit.Annotation(syncOptions, "Validate=false")),
		kit.Pod("flux-enabled", "app=web", kit.Annotation(prune, "enabled")),
		kit.Service("web", "app=web"))
	deleteService(ns, "web")
	assertEqual(t, "pods left", kit.Names(ns.Pods("")), slices.Sorted(slices.Values(kept)))
}

func TestAWorkloadsLabelSparesAPod(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	ns.Create(kit.Pod("bare", "app=web"), kit.Pod("deployment", "app=web,pod-template-hash=7d9"),
		kit.Pod("job", "app=web,batch.kubernetes.io/job-name=train"), kit.Pod("statefulset", "app=web,controller-revision-hash=db-7d9"),
		kit.Service("web", "app=web"))
	deleteService(ns, "web")
	assertEqual(t, "pods left by Unowned", kit.Names(ns.Pods("")), []string{"deployment", "job", "statefulset"})

	ns.Create(kit.Service("all", "app=web", deletion("All")))
	deleteService(ns, "all")
	assertEqual(t, "pods left by All", kit.Names(ns.Pods("")), nil)
}

func TestAStatefulSetsOrphansOutliveAReplacedService(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	set := kit.StatefulSet("db", "app=db", 2)
	ns.Create(set)
	pods := ns.AwaitReadyPods("app=db", 2)
	ns.Create(kit.Service("db", "app=db"))
	ns.Delete(set, client.PropagationPolicy(metav1.DeletePropagationOrphan))
	ns.AwaitGone(set)

	ns.Kubectl(kit.JSON(t, kit.Service("db", "app=db")), "replace", "--force", "-f", "-")
	ns.AssertKept(&pods[0], &pods[1])
	ns.AwaitEvent("db", "PodsSpared", "WorkloadLabel")
}
