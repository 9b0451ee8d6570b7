package reconciler_test

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"servicepods.io/servicepods/internal/plan"
)

// The oracle's rules for a namespace that sleeps and wakes as one.

const (
	keySleepAfter = "servicepods.io/sleep-after"
	keySleepBy    = "servicepods.io/sleep-by"
	keyAsleep     = "servicepods.io/asleep"
	keyLastVisit  = "servicepods.io/last-visit"
	proxiesLag    = 3 * time.Second
	sleepTakes    = 10 * time.Second
)

var (
	sleepingKinds = []string{"Deployment", "StatefulSet", "CronJob"}
	periods       = []string{"10s", "10s", "40s"}
)

// period is 0 unless the namespace sleeps by itself.
func (w *world) period() time.Duration {
	if d, _ := time.ParseDuration(w.namespace.annotations[keySleepAfter]); d >= 10*time.Second {
		return d
	}
	return 0
}

func (w *workload) sleeps() bool    { return w.annotations.has(keyAsleep) && w.replicas == 0 }
func (w *workload) isStirred() bool { return w.annotations.has(keyAsleep) && w.replicas > 0 }
func (w *workload) isKept() bool    { return isSet(w.annotations, keyKeep) || w.templateKept }

// count is the replicas that the workload has, or had before it was put to sleep.
func (w *workload) count() int32 { return cmp.Or(w.replicas, w.slept) }

// sleptFrom returns the count in the workload's mark, or 0.
func (w *workload) sleptFrom() int32 {
	var mark struct{ Replicas int32 }
	if json.Unmarshal([]byte(w.annotations[keyAsleep]), &mark) == nil && w.kind == "CronJob" {
		return 1
	}
	return mark.Replicas
}

func (w *world) anyWorkload(test func(*workload) bool) bool {
	return slices.ContainsFunc(sleepingKinds, func(kind string) bool { return w.workloads[kind] != nil && test(w.workloads[kind]) })
}

func (w *world) anyService(test func(*service) bool) bool {
	return slices.ContainsFunc(serviceNames, func(name string) bool { return w.services[name] != nil && test(w.services[name]) })
}

// isWayIn reports whether a visit to the Service would bring back all that it leads to.
func (w *world) isWayIn(s *service) bool {
	servers, _ := w.servers(s)
	return w.isServable(s) && !slices.ContainsFunc(servers, func(k *workload) bool { return k.mayBeScaled() && !matches(s.selects(), k.labels) })
}

// staysUp says why a sleep must leave a workload running.
func (w *world) staysUp(k *workload) string {
	wakesIt := func(s *service) bool { return k.provides(s.selects()) && w.isWayIn(s) }
	goesDead := func(s *service) bool {
		return s.deleted == 0 && k.provides(s.selects()) && !w.isWayIn(s) && (!s.headless || !w.anyService(wakesIt))
	}
	switch {
	case k.owner != owner{} || k.isKept():
		return "it has an owner or a keep mark"
	case !w.anyService(w.isWayIn):
		return "no visit could wake the namespace"
	case k.kind == "CronJob":
	case slices.ContainsFunc(w.podsOf(k), (*pod).kept):
		return "one of its pods has a keep mark"
	case k.kind == "StatefulSet" && k.losesClaims:
		return "it would lose its claims"
	case w.anyService(goesDead):
		return "the holder cannot join one of its Services"
	}
	return ""
}

func (w *world) mayBeStopped(k *workload) bool { return k.replicas > 0 && w.staysUp(k) == "" }

func (w *world) isPostponed() bool {
	job, cron := w.workloads["Job"], w.workloads["CronJob"]
	return job != nil && job.stage != idle && (job.owner.kind != "CronJob" || cron == nil || !cron.isKept())
}

// isStranded reports whether something sleeps whose policy has ended.
func (w *world) isStranded() bool {
	return w.anyWorkload(func(k *workload) bool {
		leadsToIt := func(s *service) bool {
			return s.deleted == 0 && !isSet(s.annotations, keyRestricted) && k.provides(s.selects())
		}
		wakesIt := func(s *service) bool { return w.isHeld(s) && k.provides(s.selects()) }
		return k.sleeps() && (!w.anyService(w.isHeld) || k.kind != "CronJob" && w.anyService(leadsToIt) && !w.anyService(wakesIt))
	})
}

// mayFallAsleep reports whether the holder has any business beside an application that is awake:
// a sleep is to come, or began so recently that it may still take pods.
func (w *world) mayFallAsleep(now time.Time) bool {
	return w.period() > 0 || w.anyWorkload(func(k *workload) bool { return k.annotations.has(keySleepBy) || now.Sub(sleepOf(k)) < sleepTakes })
}

// admitsHolder reports whether the holder may be an endpoint of a Service, which may be nil, beside its own.
func (w *world) admitsHolder(s *service) bool {
	return w.isServable(s) && !s.headless && slices.ContainsFunc(w.holders(0), (*pod).isInService)
}

// isWatched reports whether it must be one at rest.
func (w *world) isWatched(s *service) bool {
	return w.period() > 0 && w.admitsHolder(s) && w.anyService(w.isWayIn) &&
		w.anyWorkload(func(k *workload) bool { return k.sleeps() || w.mayBeStopped(k) })
}

// joining says since when a Service has had a slice for a ready holder, and since when that has taken traffic.
type joining struct{ announced, answering time.Time }

// noteJoins runs as a pass begins.
func (h *history) noteJoins() {
	was := h.joinings
	h.joinings = map[string]joining{}
	for _, s := range h.view.slices {
		if p := h.view.pods[s.owner.name]; p != nil && p.phase == ready && !p.terminating {
			j := h.joinings[s.service]
			if j.announced = cmp.Or(was[s.service].announced, h.now); s.endpoints[0].ready {
				j.answering = cmp.Or(was[s.service].answering, h.now)
			}
			h.joinings[s.service] = j
		}
	}
}

// judgeSleepWrite returns false of a write that neither stops nor starts a workload for a sleep or a visit.
func (h *history) judgeSleepWrite(before, after *workload) (judged bool) {
	switch judged = h.scales && after.annotations[keyReplicas] == before.annotations[keyReplicas]; {
	case judged && before.replicas > 0 && after.sleeps():
		h.counts.sleeps++
		after.slept, after.sleptAt = before.replicas, h.running.version
		h.judgeFallingAsleep(before)
	case judged && before.replicas == 0 && after.replicas > 0:
		after.owed = 0
		h.judgeStart(before, after)
	default:
		judged = false
	}
	// The mark may go once the workload runs, or when a scale-down takes the count over.
	if !after.annotations.has(keyAsleep) && (before.replicas > 0 || after.replicas == 0 && after.former() == before.slept) {
		after.slept = 0
	}
	if after.sleptFrom() != after.slept {
		h.fail(lostCount, "the %s went to sleep with %d replicas, and has the mark %q", after.kind, after.slept, after.annotations[keyAsleep])
	}
	return judged
}

func (h *history) judgeFallingAsleep(k *workload) {
	w, now := &h.running.planned, h.running.began
	everyJoining := func(test func(joining) bool) bool {
		return !w.anyService(func(s *service) bool {
			servers, _ := w.servers(s)
			return slices.Contains(servers, k) && !s.headless && w.isWayIn(s) && !test(h.joinings[s.name])
		})
	}
	answers := func(j joining) bool { return !j.answering.IsZero() && now.Sub(j.answering) >= proxiesLag }
	hasWatched := func(j joining) bool { return now.Sub(j.announced) >= w.period() }
	deadline, _ := time.Parse(time.RFC3339, k.annotations[keySleepBy])
	switch why := w.staysUp(k); {
	case h.running.visit != nil || why != "":
		h.fail(wrongSleep, "the %s was put to sleep, though %s", k.kind, cmp.Or(why, "someone visits"))
	case w.isPostponed():
		h.fail(wrongSleep, "the %s was put to sleep while a Job runs", k.kind)
	case !everyJoining(answers):
		h.fail(wrongSleep, "the %s was put to sleep before the proxies could see the holder", k.kind)
	case now.Before(deadline):
		h.counts.reasons[plan.Asked] = true
	case w.period() > 0 && now.Sub(h.running.quietSince) >= w.period() && everyJoining(hasWatched):
		h.counts.idleSleeps++
		h.counts.reasons[plan.Idle] = true
	default:
		h.fail(wrongSleep, "the %s was put to sleep with no request, and before a whole period's watch had seen no visit", k.kind)
	}
}

func (h *history) judgeStart(before, after *workload) {
	w, visit := &h.running.planned, h.running.visit
	if before.slept == 0 {
		var servers []*workload
		if visit != nil && visit.waiting {
			servers, _ = w.servers(w.services[h.running.service])
		}
		if !slices.Contains(servers, before) {
			h.fail(wrongSleep, "the %s was started, and someone else had stopped it", before.kind)
		}
		return
	}
	h.counts.wakeUps++
	if after.replicas != cmp.Or(before.countIn(keyWakeReplicas), before.slept) {
		h.fail(lostCount, "the %s went to sleep with %d replicas, and woke to %d", before.kind, before.slept, after.replicas)
	}
	// A cache can show workloads from two sleeps. A wake of either is a reason to start them all.
	wokenSince := func(k *workload) bool {
		return k.replicas > 0 && k.wokenAt > 0 && w.anyWorkload(func(other *workload) bool { return other.sleeps() && sleepOf(k).Equal(sleepOf(other)) })
	}
	// The replica that heard of a visit may not have seen the sleep yet.
	visited := func(k *workload) bool { return k.sleeps() && w.lastVisit().After(sleepOf(k).Add(-time.Second)) }
	if visit == nil && !w.isStranded() && !w.anyWorkload((*workload).isStirred) && !w.anyWorkload(wokenSince) && !w.anyWorkload(visited) {
		h.fail(wrongSleep, "the %s was woken for no reason", before.kind)
	}
}

// sleepOf returns when the workload's last sleep began.
func sleepOf(k *workload) time.Time {
	var mark struct{ Since time.Time }
	_ = json.Unmarshal([]byte(cmp.Or(k.annotations[keyAsleep], k.annotations["servicepods.io/woken"])), &mark) // With no mark, it is zero.
	return mark.Since
}

func (w *world) lastVisit() (last time.Time) {
	for _, p := range w.pods {
		if p.isHolder() && p.visited.After(last) {
			last = p.visited
		}
	}
	return last
}

// judgeVisit checks that one visit starts all that sleeps, with no help from the leader.
func (h *history) judgeVisit(wakes plan.Actions) {
	for _, kind := range sleepingKinds {
		starts := func(a plan.Action) bool { return string(a.Workload.Kind) == kind }
		if k := h.view.workloads[kind]; k != nil && k.sleeps() && !slices.ContainsFunc(wakes, starts) {
			h.fail(wrongSleep, "a visit leaves the %s asleep", kind)
		}
	}
}

func (h *history) judgeSleepAtRest() {
	if !h.scales || h.namespace.terminating {
		return
	}
	if h.isStranded() {
		h.fail(wrongSleep, "something sleeps, and the policy that could wake it has ended")
	}
	lacksHolder := func(s *service) bool {
		return h.isWayIn(s) && (!slices.ContainsFunc(h.holders(0), (*pod).isInService) || !slices.ContainsFunc(h.holders(h.numberFor(s)), (*pod).isInService))
	}
	for _, kind := range sleepingKinds {
		switch k := h.workloads[kind]; {
		case k == nil:
		case k.isStirred() || k.annotations.has(keySleepBy) || k.kind == "CronJob" && k.weOwnReplicas:
			h.fail(wrongRest, "a sleep or a wake has left its traces on %v", k)
		case k.sleeps() && h.anyWorkload(func(other *workload) bool { return other.replicas > 0 && other.wokenAt > k.sleptAt }):
			h.fail(halfAwake, "the %s still sleeps, and another has been woken", kind)
		case k.sleeps() && h.lastVisit().After(sleepOf(k)):
			h.fail(wrongSleep, "the %s has slept through a visit", kind)
		case h.period() > 0 && h.mayBeStopped(k) && !h.isPostponed() && !h.anyService(lacksHolder):
			h.fail(wrongRest, "nobody visits, and the %s has not gone to sleep", kind)
		}
	}
}
