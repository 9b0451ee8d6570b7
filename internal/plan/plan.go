// Package plan decides. Given a Service and the records of its namespace, it
// says what to delete, spare, create and mark, each with a reason. It has no
// client and no clock, so the reconciler, the previews and the command line all
// get the same answer.
package plan

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"servicepods.io/servicepods/internal/diagnosis"
	"servicepods.io/servicepods/internal/labelset"
	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/podspec"
	"servicepods.io/servicepods/internal/settings"
	"servicepods.io/servicepods/internal/state"
)

// Planner makes plans under one installation's settings.
type Planner struct {
	Settings settings.Settings
}

// Plan lists the writes that one Service needs. They are made in the order of
// its fields.
type Plan struct {
	Service  *state.Service
	Policies Policies
	// LeftOut says why the Service is not enrolled, and is zero if it is.
	LeftOut Why
	// Problems describes the invalid values that bear on the Service.
	Problems []string

	// Sweep deals with other people's pods and workloads.
	Sweep Sweep
	// Restores lists the workloads that the Service brings back. It is for previews:
	// the writes are planned by Marked.
	Restores Scalings
	// Withdraw lists the pods of ours that must go.
	Withdraw []Verdict
	// Step changes the marks to Marks. It must wait until the deletions are accepted.
	Step  Step
	Marks marks.Marks
	// Pod is the pod of ours that the Service should have, less any resources that
	// we choose. Where a living, enrolled Service should have none, NoPod says why.
	Pod   *corev1.Pod
	NoPod Why
	// Create means that Pod does not exist yet.
	Create bool
	// NameTaken means that someone else's pod has the name of the one to create.
	NameTaken bool
	// Yielding names the workload for which the placeholder stays away, if any.
	// SuspectedBlock becomes that if it lasts: see Refusals.
	Yielding, SuspectedBlock Why
	// Backed is the condition that the Service should show; zero means none.
	Backed Backing
	// Diagnosis says whether a real pod answers, and why not.
	Diagnosis diagnosis.Diagnosis
	// Standing is the placeholder that exists and stays, or nil. It shows the diagnosis.
	Standing *state.Pod
}

// Verdict is a decision about one pod.
type Verdict struct {
	Pod *state.Pod
	Why
}

// Step is a change to a Service's marks.
type Step string

// The steps in a Service's life.
const (
	// Stay changes nothing.
	Stay Step = ""
	// Enroll adds marks that the webhook did not, and removes any that are left over.
	Enroll Step = "Enroll"
	// Advance records that the current selector has been acted on.
	Advance Step = "Advance"
	// Release removes the finalizer from a terminating Service.
	Release Step = "Release"
	// Leave removes the marks of a Service that is left out.
	Leave Step = "Leave"
)

// Plan plans for a Service, which may be a proposed version of one in ix.
func (p *Planner) Plan(ix *state.Index, service *state.Service) Plan {
	plan := Plan{Service: service, Policies: p.policies(ix, service), LeftOut: p.leftOut(ix, service), Marks: service.Marks}
	switch {
	case service.Terminating() && !service.Marks.Finalizer:
		// Our finalizer has been removed, by us or by hand, and another one holds the
		// Service. Whether a user's program goes with it is up to the garbage collector.
		plan.Withdraw, _ = withdrawAll(ix, service, serviceDeleted)
		plan.Withdraw = slices.DeleteFunc(plan.Withdraw, func(v Verdict) bool { return !v.Pod.Placeholder })
	case plan.LeftOut != Why{}:
		plan.Withdraw, plan.Sweep.Spare = withdrawAll(ix, service, plan.LeftOut)
		// When a namespace opts out, its Services keep the restriction, so it still
		// applies if the namespace opts in again. In the other cases admission will
		// judge whoever opts the Service in or gives it a selector.
		plan.Marks = marks.Marks{Restricted: service.Marks.Restricted && !service.Choices.OptedOut && service.Selector != ""}
		if service.Marks != plan.Marks {
			plan.Step = Leave
		}
	case service.Terminating():
		plan.Sweep = p.Sweep(ix, ix, service)
		var orphans []Verdict
		plan.Withdraw, orphans = withdrawAll(ix, service, serviceDeleted)
		plan.Sweep.Spare = append(plan.Sweep.Spare, orphans...)
		plan.Step, plan.Marks.Finalizer = Release, false
		plan.Backed = backing(ix, service, Why{Terminating, "the Service is being deleted"})
		plan.Diagnosis.Serving = plan.Backed.Ready && plan.Backed.Reason != Placeholder
	default:
		plan.Problems = slices.Concat(problems(ix, service), plan.Policies.unhonoured)
		plan.Sweep = p.Sweep(ix, ix, service)
		plan.Restores = p.restoredBy(ix, service)
		plan.Step = nextStep(service)
		plan.Marks = marks.Marks{Finalizer: true, Original: string(service.Selector), HasOriginal: true, Restricted: service.Marks.Restricted}
		plan.Pod, plan.NoPod = p.wantedPod(ix, service)
		plan.Withdraw = p.unfitPods(ix, service, plan.Pod, plan.NoPod)
		lack := plan.NoPod
		if plan.Pod != nil {
			plan.Create, lack = progress(ix, service, plan.Pod.Name)
			plan.NameTaken = plan.Create && ix.Pod(plan.Pod.Name) != nil
		}
		plan.Yielding = p.yielding(ix, service, plan.NoPod)
		if plan.Pod != nil && service.Source.Kind() == marks.Placeholder {
			plan.SuspectedBlock = p.suspectedBlock(ix, service)
			plan.Standing = standing(ix.Pod(plan.Pod.Name), plan)
		}
		plan.Backed = backing(ix, service, lack)
		plan.Diagnosis = p.diagnose(ix, plan)
	}
	return plan
}

// PodAttempts returns the pods to send, until one is not refused. We watch no
// LimitRange or quota, so if the resources that we chose are refused, none are tried.
// A placeholder starts with the diagnosis that it is to show.
func (p Plan) PodAttempts(reason diagnosis.Reason) []*corev1.Pod {
	pod := p.Pod.DeepCopy()
	if p.Service.Source.Kind() == marks.Placeholder && reason != "" {
		pod.Annotations[marks.Diagnosis] = string(reason)
	}
	if sized, ok := podspec.WithOurResources(pod, p.Service.Source.Kind()); ok {
		return []*corev1.Pod{sized, pod}
	}
	return []*corev1.Pod{pod}
}

// Strays returns the placeholders to delete for a Service that no longer exists.
// They have lost their owner reference, so the garbage collector will not take them.
func Strays(ix *state.Index, service string) []Verdict {
	var strays []Verdict
	for pod := range ix.CreatedFor(service) {
		if pod.Placeholder && pod.Owner.Kind() != state.KindService && !pod.Terminating {
			strays = append(strays, Verdict{pod, serviceDeleted})
		}
	}
	return byName(strays)
}

func nextStep(service *state.Service) Step {
	switch m := service.Marks; {
	case service.AwaitsCleanup():
		return Advance
	case !m.HasOriginal || !m.Finalizer || m.Cutoff != "":
		return Enroll
	}
	return Stay
}

func problems(ix *state.Index, service *state.Service) []string {
	found := slices.Clone(service.Choices.Problems)
	for _, problem := range namespaceOf(ix).Choices.Problems {
		found = append(found, "on the namespace, "+problem)
	}
	if service.Marks.Original != string(service.Selector) {
		if _, err := labelset.Parse(service.Marks.Original); err != nil {
			found = append(found, fmt.Sprintf("%s: %v; it selects nothing", marks.OriginalSelector, err))
		}
	}
	return found
}

// namespaceOf stands in for a Namespace that a manifest has yet to create, or
// that the reader may not see. The reconciler waits for the real one.
func namespaceOf(ix *state.Index) *state.Namespace {
	return cmp.Or(ix.Namespace(), &state.Namespace{})
}

func byName(verdicts []Verdict) []Verdict {
	slices.SortFunc(verdicts, func(a, b Verdict) int { return cmp.Compare(a.Pod.Name, b.Pod.Name) })
	return verdicts
}
