package e2e

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"servicepods.io/servicepods/test/kit"
)

func TestARefusedUpdateSweepsOnlyOnce(t *testing.T) {
	ns := env.Namespace(t)
	a, _, _ := threePods(ns)
	var called atomic.Bool
	var refusals atomic.Int64
	ns.Webhook(kit.Webhook{
		Resource: "services", Operations: []admissionv1.OperationType{admissionv1.Update},
		Handle: func(_ context.Context, request admission.Request) admission.Response {
			called.Store(true)
			if strings.HasPrefix(request.UserInfo.Username, "system:serviceaccount:") {
				refusals.Add(1)
				return admission.Denied("only people change Services")
			}
			return admission.Allowed("")
		},
	})
	kit.Eventually(t, "the policy to be in force", func() error {
		admin(t, ns).dryRun().patch("web", unrelatedWrite).accepted()
		return differs(called.Load(), true)
	})
	awaitSwept := func(want string) {
		t.Helper()
		kit.Eventually(t, "the condition "+kit.Swept, func() error {
			if c := meta.FindStatusCondition(ns.Service("web").Status.Conditions, kit.Swept); c != nil {
				return differs(c.Message, want)
			}
			return differs("", want)
		})
	}
	// The update comes after the deletions. Of two, the second was planned after this call.
	awaitRetries := func() {
		t.Helper()
		ns.Settle()
		before := refusals.Load()
		kit.Eventually(t, "two more refusals", func() error {
			ns.Annotate(named("web"), "example.com/version", ns.Service("web").ResourceVersion)
			return differs(refusals.Load() >= before+2, true)
		})
	}

	ns.SetSelector("web", "app=b")
	ns.AwaitGone(a)
	event := ns.AwaitEvent("web", "Warning UpdateFailed", "only people change Services")
	awaitSwept("app=a")

	later := kit.Pod("later", "app=a")
	ns.Create(later)
	awaitRetries()
	ns.AssertKept(later)

	env.Outage(t)()
	awaitRetries()
	ns.AssertKept(later)

	runAdvice(t, event.Note, "or run: ")
	ns.AwaitSelector("web")
	awaitSwept("")
	ns.AssertKept(later)
}
