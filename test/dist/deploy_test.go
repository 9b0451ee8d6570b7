//go:build dist

package dist

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"servicepods.io/servicepods/test/cluster"
	"servicepods.io/servicepods/test/kit"
)

// TestDeploy has a simulated node, so it can run on every Kubernetes version.
// That the deployed pods work is for the node tests to show.
func TestDeploy(t *testing.T) {
	env := startCluster(t, cluster.Options{NoCertManager: true})
	c := newCheckout(t).with("KUBECONFIG=" + env.Kubeconfig)
	const image = "127.0.0.1:5000/team/servicepods:test"
	installed := func() string {
		kinds := "deployments,clusterroles,mutatingwebhookconfigurations,validatingadmissionpolicies"
		if env.Version >= 36 {
			kinds += ",mutatingadmissionpolicies"
		}
		out, err := env.Kubectl(t.Context(), "get", kinds, "--all-namespaces", "--selector=app.kubernetes.io/name=servicepods", "--output=name")
		must(t, err)
		return out.Stdout
	}

	if out, err := c.try(t, "make", "deploy", "IMG="+image); err == nil || !strings.Contains(out, "no cert-manager") {
		t.Errorf("without cert-manager: %v\n%s", err, out)
	}
	if got := installed(); got != "" {
		t.Errorf("the refused deploy left:\n%s", got)
	}

	must(t, env.StartCertManager(t.Context()))
	c.run(t, "make", "deploy", "IMG="+image)
	if got := installed(); !strings.Contains(got, "deployment") || strings.Contains(got, "mutatingadmissionpolicy") != (env.Version >= 36) {
		t.Errorf("on Kubernetes %s it installed:\n%s", env.Version, got)
	}

	t.Run("a stuck Service is freed as the manual says", func(t *testing.T) { freeByHand(t, env, c) })

	for range 2 { // the second finds nothing to do
		c.run(t, "make", "undeploy")
		if got := installed(); got != "" {
			t.Errorf("undeploy left:\n%s", got)
		}
	}
}

// freeByHand runs the manual's command. No controller runs here, so it is an outage.
func freeByHand(t *testing.T, env *kit.Env, c checkout) {
	manual, err := os.ReadFile(c.path("docs", "uninstall.md"))
	must(t, err)
	patch := regexp.MustCompile(`kubectl patch service web [^']*'([^']+)'`).FindSubmatch(manual)
	if patch == nil {
		t.Fatal("docs/uninstall.md has no such command")
	}
	ns := env.Namespace(t)
	service := kit.Service("web", "app=web")
	service.Finalizers = []string{"example.com/other", kit.Finalizer}
	ns.Create(service)
	ns.Delete(service)
	ns.Kubectl("", "patch", "service", "web", "-p", string(patch[1]))
	if diff := cmp.Diff([]string{"example.com/other"}, ns.Service("web").Finalizers); diff != "" {
		t.Errorf("finalizers (-want +got):\n%s", diff)
	}
}
