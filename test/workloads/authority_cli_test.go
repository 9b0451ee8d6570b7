package workloads

import (
	"encoding/json"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"

	"servicepods.io/servicepods/test/kit"
)

func TestPlanWarnsOfTheMissingRightToScale(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	binary, err := env.Product()
	must(t, err)
	manifest, err := json.Marshal(kit.Service("web", "app=web", kit.Annotation(kit.CreationPolicy, "OnDemand")))
	must(t, err)
	user := ns.User("developer", kit.Rule("services"), kit.Rule("pods"))
	// Both kinds are needed, and the API server must agree at each step.
	for _, step := range []struct {
		granted string
		refused bool
	}{{"replicasets", true}, {"deployments", true}, {"statefulsets", false}} {
		must(t, env.Grant(t.Context(), user.Name, ns.Name, rightToScale(step.granted)))
		out, err := user.Exec(t.Context(), string(manifest), binary, "plan", "--namespace="+ns.Name, "--filename=-")
		if out.ExitCode != 1 { // there would be changes
			t.Fatalf("plan exits with %d: %v", out.ExitCode, err)
		}
		warned := strings.Contains(out.Stderr, "would refuse this from you: setting the policy OnDemand or ScaleDown needs the right to scale workloads")
		_, refusal := user.KubectlInput(t.Context(), string(manifest), "create", "--namespace="+ns.Name, "--dry-run=server", "--filename=-")
		if warned != step.refused || (refusal != nil) != step.refused {
			t.Errorf("with %s/scale, plan prints %q, and the API server answers %v", step.granted, out.Stderr, refusal)
		}
	}
}

func rightToScale(resource string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{APIGroups: []string{"apps"}, Resources: []string{resource + "/scale"}, Verbs: []string{"patch"}}
}

func TestTheCommandLineKnowsWhetherScalingIsOn(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	binary, err := env.Product()
	must(t, err)
	for _, command := range []string{"plan", "status"} {
		for flag, want := range map[string]bool{"--selector=": true, "--scale-workloads=false": false} {
			out, err := env.Exec(t.Context(), "", binary, command, "--namespace="+ns.Name, "--output=json", flag)
			must(t, err)
			var report struct{ Settings map[string]json.RawMessage }
			must(t, json.Unmarshal([]byte(out.Stdout), &report))
			if got := string(report.Settings["scaleWorkloads"]); got != map[bool]string{true: "true"}[want] {
				t.Errorf("%s %s has scaleWorkloads %q, want it on: %t", command, flag, got, want)
			}
		}
	}
}

func TestPlanAssumesScalingWhereItCannotKnow(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	binary, err := env.Product()
	must(t, err)
	ns.Create(kit.Deployment("web", "app=web", 1), kit.Service("web", "app=web", kit.Annotation(kit.DeletionPolicy, "ScaleDown")))
	user := ns.User("developer", rbacv1.PolicyRule{APIGroups: []string{"*"}, Resources: []string{"*"}, Verbs: []string{"*"}})
	for flag, assumed := range map[string]bool{"--selector=": true, "--scale-workloads=false": false} {
		out, err := user.Exec(t.Context(), "", binary, "plan", "--namespace="+ns.Name, "--output=json", "--delete=web", flag)
		if strings.Contains(out.Stderr, "going on as if it did") != assumed || strings.Contains(out.Stdout, `"workload":`) != assumed {
			t.Errorf("with %s, plan ends with %v and prints:\n%s", flag, err, out.Stdout)
		}
	}
}
