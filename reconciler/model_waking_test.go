package reconciler_test

import (
	"maps"
	"slices"

	"servicepods.io/servicepods/internal/state"
)

// The oracle's rules for the policy OnDemand. The wake listener is not in the model:
// what it would scale is asked of the planner, at rest.

func (w *world) onDemand(s *service) bool {
	return w.scales && w.chosenCreationPolicy(s) == "OnDemand" && !isSet(s.annotations, keyRestricted) && s.getsPlaceholders()
}

// needsRightToWake is true of a write that sets, aims or uncovers the policy, from someone who may not scale.
func (w *world) needsRightToWake(r *request) bool {
	uncovers := r.oldAnnotations().has(keyCreation) && !r.new.annotations.has(keyCreation)
	return r.by != admin && (r.new.annotations.has(keyCreation) || uncovers) && w.chosenCreationPolicy(&r.new) == "OnDemand"
}

// openAsleep starts from a workload at zero, and Services that may wake it.
func (h *history) openAsleep() {
	k := workload{kind: pick(h, scalableKinds...), name: "db", uid: h.newUID(), created: h.second(), labels: h.labels[0]}
	h.logf("there is %v", &k)
	h.putWorkload(k)
	h.openWithService(service{name: h.names[0], port: 80, annotations: pairs{keyCreation: "OnDemand"}})
	if h.oneIn(2) {
		h.openWithService(service{name: h.names[1], port: 80, headless: true})
	}
}

// takesHolder reports whether a Service lets a holder be among its endpoints.
func (w *world) takesHolder(s *service) bool {
	switch {
	case isSet(s.annotations, keyRestricted) || w.leftOut(s):
		return false
	case w.wantsPlaceholder(s):
		return true
	case !s.headless || s.annotations[keyGlobal] == "true" || w.creationPolicy(s) == "Never":
		return false
	}
	// A headless Service that only waits for its members.
	members, leaving := 0, 0
	for _, p := range w.pods {
		if p.foreignTo(s.name) && matches(s.selects(), p.labels) && p.phase != finished {
			members++
			if p.terminating {
				leaving++
			}
		}
	}
	if members > 0 {
		return members == leaving && w.creationPolicy(s) != "IfNoneReady"
	}
	for _, slice := range w.slices {
		if slice.service == s.name && slice.external && len(slice.endpoints) > 0 {
			return false
		}
	}
	workloads := w.workloadsOf(s)
	// A controller comes before the kinds that count only against a placeholder.
	return w.creationPolicy(s) == "IfNoWorkload" && len(workloads) > 0 &&
		(!s.owner.isController() || slices.ContainsFunc(workloads, func(k *workload) bool { return k.countsForEveryPod() && k.provides(s.selects()) }))
}

// wokenBy returns the kind of the workload that a connection to the Service's holder wakes, or "".
func (w *world) wokenBy(s *service, holder *pod) string {
	restricted := func(other *service) bool {
		return (isSet(other.annotations, keyRestricted) || other.enabled == "false") && matches(other.selects(), holder.labels)
	}
	if !w.onDemand(s) || w.leftOut(s) || slices.ContainsFunc(slices.Collect(maps.Values(w.services)), restricted) {
		return ""
	}
	matching := slices.DeleteFunc(slices.Collect(maps.Values(w.workloads)), func(k *workload) bool {
		return !k.provides(s.selects()) || !k.reportsRefusals() && k.kind != "StatefulSet"
	})
	if len(matching) != 1 {
		return ""
	}
	k := matching[0]
	if k.stage != idle || k.kind != "Deployment" && k.kind != "StatefulSet" || k.owner.isController() || !matches(s.selects(), k.labels) {
		return ""
	}
	return k.kind
}

func (h *history) judgeWaking(v *service, ours []*pod) {
	for _, p := range ours {
		got := ""
		h.cache.View(namespaceName, func(ix *state.Index) {
			if k := h.planner.WorkloadToWake(ix, ix.Service(v.name), ix.Pod(p.name)); k != nil {
				got = string(k.Kind)
				h.counts.wakes++
			}
		})
		if want := h.wokenBy(v, p); got != want || got != "" && v.untrusted {
			h.fail(wrongScaling, "a connection to %s would wake %q, and should wake %q", v.name, got, want)
		}
	}
}
