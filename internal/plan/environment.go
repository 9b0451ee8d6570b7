package plan

import (
	"cmp"
	"net/netip"
	"slices"
	"time"

	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/state"
)

// Environment is a namespace as sleep sees it. It lasts as long as the view of the Index.
type Environment struct {
	ix *state.Index
	// Period is the Namespace's sleep-after, or 0.
	Period time.Duration
	// held are the Services that have a holder, and joinable those of them that nothing keeps it from.
	held, joinable []Held
	// obstacle is what keeps the holder from the first of the others.
	obstacle Why

	// Each of the namespace's Sleepers is in one of these at most, in their order. One that
	// someone else has stopped is in none. A stirred one has been started, and still has its mark.
	awake, asleep, stirred []*state.Workload
	// staying says why each of the rest stays up.
	staying Actions
}

// Sleeps reports whether sleep has any bearing on a namespace. Most are spared the cost of an Environment.
func (p *Planner) Sleeps(ix *state.Index) bool {
	return p.Settings.Workloads.Scale && (namespaceOf(ix).Choices.SleepAfter > 0 || ix.HasSleepMarks())
}

// Environment sorts a namespace's Services and workloads.
func (p *Planner) Environment(ix *state.Index) Environment {
	e := Environment{ix: ix, Period: namespaceOf(ix).Choices.SleepAfter}
	joinable := map[string]bool{}
	for _, service := range slices.SortedFunc(ix.Services(), state.CompareNames) {
		if !p.isHeld(ix, service) {
			continue
		}
		h := newHeld(ix, service)
		why := p.obstacle(h)
		e.held, e.obstacle = append(e.held, h), cmp.Or(e.obstacle, why)
		if joinable[service.Name] = why == (Why{}) && !h.hasUnwakeableServer(); joinable[service.Name] {
			e.joinable = append(e.joinable, h)
		}
	}
	for _, w := range ix.Sleepers() {
		switch s := w.Sleeper; {
		case w.IsAsleep():
			e.asleep = append(e.asleep, w)
		case s.Asleep != nil:
			e.stirred = append(e.stirred, w)
		case s.Stopped:
		default:
			if why := reasonToStayUp(ix, w, joinable); why != (Why{}) {
				e.staying = append(e.staying, Action{Verb: Keep, Why: why, Target: Target{Workload: w}})
			} else {
				e.awake = append(e.awake, w)
			}
		}
	}
	return e
}

// hasUnwakeableServer reports whether the selector is for one member of a set, which a visit does not wake.
func (h Held) hasUnwakeableServer() bool {
	return slices.ContainsFunc(h.servers, func(w *state.Workload) bool { return w.Scale != nil && h.whyNotWoken(w) != "" })
}

// reasonToStayUp is zero for a running workload that sleep stops.
func reasonToStayUp(ix *state.Index, w *state.Workload, joinable map[string]bool) Why {
	switch {
	case w.Owner.Exists():
		return Why{Owned, "owned by " + w.Owner.String()}
	case w.Sleeper.Keep.Exists():
		return keptBy(w.Sleeper.Keep)
	case w.Kind == state.KindCronJob:
		return Why{}
	}
	if why := protectionFromSleep(ix, w); why != (Why{}) {
		return why
	}
	// A headless Service beside one that wakes only gives the members their names.
	wakes := ix.FirstServiceSelectingPodsOf(w, func(s *state.Service) bool { return joinable[s.Name] }) != nil
	unanswered := func(s *state.Service) bool { return isLiving(s) && !joinable[s.Name] && (!s.Headless || !wakes) }
	if s := ix.FirstServiceSelectingPodsOf(w, unanswered); s != nil {
		return Why{WakeBlocked, "behind Service " + s.Name + ", which the holder cannot join"}
	}
	return Why{}
}

// Rest is how long the holder leaves the namespace alone after a visit.
func (e Environment) Rest() time.Duration { return e.Period / 4 }

// protectionFromSleep is protection, less the Services that select the workload: they wake it.
func protectionFromSleep(ix *state.Index, w *state.Workload) Why {
	return protection(ix, w, func(*state.Service) bool { return false })
}

// CanSleep reports whether the namespace has a Service that a visit could wake it through.
func (e Environment) CanSleep() bool { return len(e.joinable) > 0 }

// IsAsked reports whether someone has asked for a sleep that is still to come.
func (e Environment) IsAsked() bool {
	return slices.ContainsFunc(e.awake, func(w *state.Workload) bool { return w.Sleeper.SleepBy != nil })
}

// HasHolder reports whether any Service is under OnDemand.
func (e Environment) HasHolder() bool { return len(e.held) > 0 }

// Obstacle is zero unless something keeps the holder from a Service that is under OnDemand.
func (e Environment) Obstacle() Why { return e.obstacle }

// SleepNow returns what a sleep would do to each workload that is running: PutToSleep or Keep.
func (e Environment) SleepNow(now time.Time, why Why) Actions {
	var all Actions
	for _, w := range e.awake {
		mark := marks.Sleep{Since: now.UTC()}
		if len(e.asleep) > 0 {
			mark.Since = e.asleep[0].Sleeper.Asleep.Since
		}
		if w.Scale != nil {
			mark.Replicas = w.Scale.Replicas
		}
		all = append(all, Action{Verb: PutToSleep, Why: why, Target: Target{Workload: w}, Sleep: &mark})
	}
	return append(all, e.staying...)
}

// WakeNow returns a WakeUp for all that sleeps. Each keeps its mark until all are up, so after
// a crash between two of these writes, the first still says that the rest must follow.
func (e Environment) WakeNow(now time.Time, why Why) Actions {
	var all Actions
	for _, w := range e.asleep {
		mark := *w.Sleeper.Asleep
		mark.Ended, mark.Cause = now.UTC(), why.Text
		all = append(all, Action{Verb: WakeUp, Why: why, Target: Target{Workload: w}, Sleep: &mark, Replicas: w.CountAfterSleep()})
	}
	return all
}

// WokenBy returns what a visit to a Service starts: all that sleep has stopped and, if the visitor
// is waiting for them, the Service's own workloads that someone else has.
func (p *Planner) WokenBy(h Held, now time.Time, why Why, waiting bool) (all Actions) {
	if h.ix.HasSleepMarks() {
		all = p.Environment(h.ix).WakeNow(now, why)
	}
	for _, wake := range h.Wakes() {
		if waiting && !wake.Workload.IsAsleep() {
			all = append(all, Action{Verb: WakeUp, Why: why, Target: Target{Workload: wake.Workload}, Replicas: wake.Replicas})
		}
	}
	return all
}

// EndSleep returns the writes that finish a wake, once nothing is asleep any more.
func (e Environment) EndSleep(now time.Time) Actions {
	if len(e.asleep) > 0 {
		return nil
	}
	var all Actions
	for _, w := range e.stirred {
		mark := *w.Sleeper.Asleep
		if mark.Cause == "" {
			mark.Ended, mark.Cause = now.UTC(), e.stirredBy().Text
		}
		all = append(all, Action{Verb: EndSleep, Why: Why{Stirred, mark.Cause}, Target: Target{Workload: w}, Sleep: &mark})
	}
	return all
}

// stirredBy says what began a wake that is under way, or nothing.
func (e Environment) stirredBy() Why {
	for _, w := range e.stirred {
		if w.Sleeper.Asleep.Cause == "" {
			return Why{Stirred, "someone else's start of " + w.String()}
		}
	}
	if len(e.stirred) > 0 {
		return Why{Stirred, e.stirred[0].Sleeper.Asleep.Cause}
	}
	// A visit can come between two writes of a sleep, and the wake can end before the cache shows the second.
	if last := e.lastWake(); slices.ContainsFunc(e.asleep, func(w *state.Workload) bool { return last.Cause != "" && w.Sleeper.Asleep.Since.Equal(last.Since) }) {
		return Why{Stirred, last.Cause}
	}
	// The replica that heard of a visit may not have seen the sleep's first writes yet.
	if visit := lastVisit(e.ix); len(e.asleep) > 0 && visit.Cause != "" && visit.Time.After(e.asleep[0].Sleeper.Asleep.Since.Add(-time.Second)) {
		return Why{Visited, visit.Cause}
	}
	return Why{}
}

// lastWake is zero unless a workload that is up has been woken.
func (e Environment) lastWake() (last marks.Sleep) {
	for _, w := range slices.Concat(e.awake, e.stirred) {
		if woken := w.Sleeper.LastSleep(); woken != nil && woken.Ended.After(last.Ended) {
			last = *woken
		}
	}
	return last
}

// RecentSleep is when a sleep began that may still be taking pods, or zero. Any workload's
// mark will do, since the cache may have yet to show the others'.
func (e Environment) RecentSleep(now time.Time) (since time.Time) {
	for _, w := range slices.Concat(e.awake, e.stirred, e.asleep) {
		if last := w.Sleeper.LastSleep(); last != nil && last.Since.After(since) && now.Sub(last.Since) < sleepTakes {
			since = last.Since
		}
	}
	return since
}

// Insiders are the addresses of pods whose connections are no visits.
type Insiders struct {
	// All has the pods that sleep would stop. Incomplete means that one has yet to report its address.
	All        []netip.Addr
	Incomplete bool
	// Stopping has those of them that it is stopping, and Woken means that a wake has begun since.
	Stopping []netip.Addr
	Woken    bool
}

const (
	// sleepTakes is how long after its first write a sleep may go on stopping workloads and pods.
	sleepTakes = 10 * time.Second
	// briefJob is how long a pod that has finished keeps its address, which goes to other pods
	// sooner or later. One that ends at once reports that address only then.
	briefJob = time.Minute
)

// Insiders returns them in order.
func (e Environment) Insiders(now time.Time) (in Insiders) {
	falling := len(e.asleep) > 0 && now.Sub(e.asleep[0].Sleeper.Asleep.Since) < sleepTakes
	stops := map[*state.Workload]bool{}
	for _, w := range slices.Concat(e.awake, e.stirred, e.asleep) {
		stops[w] = len(e.stirred) == 0 && (falling || w.IsAsleep())
	}
	for pod := range e.ix.Pods() {
		w := e.ix.WorkloadOf(pod)
		stopping, inside := stops[w]
		if !inside || pod.Finished && now.Sub(pod.Created.Time()) > briefJob {
			continue
		}
		addresses := pod.IPs.Addresses()
		in.All, in.Incomplete = append(in.All, addresses...), in.Incomplete || pod.IPs == "" && !pod.Finished
		// A wake can come before the pods have gone.
		if last := w.Sleeper.LastSleep(); last != nil && pod.Terminating && pod.Created.Time().Before(last.Since) {
			stopping = true
		}
		// Suspending a CronJob does not stop its Job.
		if stopping && w.Kind != state.KindCronJob {
			in.Stopping = append(in.Stopping, addresses...)
		}
	}
	in.Woken = len(in.Stopping) > 0 && (len(e.stirred) > 0 || len(e.asleep) == 0)
	slices.SortFunc(in.All, netip.Addr.Compare)
	slices.SortFunc(in.Stopping, netip.Addr.Compare)
	return in
}
