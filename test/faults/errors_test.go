package faults

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"servicepods.io/servicepods/test/kit"
	"servicepods.io/servicepods/test/proxy"
)

// In each flow, the first attempt at every request goes wrong.
func TestFailedRequests(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		writesOnly bool
		fault      func(*proxy.Call)
	}{
		"409":   {true, func(c *proxy.Call) { c.Fail(http.StatusConflict) }},
		"429":   {false, func(c *proxy.Call) { c.Fail(http.StatusTooManyRequests) }},
		"500":   {false, func(c *proxy.Call) { c.Fail(http.StatusInternalServerError) }},
		"504":   {false, func(c *proxy.Call) { c.Fail(http.StatusGatewayTimeout) }},
		"reset": {false, (*proxy.Call).Drop},

		"stored, then 504":   {true, func(c *proxy.Call) { c.Forward(); c.Fail(http.StatusGatewayTimeout) }},
		"stored, then reset": {true, func(c *proxy.Call) { c.Forward(); c.Drop() }},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			for service, flow := range flows {
				s := flow(r, service)
				var attempted sync.Map
				var faults atomic.Int64
				remove := r.proxy.Intercept(func(call *proxy.Call) {
					if !r.ours(call.Request) || tc.writesOnly && !call.IsWrite() {
						return
					}
					if _, again := attempted.LoadOrStore(call.String(), true); !again {
						faults.Add(1)
						tc.fault(call)
					}
				})
				s.start()
				r.finish(s)
				remove()
				if faults.Load() < 2 {
					t.Errorf("%s: only %d requests failed", service, faults.Load())
				}
			}
		})
	}
}

// Nothing but the controller's own deadline ends this request.
func TestRequestThatIsNeverAnswered(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	s := deleteFlow(r, "web")
	hanging := make(chan struct{})
	var once atomic.Bool
	r.proxy.Intercept(func(call *proxy.Call) {
		if r.ours(call.Request) && call.Verb == "delete" && !once.Swap(true) {
			close(hanging)
			call.Hang()
		}
	})
	s.start()
	await(t, "a deletion", hanging)
	r.assertBystanderServed()
	r.finish(s)
}

// The API server waits for each in turn, 22 s in all, and then makes the write.
func TestTwoWebhooksThatFailOpenAndNeverAnswer(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	doomed, service := kit.Pod("doomed", "app=old"), kit.Service("old", "app=old")
	r.Create(doomed, service)
	var probed [2]atomic.Bool
	for i := range probed {
		r.Webhook(kit.Webhook{
			Resource: "pods", Operations: []admissionv1.OperationType{admissionv1.Create, admissionv1.Delete}, FailOpen: true, TimeoutSeconds: 11,
			Handle: func(ctx context.Context, request admission.Request) admission.Response {
				probed[i].Store(true)
				if !*request.DryRun && strings.HasSuffix(request.UserInfo.Username, ":servicepods") {
					<-ctx.Done()
				}
				return admission.Allowed("")
			},
		})
	}
	kit.Eventually(t, "both to be called", func() error {
		must(t, r.Client.Create(t.Context(), kit.Pod("probe", ""), client.DryRunAll))
		if !probed[0].Load() || !probed[1].Load() {
			return errors.New("one was not")
		}
		return nil
	})

	r.Delete(service)
	r.Create(kit.Service("web", "app=web"))
	r.AwaitOurPod("web")
	r.AwaitGone(service, doomed)
}
