package plan

import (
	"strings"
	"testing"
	"time"

	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/state"
)

// getsPod is the absence of a reason for having none.
const getsPod Reason = ""

func TestWhetherAServiceGetsAPod(t *testing.T) {
	ifNoPods, ifNoneReady := creating(marks.IfNoPods), creating(marks.IfNoneReady)
	controlled := func(s *state.Service) { s.Owner, s.Controlled = state.NewOwner("Route", "web", ""), true }
	youngest := func(s *state.Service) { s.Created = time.Unix(700, 0) }
	proposed := func(s *state.Service) { s.Created = time.Time{} }
	database := statefulSet("app=db", "app=db")
	for _, tc := range []struct {
		name    string
		service *state.Service
		around  records
		want    Reason
	}{
		{"nothing is behind it", web(), nil, getsPod},
		{"it has stopped selecting", web(selecting("")), nil, NoSelector},
		{"Never", web(creating(marks.Never)), nil, CreationDisabled},
		{"the namespace says Never", web(), records{namespace(marks.Choices{Creation: marks.Never})}, CreationDisabled},
		{"the Service's policy beats the namespace's", web(ifNoPods), records{namespace(marks.Choices{Creation: marks.Never})}, getsPod},

		{"an unready pod", web(), records{pod()}, PodsNotReady},
		{"a terminating pod", web(ifNoPods), records{pod(terminating)}, PodsNotReady},
		{"a finished pod", web(), records{pod(finished)}, getsPod},
		{"another Service's placeholder", web(), records{podOf(other("api", "app=web"))}, getsPod},
		{"an external address", web(ifNoPods), records{externalSlice(false)}, ExternalNotReady},
		{"a ReplicaSet", web(), records{replicaSet("app=web", "app=web,v=1")}, WorkloadExists},
		{"a StatefulSet", web(), records{statefulSet("app=web", "app=web")}, WorkloadExists},
		{"a DaemonSet", web(), records{daemonSet("app=web", "app=web")}, WorkloadExists},
		{"a workload, under IfNoPods", web(ifNoPods), records{replicaSet("app=web", "app=web")}, getsPod},
		{"a member by name", other("web", "statefulset.kubernetes.io/pod-name=my-db-0"), records{database}, WorkloadExists},
		{"a member by index", other("web", "app=db,apps.kubernetes.io/pod-index=2"), records{database}, WorkloadExists},
		{"a member of another set", other("web", "statefulset.kubernetes.io/pod-name=other-0"), records{database}, getsPod},
		{"a member's name with other labels", other("web", "app=x,statefulset.kubernetes.io/pod-name=my-db-10"), records{database}, getsPod},
		{"it has a controller", web(controlled), nil, ControllerOwned},
		{"it has a controller, under IfNoPods", web(controlled, ifNoPods), nil, getsPod},

		{"IfNoneReady: an unready pod", web(ifNoneReady), records{pod()}, getsPod},
		{"IfNoneReady: a ready pod", web(ifNoneReady), records{pod(ready)}, PodsNotReady},
		{"IfNoneReady: an unschedulable pod", web(ifNoneReady), records{pod(unschedulable)}, PodsUnschedulable},
		{"IfNoneReady: an unready address", web(ifNoneReady), records{externalSlice(false)}, getsPod},
		{"IfNoneReady: a ready address", web(ifNoneReady), records{externalSlice(true)}, ExternalNotReady},

		{"the namespace is terminating", web(), records{&state.Namespace{Name: "shop", Terminating: true}}, NamespaceTerminating},
		{"a neighbour wants a pod too", web(), records{other("api", "app=web")}, getsPod},
		{"a neighbour wants none", web(), records{other("api", "app=web", creating(marks.Never))}, SelectedByOtherService},
		{"a neighbour has opted out", web(), records{other("api", "app=web", optedOut)}, SelectedByOtherService},
		{"a neighbour has pods", other("web", "app=web,v=2"), records{other("api", "app=web"), pod()}, SelectedByOtherService},
		{"a budget", web(), records{budget("app=web")}, DisruptionBudget},
		{"a budget of every pod", web(), records{budget("")}, DisruptionBudget},
		{"a budget with In", web(), records{budget("app in (api,web)")}, DisruptionBudget},
		{"a budget with NotIn", web(), records{budget("app notin (web)")}, getsPod},
		{"restricted, beside an adopter", other("web", "app=web,v=2", restricted, ifNoPods), records{replicaSet("app=web", "app=web")}, Restricted},
		{"restricted, alone", web(restricted), nil, getsPod},
		{"its template is missing", web(withPage), nil, TemplateNotFound},
		{"its template's labels meet a budget", web(withPage), records{page("tier=sorry"), budget("tier=sorry")}, DisruptionBudget},

		{"the youngest of three with one selector", web(youngest), twins(2), getsPod},
		{"the youngest of four", web(youngest), twins(3), SharedPlaceholder},
		{"the youngest of four, in the index", web(youngest), append(twins(3), web(youngest)), SharedPlaceholder},
		{"the oldest of many", web(), append(twins(9), web()), getsPod},
		{"a fourth that is only proposed", web(proposed), twins(3), SharedPlaceholder},
		{"a fourth with an image", web(youngest, withImage), twins(3), getsPod},
		{"a fourth beside those with an image", web(youngest), twins(3, withImage), getsPod},
		{"a fourth beside terminating ones", web(youngest), twins(3, deleted), getsPod},
	} {
		p := planner.Preview(index(tc.around...), tc.service)
		if p.NoPod.Reason != tc.want || p.Actions.Has(Create) != (tc.want == getsPod) {
			t.Errorf("%s: got %q (create: %t), want %q", tc.name, p.NoPod.Reason, p.Actions.Has(Create), tc.want)
		}
	}
}

// Many Services with one selector are indexed as one. None that differs may be passed over.
func TestOneInACrowdThatDiffersIsHeard(t *testing.T) {
	canary := other("canary", "app=web,track=canary")
	slice := externalSlice(false)
	slice.Service = "z"
	for name, differs := range map[string]records{
		"a policy":               {other("z", "app=web", creating(marks.Never))},
		"an opt-out":             {other("z", "app=web", optedOut)},
		"an owner":               {other("z", "app=web", ownedBy("ConfigMap", "settings"))},
		"being global":           {other("z", "app=web", func(s *state.Service) { s.Global = true })},
		"a slice":                {other("z", "app=web"), slice},
		"a slice that was first": {slice, other("z", "app=web")},
	} {
		ix := index(append(twins(10), differs...)...)
		if got := planner.Preview(ix, canary).NoPod.Text; !strings.HasSuffix(got, "from Service z") {
			t.Errorf("%s: got %q", name, got)
		}
		ix.Remove(slice.Key())
		ix.Put(other("z", "app=web", func(s *state.Service) { s.Ports = []state.Port{{Protocol: "TCP", Port: 81}} }))
		if p := planner.Preview(ix, canary); p.Pod == nil || len(p.Pod.Spec.Containers[0].Ports) != 2 {
			t.Errorf("%s, then only a port: got %q, or a pod without it", name, p.NoPod.Text)
		}
	}
}
