package load

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"servicepods.io/servicepods/test/cluster"
	"servicepods.io/servicepods/test/kit"
)

func TestThousandsOfNamedPorts(t *testing.T) {
	r := newRig(t, "0")
	// A pod that never starts spares Kubernetes the work of its endpoints.
	r.Annotate(r.Object(), cluster.SimulateKey, string(cluster.Unschedulable))
	withPorts := func(name string) *corev1.Service {
		service := headless(name, "app=ports")
		service.Spec.Ports = nil
		for i := range int32(2500) {
			port := fmt.Sprint(name, i)
			service.Spec.Ports = append(service.Spec.Ports, corev1.ServicePort{Name: port, Port: 2000 + i, TargetPort: intstr.FromString(port)})
		}
		return service
	}
	r.Create(withPorts("a"))
	r.AwaitOurPod("a")

	dryRun := withPorts("b")
	must(t, r.Client.Create(t.Context(), dryRun, client.DryRunAll))
	if dryRun.Annotations[kit.OriginalSelector] == "" {
		t.Error("the dry run came back without the marks")
	}
	r.Create(withPorts("b"))
	r.serveElsewhere()
	if ports := r.AwaitOurPod("b").Spec.Containers[0].Ports; len(ports) != 5000 {
		t.Errorf("the placeholder declares %d ports", len(ports))
	}
}

func TestAWebhookThatHangsHoldsNoWorker(t *testing.T) {
	r := newRig(t, "0")
	var probed atomic.Bool
	var hanging, ended atomic.Int64
	r.Webhook(kit.Webhook{
		Resource: "pods", Operations: []admissionv1.OperationType{admissionv1.Create}, TimeoutSeconds: 30,
		Handle: func(ctx context.Context, request admission.Request) admission.Response {
			if *request.DryRun {
				probed.Store(true)
				return admission.Allowed("")
			}
			hanging.Add(1)
			defer ended.Add(1)
			<-ctx.Done()
			return admission.Denied("too late")
		},
	})
	kit.Eventually(t, "the webhook to be called", func() error {
		must(t, r.Client.Create(t.Context(), kit.Pod("probe", ""), client.DryRunAll))
		return unless(probed.Load(), "it was not")
	})

	r.createAll(100, emptyService)
	kit.Eventually(t, "a creation to hang", func() error { return unless(hanging.Load() > 0, "none does") })
	r.serveElsewhere()
	r.awaitIdle()
	if held := hanging.Load() - ended.Load(); held == 0 || held > 4 {
		t.Errorf("%d requests hang, want 1 to 4", held)
	}
}

func unless(ok bool, otherwise string) error {
	if ok {
		return nil
	}
	return errors.New(otherwise)
}

func TestAQuotaOfNoPodsTakesOnlyItsNamespacesTurns(t *testing.T) {
	const refused = 200
	r := newRig(t, "2")
	r.Create(&corev1.ResourceQuota{
		ObjectMeta: metav1.ObjectMeta{Name: "no-pods"},
		Spec:       corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{corev1.ResourcePods: resource.MustParse("0")}},
	})
	r.createAll(refused, emptyService)
	r.awaitIdle()
	r.serveElsewhere()
	if attempts := r.count("create pods"); attempts >= refused {
		t.Errorf("%d creations in the full namespace went first", attempts)
	}
}

// At this rate, the places of the first Services would outlast the test's patience.
func TestAPlaceInLineIsGivenBack(t *testing.T) {
	const queued = 100
	r := newRig(t, "0.5")
	r.createAll(queued, emptyService)
	r.awaitIdle()
	r.Annotate(r.Object(), kit.CreationPolicy, "Never")
	r.awaitAll(queued, "CreationDisabled")

	r.Create(kit.Service("late", "app=late", kit.Annotation(kit.CreationPolicy, "IfNoPods")))
	r.AwaitOurPod("late")
}
