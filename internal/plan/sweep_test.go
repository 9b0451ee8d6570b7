package plan

import (
	"testing"
	"time"

	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/state"
)

func TestWhatBecomesOfSomeoneElsesPod(t *testing.T) {
	changed, all := selecting("app=next"), deleting(marks.All)
	operator := ownedBy("Cluster", "db")
	letGo := func(p *state.Pod) { p.WorkloadLabel = true }
	patient := namespace(marks.Choices{Delay: marks.Delay{Set: true, Duration: time.Hour}})
	static := func(p *state.Pod) { p.Mirror, p.Owner = true, state.NewOwner("Node", "a", "") }
	for _, tc := range []struct {
		name    string
		service *state.Service
		around  records
		want    string
	}{
		{"nothing has changed", web(), records{pod()}, ""},
		{"the selector changes", web(changed), records{pod()}, "delete SelectorChanged"},
		{"the selector is removed", web(selecting("")), records{pod()}, "delete SelectorChanged"},
		{"the Service is deleted", web(deleted), records{pod()}, "delete ServiceDeleted"},
		{"changed, then deleted: the old selector", web(changed, deleted), records{pod()}, "delete ServiceDeleted"},
		{"changed, then deleted: the new selector", web(changed, deleted), records{pod(labelled("app=next"))}, "delete ServiceDeleted"},
		{"changed, then deleted: both selectors", web(selecting("tier=front"), deleted), records{pod(labelled("app=web,tier=front"))}, "delete ServiceDeleted"},
		{"it has other labels", web(deleted), records{pod(labelled("app=api"))}, ""},
		{"it is terminating already", web(deleted), records{pod(terminating)}, ""},
		{"the old selector is unreadable", web(changed, func(s *state.Service) { s.Marks.Original = "app in (web)" }), records{pod()}, ""},
		{"the Service has opted out", web(deleted, optedOut), records{pod()}, ""},
		{"the namespace has opted out", web(deleted), records{pod(), namespace(marks.Choices{OptedOut: true})}, ""},
		{"our finalizer was removed", web(deleted, unmarked), records{pod()}, ""},

		{"the new selector selects it too", web(selecting("tier=front")), records{pod(labelled("app=web,tier=front"))}, "spare StillSelected"},
		{"an orphaning", web(orphaning), records{pod()}, "spare Orphaned"},
		{"it is marked keep", web(deleted, all), records{pod(kept)}, "spare Keep"},
		{"it is from the second of the deletion", web(deleted), records{pod(createdAt(1000))}, "delete ServiceDeleted"},
		{"it is from the second after", web(deleted), records{pod(createdAt(1001))}, "spare CreatedLater"},
		{"the Service is restricted", web(deleted, restricted, all), records{pod()}, "spare Restricted"},
		{"the policy is Created", web(deleted, deleting(marks.Created)), records{pod()}, "spare PolicyCreated"},
		{"the namespace's policy is Created", web(deleted), records{pod(), namespace(marks.Choices{Deletion: marks.Created})}, "spare PolicyCreated"},
		{"the Service's policy beats the namespace's", web(deleted, all), records{pod(), namespace(marks.Choices{Deletion: marks.Created})}, "delete ServiceDeleted"},
		{"it has an owner", web(deleted), records{pod(owned)}, "spare Owned"},
		{"it has an owner, under All", web(deleted, all), records{pod(owned)}, "delete ServiceDeleted"},
		{"a workload has let it go", web(deleted), records{pod(letGo)}, "spare WorkloadLabel"},
		{"a workload has let it go, under All", web(deleted, all), records{pod(letGo)}, "delete ServiceDeleted"},
		{"the Service has an owner", web(deleted, operator), records{pod()}, "spare ServiceOwned"},
		{"and its namespace says Unowned", web(deleted, operator), records{pod(), namespace(marks.Choices{Deletion: marks.Unowned})}, "spare ServiceOwned"},
		{"and its namespace says All", web(deleted, operator), records{pod(), namespace(marks.Choices{Deletion: marks.All})}, "delete ServiceDeleted"},
		{"and says Unowned itself", web(deleted, operator, deleting(marks.Unowned)), records{pod()}, "delete ServiceDeleted"},
		{"the pod owns the Service, under All", web(deleted, all, ownedBy("Pod", "pod")), records{pod()}, "spare OwnsService"},
		{"another pod does", web(deleted, all, ownedBy("Pod", "driver")), records{pod()}, "delete ServiceDeleted"},
		{"the old selector was swept already", web(changed, swept), records{pod()}, ""},
		{"and then the Service was deleted", web(changed, swept, deleted), records{pod()}, ""},
		{"there is a delay", web(deleted, delayed(time.Minute)), records{pod()}, "schedule ServiceDeleted"},
		{"the namespace has a delay", web(changed), records{pod(), patient}, "schedule SelectorChanged"},
		{"the Service's delay beats the namespace's", web(changed, delayed(0)), records{pod(), patient}, "delete SelectorChanged"},
		{"a delay, under Created", web(deleted, delayed(time.Minute), deleting(marks.Created)), records{pod()}, "spare PolicyCreated"},
		{"a delay, on a restricted Service", web(deleted, delayed(time.Minute), restricted), records{pod()}, "spare Restricted"},
		{"the delay is unreadable", web(deleted, all), records{pod(), namespace(marks.ReadChoices(marks.OnNamespace, nil, map[string]string{marks.DeletionDelayKey: "1 day"}))}, "spare PolicyCreated"},
		{"it is a static pod, under All", web(deleted, all), records{pod(static)}, "spare Owned"},
		{"it is from the second of the cutoff", web(changed, all, cutoffAt(900)), records{pod(owned)}, "delete SelectorChanged"},
		{"it replaces one that was deleted", web(changed, all, cutoffAt(899)), records{pod(owned)}, "spare CreatedLater"},
		{"the cutoff is unreadable", web(changed, all, func(s *state.Service) { s.Marks.Cutoff = "soon" }), records{pod(owned)}, "delete SelectorChanged"},
		{"another Service selects it", web(deleted), records{pod(), other("api", "app=web")}, "spare SelectedByOtherService"},
		{"one that has opted out selects it", web(deleted), records{pod(), other("api", "app=web", optedOut)}, "spare SelectedByOtherService"},
		{"a terminating Service selects it", web(deleted), records{pod(), other("api", "app=web", deleted)}, "delete ServiceDeleted"},
		{"it is another Service's placeholder", web(deleted, all), records{podOf(other("api", "app=web"))}, ""},
		{"it is another Service's orphaned program", web(deleted), records{podOf(other("api", "app=web", withImage), ownerless)}, "delete ServiceDeleted"},
	} {
		if got := fates(planner.Preview(index(tc.around...), tc.service)); got != tc.want {
			t.Errorf("%s: got %q, want %q", tc.name, got, tc.want)
		}
	}
}

func TestTheDefaultDelayIsAMinute(t *testing.T) {
	for _, tc := range []struct {
		name    string
		service *state.Service
		around  records
		want    string
	}{
		{"a deletion", web(deleted), records{pod()}, "schedule ServiceDeleted"},
		{"a selector change", web(selecting("app=next")), records{pod()}, "schedule SelectorChanged"},
		{"our own pod", web(deleted, withImage), records{podOf(web(withImage))}, "delete ServiceDeleted"},
		{"the Service says 0", web(deleted, delayed(0)), records{pod()}, "delete ServiceDeleted"},
		{"its namespace does", web(deleted), records{pod(), namespace(marks.Choices{Delay: marks.Delay{Set: true}})}, "delete ServiceDeleted"},
	} {
		p := planAfter(shipped, index(tc.around...), tc.service, past{})
		if got := fates(p); got != tc.want {
			t.Errorf("%s: got %q, want %q", tc.name, got, tc.want)
		}
		for _, a := range p.Actions.With(Schedule) {
			if got := a.NewSchedule.Time.Sub(deletion); got != time.Minute {
				t.Errorf("%s: goes after %s", tc.name, got)
			}
		}
	}
}

func TestAWorkloadsPodOutlivesTheSecondOfTheDeletion(t *testing.T) {
	for _, tc := range []struct {
		name string
		pod  *state.Pod
		// now counts from the deletionTimestamp.
		now  time.Duration
		held bool
	}{
		{"within that second", pod(owned), 900 * time.Millisecond, true},
		{"after it", pod(owned), time.Second, false},
		{"by a clock that is far behind", pod(owned), -time.Hour, false},
		{"a bare pod", pod(), 0, false},
	} {
		at := past{}.moment()
		at.Now = deletion.Add(tc.now)
		a := planner.Plan(index(tc.pod, web(deleted, deleting(marks.All))), web().Key(), at).Actions.With(Delete)[0]
		if a.NotBefore.After(at.Now) != tc.held {
			t.Errorf("%s: due at %s, want held: %t", tc.name, a.NotBefore, tc.held)
		}
	}
}

func TestOnlyASelectorChangeSettles(t *testing.T) {
	changed := selecting("app=next")
	for service, want := range map[*state.Service]time.Duration{web(changed): 3 * time.Second, web(deleted): 0, web(changed, deleted): 0} {
		if got := planAfter(planner, index(pod()), service, past{}).Actions.With(Delete)[0].NotBefore.Sub(deletion); got != want {
			t.Errorf("terminating: %t: settles for %s, want %s", service.Terminating(), got, want)
		}
	}
}

func TestWhenEndpointsFreeze(t *testing.T) {
	removed := selecting("")
	for _, tc := range []struct {
		name    string
		service *state.Service
		around  records
		want    bool
	}{
		{"our pod goes", web(removed), records{podOf(web())}, true},
		{"someone else's goes", web(removed), records{pod()}, true},
		{"no pod goes", web(removed), records{pod(owned)}, false},
		{"there is a new selector", web(selecting("app=next")), records{pod()}, false},
		{"it becomes an ExternalName", web(removed, func(s *state.Service) { s.ExternalName = true }), records{pod()}, false},
	} {
		if got := planner.Preview(index(tc.around...), tc.service).FrozenEndpoints(); (got != "") != tc.want {
			t.Errorf("%s: got %q", tc.name, got)
		}
	}
}
