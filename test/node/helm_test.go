//go:build node

package node

import (
	"context"
	"path/filepath"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/test/kit"
	"servicepods.io/servicepods/test/toolchain"
)

// Neither is the default, so that nothing can depend on the default.
const (
	release          = "blue"
	releaseNamespace = "platform"
	fullname         = "blue-servicepods"
)

// TestHelm follows one release through its life. Each step needs those before it.
func TestHelm(t *testing.T) {
	inUse := newClusterInUse(t)
	helmInstall(t)

	t.Run("install", inUse.checkEnrolledAndUntouched)
	t.Run("traffic", func(t *testing.T) {
		for name, test := range map[string]func(*testing.T){
			"placeholder until the Deployment": placeholderUntilDeployment,
			"selector change and deletion":     selectorChangeAndDeletion,
			"image":                            ownImage,
			"failed pull":                      failedPull,
			"pod template":                     ownPodTemplate,
			"IfNoneReady":                      ifNoneReady,
			"hand-over":                        handOvers,
			"closed ports":                     closedPorts,
			"failed pull, then a crash loop":   pullThenCrashLoop,
			"crash loop of an init container":  initCrashLoop,
			"missing Secret":                   missingSecret,
			"samples":                          samples,
		} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				test(t)
			})
		}
	})
	t.Run("upgrade", rollingUpgrade)
	t.Run("leaf renewal", leafRenewal)
	t.Run("CA renewal", caRenewal)
	t.Run("uninstall", func(t *testing.T) {
		checkRemoval(t, func() error { return helm(t.Context(), "uninstall", release) })
		inUse.checkUntouched(t)
	})
}

// helmInstall installs the chart into a restricted namespace, and returns when
// the API server is calling the webhook.
func helmInstall(t testing.TB, args ...string) {
	t.Helper()
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: releaseNamespace}}
	restricted(&namespace.ObjectMeta)
	must(t, client.IgnoreAlreadyExists(env.Client.Create(t.Context(), namespace)))
	t.Cleanup(func() {
		must(t, helm(context.WithoutCancel(t.Context()), "uninstall", release, "--ignore-not-found"))
	})
	must(t, helm(t.Context(), append([]string{"install", release, chart()}, args...)...))
	awaitWebhook(t)
}

func chart() string { return filepath.Join(root, "config", "chart") }

func helm(ctx context.Context, args ...string) error { return helmIn(ctx, releaseNamespace, args...) }

func helmIn(ctx context.Context, namespace string, args ...string) error {
	wait := "--wait"
	if args[0] == "uninstall" {
		wait = kit.HelmAwaitsDeletion
	}
	_, err := env.Exec(ctx, "", programs[toolchain.Helm], append(args, "--namespace="+namespace, wait, "--timeout=4m")...)
	return err
}

// awaitWebhook looks for the marks, since the webhook fails open.
func awaitWebhook(t testing.TB) {
	t.Helper()
	kit.Eventually(t, "the API server to call the webhook", func() error {
		probe := kit.Service("probe", "app=probe")
		probe.Namespace = metav1.NamespaceDefault
		if err := env.Client.Create(t.Context(), probe, client.DryRunAll); err != nil {
			return err
		}
		return checkMarks(probe)
	})
}

// newNamespace returns a restricted namespace that is deleted after the test,
// since its pods are real and would slow the tests that follow.
func newNamespace(t testing.TB) *kit.Namespace {
	t.Helper()
	var name string
	t.Cleanup(func() { // registered first, to run after a failure has been described
		namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}
		must(t, client.IgnoreNotFound(env.Client.Delete(context.WithoutCancel(t.Context()), namespace)))
	})
	ns := env.Namespace(t, restricted)
	name = ns.Name
	return ns
}
