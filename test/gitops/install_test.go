package gitops

import (
	"bytes"
	"errors"
	"fmt"
	"testing"

	"github.com/fluxcd/pkg/ssa"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/test/cluster"
	"servicepods.io/servicepods/test/kit"
)

const (
	home = "servicepods-system"
	name = "servicepods"
)

// The stages share a cluster, and each begins where the last one ended.
func TestFluxFindsNoDrift(t *testing.T) {
	c, err := cluster.Start(t.Context(), cluster.Options{})
	must(t, err)
	t.Cleanup(c.Stop)
	env := &kit.Env{Cluster: c}

	// This Service is older than the installation, so the reconciler marks it, and not the webhook.
	older := env.Namespace(t)
	olderApp := newKustomization(c.User, serviceIn(older))
	olderApp.wantChanges(t, changes{subject(older): ssa.CreatedAction})

	manifests := install(t, c)
	manifests.wantNoDrift(t)
	correctEdits(t, c, manifests)

	env.Installation, err = c.Adopt(t.Context(), home, name)
	must(t, err)
	// Adopt has led the webhook to a port on loopback. Git must agree, or Flux would undo that.
	manifests.commit(t, " port: 443\n  failurePolicy", fmt.Sprintf(" port: %d\n  failurePolicy", *webhook(t, c).ClientConfig.Service.Port))
	env.StartController(t, cluster.ControllerOptions{Args: []string{"--create-delay=300ms", "--create-rate=0", "--deletion-delay=1s"}})

	t.Run("a Service that is older than the installation", func(t *testing.T) {
		older.AwaitOurPod("web")
		wantAtRest(t, older, olderApp)
	})
	for title, test := range serviceTests {
		t.Run(title, func(t *testing.T) { test(t, env, env.Namespace(t)) })
	}
	manifests.wantNoDrift(t)
}

// install returns once the manifests are healthy and cert-manager has injected the CA.
func install(t *testing.T, c *cluster.Cluster) *kustomization {
	t.Helper()
	path := "../../config/default"
	if c.Version >= 36 {
		path = "../../config/mutating-policy"
	}
	built, err := c.Kubectl(t.Context(), "kustomize", path)
	must(t, err)
	manifests := newKustomization(c.User, built.Stdout)
	if created, all := len(manifests.reconcile(t)), len(manifests.objects(t)); created != all {
		t.Fatalf("Flux created %d of %d objects", created, all)
	}
	manifests.awaitHealthy(t)
	kit.Eventually(t, "cert-manager to inject the CA", func() error {
		if len(webhook(t, c).ClientConfig.CABundle) == 0 {
			return errors.New("the bundle is empty")
		}
		return nil
	})
	return manifests
}

// correctEdits shows that real drift is noticed, and that mending it costs no CA bundle.
func correctEdits(t *testing.T, c *cluster.Cluster, manifests *kustomization) {
	t.Helper()
	before := webhook(t, c)
	for object, patch := range map[string]string{
		"mutatingwebhookconfiguration/" + name:                   `[{"op":"replace","path":"/webhooks/0/timeoutSeconds","value":30}]`,
		"validatingadmissionpolicybinding/" + name + "-services": `[{"op":"replace","path":"/spec/validationActions","value":["Audit"]}]`,
	} {
		// Under a manager that Flux does not clean up after, so that only the value can give it away.
		_, err := c.Kubectl(t.Context(), "patch", object, "--type=json", "--patch="+patch, "--field-manager=someone")
		must(t, err)
	}
	manifests.wantChanges(t, changes{
		"MutatingWebhookConfiguration/" + name:                   ssa.ConfiguredAction,
		"ValidatingAdmissionPolicyBinding/" + name + "-services": ssa.ConfiguredAction,
	})
	after := webhook(t, c)
	if *after.TimeoutSeconds != *before.TimeoutSeconds || !bytes.Equal(after.ClientConfig.CABundle, before.ClientConfig.CABundle) {
		t.Errorf("the webhook now has a timeout of %d s and the CA bundle %q", *after.TimeoutSeconds, after.ClientConfig.CABundle)
	}
	manifests.wantNoDrift(t)
}

func webhook(t *testing.T, c *cluster.Cluster) admissionv1.MutatingWebhook {
	t.Helper()
	var config admissionv1.MutatingWebhookConfiguration
	must(t, c.Client.Get(t.Context(), client.ObjectKey{Name: name}, &config))
	return config.Webhooks[0]
}
