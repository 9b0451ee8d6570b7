package kit

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
)

// Refusal is what a RefusingPolicy answers.
const Refusal = "only people change Services"

// A RefusingPolicy is someone's webhook that refuses servicepods' updates of the
// Services in a namespace.
type RefusingPolicy struct {
	ns       *Namespace
	lifted   atomic.Bool
	refusals atomic.Int64
	pokes    int
}

// RefuseOurUpdates returns when the policy is in force. It refuses the updates for
// which refuses returns true, or with nil all, those of the status too.
func (ns *Namespace) RefuseOurUpdates(refuses func(next *corev1.Service, status bool) bool) *RefusingPolicy {
	ns.t.Helper()
	p := &RefusingPolicy{ns: ns}
	var called atomic.Bool
	ns.Webhook(Webhook{
		Resource: "services/*", Operations: []admissionv1.OperationType{admissionv1.Create, admissionv1.Update},
		Handle: func(_ context.Context, request admission.Request) admission.Response {
			called.Store(true)
			var next corev1.Service
			if err := json.Unmarshal(request.Object.Raw, &next); err != nil {
				return admission.Errored(http.StatusBadRequest, err)
			}
			ours, status := strings.HasPrefix(request.UserInfo.Username, "system:serviceaccount:"), request.SubResource != ""
			if !ours || p.lifted.Load() || refuses != nil && !refuses(&next, status) {
				return admission.Allowed("")
			}
			if !status {
				p.refusals.Add(1)
			}
			return admission.Denied(Refusal)
		},
	})
	Eventually(ns.t, "the policy to be in force", func() error {
		if ns.must(ns.Client.Create(ns.t.Context(), Service("probe", ""), client.DryRunAll)); !called.Load() {
			return errors.New("it was not called")
		}
		return nil
	})
	return p
}

// AwaitRetries waits for an update of the Service that was planned after this call,
// and refused. Of two more refusals, the second is one.
func (p *RefusingPolicy) AwaitRetries(service string) {
	p.ns.t.Helper()
	want := p.refusals.Load() + 2
	Eventually(p.ns.t, "two more refusals", func() error {
		p.poke(service)
		if got := p.refusals.Load(); got < want {
			return fmt.Errorf("%d of %d", got, want)
		}
		return nil
	})
}

// Lift admits every update from now on, and has servicepods look at the Service again.
func (p *RefusingPolicy) Lift(service string) {
	p.ns.t.Helper()
	p.lifted.Store(true)
	p.poke(service)
}

// poke writes under a field manager of its own. The time of the one that set the
// selector is all that tells when it changed.
func (p *RefusingPolicy) poke(service string) {
	p.ns.t.Helper()
	p.pokes++
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{"example.com/poke":%q}}}`, strconv.Itoa(p.pokes))
	p.ns.must(p.ns.Client.Patch(p.ns.t.Context(), Service(service, ""), client.RawPatch(types.MergePatchType, patch), client.FieldOwner("poke")))
}
