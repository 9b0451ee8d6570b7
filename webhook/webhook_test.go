package webhook

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	goruntime "runtime"
	"slices"
	"strings"
	"testing"
	"time"

	patchapply "github.com/evanphx/json-patch/v5"
	"github.com/go-logr/logr"
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/webhook"

	"servicepods.io/servicepods/internal/plan"
	"servicepods.io/servicepods/internal/settings"
	"servicepods.io/servicepods/internal/state"
)

const (
	trusted    = "/mutate-service"
	restricted = "/mutate-service-restricted"

	finalizer   = `"finalizers":["servicepods.io/delete-pods"]`
	terminating = `"deletionTimestamp":"2026-01-01T00:00:00Z"`
	optedOut    = `"labels":{"servicepods.io/enabled":"false"}`
)

func service(app string, metadata ...string) string {
	selector := `{}`
	if app != "" {
		selector = fmt.Sprintf(`{"app":%q}`, app)
	}
	return fmt.Sprintf(`{"metadata":{%s},"spec":{"selector":%s}}`, strings.Join(append(metadata, `"name":"web"`), ","), selector)
}

func original(selector string, more ...string) string {
	return `"annotations":{` + strings.Join(append(more, fmt.Sprintf(`"servicepods.io/original-selector":%q`, selector)), ",") + `}`
}

func newServer(cluster *state.Cluster) http.Handler {
	log.SetLogger(logr.Discard())
	server := webhook.NewServer(webhook.Options{})
	Register(server, &plan.Planner{Settings: settings.Default()}, cluster)
	return server.WebhookMux()
}

// admit sends a create if old is empty, and a delete if object is.
func admit(t *testing.T, server http.Handler, path, old, object string) *admissionv1.AdmissionResponse {
	t.Helper()
	return send(t, server, path, old, object, false)
}

func send(t *testing.T, server http.Handler, path, old, object string, dryRun bool) *admissionv1.AdmissionResponse {
	t.Helper()
	request := &admissionv1.AdmissionRequest{UID: "1", Namespace: "shop", Kind: metav1.GroupVersionKind{Version: "v1", Kind: "Service"}, DryRun: &dryRun}
	switch {
	case old == "":
		request.Operation, request.Object = admissionv1.Create, runtime.RawExtension{Raw: []byte(object)}
	case object == "":
		request.Operation, request.OldObject = admissionv1.Delete, runtime.RawExtension{Raw: []byte(old)}
	default:
		request.Operation, request.Object.Raw, request.OldObject.Raw = admissionv1.Update, []byte(object), []byte(old)
	}
	body, err := json.Marshal(admissionv1.AdmissionReview{TypeMeta: metav1.TypeMeta{APIVersion: "admission.k8s.io/v1", Kind: "AdmissionReview"}, Request: request})
	if err != nil {
		t.Fatal(err)
	}
	post := httptest.NewRequest(http.MethodPost, path, bytes.NewReader(body))
	post.Header.Set("Content-Type", "application/json")
	answer := httptest.NewRecorder()
	server.ServeHTTP(answer, post)

	var review admissionv1.AdmissionReview
	if err := json.Unmarshal(answer.Body.Bytes(), &review); err != nil || !review.Response.Allowed {
		t.Fatalf("not allowed: %v: %s", err, answer.Body)
	}
	return review.Response
}

func apply(t *testing.T, response *admissionv1.AdmissionResponse, object string) string {
	t.Helper()
	if response.Patch == nil {
		return object
	}
	operations, err := patchapply.DecodePatch(response.Patch)
	if err != nil {
		t.Fatal(err)
	}
	patched, err := operations.Apply([]byte(object))
	if err != nil {
		t.Fatalf("%s does not apply to %s: %v", response.Patch, object, err)
	}
	return string(patched)
}

func TestPatch(t *testing.T) {
	const (
		addFinalizers = `{"op":"add","path":"/metadata/finalizers","value":["servicepods.io/delete-pods"]}`
		addOriginalA  = `{"op":"add","path":"/metadata/annotations","value":{"servicepods.io/original-selector":"app=a"}}`
		setOriginalA  = `{"op":"add","path":"/metadata/annotations/servicepods.io~1original-selector","value":"app=a"}`
		dropOriginal  = `{"op":"remove","path":"/metadata/annotations/servicepods.io~1original-selector"}`
		setRestricted = `{"op":"add","path":"/metadata/annotations/servicepods.io~1restricted","value":"true"}`
		addBoth       = `{"op":"add","path":"/metadata/annotations","value":{"servicepods.io/original-selector":"app=a","servicepods.io/restricted":"true"}}`
		isRestricted  = `"servicepods.io/restricted":"true"`
	)
	a := service("a", finalizer, original("app=a"))
	server := newServer(&state.Cluster{})
	for _, tc := range []struct {
		name, path, old, object string
		want                    []string
	}{
		{"create", trusted, "", service("a"), []string{addFinalizers, addOriginalA}},
		{"create with an empty map and list", trusted, "", service("a", `"annotations":{},"finalizers":[]`), []string{addFinalizers, addOriginalA}},
		{"create beside others' marks", trusted, "", service("a", `"annotations":{"x":"y"},"finalizers":["x/y"]`),
			[]string{`{"op":"add","path":"/metadata/finalizers/-","value":"servicepods.io/delete-pods"}`, setOriginalA}},
		{"create from a terminating copy", trusted, "", service("a", terminating, original("app=other")), []string{addFinalizers, setOriginalA}},
		{"create with no selector", trusted, "", service(""), nil},
		{"create from a copy, with no selector", trusted, "", service("", original("app=other")), []string{dropOriginal}},
		{"create from a copy, opted out", trusted, "", service("a", optedOut, original("app=other")), []string{dropOriginal}},
		{"create an ExternalName", trusted, "", `{"metadata":{},"spec":{"type":"ExternalName","selector":{"app":"a"}}}`, nil},
		{"create without the pod right", restricted, "", service("a"), []string{addFinalizers, addBoth}},
		{"update nothing", restricted, a, a, nil},
		{"change the selector", trusted, a, service("b", finalizer, original("app=a")), nil},
		{"change it without the pod right", restricted, a, service("b", finalizer, original("app=a")), []string{setRestricted}},
		{"change it and say done at once", trusted, a, service("b", finalizer, original("app=b")), []string{setOriginalA}},
		{"say done", trusted, service("b", finalizer, original("app=a")), service("b", finalizer, original("app=b")), nil},
		{"forge", trusted, a, service("a", finalizer, original("app=victim")), []string{setOriginalA}},
		{"replace", trusted, a, service("b"), []string{addFinalizers, addOriginalA}},
		{"replace a restricted Service", trusted, service("a", finalizer, original("app=a", isRestricted)), service("b"), []string{addFinalizers, addBoth}},
		{"lift the restriction", trusted, service("a", finalizer, original("app=a", isRestricted)), a, nil},
		{"stop selecting, before enrollment", trusted, service("a"), service(""), []string{addFinalizers, addOriginalA}},
		{"opt out and drop the marks", trusted, a, service("a", optedOut), nil},
		{"opt in without the pod right", restricted, service("a", optedOut), service("a"), []string{addFinalizers, addBoth}},
		{"opt in with a new selector", trusted, service("victim", optedOut), service("a"), []string{addFinalizers, addOriginalA}},
		{"replace a restricted Service to opt out", restricted, service("a", finalizer, original("app=a", isRestricted)), service("a", optedOut),
			[]string{`{"op":"add","path":"/metadata/annotations","value":{` + isRestricted + `}}`}},
		{"release", trusted, service("a", terminating, finalizer, original("app=a")), service("a", terminating, original("app=a")), nil},
		{"replace once released", trusted, service("a", terminating), service("a"), nil},
	} {
		t.Run(tc.name, func(t *testing.T) {
			response, want := admit(t, server, tc.path, tc.old, tc.object), ""
			if tc.want != nil {
				want = "[" + strings.Join(tc.want, ",") + "]"
			}
			if string(response.Patch) != want {
				t.Errorf("\n got %s\nwant %s", response.Patch, want)
			}
			if again := admit(t, server, tc.path, tc.old, apply(t, response, tc.object)); again.Patch != nil {
				t.Errorf("a reinvocation patches again: %s", again.Patch)
			}
		})
	}
}

// kubernetes-sigs/windows-testing 576.
func TestAFieldNewerThanOurTypesSurvives(t *testing.T) {
	const future = `"trafficMood":{"calm":true}`
	object := `{"metadata":{"name":"web"},"spec":{"selector":{"app":"a"},` + future + `}}`
	patched := apply(t, admit(t, newServer(&state.Cluster{}), trusted, "", object), object)
	if !strings.Contains(patched, future) || !strings.Contains(patched, finalizer) {
		t.Errorf("got %s", patched)
	}
}

func TestAnUnreadableServiceIsAdmittedWithAWarning(t *testing.T) {
	response := admit(t, newServer(&state.Cluster{}), trusted, "", `{"spec":{"selector":[1]}}`)
	if response.Patch != nil || len(response.Warnings) != 1 || !strings.Contains(response.Warnings[0], "spec.selector") {
		t.Errorf("got %+v", response)
	}
}

const (
	blind         = "servicepods: web: may delete the pods that it selected in 1m, or after the namespace's deletion-delay; to keep them, restore the "
	blindDeletion = blind + "Service or annotate them servicepods.io/keep=true"
	blindChange   = blind + "selector or annotate them servicepods.io/keep=true"
)

func TestAHalfFilledCacheGivesAWarningWithoutNames(t *testing.T) {
	const (
		restore = "; to keep it, restore the %s or annotate it servicepods.io/keep=true"
		creates = "\nservicepods: web: creates a placeholder pod"
	)
	halfFilled, full := &state.Cluster{}, &state.Cluster{}
	for _, cluster := range []*state.Cluster{halfFilled, full} {
		cluster.Put(&state.Pod{Namespace: "shop", Name: "web-1", Labels: "app=shop", Created: 900})
	}
	full.MarkComplete()
	stored := service("shop", finalizer, original("app=shop"))
	for _, tc := range []struct {
		name, old, object string
		dryRun            bool
		halfFilled, full  string
	}{
		{"a deletion", stored, "", false, blindDeletion, "servicepods: web: deletes 1 pod (web-1) in 1m" + fmt.Sprintf(restore, "Service")},
		{"a dry run of it", stored, "", true, "", "servicepods: web: would delete 1 pod (web-1) in 1m" + fmt.Sprintf(restore, "Service")},
		{"a new selector", stored, service("b"), false, blindChange, "servicepods: web: deletes 1 pod (web-1) in 1m3s" + fmt.Sprintf(restore, "selector") + creates},
		{"a typo", stored, service("shpo"), false, blindChange, "servicepods: web: keeps 1 since the new selector looks like a typo of the old one; creates a placeholder pod"},
		{"a change taken back", service("b", finalizer, original("app=shop")), stored, false, "", ""},
		{"another change", stored, service("shop", `"labels":{"x":"y"}`), false, "", ""},
		{"a create", "", service("shop"), false, "", ""},
	} {
		for cluster, want := range map[*state.Cluster]string{halfFilled: tc.halfFilled, full: tc.full} {
			if got := strings.Join(send(t, newServer(cluster), trusted, tc.old, tc.object, tc.dryRun).Warnings, "\n"); got != want {
				t.Errorf("%s, with a full cache: %t:\n got %s\nwant %s", tc.name, cluster == full, got, want)
			}
		}
	}
}

func TestTheMarksDoNotWaitForAPreview(t *testing.T) {
	cluster := &state.Cluster{}
	cluster.Put(&state.Pod{Namespace: "shop", Name: "web-1", Labels: "app=a"})
	cluster.MarkComplete()
	server, stored := newServer(cluster), service("a", finalizer, original("app=a"))

	// No preview can read the namespace until Update returns.
	cluster.Update("shop", func(*state.Index) {
		before := goruntime.NumGoroutine()
		for range 20 {
			if response := admit(t, server, trusted, stored, service("b")); response.Patch == nil || !slices.Equal(response.Warnings, []string{blindChange}) {
				t.Errorf("got patch %s and warnings %q", response.Patch, response.Warnings)
			}
		}
		if got := admit(t, server, trusted, stored, "").Warnings; !slices.Equal(got, []string{blindDeletion}) {
			t.Errorf("a deletion gets %q", got)
		}
		if got := send(t, server, trusted, stored, "", true).Warnings; got != nil {
			t.Errorf("a dry run gets %q", got)
		}
		if piled := goruntime.NumGoroutine() - before; piled >= 20 {
			t.Errorf("%d goroutines wait for the namespace", piled)
		}
	})

	err := wait.PollUntilContextTimeout(t.Context(), time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		return strings.Contains(fmt.Sprint(admit(t, server, trusted, stored, service("b")).Warnings), "web-1"), nil
	})
	if err != nil {
		t.Errorf("previews did not come back: %v", err)
	}
}

func TestADryRunRemarksOnPorts(t *testing.T) {
	const remark = "servicepods: web: no pod declares the target port 8111, only 80"
	cluster := &state.Cluster{}
	cluster.Put(state.NewPod(&corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web-1", Labels: map[string]string{"app": "a"}},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Ports: []corev1.ContainerPort{{ContainerPort: 80}}}}},
	}))
	cluster.MarkComplete()
	targeting := func(app string, port int) string {
		ports := fmt.Sprintf(`"spec":{"ports":[{"port":80,"targetPort":%d}],`, port)
		return strings.Replace(service(app, finalizer, original("app="+app)), `"spec":{`, ports, 1)
	}
	right, wrong := targeting("a", 80), targeting("a", 8111)
	for _, tc := range []struct {
		name, path, old, object string
		dryRun, remarks         bool
	}{
		{"a create", trusted, "", wrong, true, true},
		{"a new port", trusted, right, wrong, true, true},
		{"a new selector", trusted, targeting("b", 8111), wrong, true, true},
		{"the port is mended", trusted, wrong, right, true, false},
		{"no change", trusted, wrong, wrong, true, false},
		{"a deletion", trusted, wrong, "", true, false},
		{"a real write", trusted, right, wrong, false, false},
		{"a create without the pod right", restricted, "", wrong, true, false},
		{"a new port without it", restricted, right, wrong, true, false},
	} {
		if got := send(t, newServer(cluster), tc.path, tc.old, tc.object, tc.dryRun).Warnings; slices.Contains(got, remark) != tc.remarks {
			t.Errorf("%s: got %q", tc.name, got)
		}
	}
}
