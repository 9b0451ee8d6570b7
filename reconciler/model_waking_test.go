package reconciler_test

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"servicepods.io/servicepods/internal/state"
)

// The oracle's rules for what a visit wakes. At each rest, the planner is asked what
// a visit to each Service would scale.

const (
	keyWakeReplicas = "servicepods.io/wake-replicas"
	keyLastReplicas = "servicepods.io/last-replicas"
)

func (w *world) onDemand(s *service) bool {
	return w.scales && w.chosenCreationPolicy(s) == "OnDemand" && !isSet(s.annotations, keyRestricted) && s.getsPlaceholders()
}

// needsRightToWake is true of a write that sets, aims or uncovers the policy, from someone who may not scale.
func (w *world) needsRightToWake(r *request) bool {
	uncovers := r.oldAnnotations().has(keyCreation) && !r.new.annotations.has(keyCreation)
	return r.by != admin && (r.new.annotations.has(keyCreation) || uncovers) && w.chosenCreationPolicy(&r.new) == "OnDemand"
}

// mayBeScaled takes nil.
func (w *workload) mayBeScaled() bool {
	return w != nil && slices.Contains(scalableKinds, w.kind) && w.owner == owner{}
}

// servers returns the workloads with a count that a Service selects: those that declare its port, if any does.
func (w *world) servers(s *service) (servers []*workload, declared bool) {
	var declaring []*workload
	for _, k := range w.workloads {
		if !k.provides(s.selects()) || !k.reportsRefusals() && k.kind != "StatefulSet" {
			continue
		}
		if servers = append(servers, k); k.port == s.port && slices.Contains(scalableKinds, k.kind) {
			declaring = append(declaring, k)
		}
	}
	if len(declaring) > 0 {
		return declaring, true
	}
	return servers, false
}

// wakesOf returns, by kind, the counts to which a visit scales the workloads of a Service, which may be nil.
func (h *history) wakesOf(s *service) map[string]int32 {
	if !h.isServable(s) {
		return nil
	}
	wakes := map[string]int32{}
	servers, _ := h.servers(s)
	for _, k := range servers {
		if k.mayBeScaled() && k.replicas == 0 && matches(s.selects(), k.labels) {
			wakes[k.kind] = cmp.Or(k.countIn(keyWakeReplicas), k.slept, h.seenCount(k), k.former(), k.countIn(keyLastReplicas), 1)
		}
	}
	return wakes
}

// seenCount returns 0 unless this leader saw the workload go to zero.
func (h *history) seenCount(k *workload) int32 {
	if h.sawZeroing[k.kind] {
		return k.zeroedFrom
	}
	return 0
}

func (h *history) judgeWaking(name string) {
	v, got := h.services[name], map[string]int32{}
	var served bool
	h.cache.View(namespaceName, func(ix *state.Index) {
		held, ok := h.planner.Held(ix, name)
		if served = ok; !ok {
			return
		}
		for _, wake := range held.Wakes() {
			got[string(wake.Workload.Kind)] = wake.Replicas
		}
	})
	h.counts.wakes += len(got)
	if want := h.wakesOf(v); served != h.isServable(v) || !maps.Equal(got, want) || len(got) > 0 && v.untrusted {
		h.fail(wrongScaling, "a visit to %s (served: %t) would wake %v, and should wake %v", name, served, got, want)
	}
	if !h.isHeld(v) {
		return
	}
	servers, _ := h.servers(v)
	for _, kind := range scalableKinds {
		k := h.workloads[kind]
		if slices.Contains(servers, k) && h.seenCount(k) > 0 && k.former() == 0 && !k.sleeps() && max(k.countIn(keyLastReplicas), 1) != k.zeroedFrom {
			h.fail(lostCount, "a restart would forget that the %s had %d replicas", kind, k.zeroedFrom)
		}
	}
}

// judgeRemembering judges the controller's write of last-replicas.
func (h *history) judgeRemembering(before, after *workload) {
	h.counts.rememberedCounts++
	w := &h.running.planned
	if !w.isHeld(w.services[h.running.service]) || after.replicas != 0 || after.countIn(keyLastReplicas) != before.zeroedFrom {
		h.fail(wrongScaling, "%s remembered %q of a %s that had %d replicas", h.running.service, after.annotations[keyLastReplicas], after.kind, before.zeroedFrom)
	}
}

// isAsleep reports whether a Service's application is scaled to zero, whatever else has its labels.
func (w *world) isAsleep(s *service) bool {
	if !w.isHeld(s) || w.hasExternalEndpoint(s) {
		return false
	}
	servers, _ := w.servers(s)
	return len(servers) > 0 && !slices.ContainsFunc(servers, func(k *workload) bool { return k.stage != idle }) && len(w.members(s)) == 0
}

// judgeSleep checks that the Serving condition promises a wake exactly when a connection brings one.
func (h *history) judgeSleep(v *service) {
	want := "WakeBlocked"
	if h.isToBeJoined(v) && len(h.wakesOf(v)) > 0 {
		want = "ScaledToZero"
	}
	if c := v.serving; c.Status != metav1.ConditionFalse || c.Reason != want || strings.Contains(c.Message, "a connection wakes it") != (want == "ScaledToZero") {
		h.fail(wrongRest, "%s should say %s, and its condition is %v", v.name, want, c)
	}
}
