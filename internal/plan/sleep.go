package plan

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/state"
)

// Phase says where the holder stands beside an application that is awake.
type Phase int

// The phases. A namespace with sleep-after rests for a quarter of the period, watches for
// a whole one, and closes. A visit takes it back to the first.
const (
	// Resting leaves such an application alone.
	Resting Phase = iota
	// Watching makes the holder one more endpoint of the HTTP ports.
	Watching
	// Closing makes it one of every port, so that it is in place when the pods go.
	Closing
	// unknownPhase is a preview's, which has no memory.
	unknownPhase
)

// proxiesLag is how long the holder is joined before the pods go. Traefik takes up to 2 s to see it.
const proxiesLag = 3 * time.Second

// sleep adds to the Namespace's plan the actions that put it to sleep and wake it.
func (p *Planner) sleep(ix *state.Index, plan *Plan) {
	e, now := p.Environment(ix), plan.at.Now
	plan.Sleep = e.status(plan)
	if namespaceOf(ix).Terminating {
		return
	}
	if since := e.RecentSleep(now); !plan.hasPassed(since.Add(sleepTakes)) {
		plan.Holders.RecentSleep = since
	}
	plan.add(rememberSleeps(ix)...)
	wake := cmp.Or(e.stirredBy(), p.stranded(e))
	asked := false
	for _, w := range ix.Sleepers() {
		switch deadline := w.Sleeper.SleepBy; {
		case deadline == nil:
			if w.Sleeper.OwnsSuspend && !slices.Contains(e.stirred, w) && wake == (Why{}) {
				plan.add(Action{Verb: DisownReplicas, Why: replicasOwned, Target: Target{Workload: w}})
			}
		case wake == Why{} && e.CanSleep() && slices.Contains(e.awake, w) && !plan.hasPassed(*deadline):
			asked = true
		default:
			plan.add(Action{Verb: CancelSleep, Why: cmp.Or(wake, Why{NotNeeded, "it cannot go to sleep, or not in the time that was asked for"}), Target: Target{Workload: w}})
		}
	}
	if wake != (Why{}) {
		plan.add(slices.Concat(e.WakeNow(now, wake), e.EndSleep(now))...)
		return
	}

	var going Actions
	switch idle := e.watch(plan); {
	case e.RunningJob() != nil:
	case idle:
		going = e.SleepNow(now, Why{Idle, "nobody has visited for " + shortDuration(e.Period)}).With(PutToSleep)
	case asked:
		going = e.SleepNow(now, Why{Asked, "servicepods sleep asked for it"}).Where(func(a Action) bool {
			return a.Verb == PutToSleep && a.Workload.Sleeper.SleepBy != nil && now.Before(*a.Workload.Sleeper.SleepBy)
		})
	}
	if len(going) == 0 {
		return
	}
	plan.Holders.Phase = Closing
	if p.isInPlace(e) && plan.hasHeld(holderInPlace, "", proxiesLag) {
		plan.add(going...)
	}
}

// rememberSleeps keeps a rollback from stranding a workload at zero, or from starting it alone.
func rememberSleeps(ix *state.Index) (all Actions) {
	for _, w := range ix.Sleepers() {
		if mark, lost := ix.LostSleep(w); lost {
			all = append(all, Action{Verb: RememberSleep, Why: Why{Stirred, "someone else's write has dropped its mark"}, Target: Target{Workload: w}, Sleep: &mark})
		}
	}
	return all
}

// stranded says why what sleeps must be woken because no visit could, or nothing. A restricted
// Service has no say in that, since anyone can make one.
func (p *Planner) stranded(e Environment) Why {
	if len(e.asleep) > 0 && len(e.held) == 0 {
		return Why{PolicyChanged, "the end of OnDemand in the namespace, after which nothing else could wake it"}
	}
	for _, w := range e.asleep {
		unheld := e.ix.FirstServiceSelectingPodsOf(w, func(s *state.Service) bool { return isLiving(s) && !s.Marks.Restricted })
		if w.Kind != state.KindCronJob && unheld != nil && e.ix.FirstServiceSelectingPodsOf(w, func(s *state.Service) bool { return p.isHeld(e.ix, s) }) == nil {
			return Why{PolicyChanged, "the end of OnDemand for Service " + unheld.Name + ", after which a visit to that could not wake it"}
		}
	}
	return Why{}
}

// watch sets the Phase of a namespace that has sleep-after, and reports whether the holder has
// seen no visit for a whole period. The leader's memory is the clock, so a new leader starts it again.
func (e Environment) watch(plan *Plan) (idle bool) {
	if e.Period == 0 || !e.CanSleep() || e.Unwatchable() != "" || len(e.awake)+len(e.asleep) == 0 {
		return false
	}
	activity := e.activity(plan.Sleep.State)
	// While some of it sleeps, a visit to what has stayed up must not go unseen.
	if !plan.hasHeld(noActivity, activity, e.Rest()) && len(e.asleep) == 0 {
		return false
	}
	plan.Holders.Phase = Watching
	// A slice that is waiting out its headStart counts, or closing would start the clock again.
	exists := func(slice *state.Slice) bool { return isUp(e.ix.Pod(slice.Join.Holder.Name())) }
	unwatched := func(h Held) bool { return !h.Service.Headless && !h.isJoinedOn(h.httpPorts(), exists) }
	return holderInUse(e.ix, 0) != nil && !slices.ContainsFunc(e.joinable, unwatched) && plan.hasHeld(watchedInVain, activity, e.Period)
}

// activity changes with whatever starts the clock again: a visit, a rollout, a new workload,
// the end of a wake, and a new holder. Going to sleep does not change it.
func (e Environment) activity(now SleepState) string {
	digest := sha256.New()
	fmt.Fprintln(digest, now == Waking)
	for _, pod := range e.ix.Holders() {
		fmt.Fprintln(digest, pod.UID, pod.Holder().LastVisit)
	}
	for _, w := range slices.SortedFunc(slices.Values(slices.Concat(e.awake, e.asleep)), state.CompareWorkloads) {
		fmt.Fprintln(digest, w.Sleeper.UID, w.Sleeper.Revision)
	}
	return string(digest.Sum(nil))
}

// Unwatchable says which Service keeps the namespace awake because the watch would harm it, or nothing.
func (e Environment) Unwatchable() string {
	for _, h := range e.joinable {
		if s := h.Service; s.Routing != "" && !s.Headless && len(h.httpPorts()) > 0 {
			return "Service " + s.Name + " has " + s.Routing + ", so its visits cannot be watched"
		}
	}
	return ""
}

func (h Held) httpPorts() []state.Port {
	return slices.DeleteFunc(slices.Clone(h.Ports), func(port state.Port) bool { return port.NotHTTP })
}

// MayLosePodsTo reports whether the Service has a pod from before a RecentSleep. A wake can come so
// soon that those are still ready, and they may be deleted all the same.
func (h Held) MayLosePodsTo(sleep time.Time) bool {
	return !sleep.IsZero() && h.hasPod(func(pod *state.Pod) bool { return pod.Created.Time().Before(sleep) })
}

// phase is the namespace's, but keeps the holder in place until the Service's pods are safe.
func (h Held) phase(of Holders) Phase {
	if len(holderSlices(h.ix, h.Service.Name)) > 0 && h.MayLosePodsTo(of.RecentSleep) {
		return Closing
	}
	return of.Phase
}

// portsBeside returns those on which the holder is to be an endpoint beside the application's own.
func (h Held) portsBeside(phase Phase) []state.Port {
	goes := func(w *state.Workload) bool { return w.Scale != nil && protectionFromSleep(h.ix, w) == Why{} }
	switch {
	case h.Service.Headless, phase == Resting:
		return nil
	case phase == Closing && slices.ContainsFunc(h.servers, goes):
		return h.Ports
	case h.Service.Routing != "" || namespaceOf(h.ix).Choices.SleepAfter == 0:
		return nil
	}
	return h.httpPorts()
}

// isJoinedOn reports whether a slice of ours that passes the test has all these ports.
func (h Held) isJoinedOn(ports []state.Port, test func(*state.Slice) bool) bool {
	return len(ports) == 0 || slices.ContainsFunc(holderSlices(h.ix, h.Service.Name), func(slice *state.Slice) bool {
		return test(slice) && !slices.ContainsFunc(ports, func(p state.Port) bool { return slice.Ports.Number(p.Name) == 0 })
	})
}

// isInPlace reports whether the holders are ready to answer for all that is about to go.
func (p *Planner) isInPlace(e Environment) bool {
	numbers := p.holderNumbers(e.ix)
	answers := func(slice *state.Slice) bool { return leadsToHolder(e.ix, slice) }
	return !slices.ContainsFunc(e.joinable, func(h Held) bool {
		return holderInUse(e.ix, numbers[h.Service.Name]) == nil || !h.isJoinedOn(h.portsBeside(Closing), answers)
	})
}

// RunningJob returns one that postpones sleep, or nil. That of a CronJob with a keep mark does
// not: it may be the very one that asks for sleep.
func (e Environment) RunningJob() *state.Workload {
	return firstWorkload(slices.Collect(e.ix.Jobs()), func(job *state.Workload) bool {
		cron, _ := e.ix.Get(state.Key{Kind: job.Owner.Kind(), Namespace: job.Namespace, Name: job.Owner.Name()}).(*state.Workload)
		return job.WantsPods && (cron == nil || cron.Sleeper == nil || !cron.Sleeper.Keep.Exists())
	})
}

// lastVisit is the latest that any holder has seen, or zero.
func lastVisit(ix *state.Index) (last marks.Visit) {
	for _, pod := range ix.Holders() {
		if visit := pod.Holder().LastVisit; visit.Time.After(last.Time) {
			last = visit
		}
	}
	return last
}
