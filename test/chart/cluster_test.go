package chart

import (
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/test/cluster"
	"servicepods.io/servicepods/test/toolchain"
)

// The steps share a cluster, which gets cert-manager half way.
func TestOnACluster(t *testing.T) {
	t.Parallel()
	c, err := cluster.Start(t.Context(), cluster.Options{NoControllerManager: true, NoCertManager: true, NoNode: true})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Stop)
	helm := func(t *testing.T, args ...string) error {
		t.Helper()
		_, err := c.Exec(t.Context(), "", program(t, toolchain.Helm), append(args, "--namespace=ops")...)
		return err
	}
	restrictedNamespace(t, c, "ops")

	t.Run("without cert-manager the install stops", func(t *testing.T) {
		wantError(t, helm(t, "install", "servicepods", chartDir), "this cluster has no cert-manager")
		wantError(t, helm(t, "status", "servicepods"), "not found")
	})

	t.Run("a Secret of one's own does instead", func(t *testing.T) {
		install := []string{"upgrade", "--install", "servicepods", chartDir, "--set=tls.existingSecret=mine"}
		wantError(t, helm(t, install...), "Cannot read ca.crt from Secret ops/mine")
		must(t, c.Client.Create(t.Context(), &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Namespace: "ops", Name: "mine"},
			StringData: map[string]string{"ca.crt": someCA},
		}))
		wantError(t, helm(t, append(install, "--set=metrics.serviceMonitor.enabled=true")...), "need the Prometheus Operator")
		must(t, helm(t, install...))
		var config admissionv1.MutatingWebhookConfiguration
		must(t, c.Client.Get(t.Context(), client.ObjectKey{Name: "servicepods"}, &config))
		for _, webhook := range config.Webhooks {
			if string(webhook.ClientConfig.CABundle) != someCA {
				t.Errorf("%s has the CA bundle %q", webhook.Name, webhook.ClientConfig.CABundle)
			}
		}

		must(t, helm(t, install...))
		wantError(t, helm(t, "install", "second", chartDir, "--set=tls.existingSecret=mine"), "already installed")
		must(t, helm(t, "uninstall", "servicepods", "--no-hooks"))
	})

	t.Run("values are reused from a release that lacked some", func(t *testing.T) { reuseValues(t, c) })
	t.Run("an upgrade takes the new default delay, unless one was set", func(t *testing.T) { upgradeTheDelay(t, c) })
	t.Run("hostNetwork needs a privileged namespace", func(t *testing.T) {
		err := helm(t, "install", "servicepods", chartDir, "--set=tls.existingSecret=mine,hostNetwork=true")
		wantError(t, err, "Label it pod-security.kubernetes.io/enforce=privileged")
	})

	must(t, c.StartCertManager(t.Context()))
	t.Run("the cluster keeps every field", func(t *testing.T) { keepsEveryField(t, c) })
	for name, namespace := range map[string]string{
		"servicepods":                           "platform",
		"123":                                   "456",
		"v1.2.x":                                "true",
		strings.Repeat("a", 53):                 strings.Repeat("n", 63),
		strings.Repeat("b", 43) + "-c.d":        "1e3",
		"servicepods" + strings.Repeat("x", 42): "null",
	} {
		t.Run("release "+name+" is accepted", func(t *testing.T) {
			restrictedNamespace(t, c, namespace)
			r := release{name: name, namespace: namespace, apis: []string{clusterAPI, certManagerAPI}, flags: []string{kubeVersionOf(c)}}
			if c.Version >= 36 {
				r.apis = append(r.apis, mutatingPolicyAPI)
			}
			text, err := r.template(t)
			must(t, err)
			_, err = c.KubectlInput(t.Context(), text, "create", "--dry-run=server", "--validate=strict", "--warnings-as-errors", "--filename=-")
			must(t, err)
			admitPods(t, c, namespace, parse(t, text))
		})
	}
}

func restrictedNamespace(t *testing.T, c *cluster.Cluster, name string) {
	t.Helper()
	labels := map[string]string{"pod-security.kubernetes.io/enforce": "restricted"}
	must(t, c.Client.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels}}))
}

// admitPods tries the pods themselves, since Pod Security is enforced on no template.
func admitPods(t *testing.T, c *cluster.Cluster, namespace string, all manifests) {
	t.Helper()
	var templates []corev1.PodTemplateSpec
	for key, object := range all {
		switch object.GetKind() {
		case "Deployment":
			templates = append(templates, typed[appsv1.Deployment](t, all, key).Spec.Template)
		case "Job":
			templates = append(templates, typed[batchv1.Job](t, all, key).Spec.Template)
		}
	}
	if len(templates) != 2 {
		t.Fatalf("got %d pod templates, want the controller's and the hook's", len(templates))
	}
	for _, template := range templates {
		pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
		pod.Namespace, pod.Name = namespace, "trial"
		must(t, c.Client.Create(t.Context(), typed[corev1.ServiceAccount](t, all, "ServiceAccount/"+pod.Spec.ServiceAccountName)))
		must(t, c.Client.Create(t.Context(), pod, client.DryRunAll))
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
