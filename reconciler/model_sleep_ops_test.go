package reconciler_test

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/go-logr/logr"

	"servicepods.io/servicepods/internal/plan"
	"servicepods.io/servicepods/internal/scale"
	"servicepods.io/servicepods/internal/state"
)

// These operations are what happens in a namespace that sleeps and wakes as one.

var sleepOperations = slices.Concat(
	weigh(6, (*history).visit),
	weigh(4, (*history).askForSleep),
	weigh(3, (*history).startOrStop),
	weigh(2, (*history).changeKeepMark),
	weigh(2, (*history).changeJob),
	weigh(2, (*history).changeSleepPolicy),
	weigh(2, (*history).interruptSleep),
	weigh(2, (*history).disturbHolding),
	weigh(1, (*history).breakWrite),
	weigh(4, (*history).work),
	weigh(6, (*history).passTime),
	weigh(1, (*history).rest),
)

func (h *history) disturbSleep() { pick(h, sleepOperations...)(h) }

// openWithAnEnvironment starts from a running application, of which some may have no Service.
func (h *history) openWithAnEnvironment() {
	h.favourite = (*history).disturbSleep
	n := h.namespace
	if n.annotations = n.annotations.with(keySleepAfter, pick(h, periods...)); h.oneIn(3) {
		n.annotations = h.namespace.annotations.with(keyCreation, "OnDemand")
	}
	h.logf("the Namespace becomes %+v", n)
	h.putNamespace(n)
	for i, kind := range sleepingKinds {
		k := workload{
			kind: kind, name: "db", uid: h.newUID(), created: h.second(), labels: pick(h, h.labels[0], pairs{"app": "worker"}),
			port: pick[int32](h, 0, 80), subdomain: pick(h, h.names...), losesClaims: h.oneIn(8),
		}
		if i == 0 {
			k.labels = h.labels[0]
		}
		k = k.scaledTo(pick[int32](h, 0, 1, 2, 2, 3, 3))
		h.logf("there is %v", &k)
		if h.putWorkload(k); k.stage != idle {
			h.runPodOf(&k, podNames[i])
		}
	}
	for i, name := range h.names[:pick(h, 1, 1, 2)] {
		h.openWithService(service{name: name, port: 80, headless: i > 0 && h.oneIn(2)})
	}
	h.passTime()
}

// passTime lets everything run for a while, which can end at any point of the watch or of a sleep.
func (h *history) passTime() {
	d := pick(h, time.Second, 2*time.Second, 4*time.Second, 9*time.Second, 20*time.Second)
	h.logf("everything runs for %s", d)
	end := h.now.Add(d)
	h.runUntil(end, func() bool { return false })
	h.wait(end.Sub(h.now))
}

// runUntil ends early, before a pass, if stop says so.
func (h *history) runUntil(end time.Time, stop func() bool) {
	for range patience {
		before := h.version
		switch h.catchUp(); {
		case stop():
			return
		case h.isBusy():
			h.finish()
		case h.version == before && (h.delayed.After(end) || !h.waitForNextTimer()):
			return
		}
	}
	h.fail(restless, "it is still busy after %d rounds", patience)
}

// interruptSleep makes something happen between two writes of a sleep.
func (h *history) interruptSleep() {
	h.askForSleep()
	sleeps := h.counts.sleeps
	h.logf("everything runs until a workload is put to sleep")
	h.runUntil(h.now.Add(10*time.Second), func() bool {
		for h.isBusy() && h.counts.sleeps == sleeps {
			if h.advance(1); h.resume == nil {
				break
			}
		}
		return h.counts.sleeps > sleeps
	})
	h.watch()
	pick(h, (*history).visit, (*history).visit, (*history).startOrStop, (*history).changeKeepMark, (*history).crash)(h)
}

// askForSleep is servicepods sleep, which may be cut short.
func (h *history) askForSleep() {
	deadline := h.now.Add(pick(h, 2*time.Second, time.Minute, time.Minute)).UTC().Format(time.RFC3339)
	for _, kind := range sleepingKinds {
		if old := h.workloads[kind]; old != nil && old.replicas > 0 && !h.oneIn(10) {
			k := *old
			k.annotations = k.annotations.with(keySleepBy, deadline)
			h.logf("someone asks for the sleep of %v", &k)
			h.putWorkload(k)
		}
	}
}

// visit does what the wake listener does, with the leader's cache. Its writes run side
// by side, so a crash can leave any of them unmade.
func (h *history) visit() {
	name, waiting := pick(h, h.names...), !h.oneIn(3)
	if joined := h.someSliceOfOurs(); joined != "" {
		name = h.slices[joined].service
	}
	var wakes plan.Actions
	served := false
	h.cache.View(namespaceName, func(ix *state.Index) {
		var held plan.Held
		if held, served = h.planner.Held(ix, name); served {
			wakes = h.planner.WokenBy(held, h.now, plan.Why{Reason: plan.Visited, Text: "a visit"}, waiting)
		}
	})
	if !served || h.view.services[name] != h.services[name] || fmt.Sprint(h.view.namespace) != fmt.Sprint(h.namespace) {
		return
	}
	h.dice.Shuffle(len(wakes), func(i, j int) { wakes[i], wakes[j] = wakes[j], wakes[i] })
	made := min(len(wakes), pick(h, 1, 2, everything, everything))
	h.logf("someone visits %s (waiting: %t), and the listener lives for %d of %d writes", name, waiting, made, len(wakes))
	h.judgeVisit(wakes)

	leader := h.running
	h.running = &pass{began: h.now, pause: func() bool { return true }, planned: h.cached(), visit: &visit{waiting}}
	ctx := logr.NewContext(context.Background(), logr.New(attribution{service: name}))
	for _, a := range wakes[:made] {
		h.counts.reasons[a.Reason] = true
		_ = scale.WriteSleep(ctx, client{history: h}, a) // It may be stale, or meet a fault.
	}
	if h.running = leader; made < len(wakes) {
		h.counts.cutWakes++
	} else if h.period() > 0 {
		h.noteVisit(name)
	}
}

// noteVisit annotates the holder that a Service leads to, if any.
func (h *history) noteVisit(name string) {
	for _, key := range sortedKeys(h.slices) {
		if s := h.slices[key]; s.service == name && s.isOurs() && h.ownerOf(s) != nil {
			p := *h.ownerOf(s)
			p.visited = h.now
			p.annotations = p.annotations.with(keyLastVisit, fmt.Sprintf(`{"time":%q,"cause":"a visit"}`, h.now.UTC().Format(time.RFC3339Nano)))
			h.logf("  the visit is noted on %s", p.name)
			h.putPod(p)
			return
		}
	}
}

// startOrStop is someone else's scaling or suspending, or a workload that becomes ready.
func (h *history) startOrStop() {
	old := h.workloads[pick(h, sleepingKinds...)]
	if old == nil {
		return
	}
	k := old.scaledTo(pick[int32](h, 0, 1, 4, 4))
	if k.replicas != old.replicas {
		k.owed, k.weOwnReplicas = 0, false
	}
	if k.stage != idle && h.oneIn(2) {
		k.stage = up
	}
	h.logf("someone updates %v", &k)
	h.putWorkload(k)
}

func (h *history) changeKeepMark() {
	if p := h.pods[pick(h, podNames[:2]...)]; p != nil && h.oneIn(3) {
		kept := *p
		kept.annotations = h.setOrRemove(p.annotations, keyKeep, "true", "false")
		h.logf("someone updates %v", &kept)
		h.putPod(kept)
	} else if old := h.workloads[pick(h, sleepingKinds...)]; old != nil {
		k := *old
		k.annotations = h.setOrRemove(k.annotations, keyKeep, "true", "false")
		h.logf("someone updates %v", &k)
		h.putWorkload(k)
	}
}

// changeJob starts a Job, which may be the CronJob's, or ends the one that runs.
func (h *history) changeJob() {
	if h.workloads["Job"] != nil {
		h.logf("the Job is deleted")
		delete(h.workloads, "Job")
		h.retract(state.KindJob, "db")
		return
	}
	k := workload{kind: "Job", name: "db", labels: pairs{"app": "job"}, stage: pick(h, idle, up, up), owner: pick(h, owner{}, owner{"CronJob", "db", "db"})}
	h.logf("there is %v", &k)
	h.putWorkload(k)
}

func (h *history) changeSleepPolicy() {
	n := h.namespace
	switch h.dice.IntN(6) {
	case 0:
		n.annotations = n.annotations.without(keySleepAfter).without(keyCreation)
	case 1:
		h.update(func(r *request) {
			r.by, r.new.annotations = admin, h.setOrRemove(r.new.annotations, keyCreation, "Never", "OnDemand")
		})
		return
	case 2:
		n.annotations = n.annotations.with(keySleepAfter, pick(h, "9s", "30"))
	default:
		n.annotations = n.annotations.with(keySleepAfter, pick(h, periods...))
	}
	h.logf("the Namespace becomes %+v", n)
	h.putNamespace(n)
}
