package plan

import (
	"fmt"
	"os"
	"strings"
	"testing"

	networkingv1 "k8s.io/api/networking/v1"
	"sigs.k8s.io/yaml"

	"servicepods.io/servicepods/internal/state"
)

func TestANetworkPolicyMustTreatTheHolderAlike(t *testing.T) {
	const (
		everyPod, app = "podSelector: {}, ", "podSelector: {matchLabels: {app: web}}, "
		denyIn        = everyPod + "policyTypes: [Ingress]"
		denyOut       = everyPod + "policyTypes: [Egress]"
		out           = "policyTypes: [Egress], "
		theHolder     = `podSelector: {matchLabels: {servicepods.io/holder: "true"}}`
		// As Bitnami's charts have by default.
		openPort = app + "ingress: [{ports: [{port: 8080}]}], egress: [{}]"
	)
	for _, tc := range []struct {
		name     string
		policies []string
		blocked  bool
	}{
		{"for other pods", []string{"podSelector: {matchLabels: {app: db}}"}, false},
		{"the port is open to all", []string{openPort}, false},
		{"by its name", []string{app + "ingress: [{ports: [{port: http}]}]"}, false},
		{"the namespace is open to itself and an ingress", []string{everyPod + "ingress: [{from: [{podSelector: {}}, {namespaceSelector: {matchLabels: {role: edge}}}]}]"}, false},
		{"in two policies", []string{denyIn, everyPod + "ingress: [{from: [{podSelector: {}}]}]"}, false},
		{"on every TCP port", []string{everyPod + "ingress: [{from: [{podSelector: {}}], ports: [{protocol: TCP}]}]"}, false},
		{"pods may connect within the namespace", []string{denyOut, everyPod + out + "egress: [{to: [{podSelector: {}}]}, {ports: [{port: 53, protocol: UDP}]}]"}, false},
		{"a client may connect only elsewhere", []string{"podSelector: {matchLabels: {app: job}}, " + out + "egress: [{to: [{namespaceSelector: {matchLabels: {team: data}}, podSelector: {matchLabels: {app: web}}}]}]"}, false},

		{"a way round: only the front end may call", []string{app + "ingress: [{from: [{podSelector: {matchLabels: {app: front}}}]}]"}, true},
		{"only the namespace", []string{app + "ingress: [{from: [{podSelector: {}}]}]"}, true},
		{"nobody, on this port", []string{app + "ingress: [{ports: [{port: 9090}]}]"}, true},
		{"or over TCP", []string{app + "ingress: [{ports: [{port: 8080, protocol: UDP}]}]"}, true},
		{"a client may connect to all but the application", []string{"podSelector: {matchLabels: {app: job}}, " + out + "egress: [{to: [{podSelector: {matchExpressions: [{key: app, operator: NotIn, values: [web]}]}}]}]"}, true},
		{"a black hole: nobody may call the holder", []string{denyIn, openPort}, true},
		{"not on its ports", []string{everyPod + "ingress: [{ports: [{port: 8080}]}]"}, true},
		{"the holder may not call the application", []string{everyPod + "ingress: [{from: [{namespaceSelector: {matchLabels: {role: edge}}}]}]"}, true},
		{"or anything", []string{denyOut}, true},
		{"a client may connect only to the application", []string{"podSelector: {matchLabels: {app: front}}, " + out + "egress: [{to: [{podSelector: {matchLabels: {app: web}}}]}]"}, true},

		{"a policy is for the holder", []string{denyIn, openPort, theHolder + ", ingress: [{}]"}, false},
		{"the application's admits it", []string{app + "ingress: [{from: [{" + theHolder + "}]}]"}, false},
		{"only another application's does", []string{app + "ingress: []", "podSelector: {matchLabels: {app: db}}, ingress: [{from: [{" + theHolder + "}]}]"}, true},
		{"one that leaves the holder out", []string{"podSelector: {matchExpressions: [{key: servicepods.io/holder, operator: DoesNotExist}]}"}, true},
	} {
		around := records{&state.Namespace{Name: "shop"}, asleep("web", "app=web", listening), holder(0, 0)}
		for i, spec := range tc.policies {
			around = append(around, policyFrom(t, fmt.Sprintf("{metadata: {name: p%d}, spec: {%s}}", i, spec)))
		}
		checkBlocked(t, tc.name, around, tc.blocked)
		if tc.blocked {
			checkBlocked(t, tc.name+", with the sample", append(around, samplePolicies(t)...), false)
		}
	}
}

func TestAPolicyForOneOfTheServicesPodsCounts(t *testing.T) {
	guarded := policyFrom(t, "{metadata: {name: p0}, spec: {podSelector: {matchLabels: {tier: secret}}}}")
	checkBlocked(t, "a bare pod", records{asleep("web", "app=web"), holder(0, 0), guarded, pod(labelled("app=web,tier=secret"))}, true)
}

func checkBlocked(t *testing.T, name string, around records, want bool) {
	t.Helper()
	ix := index(append(around, web(onDemand))...)
	p := waker.Preview(ix, web(onDemand))
	_, held := waker.Held(ix, "web")
	if blocked := strings.Contains(p.Backed.Text, "NetworkPolicy p"); blocked != want || held == want || p.Actions.Has(Join) == want {
		t.Errorf("%s: Backed says %q, held: %t, joins: %t", name, p.Backed.Text, held, p.Actions.Has(Join))
	}
}

func policyFrom(t *testing.T, text string) state.Record {
	t.Helper()
	var policy networkingv1.NetworkPolicy
	if err := yaml.UnmarshalStrict([]byte(text), &policy); err != nil {
		t.Fatal(err)
	}
	return state.NewRecord(&policy)
}

func samplePolicies(t *testing.T) (all records) {
	t.Helper()
	sample, err := os.ReadFile("../../config/samples/holder-network-policy.yaml")
	if err != nil {
		t.Fatal(err)
	}
	for document := range strings.SplitSeq(string(sample), "\n---\n") {
		all = append(all, policyFrom(t, document))
	}
	return all
}
