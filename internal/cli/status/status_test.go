package status

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"servicepods.io/servicepods/internal/marks"
)

func TestStateAndCause(t *testing.T) {
	saying := func(condition, reason, message string) *corev1.Service {
		return with(web("8080"), func(s *corev1.Service) {
			s.Status.Conditions = []metav1.Condition{{Type: condition, Status: metav1.ConditionFalse, Reason: reason, Message: message}}
		})
	}
	const noPods, listPods = "web NoPods no pod or workload matches the selector", " Next: kubectl -n shop get pods --show-labels"
	for name, tc := range map[string]struct {
		all  objects
		want string
	}{
		"serving":            {objects{web("8080"), ready("a"), endpoint("a")}, "web Serving 1 pod is ready"},
		"partly ready":       {objects{web("8080"), ready("a"), unready("b"), endpoint("a")}, "web Serving 1 of 2 pods is ready"},
		"a remark":           {objects{web("http", "grpc"), ready("a"), endpoint("a")}, "web Serving 1 pod is ready Warning: no pod declares the target port grpc"},
		"only a placeholder": {objects{web("8080"), placeholder(), endpoint("stand-in")}, noPods + "; only a placeholder answers" + listPods},
		"a refused placeholder": {
			objects{saying(marks.Backed, "CreateFailed", "over quota")}, noPods + " Warning: over quota" + listPods,
		},
		"one command for two": {objects{web(), with(web(), func(s *corev1.Service) { s.Name = "api" })}, "api" + noPods[3:] + " " + noPods + listPods},
		"a placeholder, and no diagnosis": {
			objects{with(web("8080"), func(s *corev1.Service) { s.Annotations = map[string]string{"service.cilium.io/global": "true"} }), placeholder(), endpoint("stand-in")},
			"web NotServing only a placeholder answers Next: kubectl -n shop describe service/web",
		},
		"at zero": {
			objects{web("8080"), atZero()}, "web ScaledToZero Deployment web is scaled to zero Next: kubectl -n shop scale deployment/web --replicas=1",
		},
		"asleep by the controller's default": {objects{web("8080"), atZero(), holderSlice()}, "web Asleep Deployment web is scaled to zero"},
		"unable to wake under that default": {
			objects{saying(marks.Serving, "WakeBlocked", "a policy"), atZero()}, "web WakeBlocked a policy Next: kubectl -n shop describe service/web",
		},
		"opted out": {objects{with(web(), func(s *corev1.Service) { s.Labels[marks.Enabled] = "false" })}, "web LeftOut the Service has opted out"},
		"deleted": {
			objects{with(web(), func(s *corev1.Service) { s.DeletionTimestamp = new(metav1.Now()) })}, "web Terminating the Service is being deleted",
		},
	} {
		if got := shown(t, nil, tc.all); got != tc.want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, tc.want)
		}
	}
}

func TestRemarksAreShownOnce(t *testing.T) {
	onDemand := func(s *corev1.Service) {
		s.Annotations = map[string]string{marks.CreationPolicyKey: string(marks.OnDemand)}
	}
	closed := &networkingv1.NetworkPolicy{ObjectMeta: named("closed"), Spec: networkingv1.NetworkPolicySpec{PodSelector: metav1.LabelSelector{MatchLabels: named("").Labels}}}
	for name, tc := range map[string]struct {
		all   objects
		words string
	}{
		"serving":            {objects{web("8111"), ready("a"), endpoint("a")}, "8111"},
		"not ready":          {objects{web("8111"), unready("a")}, "8111"},
		"asleep":             {objects{with(web("8080"), onDemand), atZero()}, "has no readiness probe"},
		"awake, and blocked": {objects{with(web("8080"), onDemand), ready("a"), endpoint("a"), closed}, "cannot wake the application: NetworkPolicy closed"},
	} {
		if got := shown(t, nil, tc.all); strings.Count(got, tc.words) != 1 {
			t.Errorf("%s: want %q once in: %s", name, tc.words, got)
		}
	}
}

func TestTheLastWarning(t *testing.T) {
	ago := func(hours int) time.Time { return time.Now().Add(-time.Duration(hours) * time.Hour) }
	event := func(reason, message string, hours int) *corev1.Event {
		return &corev1.Event{
			ObjectMeta: named(reason), InvolvedObject: corev1.ObjectReference{Kind: "Pod", Name: "a", UID: "a"},
			Type: corev1.EventTypeWarning, Reason: reason, Message: message, LastTimestamp: metav1.NewTime(ago(hours)),
		}
	}
	for name, tc := range map[string]struct {
		all  objects
		want string
	}{
		"the last": {objects{unready("a"), event("A", "old", 30), event("B", "new", 10), event("C", "older", 40)}, "B, 10h ago: new"},
		"a series": {objects{unready("a"), event("A", "once", 20), with(event("B", "again", 0), func(e *corev1.Event) {
			e.LastTimestamp, e.EventTime = metav1.Time{}, metav1.NewMicroTime(ago(30))
			e.Series = &corev1.EventSeries{LastObservedTime: metav1.NewMicroTime(ago(10))}
		})}, "B, 10h ago: again"},
		"an earlier pod of the name": {objects{unready("a"), with(event("A", "gone", 10), func(e *corev1.Event) { e.InvolvedObject.UID = "old" })}, ""},
		"a probe that kills": {
			objects{crashing("a"), event("A", "Back-off", 10), event("B", "Liveness probe failed", 20), event("C", "Back-off", 10)}, "B, 20h ago: Liveness probe failed",
		},
		"the cause over again":   {objects{unready("a"), event("A", "is not ready", 10)}, ""},
		"control codes":          {objects{unready("a"), event("A\x1b", "x\x1b[2J\ny", 10)}, "A , 10h ago: x [2J y"},
		"a Service that answers": {objects{ready("a"), endpoint("a"), event("A", "past", 10)}, ""},
	} {
		_, got, _ := strings.Cut(shown(t, nil, append(tc.all, web("8080"))), "Event: ")
		if got, _, _ = strings.Cut(got, " Next:"); got != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}

func TestIngressesThatLeadNowhere(t *testing.T) {
	type port = networkingv1.ServiceBackendPort
	to := func(service string, p port) networkingv1.IngressBackend {
		return networkingv1.IngressBackend{Service: &networkingv1.IngressServiceBackend{Name: service, Port: p}}
	}
	paths := func(backends ...networkingv1.IngressBackend) networkingv1.IngressSpec {
		value := &networkingv1.HTTPIngressRuleValue{}
		for _, backend := range backends {
			value.Paths = append(value.Paths, networkingv1.HTTPIngressPath{Path: "/v1", Backend: backend})
		}
		return networkingv1.IngressSpec{Rules: []networkingv1.IngressRule{{}, {Host: "shop.test", IngressRuleValue: networkingv1.IngressRuleValue{HTTP: value}}}}
	}
	external := &corev1.Service{ObjectMeta: named("far"), Spec: corev1.ServiceSpec{Type: corev1.ServiceTypeExternalName}}
	elsewhere := with(web("8080"), func(s *corev1.Service) { s.Namespace, s.Name = "other", "api" })
	for name, tc := range map[string]struct {
		spec networkingv1.IngressSpec
		want string
	}{
		"by number and by name": {paths(to("web", port{Number: 80}), to("web", port{Name: "p8080"})), ""},
		"a missing Service, twice": {
			paths(to("api", port{Number: 80}), to("api", port{Number: 80})), "front MissingService shop.test/v1 leads to Service api, which does not exist",
		},
		"the default backend": {
			networkingv1.IngressSpec{DefaultBackend: new(to("api", port{Number: 80}))}, "front MissingService the default backend leads to Service api, which does not exist",
		},
		"the target port":          {paths(to("web", port{Number: 8080})), "front MissingPort shop.test/v1 leads to port 8080 of Service web, which has only 80 (p8080)"},
		"a missing name":           {paths(to("web", port{Name: "http"})), "front MissingPort shop.test/v1 leads to port http of Service web, which has only 80 (p8080)"},
		"an ExternalName":          {paths(to("far", port{Number: 443})), ""},
		"a name on that":           {paths(to("far", port{Name: "https"})), "front MissingPort shop.test/v1 leads to port https of Service far, which has no ports"},
		"a load balancer's action": {paths(to("redirect", port{Name: "use-annotation"})), ""},
		"a resource":               {paths(networkingv1.IngressBackend{Resource: &corev1.TypedLocalObjectReference{Name: "bucket"}}), ""},
	} {
		text := shown(t, nil, objects{web("8080"), external, elsewhere, &networkingv1.Ingress{ObjectMeta: named("front"), Spec: tc.spec}})
		if _, got, _ := strings.Cut(text, "INGRESS STATE CAUSE "); got != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}
