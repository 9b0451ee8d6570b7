package plan

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"

	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/state"
)

func TestWhichMarksAServiceGets(t *testing.T) {
	enrolled := marks.Marks{Finalizer: true, Original: "app=web", HasOriginal: true}
	outside := records{namespace(marks.Choices{OptedOut: true})}
	for _, tc := range []struct {
		name    string
		service *state.Service
		around  records
		leftOut Reason
		step    Step
		want    marks.Marks
	}{
		{"it is settled", web(), nil, "", Stay, enrolled},
		{"the webhook missed it", web(unmarked), nil, "", Enroll, enrolled},
		{"it has lost the finalizer", web(func(s *state.Service) { s.Marks.Finalizer = false }), nil, "", Enroll, enrolled},
		{"a cutoff is left over", web(cutoffAt(900)), nil, "", Enroll, enrolled},
		{"its selector has changed", other("web", "app=old", selecting("app=web"), cutoffAt(900)), nil, "", Advance, enrolled},
		{"it has stopped selecting", web(selecting("")), nil, "", Advance, marks.Marks{Finalizer: true, HasOriginal: true}},
		{"and that is done", other("web", "", restricted), nil, NoSelector, Leave, marks.Marks{}},
		{"it is deleted", web(deleted), nil, "", Release, marks.Marks{Original: "app=web", HasOriginal: true}},
		{"it was released", web(deleted, unmarked), nil, "", Stay, marks.Marks{}},
		{"it opts out", web(optedOut, restricted), nil, OptedOut, Leave, marks.Marks{}},
		{"it has opted out", web(optedOut, unmarked), nil, OptedOut, Stay, marks.Marks{}},
		{"its namespace opts out", web(restricted), outside, OptedOut, Leave, marks.Marks{Restricted: true}},
		{"its namespace is excluded", web(func(s *state.Service) { s.Namespace = "kube-system" }), nil, NamespaceExcluded, Leave, marks.Marks{}},
	} {
		p := planner.Preview(index(tc.around...), tc.service)
		if p.LeftOut.Reason != tc.leftOut || p.Step != tc.step || marksAfter(p) != tc.want {
			t.Errorf("%s: got %q, %q and %+v; want %q, %q and %+v", tc.name, p.LeftOut.Reason, p.Step, marksAfter(p), tc.leftOut, tc.step, tc.want)
		}
	}
}

func TestSummary(t *testing.T) {
	ix := index(&state.Pod{Name: "kept", Labels: "app=web", Keep: marks.OurKeep})
	for i := range 5000 {
		ix.Put(&state.Pod{Name: fmt.Sprintf("bare-%04d", i), Labels: "app=web"})
		ix.Put(&state.Pod{Name: fmt.Sprintf("owned-%04d", i), Labels: "app=web", Owner: state.NewOwner("ReplicaSet", fmt.Sprint("web-", i%100), "")})
	}
	p := planner.Preview(ix, web(selecting("app=next")))

	for audience, want := range map[Audience][]string{
		WithNames: {
			"would delete 5000 pods (bare-0000, bare-0001, bare-0002 and 4997 more) once the new selector has stood for 3s",
			"keeps 50 owned by ReplicaSet web-0", "keeps 50 owned by ReplicaSet web-1", "keeps 50 owned by ReplicaSet web-2", "keeps 4851 more",
			"would create a placeholder pod",
		},
		WithoutNames: {
			"would delete 5000 pods once the new selector has stood for 3s",
			"keeps 5000 owned by a workload", "keeps 1 marked servicepods.io/keep", "would create a placeholder pod",
		},
	} {
		if diff := cmp.Diff(want, p.Summary(audience, DryRun)); diff != "" {
			t.Errorf("names %v (-want +got):\n%s", audience, diff)
		}
	}
}
