package reconciler_test

import (
	"context"
	"iter"
	"maps"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"servicepods.io/servicepods/internal/state"
	"servicepods.io/servicepods/reconciler"
)

var (
	workloadKinds = []state.Kind{
		state.KindDeployment, state.KindReplicaSet, state.KindReplicationController, state.KindStatefulSet, state.KindDaemonSet, state.KindJob, state.KindCronJob,
	}
	kinds = append([]state.Kind{state.KindNamespace, state.KindService, state.KindPod, state.KindSlice, state.KindTemplate, state.KindBudget, state.KindNetworkPolicy}, workloadKinds...)
)

// controller is the leading replica: the real reconciler and cache, with a queue
// and a worker that the history steps through. Nothing but an event, a requeue
// or a start puts the namespace in the queue.
type controller struct {
	reconciler *reconciler.Reconciler
	cache      *state.Cluster
	// view is what the cache shows, as the oracle knows it. sawZeroing holds the kinds of
	// workload whose scaling to zero it has shown.
	view       world
	sawZeroing map[string]bool
	// quietSince is when this leader started, or the last visit that its cache has shown.
	quietSince time.Time
	// joinings is by Service, as its passes have seen them.
	joinings map[string]joining
	// seen counts the events that each kind's watch has delivered.
	seen   map[state.Kind]int
	queued bool
	// delayed is when the namespace is queued again, or zero.
	delayed time.Time
	// running is the latest pass. While it is paused before a request, resume and stop are not nil.
	running *pass
	resume  func() (struct{}, bool)
	stop    func()
}

// pass is one call of Reconcile, or of the wake listener.
type pass struct {
	// service names the one that the current write is for. It is empty for a write that
	// belongs to a scheduled pod or to a workload alone.
	service string
	began   time.Time
	// pause comes before each request. It returns false if the process has died.
	pause func() bool
	// planned is what the cache showed when it began. A holder and its slices rest on nothing else.
	planned world
	// read holds the truth as it was at the pass's live reads.
	read liveReads
	// version is the API server's when it began, and quietSince the controller's.
	version    int
	quietSince time.Time
	// mayFallAsleep is true of planned, or of the last pass's: a Service can be planned before its Namespace.
	mayFallAsleep bool
	// visit is nil but for the wake listener.
	visit *visit
}

// visit is waiting if the holder has its connection, and has no pod to relay it to.
type visit struct{ waiting bool }

// start makes a leader whose cache misses the last lag() events of each kind. A
// replica that was standing by can be further behind than the one that died. One that is
// fresh has listed the objects, and knows none of their earlier versions.
func (h *history) start(lag func() int, fresh bool) {
	h.kill()
	h.controller = controller{cache: &state.Cluster{}, view: h.emptied(), sawZeroing: map[string]bool{}, seen: map[state.Kind]int{}}
	h.quietSince = h.now
	h.cache.Update(namespaceName, func(ix *state.Index) {
		for _, kind := range kinds {
			h.seen[kind] = max(0, len(h.events[kind])-lag())
			for _, e := range h.events[kind][:h.seen[kind]] {
				if fresh || e.record == nil {
					ix.Remove(e.key)
				}
				if e.record != nil {
					ix.Put(e.record)
				}
				h.see(e)
			}
		}
	})
	if fresh {
		clear(h.sawZeroing)
	}
	h.reconciler = reconciler.NewLeader(h.planner, h.cache, client{history: h}, fakeClock{h}, func(string) { h.queued = true })
}

func (c *controller) kill() {
	if c.stop != nil {
		c.stop()
	}
}

// deliver hands the cache up to limit of a kind's events.
func (h *history) deliver(kind state.Kind, limit int) {
	pending := h.events[kind][h.seen[kind]:]
	for _, e := range pending[:min(limit, len(pending))] {
		h.cache.Update(namespaceName, func(ix *state.Index) {
			if e.record != nil {
				h.reconciler.Changed(namespaceName, h.planner.Put(ix, e.record))
			} else {
				h.reconciler.Changed(namespaceName, h.planner.Remove(ix, e.key))
			}
		})
		h.see(e)
		h.seen[kind]++
	}
}

// wait lets time pass, and queues the namespace if its delay ends.
func (h *history) wait(d time.Duration) {
	h.now = h.now.Add(d)
	if !h.delayed.IsZero() && !h.delayed.After(h.now) {
		h.queued, h.delayed = true, time.Time{}
	}
}

func (c *controller) isBusy() bool { return c.queued || c.resume != nil }

// advance lets a pass make some requests, and leaves it paused.
func (h *history) advance(requests int) {
	if h.resume == nil {
		h.resume, h.stop = iter.Pull(func(yield func(struct{}) bool) { h.reconcile(func() bool { return yield(struct{}{}) }) })
	}
	for range requests {
		if _, paused := h.resume(); !paused {
			h.resume, h.stop = nil, nil
			return
		}
	}
}

// finish runs a pass to its end.
func (h *history) finish() {
	if h.resume != nil {
		h.advance(everything)
	} else {
		h.reconcile(func() bool { return true })
	}
}

// reconcile does what controller-runtime's worker does.
func (h *history) reconcile(pause func() bool) {
	h.queued = false
	h.noteReasons()
	h.noteJoins()
	planned := h.cached()
	mayFallAsleep := planned.mayFallAsleep(h.now) || h.running != nil && h.running.planned.mayFallAsleep(h.running.began)
	h.running = &pass{began: h.now, pause: pause, planned: planned, read: liveReads{
		atStart: maps.Clone(h.pods), workloads: maps.Clone(h.workloads), listed: map[string]*pod{},
		cached: world{pods: planned.pods, slices: planned.slices, workloads: maps.Clone(planned.workloads)},
	}}
	h.running.version, h.running.quietSince, h.running.mayFallAsleep = h.version, h.quietSince, mayFallAsleep
	ctx := logr.NewContext(context.Background(), logr.New(attribution{}))
	result, err := h.reconciler.Reconcile(ctx, reconcile.Request{NamespacedName: types.NamespacedName{Name: namespaceName}})
	if err != nil {
		panic(err)
	}
	// Like client-go's queue, this keeps the earlier of two delays.
	if at := h.now.Add(result.RequeueAfter); result.RequeueAfter > 0 && (h.delayed.IsZero() || at.Before(h.delayed)) {
		h.delayed = at
	}
}

// see brings the view up to date with an event.
func (c *controller) see(e event) {
	switch kind, name := string(e.key.Kind), e.key.Name; e.key.Kind {
	case state.KindNamespace:
		c.view.namespace = e.namespace
	case state.KindService:
		setOrDelete(c.view.services, name, e.service)
	case state.KindPod:
		setOrDelete(c.view.pods, name, e.pod)
		if e.pod != nil && e.pod.visited.After(c.quietSince) {
			c.quietSince = e.pod.visited
		}
	case state.KindSlice:
		setOrDelete(c.view.slices, name, e.slice)
	case state.KindNetworkPolicy:
		setOrDelete(c.view.policies, name, e.policy)
	case state.KindBudget:
		setOrDelete(c.view.budgets, name, e.budget)
	case state.KindTemplate:
	default:
		old, k := c.view.workloads[kind], e.workload
		c.sawZeroing[kind] = old.mayBeScaled() && k.mayBeScaled() && old.uid == k.uid && k.replicas == 0 && (old.replicas > 0 || c.sawZeroing[kind])
		setOrDelete(c.view.workloads, kind, k)
	}
}

func setOrDelete[T any](objects map[string]*T, name string, object *T) {
	if objects[name] = object; object == nil {
		delete(objects, name)
	}
}

// cached returns a snapshot of the view.
func (c *controller) cached() world {
	w := c.view
	w.services, w.pods, w.slices = maps.Clone(w.services), maps.Clone(w.pods), maps.Clone(w.slices)
	w.workloads, w.policies, w.budgets = maps.Clone(w.workloads), maps.Clone(w.policies), maps.Clone(w.budgets)
	return w
}

// attribution is a log sink that prints nothing. It tells the oracle which Service a
// request is for, as the log tells a person.
type attribution struct {
	logr.LogSink
	service string
}

func (attribution) Init(logr.RuntimeInfo)       {}
func (attribution) Enabled(int) bool            { return false }
func (attribution) Error(error, string, ...any) {}

func (a attribution) WithValues(pairs ...any) logr.LogSink {
	if len(pairs) == 2 && pairs[0] == "name" {
		a.service = pairs[1].(string)
	}
	return a
}

func serviceOf(ctx context.Context) string {
	return logr.FromContextOrDiscard(ctx).GetSink().(attribution).service
}

// fakeClock is the history's time.
type fakeClock struct{ *history }

func (c fakeClock) Now() time.Time                  { return c.now }
func (c fakeClock) Since(t time.Time) time.Duration { return c.now.Sub(t) }

// patience is how many passes may follow one another with nobody else's doing.
const patience = 400

// catchUp runs Kubernetes' own controllers, and brings the cache up to date.
func (h *history) catchUp() {
	h.collectGarbage()
	h.runHolders()
	h.stopPods()
	h.syncSlices()
	for _, kind := range kinds {
		h.deliver(kind, everything)
	}
}

// settle lets everything run until nothing is left to do, and judges the result.
func (h *history) settle() {
	// A Service whose pod's name is taken retries for ever, so a calm that outlasts
	// every back-off counts as rest too.
	const calm = 6 * time.Minute
	h.logf("everything settles")
	h.faults = nil
	lastChange := h.now
	for round := 0; ; round++ {
		before := h.version
		h.catchUp()
		busy := h.isBusy()
		if busy {
			h.finish()
		}
		if h.version != before {
			lastChange = h.now
		} else if !busy && (h.now.Sub(lastChange) > calm || !h.waitForNextTimer()) {
			break
		}
		if round == patience {
			h.fail(restless, "it has not settled after %d rounds", patience)
			return
		}
	}

	h.judgeRest()
	before := h.version
	h.cache.View(namespaceName, func(ix *state.Index) { h.reconciler.Changed(namespaceName, h.planner.Keys(ix, namespaceName)) })
	if h.finish(); h.version != before {
		h.fail(restless, "at rest, planning for everything leads to a write: an event was missed")
	}
}

// waitForNextTimer returns false if none runs.
func (h *history) waitForNextTimer() bool {
	if h.delayed.IsZero() {
		return false
	}
	h.wait(max(0, h.delayed.Sub(h.now)))
	return true
}
