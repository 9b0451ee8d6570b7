package plan

import (
	"testing"

	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/state"
)

func TestAdmit(t *testing.T) {
	const mayDelete, mayNot = true, false
	enrolled := marks.Marks{Finalizer: true, Original: "app=web", HasOriginal: true}
	confined := marks.Marks{Finalizer: true, Original: "app=web", HasOriginal: true, Restricted: true}
	next := marks.Marks{Finalizer: true, Original: "app=next", HasOriginal: true}
	changed := selecting("app=next")
	saying := func(original string) serviceOption { return func(s *state.Service) { s.Marks.Original = original } }
	for _, tc := range []struct {
		name              string
		stored, requested *state.Service
		mayDeletePods     bool
		want              marks.Marks
	}{
		{"a create", nil, web(unmarked), mayDelete, enrolled},
		{"a create from a copy", nil, web(saying("app=victim")), mayDelete, enrolled},
		{"a create without the pod right", nil, web(unmarked), mayNot, confined},
		{"a create that opts out", nil, web(unmarked, optedOut), mayNot, marks.Marks{}},
		{"a create with no selector", nil, web(unmarked, selecting("")), mayNot, marks.Marks{}},
		{"a selector change", web(), web(changed), mayDelete, enrolled},
		{"a selector change without the pod right", web(), web(changed), mayNot, confined},
		{"another change without the pod right", web(), web(withImage), mayNot, enrolled},
		{"a forged annotation", web(), web(saying("app=victim")), mayDelete, enrolled},
		{"saying that a change is done", web(changed), web(changed, saying("app=next")), mayNot, next},
		{"saying so in the same request", web(), web(changed, saying("app=next")), mayDelete, enrolled},
		{"a replacement", web(restricted), web(unmarked), mayDelete, confined},
		{"lifting the restriction", web(restricted), web(), mayDelete, enrolled},
		{"opting in with a new selector", web(unmarked, optedOut), web(unmarked, changed), mayDelete, next},
		{"opting in without the pod right", web(unmarked, optedOut), web(unmarked), mayNot, confined},
		{"a Service that we have released", web(deleted, unmarked), web(deleted, unmarked), mayDelete, marks.Marks{}},
	} {
		if got := Admit(tc.stored, tc.requested, Requester{MayDeletePods: tc.mayDeletePods}); got != tc.want {
			t.Errorf("%s: got %+v, want %+v", tc.name, got, tc.want)
		}
	}
}
