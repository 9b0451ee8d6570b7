package plan

import (
	"slices"
	"testing"

	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/state"
)

func TestWhatBecomesOfOurPod(t *testing.T) {
	placeholder := func(options ...podOption) *state.Pod { return podOf(web(), options...) }
	program := func(options ...podOption) *state.Pod { return podOf(web(withImage), options...) }
	for _, tc := range []struct {
		name    string
		service *state.Service
		around  records
		want    string
		create  bool
	}{
		{"it is the one wanted", web(), records{placeholder()}, "", false},
		{"it has gained a harmless label", web(), records{placeholder(labelled("app=web,mesh=on"))}, "", false},
		{"it is terminating, and holds the name", web(), records{placeholder(terminating)}, "", false},
		{"the selector changes", web(selecting("app=next")), records{placeholder()}, "delete SelectorChanged", true},
		{"a real pod comes", web(), records{placeholder(), pod()}, "delete NotNeeded", false},
		{"a budget comes", web(), records{placeholder(), budget("app=web")}, "delete DisruptionBudget", false},
		{"the Service gains an image", web(withImage), records{placeholder()}, "delete OutOfDate", true},
		{"it has lost its owner", web(), records{placeholder(ownerless)}, "delete Ownerless", false},
		{"it has lost its labels", web(), records{placeholder(labelled("app=other"))}, "delete Relabelled", false},
		{"it has gained a harmful label", web(), records{placeholder(labelled("app=web,tier=db")), budget("tier=db")}, "delete Relabelled", false},
		{"it has finished", web(), records{placeholder(finished)}, "delete Finished", false},
		{"an earlier Service left a program behind", web(selecting("app=next")), records{program(ownerless)}, "delete SelectorChanged", true},
		{"and this one is restricted", web(selecting("app=next"), restricted), records{program(ownerless)}, "", true},
		{"the Service is deleted", web(deleted, deleting(marks.Created)), records{placeholder()}, "delete ServiceDeleted", false},
		{"the Service opts out", web(withImage, optedOut), records{program()}, "delete OptedOut", false},
		{"an orphaning: a placeholder", web(orphaning), records{placeholder()}, "delete ServiceDeleted", false},
		{"an orphaning: a program", web(withImage, orphaning), records{program()}, "spare Orphaned", false},
		{"released: a placeholder", web(deleted, unmarked), records{placeholder()}, "delete ServiceDeleted", false},
		{"released: a program", web(withImage, deleted, unmarked), records{program()}, "", false},
	} {
		p := planner.Preview(index(tc.around...), tc.service)
		if got := fates(p); got != tc.want || p.Actions.Has(Create) != tc.create {
			t.Errorf("%s: got %q (create: %t), want %q (%t)", tc.name, got, p.Actions.Has(Create), tc.want, tc.create)
		}
	}
}

func TestStrays(t *testing.T) {
	for _, tc := range []struct {
		name string
		pod  *state.Pod
		want int
	}{
		{"an orphaned placeholder", podOf(web(), ownerless), 1},
		{"an adopted placeholder", podOf(web(), owned), 1},
		{"one that the garbage collector will take", podOf(web()), 0},
		{"one that is terminating", podOf(web(), ownerless, terminating), 0},
		{"an orphaned program", podOf(web(withImage), ownerless), 0},
	} {
		if got := planner.Plan(index(tc.pod), web().Key(), past{}.moment()).Actions.With(Delete); len(got) != tc.want {
			t.Errorf("%s: %d to delete, want %d", tc.name, len(got), tc.want)
		}
	}
}

func TestWhichWritesAreConfirmed(t *testing.T) {
	placeholder, program, outside := podOf(web()), podOf(web(withImage)), namespace(marks.Choices{OptedOut: true})
	never, changed := creating(marks.Never), selecting("app=next")
	for _, tc := range []struct {
		name    string
		service *state.Service
		around  records
		want    []Verb
	}{
		{"a pod is created", web(unmarked), nil, nil},
		{"a placeholder goes", web(never), records{placeholder}, nil},
		{"a program goes", web(withImage, never), records{program}, []Verb{Delete}},
		{"a program goes with its namespace's opt-out", web(withImage), records{program, outside}, []Verb{Delete, Mark}},
		{"the Service opts out", web(optedOut), nil, nil},
		{"it opts out during a change", web(optedOut, changed), nil, []Verb{Mark}},
		{"the namespace opts out", web(), records{outside}, []Verb{Mark}},
		{"the selector changes", web(changed), records{pod()}, []Verb{Schedule, Mark}},
		{"the Service is deleted", web(deleted), records{pod()}, []Verb{Delete, Mark}},
	} {
		var got []Verb
		for _, a := range planner.Preview(index(tc.around...), tc.service).Actions.Where(func(a Action) bool { return a.Confirm }) {
			got = append(got, a.Verb)
		}
		if !slices.Equal(got, tc.want) {
			t.Errorf("%s: got %v, want %v", tc.name, got, tc.want)
		}
	}
}

func TestRecheckWithdrawal(t *testing.T) {
	for _, tc := range []struct {
		name    string
		service *state.Service
		change  podOption
		want    Recheck
	}{
		{"it has become ready", web(withImage), ready, StillDue},
		{"it was replaced", web(), func(p *state.Pod) { p.UID = "another" }, NoLongerOurs},
		{"it is terminating", web(), terminating, NoLongerOurs},
		{"it was taken over", web(withImage), func(p *state.Pod) { p.CreatedFor = "" }, NoLongerOurs},
		{"a program was orphaned", web(withImage), ownerless, PlanAgain},
		{"a placeholder was orphaned", web(), ownerless, StillDue},
	} {
		if got := RecheckWithdrawal(podOf(tc.service), podOf(tc.service, tc.change)); got != tc.want {
			t.Errorf("%s: got %d, want %d", tc.name, got, tc.want)
		}
	}
}
