package plan

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"servicepods.io/servicepods/internal/labelset"
	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/state"
)

func condition(b Backing) *metav1.Condition {
	return &metav1.Condition{Status: b.Status(), Reason: string(b.Reason), Message: b.Text}
}

func TestTheServingCondition(t *testing.T) {
	crashLoop := Backing{false, Why{"CrashLooping", "pod pod keeps crashing"}}
	wasCrashing := func(s *state.Service) {
		s.Serving, s.Backed = condition(crashLoop), condition(Backing{false, Why{PodsNotReady, "none"}})
	}
	recovers := func(after time.Duration) podOption {
		return func(p *state.Pod) {
			p.Health = &state.Health{RecoversAt: deletion.Add(after), Probation: 10 * time.Second}
		}
	}
	idle := deployment(0, appsv1.DeploymentStatus{})
	for _, tc := range []struct {
		name            string
		service         *state.Service
		around          records
		past            past
		backed, serving string
	}{
		{"a real pod", web(), serving(pod(ready)), past{}, "True ExistingPods", "True ExistingPods"},
		{"our program", web(withImage), serving(podOf(web(withImage), ready)), past{}, "True CreatedPod", "True CreatedPod"},
		{"an external address", web(), records{externalSlice(true)}, past{}, "True ExternalEndpoints", "True ExternalEndpoints"},
		{"a placeholder", web(), serving(podOf(web(), ready)), past{}, "True Placeholder", "False NoPods"},
		{"under Never", web(creating(marks.Never)), nil, past{}, "False CreationDisabled", "False NoPods"},
		{"a ready pod that is no endpoint yet", web(), records{pod(ready)}, past{}, "False PodsNotReady", "False Starting"},
		{"no row fits", web(), records{externalSlice(false)}, past{}, "False ExternalNotReady", "False ExternalNotReady"},
		{"our program is refused", web(withImage), nil, past{create: "no"}, "False CreateFailed", "False CreateFailed"},
		{"a StatefulSet has waited", web(), records{statefulSet("app=web", "app=web")}, past{lasted: believedAfter}, "False WorkloadExists", "False PodsRefused"},
		{"a crash loop pauses", web(wasCrashing), serving(pod(ready, recovers(time.Second))), past{}, "False PodsNotReady", "False CrashLooping"},
		{"it is over", web(wasCrashing), serving(pod(ready, recovers(0))), past{}, "True ExistingPods", "True ExistingPods"},
		{"a workload at zero", web(), records{idle}, past{}, "False WorkloadExists", "False ScaledToZero"},
	} {
		got := planAfter(planner, index(tc.around...), tc.service, tc.past).Conditions
		if backed, serving := fmt.Sprint(got.Backed.Status(), " ", got.Backed.Reason), fmt.Sprint(got.Serving.Status(), " ", got.Serving.Reason); backed != tc.backed || serving != tc.serving {
			t.Errorf("%s: got %s and %s, want %s and %s", tc.name, backed, serving, tc.backed, tc.serving)
		}
	}
}

func TestARestrictedServicesConditionsNameNothing(t *testing.T) {
	secret := func(p *state.Pod) {
		p.Name, p.Health = "secret", &state.Health{Fault: state.PullFailed, Container: "secret", Cause: "secret", Detail: "secret"}
	}
	refused := state.NewRecord(&appsv1.Deployment{
		ObjectMeta: inShop("secret"), Spec: appsv1.DeploymentSpec{Template: podsWith("app=web")}, Status: replicaFailure("FailedCreate"),
	})
	hidden := budget("app=web").(*state.Budget)
	hidden.Name = "secret"
	stuck := func(p *state.Pod) {
		p.Health = &state.Health{Fault: state.NotStarted, Sandbox: &state.SandboxWait{Needs: "Secret secret"}}
	}
	for _, record := range (records{pod(stuck), pod(secret), pod(secret, labelled("app=wbe")), refused, hidden}) {
		for _, policy := range []marks.CreationPolicy{marks.IfNoWorkload, marks.IfNoPods} {
			open := planAfter(planner, index(record), web(creating(policy)), past{}).Conditions
			closed := planAfter(planner, index(record), web(creating(policy), restricted), past{}).Conditions
			if !strings.Contains(fmt.Sprint(open), "secret") || strings.Contains(fmt.Sprint(closed), "secret") || open.Serving.Reason != closed.Serving.Reason {
				t.Errorf("%s under %s: unrestricted, it says %v, and restricted %v", record.Key().Kind, policy, open, closed)
			}
		}
	}
}

// Services are left as the controller would leave them, and only those that an event
// affects are planned again. There are enough providers for a label to become common.
func TestEveryChangeOfANearMissAffectsItsService(t *testing.T) {
	dice, ix, changes := rand.New(rand.NewPCG(1, 1)), index(), 0
	choose := func(from ...string) string { return from[dice.IntN(len(from))] }
	labels := func() labelset.Set {
		all := map[string]string{choose("app", "app", "run", "unit"): choose("web", "wbe", "webs", "api", "apy", "shop")}
		if dice.IntN(3) > 0 {
			all["tier"] = choose("front", "front", "front", "front", "frnt", "back")
		}
		return labelset.From(all)
	}
	desired := func(s *state.Service) Backing {
		return planner.Plan(ix, s.Key(), past{}.moment()).Conditions.Serving
	}
	for step := range 1500 {
		name := fmt.Sprint("n", dice.IntN(10+step/15))
		var affected sets.Set[state.Key]
		switch dice.IntN(6) {
		case 0:
			affected = planner.Put(ix, other(fmt.Sprint("n", dice.IntN(12)), labels().With(labelset.Set(choose("", "", "v=0", "v=0")))))
		case 1, 2:
			affected = planner.Remove(ix, pod(named(name)).Key())
		default:
			affected = planner.Put(ix, pod(named(name), labelled(labels().With(labelset.Set(choose("v=0", "id="+name, "id="+name, "id="+name))))))
		}
		for _, s := range slices.Collect(ix.Services()) {
			if want := desired(s); want != Stored(s.Serving) {
				if !affected.Has(s.Key()) {
					t.Fatalf("step %d: %s [%s] changes from %v to %v, and is not affected", step, s.Name, s.Selector, Stored(s.Serving), want)
				}
				written := *s
				written.Serving = condition(want)
				ix.Put(&written)
				changes++
			}
		}
	}
	if changes < 250 {
		t.Errorf("only %d conditions changed", changes)
	}
}

// fleet is n Deployments, and n Services that select none of them. All share a label.
func fleet(n int) *state.Index {
	ix := index()
	for i := range n {
		ix.Put(state.NewRecord(&appsv1.Deployment{
			ObjectMeta: inShop(fmt.Sprint("d", i)), Spec: appsv1.DeploymentSpec{Template: podsWith(labelset.Set(fmt.Sprint("release=shop,unit=deployed-", i)))},
		}))
		ix.Put(other(fmt.Sprint("s", i), labelset.Set(fmt.Sprint("release=shop,unit=planned-", i)), func(s *state.Service) {
			s.Serving = condition(Backing{false, Why{Reason: "NoPods"}})
		}))
	}
	return ix
}

func TestAnEventInAFleetAffectsOnlyItsNearMisses(t *testing.T) {
	ix := fleet(200)
	if got := planner.Put(ix, pod(labelled("release=shop,unit=planed-7"))); spellKeys(got) != "s7" {
		t.Errorf("a new pod affects %v", got)
	}
	if got := planner.Put(ix, pod(labelled("release=shop,unit=planed-7"), ready)); len(got) > 0 {
		t.Errorf("its status affects %v", got)
	}
	if got := planner.Put(ix, pod(named("twin"), labelled("release=shop,unit=planed-7"))); len(got) > 0 {
		t.Errorf("another like it affects %v", got)
	}
	if got := len(ix.ProvidersNear(ix.Service("s7"))); got != 1 {
		t.Errorf("the search looks at %d groups", got)
	}
}

func BenchmarkANearMissInAFleet(b *testing.B) {
	for _, n := range []int{500, 5000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			ix, typo := fleet(n), pod(labelled("release=shop,unit=planed-7"))
			for b.Loop() {
				replan(ix, planner.Put(ix, typo))
				replan(ix, planner.Remove(ix, typo.Key()))
			}
		})
	}
}

func TestWhichConditionsAreTransient(t *testing.T) {
	wasServing := func(s *state.Service) { s.Backed, s.Serving = condition(byExistingPods), condition(byExistingPods) }
	crashed := func(p *state.Pod) { p.Health = &state.Health{Fault: state.Crashed} }
	for _, tc := range []struct {
		name    string
		service *state.Service
		around  records
		past    past
		want    bool
	}{
		{"our pod is on its way", web(), nil, past{}, true},
		{"a workload's is", web(), records{deployment(1, appsv1.DeploymentStatus{})}, past{}, true},
		{"a pod is not ready yet", web(), records{pod()}, past{}, true},
		{"it is no longer ready", web(wasServing), records{pod()}, past{}, false},
		{"it crashes", web(), records{pod(crashed)}, past{}, false},
		{"it is ready", web(), serving(pod(ready)), past{}, false},
		{"ours is refused", web(), nil, past{create: "no"}, false},
		{"a Swept condition must go", web(swept), nil, past{}, false},
	} {
		write := planAfter(waker, index(tc.around...), tc.service, tc.past).Actions.With(SetConditions)[0]
		if write.NotBefore.After(deletion) != tc.want {
			t.Errorf("%s: want %t", tc.name, tc.want)
		}
	}
}

func TestTransientConditionsGiveWayForALimitedTime(t *testing.T) {
	for _, tc := range []struct {
		waited   time.Duration
		creating bool
		// due counts from the first plan, and is 0 for now.
		due time.Duration
	}{
		{0, false, time.Second},
		{0, true, time.Second},
		{time.Second, false, 0},
		{time.Second, true, 2 * time.Second},
		{16 * time.Second, true, 30 * time.Second},
		{16 * time.Second, false, 0},
		{30 * time.Second, true, 0},
	} {
		ix, at := index(web()), past{}.moment()
		at.Facts, at.Now = planner.Plan(ix, web().Key(), at).Facts, deletion.Add(tc.waited)
		if tc.creating {
			at.LastCreation = at.Now
		}
		var got time.Duration
		if due := planner.Plan(ix, web().Key(), at).Actions.With(SetConditions)[0].NotBefore; due.After(at.Now) {
			got = due.Sub(deletion)
		}
		if got != tc.due {
			t.Errorf("%+v: due after %s", tc, got)
		}
	}
	ix, at := index(append(serving(pod(ready)), web())...), past{}.moment()
	at.LastCreation = at.Now
	if due := planner.Plan(ix, web().Key(), at).Actions.With(SetConditions)[0].NotBefore; due.After(at.Now) {
		t.Errorf("conditions that are not transient wait until %s", due)
	}
}
