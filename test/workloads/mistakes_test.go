package workloads

import (
	"errors"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/test/kit"
)

func planWarnings(t *testing.T, ns *kit.Namespace, stdin string, args ...string) string {
	t.Helper()
	binary, err := env.Product()
	must(t, err)
	out, err := env.Exec(t.Context(), stdin, binary, append([]string{"plan", "-n", ns.Name}, args...)...)
	if out.ExitCode != 1 {
		must(t, err)
	}
	warnings, _, _ := strings.Cut(out.Stderr, "Using the settings")
	return warnings
}

func TestWhatWouldLoseConnectionsInAWakeIsSaidBeforehand(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	const noProbe, unready = "Deployment shop has no readiness probe", "the Service has publishNotReadyAddresses"
	shop, service := server("shop", "app=shop", 0), kit.Service("shop", "app=shop", kit.OnDemand)
	service.Spec.PublishNotReadyAddresses = true
	kit.WantText(t, planWarnings(t, ns, kit.JSON(t, shop)+"\n"+kit.JSON(t, service), "-f", "-"), noProbe, unready)
	ns.Create(shop, service)
	ns.AwaitServing("shop", metav1.ConditionFalse, "ScaledToZero", noProbe, unready)

	ns.Patch(service, `{"spec":{"publishNotReadyAddresses":false}}`)
	ns.Kubectl("", "patch", "deployment/shop", "-p", `{"spec":{"template":{"spec":{"containers":[{"name":"app","readinessProbe":{"tcpSocket":{"port":8080}}}]}}}}`)
	kit.Eventually(t, "the remarks to go", func() error {
		if message := ns.AwaitServing("shop", metav1.ConditionFalse, "ScaledToZero").Message; message != "Deployment shop is scaled to zero; a connection wakes it" {
			return errors.New(message)
		}
		return nil
	})
}

func TestPlanSaysWhyANamespaceCannotWake(t *testing.T) {
	t.Parallel()
	unrelated := kit.JSON(t, kit.CronJob("report"))
	t.Run("a policy, while it is awake", func(t *testing.T) {
		t.Parallel()
		ns := env.Namespace(t)
		const blocked = "/shop: once it is at zero, a connection cannot wake the application: NetworkPolicy only-front"
		ns.Create(server("shop", "app=shop", 1), kit.Service("shop", "app=shop", kit.OnDemand))
		awaitAwake(ns, "shop")
		kit.WantText(t, planWarnings(t, ns, kit.JSON(t, onlyFromFront()), "-f", "-"), blocked)
		ns.Create(onlyFromFront())
		kit.WantText(t, planWarnings(t, ns, unrelated, "-f", "-"), blocked)
		kit.WantText(t, planWarnings(t, ns, ""), blocked)

		setReplicas(ns, server("shop", "app=shop", 1), 0)
		ns.AwaitServing("shop", metav1.ConditionFalse, "WakeBlocked")
		kit.WantText(t, planWarnings(t, ns, unrelated, "-f", "-"), "/shop: WakeBlocked: ")
		wantEqual(t, "the warnings with the policy that mends it", planWarnings(t, ns, "", "-f", samplePolicy), "")
	})
	t.Run("a refusal that only the controller has seen", func(t *testing.T) {
		t.Parallel()
		ns := env.Namespace(t)
		ns.Webhook(kit.Webhook{Resource: "pods", Operations: []admissionv1.OperationType{admissionv1.Create}, Handle: kit.Deny("no pods here")})
		kit.AwaitRefusal(t, func() error { return ns.Client.Create(t.Context(), kit.Pod("probe", ""), client.DryRunAll) })
		ns.Create(server("shop", "app=shop", 0), kit.Service("shop", "app=shop", kit.OnDemand))
		ns.AwaitServing("shop", metav1.ConditionFalse, "WakeBlocked", "no pods here")
		kit.WantText(t, planWarnings(t, ns, unrelated, "-f", "-"), "/shop: WakeBlocked, as the controller last found", "no pods here")
	})
}

// Database charts have such a policy, and name their target port.
func TestPlanTakesAPolicyThatAdmitsAnyoneForNoObstacle(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t, kit.Annotation(kit.SleepAfter, "30m"))
	shop, service, policy := server("shop", "app=shop", 1), kit.Service("shop", "app=shop"), onlyFromFront()
	shop.Spec.Template.Spec.Containers[0].ReadinessProbe = &corev1.Probe{}
	service.Spec.Ports[0].TargetPort = intstr.FromString("http")
	policy.Spec.Ingress = []networkingv1.NetworkPolicyIngressRule{{Ports: []networkingv1.NetworkPolicyPort{{Port: new(intstr.FromInt32(8080))}}}}
	files := kit.JSON(t, shop) + "\n" + kit.JSON(t, service) + "\n" + kit.JSON(t, policy)
	wantEqual(t, "the warnings", planWarnings(t, ns, files, "-f", "-"), "")
}
