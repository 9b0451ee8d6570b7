package plan

import (
	"cmp"
	"fmt"
	"slices"

	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/printable"
	"servicepods.io/servicepods/internal/state"
)

// Audience says how much a summary may reveal.
type Audience bool

// A summary names pods and their owners only to someone with rights over pods.
const (
	WithNames    Audience = true
	WithoutNames Audience = false
)

// Mood says whether a summary is of a real request or of a dry run.
type Mood struct{ delete, create, scale string }

// The moods.
var (
	Real   = Mood{"deletes", "creates", "scales"}
	DryRun = Mood{"would delete", "would create", "would scale"}
)

// listed bounds the pods, the workloads and the reasons that a summary spells out.
const listed = 3

// DeletesPods reports whether the plan deletes any pod, now or after a delay.
func (p Plan) DeletesPods() bool { return len(p.Withdraw)+len(p.Sweep.Doomed()) > 0 }

// Deletions returns every pod that the plan deletes with no delay, by name.
func (p Plan) Deletions() []Verdict {
	return byName(slices.Concat(p.Sweep.Delete, p.Withdraw))
}

// Summary returns short clauses for what the plan does to pods, such as "would
// delete 2 pods (web-1, web-2)" and "keeps 3 owned by ReplicaSet web-7d9".
// Their number is bounded, and zero if the plan concerns no pod and no workload.
func (p Plan) Summary(audience Audience, mood Mood) []string {
	var clauses []string
	deletes := func(verdicts []Verdict, when string) {
		switch {
		case len(verdicts) == 0:
		case audience == WithNames:
			clauses = append(clauses, fmt.Sprintf("%s %s (%s)%s", mood.delete, CountPods(len(verdicts)), PodNames(verdicts), when))
		default:
			clauses = append(clauses, fmt.Sprintf("%s %s%s", mood.delete, CountPods(len(verdicts)), when))
		}
	}
	deletes(slices.DeleteFunc(p.Deletions(), p.Settles), "")
	deletes(slices.DeleteFunc(p.Deletions(), func(v Verdict) bool { return !p.Settles(v) }), " once the new selector has stood for "+p.Sweep.Settle.String())
	deletes(p.Sweep.Schedule, " after a delay of "+p.Sweep.Delay.String())
	clauses = append(clauses, p.workloadClauses(audience, mood)...)

	spared := slices.Clone(p.Sweep.Spare)
	for i := range spared {
		if audience == WithoutNames && spared[i].Reason == Owned {
			spared[i].Text = "owned by a workload"
		}
	}
	rest := len(spared)
	groups := GroupBy(spared, func(why Why) string { return why.Text })
	for _, group := range groups[:min(len(groups), listed)] {
		clauses = append(clauses, fmt.Sprintf("keeps %d %s", len(group), group[0].Text))
		rest -= len(group)
	}
	if rest > 0 {
		clauses = append(clauses, fmt.Sprintf("keeps %d more", rest))
	}

	if p.Create {
		clauses = append(clauses, mood.create+" "+DescribeSource(p.Service))
	}
	return clauses
}

// WhyNoPod is NoPod's text, fit for the audience.
func (p Plan) WhyNoPod(audience Audience) string {
	if audience == WithoutNames {
		return p.NoPod.withoutNames().Text
	}
	return p.NoPod.Text
}

// DescribeSource says what sort of pod we create for a Service.
func DescribeSource(service *state.Service) string {
	switch service.Source.Kind() {
	case marks.FromImage:
		return "a pod from image " + service.Source.Image
	case marks.FromTemplate:
		return "a pod from PodTemplate " + service.Source.Template
	default:
		return "a placeholder pod"
	}
}

// GroupBy gathers the verdicts that share a key, the largest group first.
func GroupBy[K cmp.Ordered](verdicts []Verdict, key func(Why) K) [][]Verdict {
	var groups [][]Verdict
	position := map[K]int{}
	for _, verdict := range verdicts {
		i, ok := position[key(verdict.Why)]
		if !ok {
			i, position[key(verdict.Why)] = len(groups), len(groups)
			groups = append(groups, nil)
		}
		groups[i] = append(groups[i], verdict)
	}
	slices.SortStableFunc(groups, func(a, b []Verdict) int { return cmp.Compare(len(b), len(a)) })
	return groups
}

// PodNames lists the first few pods, and counts the others.
func PodNames(verdicts []Verdict) string {
	names := make([]string, min(len(verdicts), listed))
	for i := range names {
		names[i] = verdicts[i].Pod.Name
	}
	return printable.List(names, len(verdicts))
}

// CountPods returns "1 pod" or "2 pods".
func CountPods(n int) string {
	if n == 1 {
		return "1 pod"
	}
	return fmt.Sprintf("%d pods", n)
}
