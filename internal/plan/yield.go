package plan

import (
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/podspec"
	"servicepods.io/servicepods/internal/state"
)

// A pod of ours may hold the very quota or room that a workload needs, and then makes way.

// blockedWorkload keeps a placeholder out of the way of a workload that cannot get its pods.
//
// Once the placeholder has left, the refusal ends. It must not come back and block
// the next pod, so a Service that has yielded goes on doing so until the workload is up.
func blockedWorkload(workloads []*state.Workload, yielded bool) Why {
	return makeWayFor(firstWorkload(workloads, func(w *state.Workload) bool { return w.WantsPods && (w.Refused || yielded && !w.HasReadyPods) }))
}

// silentWorkload is for the kinds that do not report a refusal. All that shows is that they have no pods.
func silentWorkload(workloads []*state.Workload) Why {
	return makeWayFor(firstWorkload(workloads, func(w *state.Workload) bool { return w.WantsPods && !w.HasPods && !w.ReportsRefusals }))
}

// makeWayFor returns nothing for nil.
func makeWayFor(w *state.Workload) Why {
	if w == nil {
		return Why{}
	}
	return Why{WorkloadBlocked, w.String() + " could not get a pod, so no placeholder takes room until it is up; its events say why"}
}

// holderTrial is how long the holder stays away for a silent workload. Every other
// Service needs it back, and the cause may be no quota at all.
const holderTrial = time.Minute

// yielding returns the content of the condition marks.Yielded: the workload for which the
// placeholder or the holder stays away, if any. Once that is stored, the next plan withdraws it.
func (p *Planner) yielding(ix *state.Index, plan *Plan) Why {
	service, policy := plan.Service, plan.Policies.Creation
	switch {
	case service.Terminating() || plan.LeftOut != (Why{}):
		return Why{}
	case p.wantsHolder(ix, service):
		silent := silentWorkload(plan.Holding.held.servers)
		if silent != (Why{}) && plan.hasHeld(workloadHasNoPods, silent.Text, believedAfter) && !plan.hasHeld(workloadHasNoPods, silent.Text, believedAfter+holderTrial) {
			return silent
		}
		return Why{}
	case plan.Pod != nil && service.Source.Kind() == marks.Placeholder:
		if silent := silentWorkload(p.workloadsOf(ix, service)); silent != (Why{}) && plan.hasHeld(workloadHasNoPods, silent.Text, believedAfter) {
			return silent
		}
	}
	begins := plan.NoPod.Reason == WorkloadBlocked || plan.NoPod.Reason == PodsUnschedulable
	if !begins && service.Yielded == "" || policy == marks.Never || policy == marks.IfNoWorkload {
		return Why{}
	}
	return blockedWorkload(p.workloadsOf(ix, service), true)
}

// reasonToYield says for whose sake the namespace does without its holder, or nothing.
func (p *Planner) reasonToYield(ix *state.Index) Why {
	if name := firstBudget(ix, podspec.HolderLabels(p.Settings.PlaceholderOverrides)); name != "" {
		return Why{DisruptionBudget, "the holder would count in PodDisruptionBudget " + name + " and could block drains"}
	}
	for _, w := range ix.RefusedWorkloads() {
		if !w.IsGenerated() && p.holderTakesQuota(w.Refusal) {
			return Why{WorkloadBlocked, "the holder would take the quota that " + w.String() + " needs"}
		}
	}
	for _, service := range ix.YieldedServices() {
		// The condition may be left over from another policy, under which a placeholder yielded.
		if p.isHeld(ix, service) && silentWorkload(newHeld(ix, service).servers) != (Why{}) {
			return Why{WorkloadBlocked, "the holder stays away for a minute, in case it takes the quota that the workload of Service " + service.Name + " needs"}
		}
	}
	return Why{}
}

// exceededQuota is how the API server refuses a pod. It lists only the resources that are short.
var exceededQuota = regexp.MustCompile(`exceeded quota: \S+, requested: (\S+), used: (\S+), limited: (\S+)`)

// holderTakesQuota reports whether the pod that was refused would fit but for a holder. We may
// not read quotas, so this goes by the refusal.
func (p *Planner) holderTakesQuota(refusal string) bool {
	match := exceededQuota.FindStringSubmatch(refusal)
	if match == nil {
		return false
	}
	requested, used, limits, share := quantities(match[1]), quantities(match[2]), quantities(match[3]), podspec.HolderQuota(p.Settings.PlaceholderOverrides)
	var fits []bool
	for name, total := range requested {
		total.Add(used[name])
		total.Sub(share[name])
		fits = append(fits, total.Cmp(limits[name]) <= 0)
	}
	return len(fits) > 0 && !slices.Contains(fits, false)
}

// quantities reads "pods=1,requests.cpu=100m".
func quantities(list string) corev1.ResourceList {
	all := corev1.ResourceList{}
	for entry := range strings.SplitSeq(list, ",") {
		name, text, _ := strings.Cut(entry, "=")
		if quantity, err := resource.ParseQuantity(text); err == nil {
			all[corev1.ResourceName(name)] = quantity
		}
	}
	return all
}
