package status

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"servicepods.io/servicepods/internal/cli/probe"
)

func TestWhatIsProbed(t *testing.T) {
	asking := func(handler corev1.ProbeHandler) *corev1.Pod {
		return with(unready("a"), func(p *corev1.Pod) { p.Spec.Containers[0].ReadinessProbe = &corev1.Probe{ProbeHandler: handler} })
	}
	get := func(port string) corev1.ProbeHandler {
		return corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Port: intstr.Parse(port)}}
	}
	for name, tc := range map[string]struct {
		all          objects
		tried, words string
	}{
		"each port":            {objects{web("http", "9090", "8080"), ready("a")}, "a:8080 a:9090", "Probe: port 8080 of pod a is open"},
		"three pods":           {objects{web("8080"), ready("a"), ready("b"), ready("c"), ready("d")}, "a:8080 b:8080 c:8080", "Probe: port 8080 of 3 pods is open"},
		"only the ready":       {objects{web("8080"), unready("a"), ready("b")}, "b:8080", ""},
		"once for two":         {objects{web("8080"), with(web("http"), func(s *corev1.Service) { s.Name = "twin" }), ready("a")}, "a:8080", ""},
		"a missing name":       {objects{web("http", "grpc"), ready("a")}, "a:8080", "left out, since no pod declares the target port grpc"},
		"UDP":                  {objects{with(web("53"), func(s *corev1.Service) { s.Spec.Ports[0].Protocol = "UDP" }), ready("a")}, "", "left out, since port 53 is UDP"},
		"no selector":          {objects{with(web("8080"), func(s *corev1.Service) { s.Spec.Selector = nil }), ready("a")}, "", "left out, since the Service selects no pods"},
		"a placeholder":        {objects{web("8080"), placeholder(), endpoint("stand-in")}, "", "left out, since no pod of the application is running"},
		"a crash loop":         {objects{web("8080"), crashing("a")}, "", "left out, since no pod of the application is running"},
		"asleep":               {objects{web("8080"), atZero(), holderSlice()}, "", "left out, since the Service is asleep, and a probe wakes nothing"},
		"a readiness probe":    {objects{web("8080"), asking(get("8081"))}, "a:8080 a:8081", "the readiness probe of container app uses port 8081, which is open"},
		"one by name":          {objects{web("8080"), asking(get("admin"))}, "a:8080 a:9090", ""},
		"one on the same port": {objects{web("8080"), asking(get("http"))}, "a:8080", ""},
		"one by gRPC":          {objects{web("8080"), asking(corev1.ProbeHandler{GRPC: &corev1.GRPCAction{Port: 50051}})}, "a:50051 a:8080", ""},
		"one of another host": {
			objects{web("8080"), asking(corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Host: "db", Port: intstr.FromInt32(5432)}})}, "a:8080", "",
		},
		"a startup probe": {
			objects{web("8080"), with(asking(get("8081")), func(p *corev1.Pod) { p.Spec.Containers[0].StartupProbe = &corev1.Probe{ProbeHandler: get("8082")} })},
			"a:8080 a:8082", "the startup probe of container app uses port 8082",
		},
	} {
		var mu sync.Mutex
		var tried []string
		text := shown(t, func(_ context.Context, target probe.Target) probe.Result {
			mu.Lock()
			defer mu.Unlock()
			tried = append(tried, fmt.Sprintf("%s:%d", target.Pod, target.Port))
			return probe.Result{Address: probe.Attempt{Outcome: probe.Open}}
		}, tc.all)
		if slices.Sort(tried); strings.Join(tried, " ") != tc.tried || !strings.Contains(text, tc.words) {
			t.Errorf("%s: tried %q, want %q and the words %q in: %s", name, tried, tc.tried, tc.words, text)
		}
	}
}

func TestWhatAProbeSays(t *testing.T) {
	policy := &networkingv1.NetworkPolicy{ObjectMeta: named("closed")}
	egress := &networkingv1.NetworkPolicy{ObjectMeta: named("out"), Spec: networkingv1.NetworkPolicySpec{PolicyTypes: []networkingv1.PolicyType{"Egress"}}}
	for _, tc := range []struct {
		address, loopback probe.Outcome
		more              objects
		state, words      string
	}{
		{probe.Open, "", nil, "Serving", "is open"},
		{probe.Refused, probe.Refused, nil, "Refused", "refuses connections: nothing listens there"},
		{probe.Refused, probe.Forbidden, nil, "Refused", "refuses connections; loopback was not tried: you may not create pods/portforward"},
		{probe.Refused, probe.Open, objects{egress}, "LoopbackOnly", "answers only on loopback: the application must listen on 0.0.0.0"},
		{probe.Refused, probe.Open, objects{policy}, "LoopbackOnly", "unless it is NetworkPolicy closed that refuses the API server"},
		{probe.TimedOut, probe.Open, objects{policy}, "TimedOut", "timed out: NetworkPolicy closed may keep the API server out; it answers on loopback"},
		{probe.TimedOut, probe.Refused, nil, "TimedOut", "may keep the API server out; nothing listens on loopback"},
		{probe.Forbidden, "", nil, "Serving", "was not tried: you may not get pods/proxy, as the edit role may"},
		{probe.Unknown, probe.Unknown, nil, "Serving", "could not be tried: odd [2J; loopback could not be tried: odd [2J"},
	} {
		text := shown(t, func(context.Context, probe.Target) probe.Result {
			return probe.Result{Address: probe.Attempt{Outcome: tc.address, Detail: "odd\x1b[2J"}, Loopback: probe.Attempt{Outcome: tc.loopback, Detail: "odd\x1b[2J"}}
		}, append(tc.more, web("8080"), ready("a"), endpoint("a")))
		if !strings.HasPrefix(text, "web "+tc.state+" ") || !strings.HasSuffix(text, tc.words) {
			t.Errorf("%s and %s: want %s and %q, got: %s", tc.address, tc.loopback, tc.state, tc.words, text)
		}
	}
}

func TestOneOpenPortKeepsAServiceServing(t *testing.T) {
	text := shown(t, func(_ context.Context, target probe.Target) probe.Result {
		attempt := probe.Attempt{Outcome: map[int32]probe.Outcome{8080: probe.Open, 9090: probe.Refused}[target.Port]}
		return probe.Result{Address: attempt, Loopback: attempt}
	}, objects{web("8080", "9090"), ready("a"), endpoint("a")})
	if want := "web Serving 1 pod is ready Probe: port 8080 of pod a is open Probe: port 9090 of pod a refuses connections: nothing listens there"; text != want {
		t.Errorf("got %s", text)
	}
}
