package reconciler_test

import (
	"context"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/events"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"servicepods.io/servicepods/internal/plan"
	"servicepods.io/servicepods/internal/state"
	"servicepods.io/servicepods/reconciler"
)

var (
	workloadKinds = []state.Kind{
		state.KindDeployment, state.KindReplicaSet, state.KindReplicationController, state.KindStatefulSet, state.KindDaemonSet, state.KindJob, state.KindCronJob,
	}
	kinds = append([]state.Kind{state.KindNamespace, state.KindService, state.KindPod, state.KindSlice, state.KindTemplate, state.KindBudget}, workloadKinds...)

	queueKeys = append([]string{plan.ScheduledPods, plan.MarkedWorkloads}, serviceNames...)
)

// controller is the leading replica: the real reconciler and cache, with a queue
// and workers that the history steps through. Nothing but a wake-up, a requeue
// or a start puts a Service in the queue.
type controller struct {
	reconciler *reconciler.Reconciler
	cache      *state.Cluster
	// seen counts the events that each kind's watch has delivered.
	seen    map[state.Kind]int
	queue   map[string]bool
	delayed map[string]time.Time
	// workers holds the reconciles that are paused before a request.
	workers map[string]worker
	// running is the reconcile whose turn it is. Only one runs at a time.
	running *pass
}

type worker struct {
	pass   *pass
	resume func() (struct{}, bool)
	stop   func()
}

// pass is one call of Reconcile.
type pass struct {
	service string
	began   time.Time
	// pause comes before each request. It returns false if the process has died.
	pause func() bool
	// read holds the truth as it was at the reconcile's live reads.
	read liveReads
}

// start makes a leader whose cache misses the last lag() events of each kind. A
// replica that was standing by can be further behind than the one that died.
func (h *history) start(lag func() int) {
	h.kill()
	h.controller = controller{
		cache: &state.Cluster{}, seen: map[state.Kind]int{},
		queue: map[string]bool{}, delayed: map[string]time.Time{}, workers: map[string]worker{},
	}
	h.reconciler = reconciler.NewReconciler(h.planner, h.cache, client{history: h}, &events.FakeRecorder{}, fakeClock{history: h})
	for _, kind := range kinds {
		h.seen[kind] = max(0, len(h.events[kind])-lag())
		h.cache.Update(namespaceName, func(ix *state.Index) {
			for _, e := range h.events[kind][:h.seen[kind]] {
				if e.record != nil {
					ix.Put(e.record)
				} else {
					ix.Remove(e.key)
				}
			}
		})
	}
	h.reconciler.Inherit(func(request reconcile.Request) { h.enqueue(request.Name) })
}

// enqueue passes over the Services that are only there to fill the namespace.
func (c *controller) enqueue(names ...string) {
	for _, name := range names {
		if slices.Contains(queueKeys, name) {
			c.queue[name] = true
		}
	}
}

func (c *controller) kill() {
	for _, w := range c.workers {
		c.running = w.pass
		w.stop()
	}
}

// deliver hands the cache up to limit of a kind's events.
func (h *history) deliver(kind state.Kind, limit int) {
	pending := h.events[kind][h.seen[kind]:]
	for _, e := range pending[:min(limit, len(pending))] {
		h.cache.Update(namespaceName, func(ix *state.Index) {
			if e.record != nil {
				h.enqueue(h.planner.Put(ix, e.record)...)
			} else {
				h.enqueue(h.planner.Remove(ix, e.key)...)
			}
		})
		h.seen[kind]++
	}
}

// wait lets time pass, and queues the Services whose delay ends or whose turn comes.
func (h *history) wait(d time.Duration) {
	h.now = h.now.Add(d)
	for name, at := range h.delayed {
		if !at.After(h.now) {
			delete(h.delayed, name)
			h.enqueue(name)
		}
	}
	for _, request := range h.reconciler.GrantTurns(h.now) {
		h.enqueue(request.Name)
	}
}

// busy returns the Services that are queued or being reconciled.
func (c *controller) busy() []string {
	names := slices.AppendSeq(sortedKeys(c.queue), maps.Keys(c.workers))
	slices.Sort(names)
	return slices.Compact(names)
}

// advance lets a Service's reconcile make some requests, and leaves it paused.
func (h *history) advance(name string, requests int) {
	w, ok := h.workers[name]
	if !ok {
		w.pass = &pass{service: name}
		w.resume, w.stop = iter.Pull(func(yield func(struct{}) bool) {
			w.pass.pause = func() bool { return yield(struct{}{}) }
			h.reconcile(w.pass)
		})
		h.workers[name] = w
	}
	h.running = w.pass
	for range requests {
		if _, paused := w.resume(); !paused {
			delete(h.workers, name)
			return
		}
	}
}

// finish runs a Service's reconcile to its end.
func (h *history) finish(name string) {
	if _, ok := h.workers[name]; ok {
		h.advance(name, everything)
		return
	}
	h.running = &pass{service: name, pause: func() bool { return true }}
	h.reconcile(h.running)
}

var quiet = logr.NewContext(context.Background(), logr.Discard())

// reconcile does what controller-runtime's worker does.
func (h *history) reconcile(p *pass) {
	delete(h.queue, p.service)
	delete(h.delayed, p.service)
	h.noteReasons(p.service)
	p.began, p.read = h.now, liveReads{atStart: maps.Clone(h.pods), got: map[string]*service{}, workloads: maps.Clone(h.workloads)}
	result, err := h.reconciler.Reconcile(quiet, reconcile.Request{NamespacedName: types.NamespacedName{Namespace: namespaceName, Name: p.service}})
	switch {
	case err != nil:
		h.delayed[p.service] = h.now.Add(50 * time.Millisecond)
	case result.RequeueAfter > 0:
		h.delayed[p.service] = h.now.Add(result.RequeueAfter)
	}
}

// fakeClock is the history's time.
type fakeClock struct {
	clock.Clock
	*history
}

func (c fakeClock) Now() time.Time                  { return c.now }
func (c fakeClock) Since(t time.Time) time.Duration { return c.now.Sub(t) }

// Sleep is where a reconcile waits for the Services watch, which may move on meanwhile.
func (c fakeClock) Sleep(d time.Duration) {
	if c.running.pause() {
		c.now = c.now.Add(d)
		c.deliver(state.KindService, pick(c.history, 0, 0, 0, 0, 0, 0, 1, everything))
	}
}

// settle lets everything run until nothing is left to do, and judges the result.
func (h *history) settle() {
	// A Service whose pod's name is taken retries for ever, so a calm that outlasts
	// every back-off counts as rest too.
	const patience, calm = 400, 6 * time.Minute
	h.logf("everything settles")
	h.faults = nil
	lastChange := h.now
	for round := 0; ; round++ {
		before := h.version
		h.collectGarbage()
		h.stopPods()
		h.syncSlices()
		for _, kind := range kinds {
			h.deliver(kind, everything)
		}
		busy := h.busy()
		for _, name := range busy {
			h.finish(name)
		}
		if h.version != before {
			lastChange = h.now
		} else if len(busy) == 0 && (h.now.Sub(lastChange) > calm || !h.waitForNextTimer()) {
			break
		}
		if round == patience {
			h.fail(restless, "%v have not settled after %d rounds", busy, patience)
			return
		}
	}

	h.judgeRest()
	before := h.version
	for _, name := range queueKeys {
		h.finish(name)
		if h.version != before {
			h.fail(restless, "at rest, a reconcile of %s writes: a wake-up was missed", name)
		}
	}
}

// waitForNextTimer returns false if none runs.
func (h *history) waitForNextTimer() bool {
	timers := slices.Collect(maps.Values(h.delayed))
	if h.reconciler.OwesTurns() {
		timers = append(timers, h.now.Add(time.Second))
	}
	if len(timers) == 0 {
		return false
	}
	h.wait(max(0, slices.MinFunc(timers, time.Time.Compare).Sub(h.now)))
	return true
}
