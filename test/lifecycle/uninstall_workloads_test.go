package lifecycle

import (
	"strings"
	"testing"

	"servicepods.io/servicepods/test/cluster"
	"servicepods.io/servicepods/test/kit"
)

func TestUninstallLeavesWorkloadsAtZero(t *testing.T) {
	r := newRelease(t).install(t, "workloads.enabled=true")
	replica := r.StartController(t, cluster.ControllerOptions{})
	ns := r.apps
	down, scheduled := kit.Deployment("down", "app=down", 2), kit.Deployment("slow", "app=slow", 1)
	ns.Create(down, scheduled, kit.Service("down", "app=down", kit.ScalesDown), kit.Service("slow", "app=slow", kit.ScalesDown, kit.Annotation(kit.DeletionDelay, "1h")))
	ns.DeleteAndAwait("down")
	ns.DeleteAndAwait("slow")
	must(t, replica.Stop())

	atZero := "at zero: Deployment " + ns.Name + "/down. To bring it back: kubectl -n " + ns.Name + " scale deployment/down --replicas=2\n"
	for _, step := range []struct{ flag, cancels, count string }{
		{"--dry-run", "Would cancel the scheduled scale-down of Deployment " + ns.Name + "/slow", "1, scheduled"},
		{"--yes", "Scheduled scale-downs cancelled: 1 of 1", "1"},
	} {
		out, err := servicepods(t.Context(), r.User, "uninstall", step.flag)
		must(t, err)
		if !strings.Contains(out.Stdout, atZero) || !strings.Contains(out.Stdout, step.cancels) {
			t.Errorf("uninstall %s printed:\n%s", step.flag, out.Stdout)
		}
		ns.AssertCount(down, "0, was 2")
		ns.AssertCount(scheduled, step.count)
	}
	// Other tests expect an uninstall to find nothing.
	ns.Delete(down)
}
