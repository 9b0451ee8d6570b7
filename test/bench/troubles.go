package main

import (
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/test/kit"
)

// A trouble is something that one namespace does, and that must not slow another.
// The context of both functions ends with the measurement.
type trouble struct {
	name  string
	setUp func(context.Context, tenant) error
	// keepUp runs during the measurement, and returns only with an error. It is nil
	// for a trouble that lasts by itself.
	keepUp func(context.Context, tenant) error
	// copies is how many more namespaces get the same setUp.
	copies int
	// untargeted means that its figures are only for information.
	untargeted bool
}

// optedOut shows how much of a trouble's effect is the API server's own.
func optedOut(original trouble) trouble {
	return trouble{
		name: "those, in a namespace that has opted out", untargeted: true, keepUp: original.keepUp,
		setUp: func(ctx context.Context, t tenant) error {
			namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: t.namespace}}
			optOut := fmt.Appendf(nil, `{"metadata":{"labels":{%q:"false"}}}`, kit.Enabled)
			return errors.Join(t.rig.Client.Patch(ctx, namespace, client.RawPatch(types.MergePatchType, optOut)), original.setUp(ctx, t))
		},
	}
}

func troubles(s size) []trouble {
	return []trouble{
		manyPorts(s.ports),
		optedOut(manyPorts(s.ports)),
		hangingWebhook(s.hanging),
		quotaOfNoPods(s.refused),
		abandonedQueue(s.queued),
		longQueue(s.queued),
		manyBudgets(s.budgets),
		podDeleter(),
		// Last, because the API server goes on matching every pod against its webhooks.
		hangingWebhooks(16, s.hanging/4),
	}
}

func manyPorts(ports int) trouble {
	// The two have the same numbers and different names, so that each of the
	// second's target ports needs a number that is still free.
	build := func(name, portPrefix string) *corev1.Service {
		service := headless(name, "app=web")
		service.Spec.Ports = make([]corev1.ServicePort, ports)
		for i := range service.Spec.Ports {
			portName := fmt.Sprintf("%s%d", portPrefix, i)
			service.Spec.Ports[i] = corev1.ServicePort{Name: portName, Port: int32(i + 1), TargetPort: intstr.FromString(portName)}
		}
		return service
	}
	return trouble{
		name: fmt.Sprintf("two Services with one selector and %d named target ports each", ports),
		// Storing such objects takes much of the API server, which the namespaces share.
		untargeted: true,
		setUp: func(ctx context.Context, t tenant) error {
			return errors.Join(t.Create(ctx, build("first", "a")), t.Create(ctx, build("second", "b")))
		},
		// Objects of this size are costly for the API server too, hence the slow pace.
		keepUp: func(ctx context.Context, t tenant) error {
			return repeat(ctx, time.Second, func(i int) error {
				if i%2 == 0 {
					return t.Create(ctx, build("dry-run", "b"), client.DryRunAll)
				}
				rename := fmt.Appendf(nil, `[{"op":"replace","path":"/spec/ports/0/targetPort","value":"renamed%d"}]`, i)
				return t.Patch(ctx, headless("first", ""), client.RawPatch(types.JSONPatchType, rename))
			})
		},
	}
}

func hangingWebhook(services int) trouble {
	return trouble{
		name: fmt.Sprintf("%d Services whose pods meet a webhook that hangs for 10 s", services),
		setUp: func(ctx context.Context, t tenant) error {
			var called atomic.Bool
			server := httptest.NewUnstartedServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
				called.Store(true)
				_, _ = io.Copy(io.Discard, r.Body) // the server notices a client that has left only after this
				<-r.Context().Done()
			}))
			server.Config.ErrorLog = log.New(io.Discard, "", 0)
			server.StartTLS()
			context.AfterFunc(ctx, server.Close)
			if err := errors.Join(t.rig.Client.Create(ctx, podWebhook(t.namespace, server)), t.addServices(ctx, services)); err != nil {
				return err
			}
			if err := waitOutCreateDelay(ctx); err != nil {
				return err
			}
			return pollController(ctx, time.Second/4, "a pod to reach the webhook", func(context.Context) error {
				if !called.Load() {
					return errors.New("it has had no call")
				}
				return nil
			})
		},
	}
}

// hangingWebhooks tries to tie up every worker, and not only one namespace's share.
func hangingWebhooks(namespaces, servicesEach int) trouble {
	one := hangingWebhook(servicesEach)
	return trouble{name: fmt.Sprintf("%d namespaces, each with %s", namespaces, one.name), setUp: one.setUp, copies: namespaces - 1}
}

// podWebhook fails closed, so the namespace's Services never get their pods.
func podWebhook(namespace string, server *httptest.Server) *admissionv1.ValidatingWebhookConfiguration {
	return &admissionv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: namespace}, Webhooks: []admissionv1.ValidatingWebhook{{
		Name: "pods.bench.servicepods.io", AdmissionReviewVersions: []string{"v1"}, SideEffects: new(admissionv1.SideEffectClassNone),
		TimeoutSeconds: new(int32(10)), FailurePolicy: new(admissionv1.Fail),
		NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: namespace}},
		Rules: []admissionv1.RuleWithOperations{{
			Operations: []admissionv1.OperationType{admissionv1.Create},
			Rule:       admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"pods"}},
		}},
		ClientConfig: admissionv1.WebhookClientConfig{
			URL: &server.URL, CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
		},
	}}}
}

func quotaOfNoPods(services int) trouble {
	return trouble{
		name: fmt.Sprintf("%d Services under a quota of no pods", services),
		setUp: func(ctx context.Context, t tenant) error {
			none := corev1.ResourceList{corev1.ResourcePods: resource.MustParse("0")}
			quota := &corev1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{Name: "no-pods"}, Spec: corev1.ResourceQuotaSpec{Hard: none}}
			if err := t.Create(ctx, quota); err != nil {
				return err
			}
			// Admission goes by the status, which the controller manager would write.
			quota.Status = corev1.ResourceQuotaStatus{Hard: none, Used: none}
			if err := errors.Join(t.Status().Update(ctx, quota), t.addServices(ctx, services), waitOutCreateDelay(ctx)); err != nil {
				return err
			}
			return t.awaitReason(ctx, createFailed, 1)
		},
	}
}

func longQueue(services int) trouble {
	return trouble{
		name:  fmt.Sprintf("%d Services that queue for a pod", services),
		setUp: func(ctx context.Context, t tenant) error { return t.queueForPods(ctx, services) },
	}
}

func abandonedQueue(services int) trouble {
	return trouble{
		name: fmt.Sprintf("%d Services that queued for a pod and no longer need one", services),
		setUp: func(ctx context.Context, t tenant) error {
			if err := t.queueForPods(ctx, services); err != nil {
				return err
			}
			namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: t.namespace}}
			never := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:"Never"}}}`, kit.CreationPolicy)
			if err := t.rig.Client.Patch(ctx, namespace, client.RawPatch(types.MergePatchType, never)); err != nil {
				return err
			}
			return t.awaitReason(ctx, creationDisabled, services)
		},
	}
}

// queueForPods returns when each new Service has its pod or waits for its turn.
func (t tenant) queueForPods(ctx context.Context, services int) error {
	if err := t.addServices(ctx, services); err != nil {
		return err
	}
	if err := t.awaitReason(ctx, podStarting, services); err != nil {
		return err
	}
	if err := waitOutCreateDelay(ctx); err != nil {
		return err
	}
	var pods corev1.PodList
	if err := t.List(ctx, &pods); err != nil || len(pods.Items) < services {
		return err
	}
	return fmt.Errorf("%w: every Service had its pod before the measurement could begin", errTooSlow)
}

func manyBudgets(n int) trouble {
	build := func(i int, otherApp string) *policyv1.PodDisruptionBudget {
		budget := kit.Budget(webName(i), "")
		budget.Spec.Selector.MatchExpressions = []metav1.LabelSelectorRequirement{
			{Key: "app", Operator: metav1.LabelSelectorOpIn, Values: []string{webName(i), otherApp}},
		}
		return budget
	}
	return trouble{
		name: fmt.Sprintf("%d Services and %[1]d budgets with only matchExpressions", n),
		setUp: func(ctx context.Context, t tenant) error {
			if err := errors.Join(
				inParallel(ctx, n, func(ctx context.Context, i int) error { return t.Create(ctx, build(i, "canary")) }),
				t.addServices(ctx, n),
			); err != nil {
				return err
			}
			return t.awaitReason(ctx, disruptionBudget, n)
		},
		// A budget costs the controller nothing until it changes.
		keepUp: func(ctx context.Context, t tenant) error {
			return repeat(ctx, time.Second/5, func(i int) error {
				return t.Patch(ctx, build(i%n, fmt.Sprintf("canary-%d", i)), client.Merge)
			})
		},
	}
}

func podDeleter() trouble {
	return trouble{
		name: "a Service whose pod is deleted whenever it appears",
		setUp: func(ctx context.Context, t tenant) error {
			return errors.Join(t.addServices(ctx, 1), waitOutCreateDelay(ctx))
		},
		keepUp: func(ctx context.Context, t tenant) error {
			pods, err := t.rig.Client.Watch(ctx, &corev1.PodList{}, client.InNamespace(t.namespace))
			if err != nil {
				return err
			}
			defer pods.Stop()
			for event := range pods.ResultChan() {
				if pod, ok := event.Object.(*corev1.Pod); ok && event.Type == watch.Added {
					if err := t.Delete(ctx, pod); client.IgnoreNotFound(err) != nil {
						return err
					}
				}
			}
			return errors.New("the watch of pods ended")
		},
	}
}

// waitOutCreateDelay lets the default --create-delay pass. Nothing shows from
// outside when a Service's delay ends and its wait for a turn begins.
func waitOutCreateDelay(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(3 * time.Second):
		return nil
	}
}

// repeat calls do with 0, 1 and so on, at a steady pace, until it fails or ctx ends.
func repeat(ctx context.Context, every time.Duration, do func(int) error) error {
	pace := time.NewTicker(every)
	defer pace.Stop()
	for i := 0; ; i++ {
		if err := do(i); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-pace.C:
		}
	}
}
