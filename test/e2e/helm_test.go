package e2e

import (
	"strings"
	"testing"

	"servicepods.io/servicepods/test/cluster"
	"servicepods.io/servicepods/test/kit"
)

// installShop installs a chart of these templates and the Service "web".
func installShop(t *testing.T, ns *kit.Namespace, templates map[string]any) {
	t.Helper()
	files := map[string]any{
		"Chart.yaml":             map[string]string{"apiVersion": "v2", "name": "shop", "version": "1.0.0"},
		"templates/service.yaml": kit.Service("web", "app=web"),
	}
	for name, object := range templates {
		files["templates/"+name+".yaml"] = object
	}
	runHelm(t, ns, "install", "shop", folderOf(t, files))
	ns.AwaitBacked("web", backed, "ExistingPods")
}

func TestHelmKeepsWhatItWasToldTo(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	installShop(t, ns, map[string]any{"pod": kit.Pod("kept", "app=web", kit.Annotation("helm.sh/resource-policy", "keep"))})
	ns.Create(kit.Pod("stray", "app=web"))
	runHelm(t, ns, "uninstall", "shop")
	ns.AwaitGone(named("web"))
	assertEqual(t, "pods left", kit.Names(ns.Pods("")), []string{"kept"})
}

// As in helm/helm 3673. The hook's pod comes just after the Service's deletion, so
// a hook from the install shows that it is the mark, and not the time, that spares it.
func TestHelmsHooksStay(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	hook := func(when string) any {
		return kit.Pod(when, "app=web", kit.Annotation("helm.sh/hook", when), kit.Simulate(cluster.Succeeded))
	}
	installShop(t, ns, map[string]any{"pod": kit.Pod("app", "app=web"), "before": hook("post-install"), "after": hook("post-delete")})
	runHelm(t, ns, "uninstall", "shop")
	ns.AwaitGone(named("web"))
	assertEqual(t, "pods left", kit.Names(ns.Pods("")), []string{"post-delete", "post-install"})
}

func TestUninstallingAnOrdinaryChartIsSilent(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	installShop(t, ns, map[string]any{"deployment": kit.Deployment("web", "app=web", 1)})
	awaitNoPodFor(t, ns, "web")
	awaitPreview(t, func() answer { return admin(t, ns).dryRun().delete("web") }, "web: keeps 1 owned")
	if out := runHelm(t, ns, "uninstall", "shop"); strings.Contains(out.Stdout+out.Stderr, "servicepods") {
		t.Errorf("helm printed %q and %q", out.Stdout, out.Stderr)
	}
	ns.AwaitGone(named("web"))
}
