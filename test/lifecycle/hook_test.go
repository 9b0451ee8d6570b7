package lifecycle

import (
	"fmt"
	"path/filepath"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"servicepods.io/servicepods/test/cluster"
	"servicepods.io/servicepods/test/kit"
)

// uninstall runs helm uninstall. The hook must lack the rights in mayNot.
func (r *release) uninstall(t *testing.T, mayNot ...[2]string) {
	t.Helper()
	r.uninstallWith(t, func(kubeconfig string, runHook func() error) {
		for _, request := range mayNot {
			out, _ := r.Kubectl(t.Context(), "auth", "can-i", request[0], request[1], "--namespace="+r.home.Name, "--kubeconfig="+kubeconfig)
			if out.Stdout != "no\n" {
				t.Errorf("may the hook %v? %q %s", request, out.Stdout, out.Stderr)
			}
		}
		must(t, runHook())
	})
}

// uninstallWith calls play while Helm waits for the hook. The simulated node runs nothing, so runHook
// stands in for its container: the real binary, with the pod's arguments and its ServiceAccount's token.
func (r *release) uninstallWith(t *testing.T, play func(kubeconfig string, runHook func() error)) {
	t.Helper()
	done := make(chan error, 1)
	go func() { done <- r.helm(t.Context(), "uninstall", releaseName) }()
	pod := r.home.AwaitReadyPods("app.kubernetes.io/component=uninstall", 1)[0]

	config, err := clientcmd.LoadFromFile(r.Kubeconfig)
	must(t, err)
	for name := range config.AuthInfos {
		config.AuthInfos[name] = &clientcmdapi.AuthInfo{Token: r.token(t, pod.Spec.ServiceAccountName)}
	}
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	must(t, clientcmd.WriteToFile(*config, kubeconfig))
	play(kubeconfig, func() error {
		_, err := servicepods(t.Context(), r.User, append(pod.Spec.Containers[0].Args, "--kubeconfig="+kubeconfig)...)
		return err
	})
	r.home.Annotate(&pod, cluster.SimulateKey, string(cluster.Succeeded))
	must(t, <-done)
}

func TestHelmUninstallLeavesNothing(t *testing.T) {
	r := newRelease(t).install(t, "uninstall.keepPods=true")
	replica := r.StartController(t, cluster.ControllerOptions{})
	r.apps.Create(kit.Service("web", "app=web"), kit.Service("custom", "app=custom", kit.Annotation(kit.Image, "app.invalid/app:1")))
	placeholder, custom := r.apps.AwaitOurPod("web"), r.apps.AwaitOurPod("custom")
	r.apps.AwaitBacked("web", metav1.ConditionTrue, "")
	scheduled := scheduledPod(t, r.apps)
	must(t, replica.Stop())

	r.uninstall(t, [][2]string{
		{"create", "pods"}, {"delete", "services"}, {"list", "secrets"}, {"get", "secrets/other"},
		{"patch", "deployments/" + fullname}, {"patch", "cronjobs"}, {"delete", "mutatingwebhookconfigurations/other"},
	}...)
	wantNoTraces(t, r.apps)
	r.apps.AwaitGone(placeholder)
	r.apps.AssertKept(custom)
	wantUnscheduled(t, r.apps, scheduled)
	kit.Eventually(t, "everything of the release to go", func() error {
		left := r.home.Kubectl("", "get", "--output=name", "all,secrets,leases,certificates,issuers,poddisruptionbudgets,roles,rolebindings").Stdout +
			// With --output=name, kubectl 1.30 prints a line for an empty list of policies.
			r.home.Kubectl("", "get", "--output=jsonpath={.items[*].metadata.name}", "--selector=app.kubernetes.io/name=servicepods",
				"serviceaccounts,clusterroles,clusterrolebindings,mutatingwebhookconfigurations,validatingadmissionpolicies,validatingadmissionpolicybindings").Stdout
		if left != "" {
			return fmt.Errorf("left:\n%s", left)
		}
		return nil
	})
}

func TestSecretOfOnesOwnServesAndIsSpared(t *testing.T) {
	r := newRelease(t)
	pair := selfSigned(t, r, validNow)
	// It has the name that cert-manager's would have.
	secret := &corev1.Secret{ObjectMeta: named(fullname + "-tls"), Type: corev1.SecretTypeTLS, Data: pair}
	r.home.Create(secret)
	r.install(t, "tls.existingSecret="+secret.Name)
	replica := r.StartController(t, cluster.ControllerOptions{})
	awaitFinding(t, r.User, "issuer", "Skipped")
	awaitHealthy(t, r)
	must(t, replica.Stop())

	_, err := servicepods(t.Context(), r.User, "uninstall", "--yes")
	must(t, err)
	r.home.AssertKept(secret)
}
