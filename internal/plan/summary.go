package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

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
func (p Plan) DeletesPods() bool { return p.Actions.OnPods().Has(Delete, Schedule) }

// DeservesWarning reports whether whoever really makes the change should hear of the plan.
func (p Plan) DeservesWarning() bool {
	return p.Actions.Has(Delete, Schedule, ScaleDown, Restore) || slices.ContainsFunc(p.Actions, func(a Action) bool { return a.Reason == Typo })
}

// BlindWarning is a Countdown that reads nothing but the Service, and so knows neither the
// pods nor the Namespace's choices. It is empty if the Service rules out any such deletion.
func (p *Planner) BlindWarning(service *state.Service) string {
	in := p.policies(&state.Index{}, service)
	own := in.Deletion == marks.Created && !slices.Contains([]Origin{FromFlag, FromOwner, FromNoBinding}, in.DeletionFrom)
	retires := service.AwaitsCleanup() && (service.Terminating() || service.OldSelector() != "")
	if own || !retires || service.Orphaning || service.Choices.OptedOut {
		return ""
	}
	when := "in " + shortDuration(in.Delay)
	if in.Delay == 0 {
		when = "at once"
	}
	if in.DelayFrom == FromFlag {
		when += ", or after the namespace's deletion-delay"
	}
	return fmt.Sprintf("may delete the pods that it selected %s; %s", when, howToKeep(service, "them"))
}

// Countdown says in one line what goes after the deletion delay, when, and how to keep
// it. It is empty if nothing does.
func (p Plan) Countdown(audience Audience, mood Mood) string {
	scheduled := p.Actions.With(Schedule)
	if len(scheduled) == 0 {
		return ""
	}
	var what []string
	if pods := scheduled.OnPods(); len(pods) > 0 {
		what = append(what, mood.delete+" "+pods.describePods(audience))
	}
	if workloads := scheduled.OnWorkloads(); len(workloads) > 0 {
		what = append(what, mood.scale+" "+workloads.describeWorkloads(audience)+" to zero")
	}
	them := "them"
	if len(scheduled) == 1 {
		them = "it"
	}
	return fmt.Sprintf("%s in %s; %s", strings.Join(what, " and "), shortDuration(p.settle+p.Policies.Delay), howToKeep(p.Service, them))
}

// howToKeep says how to call off what a Service has scheduled. It takes the word for the pods.
func howToKeep(service *state.Service, them string) string {
	lost := "selector"
	if service.Terminating() {
		lost = "Service"
	}
	return fmt.Sprintf("to keep %[1]s, restore the %[2]s or annotate %[1]s %[3]s=true", them, lost, marks.Keep)
}

// shortDuration writes a duration as people type it: 1m, not 1m0s.
func shortDuration(d time.Duration) string {
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.String())
}

// Summary returns short clauses for all that the plan does but for its Countdown, such as
// "would delete 2 pods (web-1, web-2)" and "keeps 3 owned by ReplicaSet web-7d9". Their
// number is bounded, and zero if the plan concerns no pod and no workload.
func (p Plan) Summary(audience Audience, mood Mood) []string {
	var clauses []string
	settled := ""
	if p.settle > 0 {
		settled = " once the new selector has stood for " + p.settle.String()
	}
	deletions := p.Actions.With(Delete).Sorted()
	waits := func(a Action) bool { return settled != "" && a.waitsForSelector() }
	if now := deletions.Where(func(a Action) bool { return !waits(a) }); len(now) > 0 {
		clauses = append(clauses, mood.delete+" "+now.describePods(audience))
	}
	if later := deletions.Where(waits); len(later) > 0 {
		clauses = append(clauses, mood.delete+" "+later.describePods(audience)+settled)
	}
	if down := p.Actions.With(ScaleDown); len(down) > 0 {
		clauses = append(clauses, mood.scale+" "+down.describeWorkloads(audience)+" to zero"+settled)
	}
	if up := p.Actions.With(Restore); len(up) > 0 {
		clauses = append(clauses, mood.scale+" "+up.describeWorkloads(audience)+" back up")
	}
	clauses = append(clauses, p.Actions.With(Keep).keptClauses(audience)...)
	if p.Actions.Has(Create) {
		clauses = append(clauses, mood.create+" "+DescribeSource(p.Service))
	}
	return clauses
}

func (all Actions) keptClauses(audience Audience) []string {
	for i, a := range all {
		switch {
		case audience == WithNames || a.Reason != Owned:
		case a.Pod != nil:
			all[i].Text = "owned by a workload"
		default:
			all[i].Text = "owned by a controller"
		}
	}
	var clauses []string
	workloads := all.OnWorkloads().ByReason()
	for _, group := range workloads[:min(len(workloads), listed)] {
		clauses = append(clauses, fmt.Sprintf("does not scale %s, %s", group.describeWorkloads(audience), group.SharedText()))
	}
	pods, rest := groupBy(all.OnPods(), func(a Action) string { return a.Text }), len(all.OnPods())
	for _, group := range pods[:min(len(pods), listed)] {
		clauses = append(clauses, fmt.Sprintf("keeps %d %s", len(group), group[0].Text))
		rest -= len(group)
	}
	if rest > 0 {
		clauses = append(clauses, fmt.Sprintf("keeps %d more", rest))
	}
	return clauses
}

// WhyNoPod is NoPod's text, fit for the audience.
func (p Plan) WhyNoPod(audience Audience) string {
	if p.Holding.Obstacle != (Why{}) {
		return "the holder cannot stand in for it"
	}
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

// ByReason gathers the actions that share a Reason, the largest group first.
func (all Actions) ByReason() []Actions {
	return groupBy(all, func(a Action) Reason { return a.Reason })
}

func groupBy[K comparable](all Actions, key func(Action) K) []Actions {
	var groups []Actions
	position := map[K]int{}
	for _, a := range all {
		i, ok := position[key(a)]
		if !ok {
			i, position[key(a)] = len(groups), len(groups)
			groups = append(groups, nil)
		}
		groups[i] = append(groups[i], a)
	}
	slices.SortStableFunc(groups, func(a, b Actions) int { return cmp.Compare(len(b), len(a)) })
	return groups
}

// SharedText spells out the Reason that a group shares.
func (all Actions) SharedText() string {
	if slices.ContainsFunc(all, func(a Action) bool { return a.Text != all[0].Text }) {
		return all[0].Text + " or others"
	}
	return all[0].Text
}

// Names lists the first few targets, and counts the others.
func (all Actions) Names() string {
	names := make([]string, min(len(all), listed))
	for i := range names {
		names[i] = all[i].Name()
	}
	return printable.List(names, len(all))
}

func (all Actions) describePods(audience Audience) string {
	if audience == WithoutNames {
		return CountPods(len(all))
	}
	return CountPods(len(all)) + " (" + all.Names() + ")"
}

func (all Actions) describeWorkloads(audience Audience) string {
	if audience == WithoutNames {
		return CountWorkloads(len(all))
	}
	return all.Names()
}

// CountPods returns "1 pod" or "2 pods".
func CountPods(n int) string { return Count(n, "pod") }

// CountWorkloads returns "1 workload" or "2 workloads".
func CountWorkloads(n int) string { return Count(n, "workload") }

// Count puts a number before a noun whose plural ends in s.
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
