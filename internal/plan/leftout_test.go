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
		if p := optInPlanner.Preview(index(joined, pod()), service); len(p.Actions.With(Delete)) != 1 {
			t.Errorf("%s, where joined: deletes %d pods, want 1", name, len(p.Actions.With(Delete)))
		}
		if p := optInPlanner.Preview(index(notJoined, pod()), service); p.DeletesPods() || p.Actions.Has(Create) || p.Step != Leave || marksAfter(p) != (marks.Marks{}) {
			t.Errorf("%s, where not joined: got %+v, want only the marks removed", name, p)
		}
	}
	if p := optInPlanner.Preview(index(notJoined), web(restricted)); marksAfter(p) != (marks.Marks{Restricted: true}) {
		t.Errorf("a restricted Service is left with %+v", marksAfter(p))
	}
}

func TestOnlyAJoinedNamespaceKeepsItsSchedules(t *testing.T) {
	for namespace, want := range map[*state.Namespace]string{joined: "delete DelayElapsed", notJoined: "cancel NamespaceExcluded"} {
		if got := fates(Plan{Actions: unattached(optInPlanner, index(namespace, pod(scheduled(marks.All))))}); got != want {
			t.Errorf("%+v: got %q, want %q", namespace, got, want)
		}
	}
}

func TestLeavingIsConfirmedWhereTheNamespaceMayHaveJoined(t *testing.T) {
	for namespace, want := range map[*state.Namespace]bool{joined: false, notJoined: true} {
		if got := optInPlanner.Preview(index(namespace), web(optedOut)).Actions.With(Mark)[0].Confirm; got != want {
			t.Errorf("%+v: is confirmed: %t, want %t", namespace, got, want)
		}
	}
}
