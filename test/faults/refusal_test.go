package faults

import (
	"fmt"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/test/cluster"
	"servicepods.io/servicepods/test/kit"
)

func TestCreationRefused(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		refuse func(*rig, *corev1.Service) (relent func())
		says   string
	}{
		"quota":           {refuseByQuota, "exceeded quota"},
		"Pod Security":    {refuseByPodSecurity, "violates PodSecurity"},
		"another webhook": {func(r *rig, _ *corev1.Service) func() { return r.refuseByWebhook(admissionv1.Create) }, webhookSays},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			service := kit.Service("web", "app=web")
			relent := tc.refuse(r, service)
			kit.Eventually(t, "the refusal to be in force", func() error {
				return refused(r.Client.Create(t.Context(), kit.Pod("probe", "app=web"), client.DryRunAll), tc.says)
			})
			attempts := r.timeRequests("create pods")

			r.Create(service)
			r.AwaitBacked("web", metav1.ConditionFalse, "CreateFailed", tc.says)
			r.AwaitEvent("web", "Warning", tc.says)
			attempts.assertBackOff(t)
			r.assertBystanderServed()

			relent()
			r.AwaitBacked("web", metav1.ConditionTrue, "")
			r.assertCreatedOnce(r.AwaitOurPod("web"))
		})
	}
}

func TestPodThatKeepsFailing(t *testing.T) {
	t.Parallel()
	r := newRig(t, kit.Simulate(cluster.Failed))
	attempts := r.timeRequests("create pods")
	r.Create(kit.Service("web", "app=web"))
	r.AwaitBacked("web", metav1.ConditionFalse, "PodFailing")
	attempts.assertBackOff(t)
	r.assertBystanderServed()

	r.Annotate(r.Object(), cluster.SimulateKey, string(cluster.Ready))
	r.AwaitBacked("web", metav1.ConditionTrue, "Placeholder")
}

func TestDeletionRefused(t *testing.T) {
	t.Parallel()
	for name, wayOut := range map[string]func(r *rig, pod *corev1.Pod, relent func()) (kept bool){
		"until the refusal ends": func(_ *rig, _ *corev1.Pod, relent func()) bool { relent(); return false },
		"until the pod is given keep": func(r *rig, pod *corev1.Pod, _ func()) bool {
			r.Annotate(pod, kit.Keep, "true")
			return true
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			pod, service := kit.Pod("guarded", "app=web"), kit.Service("web", "app=web")
			r.Create(pod, service)
			r.AwaitBacked("web", metav1.ConditionTrue, "ExistingPods")
			relent := r.refuseByWebhook(admissionv1.Delete)
			kit.Eventually(t, "the refusal to be in force", func() error {
				return refused(r.Client.Delete(t.Context(), pod, client.DryRunAll), webhookSays)
			})
			attempts := r.timeRequests("delete pods")

			r.Delete(service)
			r.AwaitEvent("web", "Warning", webhookSays, kit.DeletionPolicy)
			attempts.assertBackOff(t)
			r.assertBystanderServed()
			if len(r.Service("web").Finalizers) == 0 {
				t.Error("the Service was released with its pod still there")
			}

			kept := wayOut(r, pod, relent)
			r.AwaitGone(service)
			if kept {
				r.AssertKept(pod)
			} else {
				r.AwaitGone(pod)
			}
		})
	}
}

// A workload replaces each pod that is deleted. While one refusal keeps the sweep
// open, the replacements must not be swept in their turn, not even by a new leader.
func TestBlockedSweepDeletesAWorkloadsPodsOnce(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct{ start, awaitEnd func(*rig) }{
		"a selector change": {func(r *rig) { r.SetSelector("front", "tier=back") }, func(r *rig) { r.AwaitSelector("front") }},
		"a deletion":        {func(r *rig) { r.Delete(kit.Service("front", "")) }, func(r *rig) { r.AwaitGone(kit.Service("front", "")) }},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			guarded := kit.Pod("guarded", "app=web,tier=front")
			r.Create(guarded, kit.Deployment("api", "app=api,tier=front", 2))
			first := r.AwaitReadyPods("app=api", 2)
			r.Create(kit.Service("front", "tier=front", kit.Annotation(kit.DeletionPolicy, "All")))
			r.AwaitBacked("front", metav1.ConditionTrue, "ExistingPods")
			relent := r.refuseByWebhook(admissionv1.Delete)
			kit.Eventually(t, "the refusal to be in force", func() error {
				return refused(r.Client.Delete(t.Context(), guarded, client.DryRunAll), webhookSays)
			})
			attempts := r.timeRequests("delete pods " + r.Name + "/guarded")

			tc.start(r)
			r.AwaitGone(&first[0], &first[1])
			replacements := r.AwaitReadyPods("app=api", 2)
			attempts.assertBackOff(t)
			r.replica.Kill()
			r.start()
			relent()
			tc.awaitEnd(r)
			r.AwaitGone(guarded)
			r.AssertKept(&replacements[0], &replacements[1])
		})
	}
}

// useLaxTemplate gives the Service a pod with no resource requests and no
// security context, which can be refused where the bystander's placeholder is not.
func (r *rig) useLaxTemplate(service *corev1.Service) {
	r.Create(&corev1.PodTemplate{ObjectMeta: metav1.ObjectMeta{Name: "lax"}, Template: corev1.PodTemplateSpec{Spec: kit.Pod("", "").Spec}})
	kit.Annotation(kit.PodTemplate, "lax")(&service.ObjectMeta)
}

func refuseByQuota(r *rig, service *corev1.Service) (relent func()) {
	r.useLaxTemplate(service)
	quota := &corev1.ResourceQuota{
		ObjectMeta: metav1.ObjectMeta{Name: "no-pods"},
		Spec: corev1.ResourceQuotaSpec{
			Hard:   corev1.ResourceList{corev1.ResourcePods: resource.MustParse("0")},
			Scopes: []corev1.ResourceQuotaScope{corev1.ResourceQuotaScopeBestEffort},
		},
	}
	r.Create(quota)
	return func() { r.Delete(quota) }
}

func refuseByPodSecurity(r *rig, service *corev1.Service) (relent func()) {
	const enforce = `{"metadata":{"labels":{"pod-security.kubernetes.io/enforce":%q}}}`
	r.Patch(r.Object(), fmt.Sprintf(enforce, "restricted"))
	r.useLaxTemplate(service)
	return func() { r.Patch(r.Object(), fmt.Sprintf(enforce, "baseline")) }
}

const webhookSays = "the pods here are spoken for"

// refuseByWebhook registers someone else's webhook for the rig's pods with app=web.
func (r *rig) refuseByWebhook(operation admissionv1.OperationType) (relent func()) {
	return r.Webhook(kit.Webhook{Resource: "pods", Operations: []admissionv1.OperationType{operation}, Labels: "app=web", Handle: kit.Deny(webhookSays)})
}

func refused(err error, says string) error {
	if err == nil || !strings.Contains(err.Error(), says) {
		return fmt.Errorf("the answer was %v", err) //nolint:errorlint // it may be nil
	}
	return nil
}

// assertBystanderServed takes another Service through its life.
func (r *rig) assertBystanderServed() {
	r.t.Helper()
	service := kit.Service("bystander", "app=bystander")
	r.Create(service)
	pod := r.AwaitOurPod("bystander")
	r.Delete(service)
	r.AwaitGone(service, pod)
}
