// Package fresh tests the command line on a cluster that has yet to get servicepods.
package fresh

import (
	"strconv"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"servicepods.io/servicepods/test/cluster"
	"servicepods.io/servicepods/test/kit"
)

func TestPlanBeforeInstalling(t *testing.T) {
	c, err := cluster.Start(t.Context(), cluster.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Stop)
	product, err := c.Product()
	if err != nil {
		t.Fatal(err)
	}
	expect := func(user *cluster.User, code int, args string, parts ...string) {
		t.Helper()
		out, err := user.Exec(t.Context(), "", product, strings.Fields(args)...)
		text := strings.Join(strings.Fields(out.Stderr+out.Stdout), " ")
		for _, part := range parts {
			if out.ExitCode != code || !strings.Contains(text, part) {
				t.Fatalf("%s: want exit code %d and %q, got %v:\n%s%s", args, code, part, err, out.Stderr, out.Stdout)
			}
		}
	}
	env := kit.Env{Cluster: c}
	ns := env.Namespace(t)
	bare := kit.Pod("bare", "app=web")
	ns.Create(bare, kit.Service("web", "app=web"), kit.Service("idle", "app=idle"))

	expect(c.User, 1, "plan -A", "servicepods is not installed", ns.Name+" idle Create", "Would enroll 2 Services, delete 0 pods, create 1.",
		"1 pod that servicepods did not create", ns.Name+" bare 1m0s web")
	expect(c.User, 1, "plan -A --creation-policy=Never", "with your --creation-policy", "create 0.")
	expect(c.User, 0, "plan -A --exclude-namespaces="+ns.Name, "No changes.")
	expect(c.User, 1, "plan --delete=web -n "+ns.Name, "web Schedule bare")
	expect(c.User, 0, "status -n "+ns.Name, "servicepods is not installed.", "idle NoPods")
	expect(c.User, 0, "status -o wide -n "+ns.Name, "idle app=idle Enroll")

	installation, err := c.Install(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	// The Deployment says what the replica runs with, which is not the default.
	const image = "--placeholder-image=example.com/servicepods:other"
	const overrides = `--placeholder-overrides={"labels":{"team":"ops"}}`
	if _, err := c.Kubectl(t.Context(), "patch", "deployment", installation.Name, "-n", installation.Namespace, "--type=json", "-p",
		`[{"op": "add", "path": "/spec/template/spec/containers/0/args/-", "value": "`+image+`"},
		  {"op": "add", "path": "/spec/template/spec/containers/0/args/-", "value": `+strconv.Quote(overrides)+`},
		  {"op": "add", "path": "/spec/template/spec/containers/0/args/-", "value": "--deletion-policy=Created"}]`); err != nil {
		t.Fatal(err)
	}
	expect(c.User, 1, "plan -n "+ns.Name, "idle Create a placeholder pod labelled app=idle,team=ops")
	if _, err := installation.StartController(t.Context(), cluster.ControllerOptions{Args: []string{image, overrides, "--deletion-policy=Created"}}); err != nil {
		t.Fatal(err)
	}
	ns.AwaitBacked("idle", metav1.ConditionTrue, "Placeholder")
	ns.AwaitReadyPods("app=idle,team=ops", 1)
	ns.AwaitSelector("web")
	ns.AssertKept(bare)

	expect(c.User, 0, "plan -n "+ns.Name, "Deployment servicepods-system/servicepods", "No changes.")
	expect(c.User, 1, "plan --delete=web -n "+ns.Name, "web Keep bare spared by deletion policy Created")
	// Someone who cannot learn the image must not be told that every placeholder is out of date.
	user := ns.User("developer", kit.Rule("services"), kit.Rule("pods"))
	expect(user, 0, "plan -n "+ns.Name, "using the defaults", "No changes.")
}
