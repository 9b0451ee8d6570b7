package plan

import (
	"slices"
	"strings"
	"testing"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"

	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/settings"
	"servicepods.io/servicepods/internal/state"
)

var (
	confined = undelayed(func(in *settings.Settings) {
		in.Workloads.Scale, in.Binding = true, settings.Binding{Name: "writer", Account: "ops:servicepods"}
	})
	ourAccount = rbacv1.Subject{Kind: "ServiceAccount", Namespace: "ops", Name: "servicepods"}
	bound      = binding("writer", "ClusterRole/writer", ourAccount)
)

func binding(name, role string, subjects ...rbacv1.Subject) state.Record {
	kind, role, _ := strings.Cut(role, "/")
	return state.NewRecord(&rbacv1.RoleBinding{ObjectMeta: inShop(name), RoleRef: rbacv1.RoleRef{Kind: kind, Name: role}, Subjects: subjects})
}

func TestWhichRoleBindingCounts(t *testing.T) {
	someone := rbacv1.Subject{Kind: "User", Name: "ops:servicepods"}
	for name, tc := range map[string]struct {
		binding state.Record
		want    bool
	}{
		"the chart's":                {bound, true},
		"among others":               {binding("writer", "ClusterRole/writer", someone, ourAccount), true},
		"by the account's user name": {binding("writer", "ClusterRole/writer", rbacv1.Subject{Kind: "User", Name: "system:serviceaccount:ops:servicepods"}), true},
		"for someone else":           {binding("writer", "ClusterRole/writer", someone), false},
		"for a local account":        {binding("writer", "ClusterRole/writer", rbacv1.Subject{Kind: "ServiceAccount", Name: "servicepods"}), false},
		"of another role":            {binding("writer", "ClusterRole/view", ourAccount), false},
		"of a Role":                  {binding("writer", "Role/writer", ourAccount), false},
		"of another name":            {binding("view", "ClusterRole/view", ourAccount), false},
	} {
		if got := confined.IsBound(index(tc.binding)); got != tc.want {
			t.Errorf("%s: got %t, want %t", name, got, tc.want)
		}
	}
}

// writesIn returns the verbs of the writes in all of a namespace's plans, but for the conditions.
func writesIn(ix *state.Index) (verbs []Verb) {
	for key := range confined.Keys(ix, "shop") {
		for _, a := range confined.Plan(ix, key, past{}.moment()).Actions.Where(Action.IsWrite) {
			if a.Verb != SetConditions {
				verbs = append(verbs, a.Verb)
			}
		}
	}
	slices.Sort(verbs)
	return verbs
}

func TestWithoutItsRoleBindingOnlyServicesAreWritten(t *testing.T) {
	for name, tc := range map[string]struct {
		around records
		// needs is a write that is planned only with the RoleBinding, and want is all that is planned without.
		needs Verb
		want  []Verb
	}{
		"a new Service":           {records{web()}, Create, nil},
		"one with an image":       {records{web(withImage)}, Create, nil},
		"a deletion":              {records{web(deleted), pod()}, Delete, []Verb{Mark}},
		"one that has our pod":    {records{web(deleted), podOf(web())}, Delete, []Verb{Mark}},
		"a new selector":          {records{web(selecting("track=next")), pod()}, Schedule, []Verb{Mark}},
		"an opt-out":              {records{web(optedOut), podOf(web())}, Delete, []Verb{Mark}},
		"ScaleDown":               {records{web(deleted, deleting(marks.ScaleDown)), running("web")}, ScaleDown, []Verb{Mark}},
		"a scheduled pod":         {records{pod(scheduled(marks.Unowned))}, Delete, nil},
		"a count to restore":      {records{web(), asleep("web", "app=web", appAnnotated(marks.Replicas, "2"))}, Restore, nil},
		"OnDemand":                {records{web(onDemand), slept("web")}, Create, nil},
		"beside a holder":         {records{web(onDemand), slept("web"), holder(0, 0)}, Join, nil},
		"a sleep that has to end": {records{web(), slept("web")}, WakeUp, nil},
	} {
		ix := index(append(tc.around, notJoined)...)
		if got := writesIn(ix); !slices.Equal(got, tc.want) {
			t.Errorf("%s: got %v, want %v", name, got, tc.want)
		}
		if service := ix.Service("web"); service != nil && slices.ContainsFunc(confined.Preview(ix, service).Actions, Action.needsBinding) {
			t.Errorf("%s: the preview promises %+v", name, confined.Preview(ix, service).Actions)
		}
		if keys := confined.Put(ix, bound); !keys.Equal(confined.Keys(ix, "shop")) || !slices.Contains(writesIn(ix), tc.needs) {
			t.Errorf("%s: the RoleBinding brings plans for %q with %v, want a %s", name, spellKeys(keys), writesIn(ix), tc.needs)
		}
	}
}

func TestAMissingRoleBindingIsGivenAsTheCause(t *testing.T) {
	const cause = LacksBinding + "writer"
	conditions := func(service *state.Service, around ...state.Record) Conditions {
		return planAfter(confined, index(around...), service, past{lasted: time.Minute}).Conditions
	}
	placeholder := podOf(web(), ready)
	for name, tc := range map[string]struct{ got, want string }{
		"no pod":               {conditions(web()).Backed.Text, cause},
		"the diagnosis stays":  {string(conditions(web(), running("wbe")).Serving.Reason), "SelectorMismatch"},
		"our pod is stranded":  {conditions(web(), serving(pod(ready), placeholder)...).Backed.Text, "cannot be taken out of the Service, since " + cause},
		"asleep":               {conditions(web(onDemand), slept("web"), holder(0, 0)).Serving.Text, "cannot wake the application: " + cause},
		"no sleep":             {confined.Environment(index(sleepy, web(), running("web"))).Refusal(), cause},
		"a deletion's preview": {strings.Join(confined.Preview(index(pod()), web(deleted)).Summary(WithNames, DryRun), "; "), "keeps 1 out of reach"},
		// It cannot see the RoleBinding, and must not take that for its absence.
		"a blind preview": {confined.BlindWarning(web(deleted)), "may delete"},
	} {
		if !strings.Contains(tc.got, tc.want) {
			t.Errorf("%s: got %q, want %q", name, tc.got, tc.want)
		}
	}
}

func TestAHolderThatCannotBeTakenAwayGoesOnRelaying(t *testing.T) {
	if _, ok := confined.Held(index(web(onDemand), running("web")), "web"); !ok {
		t.Error("it would close its ports, to which its slices still lead")
	}
	if _, ok := confined.Held(index(web(onDemand), policyFrom(t, "{metadata: {name: p}, spec: {podSelector: {matchLabels: {app: web}}}}"), running("web")), "web"); ok {
		t.Error("it would be a way round a NetworkPolicy")
	}
}

func TestOnlyWithItsRoleBindingIsARestrictionLifted(t *testing.T) {
	for ix, want := range map[*state.Index]marks.Marks{index(): {Restricted: true}, index(bound): {}} {
		if got := marksAfter(confined.Preview(ix, web(restricted, optedOut))); got != want {
			t.Errorf("bound %t: got %+v, want %+v", confined.IsBound(ix), got, want)
		}
	}
}
