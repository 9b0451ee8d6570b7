package reconciler_test

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
)

// The oracle's rules for the policy ScaleDown. Like the others, they share no code with the product.

const keyReplicas = "servicepods.io/replicas"

var scalableKinds = []string{"Deployment", "StatefulSet"}

// former returns 0 unless the annotation holds a count.
func (w *workload) former() int32 { return w.countIn(keyReplicas) }

func (w *workload) countIn(key string) int32 {
	count, _ := strconv.ParseInt(w.annotations[key], 10, 32)
	return int32(count)
}

// schedule returns nil unless the controller itself has written one for the workload.
func (w *workload) schedule() *schedule {
	var s schedule
	if !w.weOwnSchedule || json.Unmarshal([]byte(w.annotations[keyDeleteAfter]), &s) != nil || s.WorkloadUID != w.uid {
		return nil
	}
	return &s
}

func (w *world) podsOf(k *workload) []*pod {
	ownerKind := map[string]string{"Deployment": "ReplicaSet", "StatefulSet": "StatefulSet"}[k.kind]
	return slices.DeleteFunc(slices.Collect(maps.Values(w.pods)), func(p *pod) bool {
		// Unlike a Service's, a workload's empty selector selects every pod.
		return p.owner.kind != ownerKind || len(k.labels) > 0 && !matches(k.labels, p.labels)
	})
}

// protects reports whether anything but the Service that gives it up keeps a workload running.
func (w *world) protects(k *workload) bool {
	pods := w.podsOf(k)
	for _, v := range w.services {
		if v.deleted == 0 && (k.provides(v.selects()) || slices.ContainsFunc(pods, func(p *pod) bool { return matches(v.selects(), p.labels) })) {
			return true
		}
	}
	return k.count() == 0 || k.owner != owner{} || k.losesClaims && k.kind == "StatefulSet" ||
		isSet(k.annotations, keyKeep) || k.templateKept || slices.ContainsFunc(pods, (*pod).kept)
}

func (s *service) givesUp(k *workload) bool { return s.concerns(&pod{labels: k.labels}) }

func (w *world) fateOfWorkload(s *service, k *workload) fate {
	switch {
	case s == nil, !w.scales, w.optedOut(s), w.deletionPolicy(s) != "ScaleDown", !s.givesUp(k), w.protects(k),
		k.annotations.has(keyReplicas), w.neverSelected(s, k.labels, k.created, w.podsOf(k)...), w.slipped(s, k.labels),
		s.deleted != 0 && (s.orphaned || k.created > s.deleted),
		s.owner.kind == "Pod" && slices.ContainsFunc(w.podsOf(k), func(p *pod) bool { return p.name == s.owner.name }):
		return stays
	case w.namespace.terminating:
		return either
	}
	return goes
}

// callsOff reports whether a workload's scheduled scale-down must not happen.
func (w *world) callsOff(k *workload) bool {
	s, policy := k.schedule(), w.namespacePolicy()
	return w.excluded || w.namespaceOut() || w.doubts(s) || policy != s.NamespacePolicy && policy != "ScaleDown" || !matches(parsePairs(s.Selector), k.labels) || w.protects(k)
}

func (w *world) restorers(k *workload) []*service {
	return slices.DeleteFunc(slices.Collect(maps.Values(w.services)), func(v *service) bool {
		return v.deleted != 0 || w.leftOut(v) || isSet(v.annotations, keyRestricted) || !matches(v.selects(), k.labels)
	})
}

// mayHaveSeen reports whether a test holds in some world that the running reconcile
// may go by: the Services as they were read or as they are, and the same of the pods.
func (h *history) mayHaveSeen(test func(*world) bool) bool {
	for _, w := range []world{*h.confirmed(), h.world} {
		for _, w.pods = range append(slices.Clone(h.running.read.podLists), h.pods, h.confirmed().pods, h.cautious().pods) {
			if test(&w) {
				return true
			}
		}
	}
	return false
}

// judgeWorkloadWrite judges the workload as it is now.
func (h *history) judgeWorkloadWrite(before, after *workload) {
	scheduled := after.annotations[keyDeleteAfter] != before.annotations[keyDeleteAfter]
	switch forSleep := h.judgeSleepWrite(before, after); {
	case forSleep:
	case !h.scales:
		h.fail(wrongScaling, "scaling is off, and the %s was written to", before.kind)
	case after.replicas == 0 && before.count() > 0 && !after.sleeps():
		h.counts.scaleDowns++
		after.owed = before.count()
		h.judgeScaleDown(before)
	case after.replicas != before.replicas:
		h.counts.restores++
		after.owed = 0
		trusted := func(w *world) bool {
			return slices.ContainsFunc(w.restorers(before), func(v *service) bool { return !v.untrusted })
		}
		if before.replicas != 0 || after.replicas != before.former() || after.annotations.has(keyReplicas) || !h.mayHaveSeen(trusted) {
			h.fail(wrongScaling, "the %s was scaled from %d to %d", before.kind, before.replicas, after.replicas)
		}
	case scheduled && after.annotations.has(keyDeleteAfter):
		h.judgeGivingUp(before, after.schedule())
	case scheduled:
		calledOff := func(w *world) bool {
			v := w.unrecorded(before.schedule())
			return w.callsOff(before) || v != nil && w.fateOfWorkload(v, before) != goes
		}
		if before.schedule() == nil || !h.mayHaveSeen(calledOff) {
			h.fail(survivor, "the scale-down of the %s was cancelled for no reason", before.kind)
		}
	case after.annotations[keyReplicas] != before.annotations[keyReplicas]:
		// While a sweep is unfinished, the annotation is all that keeps it from a second scale-down.
		noSweep := func(w *world) bool {
			return !slices.ContainsFunc(slices.Collect(maps.Values(w.services)), func(v *service) bool { return v.finalizer && !w.optedOut(v) && v.givesUp(before) })
		}
		if before.replicas == 0 || after.annotations.has(keyReplicas) || !h.mayHaveSeen(noSweep) {
			h.fail(wrongScaling, "the stored count of the %s was changed", before.kind)
		}
	}
	if after.annotations[keyLastReplicas] != before.annotations[keyLastReplicas] {
		h.judgeRemembering(before, after)
	}
	if after.owed != 0 && after.former() != after.owed {
		h.fail(lostCount, "the %s had %d replicas, and has %q stored", after.kind, after.owed, after.annotations[keyReplicas])
	}
}

func (h *history) judgeScaleDown(k *workload) {
	if h.running.service != "" {
		h.judgeGivingUp(k, nil)
		return
	}
	h.counts.scheduledScaleDowns++
	if s := k.schedule(); s == nil || h.now.Before(s.Time) || !h.mayHaveSeen(func(w *world) bool { return !w.callsOff(k) && w.unrecorded(s) == nil }) {
		h.fail(wrongScaling, "the %s was scaled down before its time, or after it was called off", k.kind)
	}
}

// judgeGivingUp judges a sweep's scale-down or, given a schedule, its annotation.
func (h *history) judgeGivingUp(k *workload, s *schedule) {
	name := h.running.service
	allowed := h.mayHaveSeen(func(w *world) bool {
		v := w.services[name]
		if w.fateOfWorkload(v, k) == stays || v.untrusted {
			return false
		}
		delay, _ := w.delay(v)
		if s != nil {
			return (delay > 0 || v.deleted == 0) && !h.isTooSoon(w, v, s) && matches(parsePairs(s.Selector), k.labels)
		}
		return delay == 0 && v.deleted != 0
	})
	if !allowed {
		h.fail(wrongScaling, "%s gave up the %s, which the rules spare for now", name, k.kind)
	}
}

// judgeRunningWorkloads runs as the marks move on. The reconcile could not see a
// workload that was written since it listed them.
func (h *history) judgeRunningWorkloads(v *service) {
	for _, kind := range scalableKinds {
		k := h.workloads[kind]
		if k == nil || h.running.read.workloads[kind] != k {
			continue
		}
		excused := h.mayHaveSeen(func(w *world) bool {
			delay, _ := w.delay(v)
			return w.fateOfWorkload(v, k) != goes || (delay > 0 || v.deleted == 0) && k.schedule() != nil
		})
		if !excused {
			h.fail(survivor, "%s moved on and left the %s running", v.name, kind)
		}
	}
}

func (h *history) judgeWorkloadsAtRest() {
	for _, kind := range scalableKinds {
		switch k := h.workloads[kind]; {
		case k == nil || !h.scales:
		case k.schedule() != nil:
			h.fail(survivor, "the %s has outlived its schedule", kind)
		case k.owner != owner{}:
		case k.replicas > 0 && k.annotations.has(keyReplicas):
			h.fail(wrongRest, "the %s runs, and has a stored count", kind)
		case k.replicas == 0 && k.former() > 0 && len(h.restorers(k)) > 0:
			h.fail(wrongRest, "a Service selects the %s, which has not come back", kind)
		case k.weOwnReplicas:
			h.fail(wrongRest, "the controller still owns the count of the %s", kind)
		}
	}
}
