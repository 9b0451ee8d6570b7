package kit

import (
	"context"
	"encoding/pem"
	"errors"
	"net/http/httptest"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
)

// Webhook is someone else's admission webhook, for one namespace.
type Webhook struct {
	// Resource is one of Group, such as "pods" or "services/status" of the core group.
	Group      string
	Resource   string
	Operations []admissionv1.OperationType
	// Labels narrows it to the objects that have them.
	Labels   string
	FailOpen bool
	// TimeoutSeconds is 10 if it is zero.
	TimeoutSeconds int32
	// Handle may patch as well as deny. Its context ends with the test.
	Handle admission.HandlerFunc
}

// Webhook serves and registers a webhook until remove is called or the test ends.
// The API server takes a moment to notice either: wait for its effect.
func (ns *Namespace) Webhook(w Webhook) (remove func()) {
	ns.t.Helper()
	handle := func(ctx context.Context, request admission.Request) admission.Response {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(ns.t.Context(), cancel)()
		return w.Handle(ctx, request)
	}
	handler, err := admission.StandaloneWebhook(&admission.Webhook{Handler: admission.HandlerFunc(handle)}, admission.StandaloneOptions{})
	ns.must(err)
	server := httptest.NewTLSServer(handler)
	ns.t.Cleanup(server.Close)

	entry := admissionv1.MutatingWebhook{
		Name: "others.example.com",
		ClientConfig: admissionv1.WebhookClientConfig{
			URL:      &server.URL,
			CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
		},
		Rules: []admissionv1.RuleWithOperations{{
			Operations: w.Operations,
			Rule:       admissionv1.Rule{APIGroups: []string{w.Group}, APIVersions: []string{"v1"}, Resources: []string{w.Resource}},
		}},
		NamespaceSelector:       &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: ns.Name}},
		ObjectSelector:          &metav1.LabelSelector{MatchLabels: Labels(w.Labels)},
		SideEffects:             new(admissionv1.SideEffectClassNone),
		AdmissionReviewVersions: []string{"v1"},
	}
	if w.FailOpen {
		entry.FailurePolicy = new(admissionv1.Ignore)
	}
	if w.TimeoutSeconds > 0 {
		entry.TimeoutSeconds = &w.TimeoutSeconds
	}
	config := &admissionv1.MutatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{GenerateName: ns.Name + "-"},
		Webhooks:   []admissionv1.MutatingWebhook{entry},
	}
	ns.Create(config)
	remove = func() {
		ns.must(client.IgnoreNotFound(ns.Client.Delete(context.WithoutCancel(ns.t.Context()), config)))
	}
	ns.t.Cleanup(remove)
	return remove
}

// Deny is a Webhook.Handle that refuses every request.
func Deny(message string) admission.HandlerFunc {
	return func(context.Context, admission.Request) admission.Response { return admission.Denied(message) }
}

// AwaitRefusal repeats a dry run until the API server has noticed a new webhook or policy, and refuses it.
func AwaitRefusal(t testing.TB, dryRun func() error) {
	t.Helper()
	Eventually(t, "admission to refuse", func() error {
		if dryRun() == nil {
			return errors.New("it admits")
		}
		return nil
	})
}
