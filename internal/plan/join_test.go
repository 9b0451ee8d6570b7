package plan

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/state"
)

// sliceOf returns the slice that a sleeping Service gets, given these records.
func sliceOf(service *state.Service, around ...state.Record) *state.Slice {
	return state.NewSlice(waker.Preview(index(append(around, service)...), service).Actions.With(Join)[0].NewSlice)
}

func TestWhenTheHolderIsAnEndpoint(t *testing.T) {
	sleeping, awake := asleep("web", "app=web"), asleep("web", "app=web", counting(1))
	slice, peersSlice := sliceOf(web(onDemand), holder(0, 0)), sliceOf(web(onDemand, isHeadless), holder(0, 0))
	member := runBy(state.KindDeployment, "web")
	for _, tc := range []struct {
		name    string
		service *state.Service
		around  records
		// want has the writes to slices, and the reason of Backed.
		want string
	}{
		{"asleep", web(onDemand), records{sleeping, holder(0, 0)}, "Join PodStarting"},
		{"in both families", web(onDemand, func(s *state.Service) { s.IPv6 = true }), records{holder(0, 0)}, "Join Join PodStarting"},
		{"joined", web(onDemand), records{sleeping, holder(0, 0), slice}, "Placeholder"},
		{"as soon as it is scaled to zero", web(onDemand), append(endpointsOf(pod(ready, member)), sleeping, holder(0, 0)), "Join ExistingPods"},
		{"while it starts", web(onDemand), records{awake, pod(member), holder(0, 0), slice}, "Placeholder"},
		{"while it waits for a node", web(onDemand), records{awake, pod(member, unschedulable), holder(0, 0), slice}, "Placeholder"},
		{"until the ready pod is an endpoint", web(onDemand), records{awake, pod(member, ready), holder(0, 0), slice}, "Placeholder"},
		{"whatever publishNotReadyAddresses says", web(onDemand), append(endpointsOf(pod(member)), awake, holder(0, 0), slice), "Placeholder"},
		{"awake", web(onDemand), append(endpointsOf(pod(ready, member)), awake, holder(0, 0), slice), "Unjoin ExistingPods"},
		{"not in a rollout", web(onDemand), records{awake, pod(member, ready), holder(0, 0)}, "PodsNotReady"},
		{"not beside another's address", web(onDemand), records{externalSlice(true), holder(0, 0), slice}, "Unjoin ExternalEndpoints"},
		{"headless, with no member", web(onDemand, isHeadless), records{awake, pod(member, terminating), holder(0, 0), peersSlice}, "Placeholder"},
		{"headless, with one", web(onDemand, isHeadless), records{awake, pod(member), holder(0, 0), peersSlice}, "Unjoin PodsNotReady"},

		{"no holder yet", web(onDemand), records{sleeping}, "PodStarting"},
		{"it is unready", web(onDemand), records{holder(0, 0, unready), slice}, "Unjoin PodStarting"},
		{"it is evicted", web(onDemand), records{holder(0, 0, unready, terminating), slice}, "Unjoin PodStarting"},
		{"it has gone", web(onDemand), records{slice}, "Unjoin PodStarting"},
		{"it is replaced", web(onDemand), records{holder(0, 0, retiredAt(deletion)), holder(0, 1), slice}, "Join Placeholder"},
		{"the ports change", web(onDemand, func(s *state.Service) { s.Ports[0].Name = "http" }), records{holder(0, 0), slice}, "Join Placeholder"},

		{"restricted", web(onDemand, restricted), records{holder(0, 0), slice}, "Unjoin PodStarting"},
		{"under another policy", web(creating(marks.Never)), records{holder(0, 0), slice}, "Unjoin CreationDisabled"},
		{"opted out", web(onDemand, optedOut), records{holder(0, 0), slice}, "Unjoin "},
		{"deleted", web(onDemand, deleted), records{holder(0, 0), slice}, "Unjoin Terminating"},
	} {
		p := waker.Preview(index(append(tc.around, tc.service)...), tc.service)
		var got []string
		for _, a := range p.Actions.Where(Action.IsAboutSlices) {
			got = append(got, string(a.Verb))
		}
		if got := strings.Join(append(got, string(p.Backed.Reason)), " "); got != tc.want {
			t.Errorf("%s: got %q, want %q", tc.name, got, tc.want)
		}
	}
	if !waker.Plan(index(slice), web().Key(), past{}.moment()).Actions.Has(Unjoin) {
		t.Error("the slice of a Service that has gone stays")
	}
}

func TestTheHolderStaysWhileASleepMayYetTakeThePods(t *testing.T) {
	slice, member, now := sliceOf(web(onDemand), holder(0, 0)), runBy(state.KindDeployment, "web"), past{}.moment().Now
	after := func(name, key string, ago time.Duration) state.Record {
		return running(name, appAnnotated(key, marks.Sleep{Since: now.Add(-ago)}.String()))
	}
	woken := after("web", marks.Woken, time.Second)
	old, fresh := endpointsOf(pod(ready, member)), endpointsOf(pod(ready, member, createdAt(now.Unix())))
	for _, tc := range []struct {
		name   string
		around records
		stays  bool
	}{
		{"as a wake begins", slices.Concat(old, records{after("web", marks.Asleep, time.Second), slice}), true},
		{"once it has ended", slices.Concat(old, records{woken, slice}), true},
		{"while only another workload shows the sleep", slices.Concat(old, records{running("web"), after("api", marks.Woken, time.Second), slice}), true},
		{"not when they have outlived it", slices.Concat(old, records{after("web", marks.Woken, sleepTakes), slice}), false},
		{"nor for a new pod", slices.Concat(fresh, records{woken, slice}), false},
		{"nor for an old one that is stopping beside it", slices.Concat(fresh, records{pod(ready, member, named("old"), terminating), woken, slice}), false},
		{"and it does not come back", slices.Concat(old, records{woken}), false},
	} {
		ix, at := index(append(tc.around, wakeable, web(onDemand), holder(0, 0))...), past{}.moment()
		namespace := waker.Plan(ix, wakeable.Key(), at)
		at.Holders = namespace.Holders
		p := waker.Plan(ix, web().Key(), at)
		stays := p.Actions.Has(Join) || len(holderSlices(ix, "web")) > 0 && !p.Actions.Has(Unjoin)
		if stays != tc.stays || p.Backed.Reason != ExistingPods {
			t.Errorf("%s: it stays: %t, and Backed says %s", tc.name, stays, p.Backed.Reason)
		}
		if leaves := now.Add(sleepTakes - time.Second); stays && !namespace.Recheck.Equal(leaves) {
			t.Errorf("%s: it looks again at %v, want %v", tc.name, namespace.Recheck, leaves)
		}
	}
}

func TestASetOfOneWakesByItsMembersName(t *testing.T) {
	for _, tc := range []struct {
		name    string
		service *state.Service
		set     state.Record
		want    string
	}{
		{"one", web(onDemand, isHeadless), database(0, nil), "db-0"},
		{"one that has no member yet", web(onDemand, isHeadless), database(1, nil), "db-0"},
		{"two", web(onDemand, isHeadless), database(0, map[string]string{marks.LastReplicas: "2"}), ""},
		{"another headless Service", other("peers", "app=web", onDemand, isHeadless), database(0, nil), ""},
		{"an ordinary one", web(onDemand), database(0, nil), ""},
	} {
		if got := sliceOf(tc.service, tc.set, holder(0, 0)).Join.Hostname; got != tc.want {
			t.Errorf("%s: the host name is %q, want %q", tc.name, got, tc.want)
		}
	}
}

func TestEachPortGetsOneOfTheHolders(t *testing.T) {
	// So many that several draw the same number at first.
	ix, services := index(holder(0, 0)), make([]*state.Service, 1000)
	for i := range services {
		services[i] = other(fmt.Sprint("s", i), "app=web", onDemand, func(s *state.Service) {
			s.Ports = append(s.Ports, state.Port{Name: "admin", Protocol: corev1.ProtocolTCP, Target: intstr.FromInt32(1)}, state.Port{Name: "dns", Protocol: corev1.ProtocolUDP})
		})
		ix.Put(services[i])
	}
	// All are planned before any slice is seen, as when a namespace goes to sleep.
	rounds := 0
	for ; rounds < 10; rounds++ {
		var joins Actions
		for _, service := range services {
			joins = append(joins, waker.Preview(ix, service).Actions.With(Join)...)
		}
		if len(joins) == 0 {
			break
		}
		for _, join := range joins {
			ix.Put(state.NewSlice(join.NewSlice))
		}
	}
	numbers := sets.New[int32]()
	for slice := range ix.HolderSlices() {
		for _, port := range slice.Ports {
			numbers.Insert(port.Number)
		}
	}
	if all := sets.List(numbers); rounds < 2 || rounds == 10 || len(all) != 2000 || slices.Min(all) < firstHolderPort || slices.Max(all) > lastHolderPort {
		t.Errorf("after %d rounds there are %d numbers, from %d to %d", rounds, len(all), slices.Min(all), slices.Max(all))
	}
}

func TestAnIngressFindsNoConnectionLeftFromTheLastJoin(t *testing.T) {
	draw := func(holder *state.Pod, around ...state.Record) int32 {
		at := past{}.moment()
		at.Holders.Phase = Closing
		p := waker.Plan(index(append(around, web(onDemand), running("web"), holder)...), web().Key(), at)
		return *p.Actions.With(Join)[0].NewSlice.Ports[0].Port
	}
	podAt := func(address string) records {
		all := endpointsOf(pod(ready))
		all[0].(*state.Slice).Endpoints[0].Address = address
		return all
	}
	last := draw(holder(0, 0), podAt("10.0.0.1")...)
	for name, tc := range map[string]struct {
		number int32
		same   bool
	}{
		"with nothing new":   {draw(holder(0, 0), podAt("10.0.0.1")...), true},
		"after a visit":      {draw(holder(0, 0, visitedAt(deletion)), podAt("10.0.0.1")...), false},
		"beside another pod": {draw(holder(0, 0), podAt("10.0.0.2")...), false},
		"beside none":        {draw(holder(0, 0)), false},
	} {
		if (tc.number == last) != tc.same {
			t.Errorf("%s: it drew %d after %d", name, tc.number, last)
		}
	}
}

func TestOnlyHeadlessServicesThatClashGetFurtherHolders(t *testing.T) {
	peers := func(name string, age int64, port int32) *state.Service {
		return other(name, "app=web", onDemand, isHeadless, func(s *state.Service) {
			s.Created, s.Ports[0].Target = time.Unix(age, 0), intstr.FromInt32(port)
		})
	}
	around := records{peers("b", 1, 5432), peers("a", 2, 5432), peers("c", 3, 6379), other("d", "app=web", isHeadless), web(onDemand), holder(0, 0), holder(1, 0)}
	for name, want := range map[string]string{"b": "0:5432", "a": "1:5432", "c": "0:6379"} {
		join := waker.Preview(index(around...), index(around...).Service(name)).Actions.With(Join)[0].NewSlice
		if got := fmt.Sprint(state.NewSlice(join).Join.Number, ":", ptr.Deref(join.Ports[0].Port, 0)); got != want {
			t.Errorf("%s is at %s, want %s", name, got, want)
		}
	}
}
