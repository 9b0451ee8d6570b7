package plan

import (
	"fmt"

	"servicepods.io/servicepods/internal/printable"
)

// ScalesWorkloads reports whether the plan changes a workload's count, now or after a delay.
func (p Plan) ScalesWorkloads() bool { return len(p.Sweep.Workloads.GivenUp())+len(p.Restores) > 0 }

// workloadClauses is the part of a Summary that is about workloads.
func (p Plan) workloadClauses(audience Audience, mood Mood) []string {
	var clauses []string
	scales := func(group Scalings, to string) {
		if len(group) > 0 {
			clauses = append(clauses, mood.scale+" "+group.Describe(audience)+" "+to)
		}
	}
	settled := ""
	if p.Sweep.Settle > 0 {
		settled = " once the new selector has stood for " + p.Sweep.Settle.String()
	}
	scales(p.Sweep.Workloads.With(ScaleDown), "to zero"+settled)
	scales(p.Sweep.Workloads.With(ScheduleScaleDown), "to zero after a delay of "+p.Sweep.Delay.String())
	scales(p.Restores, "back up")

	groups := p.Sweep.Workloads.With(SpareWorkload).ByReason()
	for _, group := range groups[:min(len(groups), listed)] {
		text := group.Text()
		if audience == WithoutNames && group[0].Reason == Owned {
			text = "owned by a controller"
		}
		clauses = append(clauses, fmt.Sprintf("does not scale %s, %s", group.Describe(audience), text))
	}
	return clauses
}

// ByReason gathers the decisions that share a Reason.
func (s Scalings) ByReason() []Scalings {
	var groups []Scalings
	position := map[Reason]int{}
	for _, one := range s {
		if _, seen := position[one.Reason]; !seen {
			position[one.Reason], groups = len(groups), append(groups, nil)
		}
		groups[position[one.Reason]] = append(groups[position[one.Reason]], one)
	}
	return groups
}

// Text spells out the Reason that a group shares.
func (s Scalings) Text() string {
	for _, one := range s {
		if one.Text != s[0].Text {
			return s[0].Text + " or others"
		}
	}
	return s[0].Text
}

// Describe names the first few workloads, or only counts them all.
func (s Scalings) Describe(audience Audience) string {
	if audience == WithoutNames {
		return CountWorkloads(len(s))
	}
	names := make([]string, min(len(s), listed))
	for i := range names {
		names[i] = s[i].Workload.String()
	}
	return printable.List(names, len(s))
}

// CountWorkloads returns "1 workload" or "2 workloads".
func CountWorkloads(n int) string {
	if n == 1 {
		return "1 workload"
	}
	return fmt.Sprintf("%d workloads", n)
}
