package lifecycle

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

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
	asleep := kit.Deployment("asleep", "app=asleep", 2)
	ns.Create(asleep, kit.Service("asleep", "app=asleep", kit.OnDemand))
	ns.AwaitServing("asleep", metav1.ConditionTrue, "ExistingPods")
	ns.Patch(asleep, `{"spec":{"replicas":0}}`)
	ns.Kubectl("", "wait", "deployment/asleep", `--for=jsonpath={.metadata.annotations.servicepods\.io/last-replicas}=2`, "--timeout=2m")
	holder := ns.AwaitJoined("asleep")
	must(t, replica.Stop())

	out, err := servicepods(t.Context(), r.User, "uninstall", "--dry-run")
	must(t, err)
	for _, line := range []string{holder.Name + ", a holder, and with it its EndpointSlices", "remove our annotations from Deployment " + ns.Name + "/asleep"} {
		if !strings.Contains(out.Stdout, line) {
			t.Errorf("%q is missing from:\n%s", line, out.Stdout)
		}
	}
	ns.AssertKept(holder.Pod, &ns.HolderSlices("asleep")[0])

	atZero := "at zero: Deployment " + ns.Name + "/down. To bring it back: kubectl -n " + ns.Name + " scale deployment/down --replicas=2\n"
	for _, step := range []struct{ flag, cancels, count string }{
		{"--dry-run", "Would cancel the scheduled scale-down of Deployment " + ns.Name + "/slow", "1, scheduled"},
		{"--yes", "Scheduled scale-downs cancelled: 1 of 1", "1"},
	} {
		out, err := servicepods(t.Context(), r.User, "uninstall", step.flag)
		must(t, err)
		if !strings.Contains(out.Stdout, atZero) || !strings.Contains(out.Stdout, "scale deployment/asleep --replicas=2\n") || !strings.Contains(out.Stdout, step.cancels) {
			t.Errorf("uninstall %s printed:\n%s", step.flag, out.Stdout)
		}
		ns.AssertCount(down, "0, was 2")
		ns.AssertCount(scheduled, step.count)
	}
	ns.AwaitGone(holder.Pod)
	ns.AwaitUnjoined("")
	must(t, ns.Client.Get(t.Context(), client.ObjectKeyFromObject(asleep), asleep))
	if _, left := asleep.Annotations[kit.LastReplicas]; left || kit.Count(asleep) != "0" {
		t.Errorf("Deployment asleep has %s replicas, and the annotations %v", kit.Count(asleep), asleep.Annotations)
	}
	// Other tests expect an uninstall to find nothing.
	ns.Delete(down)
}

func TestUninstallWakesWhatSleeps(t *testing.T) {
	r := newRelease(t).install(t, "workloads.enabled=true")
	replica := r.StartController(t, cluster.ControllerOptions{})
	ns := r.apps
	shop, queue, report := kit.Deployment("shop", "app=shop", 2), kit.StatefulSet("queue", "app=queue", 1), kit.CronJob("report")
	ns.Create(shop, queue, report, kit.Service("shop", "app=shop", kit.OnDemand))
	wantOutput(t, r.User, "sleep --namespace="+ns.Name, "deployment/shop is asleep")
	must(t, replica.Stop())
	// It has this if someone once scaled it to zero by hand.
	ns.Annotate(shop, kit.LastReplicas, "3")

	out, err := servicepods(t.Context(), r.User, "uninstall", "--dry-run")
	must(t, err)
	for _, line := range []string{"Deployment %s/shop", "StatefulSet %s/queue", "CronJob %s/report"} {
		if line = "Would wake " + fmt.Sprintf(line, ns.Name); !strings.Contains(out.Stdout, line) || strings.Contains(out.Stdout, "at zero") {
			t.Errorf("want %q, and nothing left at zero, in:\n%s", line, out.Stdout)
		}
	}
	ns.AssertCount(shop, "0, asleep")

	r.uninstall(t)
	for workload, count := range map[client.Object]string{shop: "2", queue: "1", report: "active"} {
		ns.AssertCount(workload, count)
	}
	if left := ns.Kubectl("", "get", "deployments,statefulsets,cronjobs", "--output=jsonpath={.items[*].metadata.annotations}").Stdout; strings.Contains(left, "servicepods.io") {
		t.Errorf("these annotations are left: %s", left)
	}
}
