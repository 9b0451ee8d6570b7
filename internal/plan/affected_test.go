package plan

import (
	"fmt"
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"servicepods.io/servicepods/internal/labelset"
	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/state"
)

func TestWhatAnEventAffects(t *testing.T) {
	// main selects canary's pod, so canary's plan reads main.
	services := records{other("main", "app=web"), other("canary", "app=web,track=canary"), other("db", "app=db"), other("sorry", "app=sorry", withPage)}
	moved := other("moved", "app=x", selecting("app=y"))
	newVersion := func(p *state.Pod) { p.ResourceVersion = "2" }
	withPort := func(s *state.Service) { s.Ports = []state.Port{{Port: 80}} }
	for _, tc := range []struct {
		name   string
		before records
		event  state.Record
		want   string
	}{
		{"a pod that nobody selects", nil, pod(labelled("app=x")), ""},
		{"a pod ends a Service's need", nil, pod(), "canary main"},
		{"a pod changes nothing for a neighbour", records{pod()}, pod(ready), "main"},
		{"a pod changes in no way that we read", records{pod()}, pod(newVersion), ""},
		{"a pod is relabelled", records{pod(labelled("app=db"))}, pod(labelled("app=x")), "db"},
		{"a pod of ours that nobody selects", nil, podOf(other("gone", "app=x")), "gone"},
		{"a Service's marks change", nil, other("main", "app=web", unmarked), "main"},
		{"a Service's ports change", nil, other("main", "app=web", withPort), "canary main"},
		{"a Service stops wanting a pod", nil, other("main", "app=web", creating(marks.Never)), "canary main"},
		{"a new Service selects a template's labels", records{page("tier=x")}, other("new", "tier=x"), "new sorry"},
		{"a new Service selects a relabelled pod of ours", records{podOf(other("db", "app=db"), labelled("app=db,tier=x"))}, other("new", "tier=x"), "db new"},
		{"the namespace", nil, namespace(marks.Choices{Deletion: marks.All}), "canary db main sorry"},
		{"a pod is scheduled", nil, pod(labelled("app=x"), scheduled(marks.Unowned)), "pod/pod"},
		{"a Service selects a scheduled pod", records{pod(labelled("app=x"), scheduled(marks.Unowned))}, other("new", "app=x"), "new pod/pod"},
		{"a Service selects none", records{pod(labelled("app=x"), scheduled(marks.Unowned))}, other("new", "app=y"), "new"},
		{"a Service records its change", records{pod(labelled("app=x"), scheduled(marks.Unowned)), moved}, other("moved", "app=y"), "moved pod/pod"},
		{"a budget selects a scheduled pod", records{pod(labelled("app=x"), scheduled(marks.Unowned))}, budget("app=x"), "pod/pod"},
		{"the namespace of a scheduled pod", records{pod(labelled("app=x"), scheduled(marks.Unowned))}, namespace(marks.Choices{Doubtful: true}), "canary db main pod/pod sorry"},
		{"a pod of an old selector", records{moved}, pod(labelled("app=x,v=1")), "moved"},
		{"it loses those labels", records{moved, pod(labelled("app=x"))}, pod(labelled("app=z")), "moved"},
		{"a pod of a removed selector", records{other("moved", "app=x", selecting(""))}, pod(labelled("app=x")), "moved"},
		{"a workload of an old selector", records{moved}, replicaSet("app=x", "app=x"), "moved"},
		{"a pod of a selector whose change is recorded", records{moved, other("moved", "app=y")}, pod(labelled("app=x")), ""},
		{"a template", nil, page("tier=x"), "sorry"},
		{"a slice", nil, &state.Slice{Name: "db-1", Service: "db"}, "db"},
		{"a workload", nil, replicaSet("app=db", "app=db,v=1"), "db"},
		{"a workload that could adopt our pod", nil, replicaSet("track=canary", "track=canary"), "canary"},
		{"a budget", nil, budget("app=web"), "canary main"},
		{"a budget with In", nil, budget("app in (db,x)"), "db"},
		{"a budget with Exists", nil, budget("track"), "canary"},
		{"a budget with NotIn", nil, budget("app notin (web,db)"), "sorry"},
		{"a budget stops matching", records{budget("app=db")}, budget("app=x"), "db"},
	} {
		if got := spellKeys(planner.Put(index(slices.Concat(services, tc.before)...), tc.event)); got != tc.want {
			t.Errorf("%s: affects %q, want %q", tc.name, got, tc.want)
		}
	}
}

func TestServicesWithOneSelectorAffectOnlyTheOldest(t *testing.T) {
	crowd := twins(100)
	ix := index(crowd[:99]...)
	if got := spellKeys(planner.Put(ix, crowd[99])); got != "twin-0 twin-1 twin-2 twin-3 twin-99" {
		t.Errorf("a newcomer affects %s", got)
	}
	if got := spellKeys(planner.Put(ix, other("twin-98", "app=web", optedOut))); got != "twin-0 twin-1 twin-2 twin-98" {
		t.Errorf("one that opts out affects %s", got)
	}
	ix.Put(crowd[98])
	if got := spellKeys(planner.Remove(ix, crowd[0].Key())); got != "twin-0 twin-1 twin-2 twin-3 twin-4" {
		t.Errorf("the going of the oldest affects %s", got)
	}
}

// replan plans for all that an event affects.
func replan(ix *state.Index, keys sets.Set[state.Key]) {
	for key := range keys {
		planner.Plan(ix, key, past{}.moment())
	}
}

func TestAChangeOfWhatARemarkReadsAffectsAServiceThatServes(t *testing.T) {
	onPort := func(number int32) state.Record {
		return state.NewRecord(&corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "other", Labels: map[string]string{"app": "web"}},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Ports: []corev1.ContainerPort{{ContainerPort: number}}}}},
		})
	}
	for name, change := range map[string][2]state.Record{
		"a template's probe": {asleep("web", "app=web"), asleep("web", "app=web", probed)},
		"a template's port":  {asleep("web", "app=web"), asleep("web", "app=web", listening)},
		"a pod's port":       {onPort(80), onPort(8080)},
	} {
		ix := index(append(serving(pod(ready)), change[0], web(func(s *state.Service) { s.Backed, s.Serving = condition(byExistingPods), condition(byExistingPods) }))...)
		if !planner.Put(ix, change[1]).Has(web().Key()) {
			t.Errorf("%s does not affect the Service", name)
		}
	}
}

func BenchmarkThePodOfACrowdComesAndGoes(b *testing.B) {
	for _, n := range []int{500, 2000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			ix := index(twins(n)...)
			for b.Loop() {
				replan(ix, planner.Put(ix, pod()))
				replan(ix, planner.Remove(ix, pod().Key()))
			}
		})
	}
}

func BenchmarkABudgetWithExpressions(b *testing.B) {
	for _, n := range []int{200, 2000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			ix := index()
			for i := range n {
				ix.Put(other(fmt.Sprint("s", i), labelset.Set(fmt.Sprint("app=", i))))
			}
			one := budget("app in (1)")
			for b.Loop() {
				replan(ix, planner.Put(ix, one))
				replan(ix, planner.Remove(ix, one.Key()))
			}
		})
	}
}

func BenchmarkAnEventAmongOverlappingSelectors(b *testing.B) {
	for _, n := range []int{250, 1000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			ix := index(twins(n)...)
			for i := range n {
				ix.Put(other(fmt.Sprint("s", i), labelset.Set(fmt.Sprint("app=web,i=", i))))
			}
			first := other("a", "app=web")
			for b.Loop() {
				replan(ix, planner.Put(ix, first))
				ix.Remove(first.Key())
			}
		})
	}
}

// One Service selects the pods of every workload, so it reads each of their events.
func BenchmarkAPodEventUnderAnUmbrella(b *testing.B) {
	for _, policy := range []marks.CreationPolicy{marks.IfNoWorkload, marks.IfNoneReady, marks.OnDemand} {
		for _, n := range []int{500, 5000} {
			b.Run(fmt.Sprint(policy, "/", n), func(b *testing.B) {
				var pods []*state.Pod
				ix := index(web(creating(policy)))
				for i := range n {
					name, labels := fmt.Sprint("part-", i), labelset.Set(fmt.Sprint("app=web,part=", i))
					pods = append(pods, pod(named(name), labelled(labels), owned, ready))
					ix.Put(state.NewRecord(&appsv1.ReplicaSet{
						ObjectMeta: inShop(name), Spec: appsv1.ReplicaSetSpec{Selector: labelSelector(string(labels)), Template: podsWith(labels)},
					}))
				}
				for _, record := range serving(pods...) {
					ix.Put(record)
				}
				last := pods[n-1]
				unready := pod(named(last.Name), labelled(last.Labels), owned)
				for b.Loop() {
					replan(ix, planner.Put(ix, unready))
					replan(ix, planner.Put(ix, last))
				}
			})
		}
	}
}
