package plan

import (
	"testing"

	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/settings"
	"servicepods.io/servicepods/internal/state"
)

var (
	optInPlanner = &Planner{Settings: settings.Settings{OptIn: true, DeletionPolicy: marks.All, ExcludeNamespaces: []string{"kube-*"}}}
	joined       = &state.Namespace{Name: "shop", Joined: true}
	notJoined    = &state.Namespace{Name: "shop"}
)

func TestWhichNamespacesOptInCovers(t *testing.T) {
	for _, tc := range []struct {
		name      string
		namespace *state.Namespace
		want      Why
	}{
		{"shop", joined, Why{}},
		{"shop", notJoined, namespaceNotJoined},
		{"shop", namespace(marks.Choices{OptedOut: true}), namespaceOptedOut},
		{"kube-system", joined, namespaceExcluded},
	} {
		if got := optInPlanner.NamespaceLeftOut(tc.name, tc.namespace); got != tc.want {
			t.Errorf("%s, %+v: got %v, want %v", tc.name, tc.namespace, got, tc.want)
		}
	}
}

func TestANamespaceThatHasNotJoinedIsReleased(t *testing.T) {
	for name, service := range map[string]*state.Service{"deleted": web(deleted), "given a new selector": web(selecting("app=next"))} {
		if p := optInPlanner.Plan(index(joined, pod()), service); len(p.Sweep.Delete) != 1 {
			t.Errorf("%s, where joined: deletes %d pods, want 1", name, len(p.Sweep.Delete))
		}
		if p := optInPlanner.Plan(index(notJoined, pod()), service); p.DeletesPods() || p.Create || p.Step != Leave || p.Marks != (marks.Marks{}) {
			t.Errorf("%s, where not joined: got %+v, want only the marks removed", name, p)
		}
	}
	if p := optInPlanner.Plan(index(notJoined), web(restricted)); p.Marks != (marks.Marks{Restricted: true}) {
		t.Errorf("a restricted Service is left with %+v", p.Marks)
	}
}

func TestOnlyAJoinedNamespaceKeepsItsSchedules(t *testing.T) {
	for namespace, cancelled := range map[*state.Namespace]int{joined: 0, notJoined: 1} {
		ix := index(namespace, pod(scheduled(marks.All)))
		if s := optInPlanner.Schedules(ix, ix); len(s.Cancel) != cancelled || len(s.Pending) != 1-cancelled {
			t.Errorf("%+v: got %+v, want %d cancelled", namespace, s, cancelled)
		}
	}
}

func TestLeavingIsConfirmedWhereTheNamespaceMayHaveJoined(t *testing.T) {
	for namespace, want := range map[*state.Namespace]bool{joined: false, notJoined: true} {
		if got := optInPlanner.ReadsBefore(namespace, Leave, nil).Namespace; got != want {
			t.Errorf("%+v: reads the Namespace: %t, want %t", namespace, got, want)
		}
	}
}
