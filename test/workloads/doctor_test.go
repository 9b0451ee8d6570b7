package workloads

import (
	"fmt"
	"strings"
	"testing"

	"servicepods.io/servicepods/test/cluster"
	"servicepods.io/servicepods/test/kit"
)

func TestDoctorChecksOneNamespaceWithTheUsersRights(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	ns.Create(server("shop", "app=shop", 1), kit.Service("shop", "app=shop", kit.OnDemand))
	awaitAwake(ns, "shop")
	ns.AwaitReadyPods(kit.Holder+"=true", 1)
	developer, everywhere, flag := ns.UserWithRole("edit"), editorEverywhere(t), "--namespace="+ns.Name

	for user, found := range map[*cluster.User]string{
		env.User:   "Deployment servicepods-system/servicepods has",
		everywhere: "you lack the rights for",
		developer:  "servicepods is installed",
	} {
		out := run(t, user, 0, "doctor", flag)
		kit.WantText(t, out.Stdout, found, "in namespace "+ns.Name+" came back with our marks", "has them (1)")
		if out.Stderr != "" || strings.Contains(out.Stdout, "Warning") || strings.Contains(out.Stdout, "forbidden") {
			t.Errorf("%s gets noise:\n%s%s", user.Name, out.Stdout, out.Stderr)
		}
	}
	kit.WantText(t, run(t, developer, 1, "doctor").Stderr, "name it with --namespace")
	kit.WantText(t, run(t, developer, 1, "doctor", "--namespace=default").Stdout, "forbidden")
	kit.WantText(t, run(t, env.User, 1, "doctor", "--namespace=absent").Stdout, `"absent" not found`)
	kit.WantText(t, run(t, env.User, 0, "doctor", "--namespace=kube-system").Stdout, "does not act in kube-system", "excludeNamespaces")

	t.Log("It is awake, so no condition says that it could not wake")
	ns.Create(onlyFromFront())
	for _, user := range []*cluster.User{env.User, developer} {
		out := run(t, user, 0, "doctor", flag)
		kit.WantText(t, out.Stdout, "namespace "+ns.Name+" cannot wake: Service shop:", "NetworkPolicy only-front")
	}
	onlyServices := run(t, ns.User("services", kit.Rule("services")), 0, "doctor", flag).Stdout
	if kit.WantText(t, onlyServices, "servicepods is installed"); strings.Contains(onlyServices, "only-front") {
		t.Errorf("someone with rights on Services only is told:\n%s", onlyServices)
	}

	ns.Patch(ns.Object(), fmt.Sprintf(`{"metadata":{"labels":{%q:"false"}}}`, kit.Enabled))
	kit.WantText(t, run(t, developer, 0, "doctor", flag).Stdout, "has opted out", "kubectl label namespace "+ns.Name)
}
