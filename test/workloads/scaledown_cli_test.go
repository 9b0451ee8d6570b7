package workloads

import (
	"fmt"
	"strings"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/test/cluster"
	"servicepods.io/servicepods/test/kit"
)

// printed runs servicepods in a namespace. plan ends with 1 if it finds changes.
func printed(t *testing.T, ns *kit.Namespace, stdin string, args ...string) string {
	t.Helper()
	binary, err := env.Product()
	must(t, err)
	out, err := env.Exec(t.Context(), stdin, binary, append(args, "-n", ns.Name)...)
	if args[0] != "plan" || out.ExitCode != 1 {
		must(t, err)
	}
	return out.Stdout
}

func TestPlanAndStatusShowScaling(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t, kit.ScalesDown)
	web := kit.Deployment("web", "app=web,role=main", 2)
	ns.Create(web, kit.Deployment("kept", "app=web,role=kept", 1, kit.Annotation(kit.Keep, "true")), kit.Service("front", "app=web"))
	ns.Create(kit.Deployment("api", "app=api", 3), kit.Service("api", "app=api", kit.Annotation(kit.DeletionDelay, "1h")))
	ns.AwaitReadyPods("app=api", 3)

	kit.WantText(t, printed(t, ns, "", "plan", "--delete", "api"), "api ScheduleScaleDown deployment/api", "Would schedule the scale-down of 1 workload.")
	kit.WantText(t, printed(t, ns, "", "status", "api"), "deployment/api scaled to zero after 1h0m0s", "deleted after 1h0m0s")
	kit.WantText(t, printed(t, ns, "", "status", "front"), "deployment/kept not scaled: marked servicepods.io/keep", "deployment/web scaled to zero")
	kit.WantText(t, printed(t, ns, "", "plan"), "2 workloads could be scaled to zero", "deployment/web front")
	kit.WantText(t, printed(t, ns, "", "plan", "--delete", "front"),
		"front ScaleDown deployment/web from 2 to 0", "front Keep deployment/kept marked", "Would scale 1 workload to zero.")
	kit.WantText(t, printed(t, ns, kit.JSON(t, kit.Service("front", "app=next")), "plan", "-f", "-", "-o", "json"),
		`"action": "ScaleDown", "workload": "deployment/web", "replicas": 2, "reason": "SelectorChanged"`)
	ns.AssertCount(web, "2")

	ns.DeleteAndAwait("front")
	ns.DeleteAndAwait("api")
	kit.WantText(t, printed(t, ns, "", "status"), "deployment/web already 2", "deployment/api at 20")
	kit.WantText(t, printed(t, ns, "", "status", "-o", "json"), `"workload": "deployment/web", "replicas": 2 }`)
	kit.WantText(t, printed(t, ns, "", "plan"), "api Pending deployment/api", "No changes. Already scheduled for a scale-down: 1 workload.")
	again := kit.JSON(t, kit.Service("front", "app=web")) + "\n" + kit.JSON(t, kit.Service("api", "app=api"))
	kit.WantText(t, printed(t, ns, again, "plan", "-f", "-"), "front Restore deployment/web from 0 to 2", "api CancelScaleDown deployment/api")
}

func TestAPreviewNamesWorkloadsOnlyToWhoeverMayDeletePods(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t, kit.ScalesDown)
	ns.Create(kit.Deployment("secret", "app=web", 2), kit.Service("web", "app=web"))
	for user, want := range map[*cluster.User]string{
		env.User: "web: would scale Deployment secret to zero",
		ns.User("services-only", kit.Rule("services")): "web: would scale 1 workload to zero",
	} {
		var warnings []string
		kit.Eventually(t, "the preview", func() error {
			warnings = nil
			must(t, user.Client.Delete(cluster.WithWarnings(t.Context(), &warnings), ns.Service("web"), client.DryRunAll))
			if len(warnings) != 1 || !strings.HasSuffix(warnings[0], want) {
				return fmt.Errorf("the warnings are %q", warnings)
			}
			return nil
		})
	}
}

func TestARestrictedServiceScalesNothing(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t, kit.ScalesDown)
	running, down := kit.Deployment("running", "app=running", 1), kit.Deployment("down", "app=down", 1)
	ns.Create(running, down, kit.Service("down", "app=down"))
	ns.DeleteAndAwait("down")

	user := ns.User("services-only", kit.Rule("services"))
	for _, name := range []string{"running", "down"} {
		must(t, client.NewNamespacedClient(user.Client, ns.Name).Create(t.Context(), kit.Service(name, "app="+name)))
	}
	ns.DeleteAndAwait("running")
	ns.Settle()
	ns.AssertCount(running, "1")
	ns.AssertCount(down, "0, was 1")

	ns.Annotate(ns.Service("down"), kit.Restricted, "false")
	ns.AwaitCount(down, "1")
}
