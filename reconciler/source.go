package reconciler

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"servicepods.io/servicepods/internal/state"
)

// source fills the queue once this replica leads. It is a source.SyncingSource,
// so the workers start only when WaitForSync has returned.
type source struct {
	cache      *cache
	reconciler *reconciler
	queue      priorityqueue.PriorityQueue[reconcile.Request]
}

// The queue is first in, first out, but for a new leader's first pass over each namespace.
// In a first install those keep every worker busy for minutes.
const ordinaryPriority, backlogPriority = 0, -1

func (*source) String() string { return "the cluster" }

func (s *source) Start(_ context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
	s.queue = queue.(priorityqueue.PriorityQueue[reconcile.Request]) // A controller gives no other kind.
	s.reconciler.enqueue = s.enqueueWith(ordinaryPriority)
	return nil
}

func (s *source) enqueueWith(priority int) func(namespace string) {
	return func(namespace string) {
		s.queue.AddWithOpts(priorityqueue.AddOpts{Priority: &priority}, reconcile.Request{NamespacedName: types.NamespacedName{Name: namespace}})
	}
}

// WaitForSync queues every namespace once the cache is full.
func (s *source) WaitForSync(ctx context.Context) error {
	select {
	case <-s.cache.synced:
	case <-ctx.Done():
		if errors.Is(ctx.Err(), context.Canceled) {
			return nil
		}
		return fmt.Errorf("not every kind could be read within %s: see servicepods doctor", syncTimeout)
	}
	s.cache.changed.Store(new(s.reconciler.changed))
	s.reconciler.inherit(s.enqueueWith(backlogPriority))
	return nil
}

// changed asks for some of a namespace's objects to be planned for.
func (r *reconciler) changed(namespace string, keys sets.Set[state.Key]) {
	if len(keys) > 0 {
		r.namespaces.add(namespace, keys, r.clock.Now())
		r.enqueue(namespace)
	}
}

// inherit queues the work that a new leader finds, before any pass. Clean-ups, and any
// change that arrives later, go ahead of the rest.
func (r *reconciler) inherit(enqueueBacklog func(namespace string)) {
	r.cluster.Each(func(name string, ix *state.Index) {
		ns, enqueue := r.namespaces.get(name), enqueueBacklog
		for key := range r.planner.Keys(ix, name) {
			service, _ := ix.Get(key).(*state.Service)
			m := ns.remember(key, service)
			m.inherited, m.reported.known = true, true
			ns.agenda.put(item{key: key, at: r.clock.Now(), backlog: service != nil && !service.AwaitsCleanup()})
			if service != nil && service.AwaitsCleanup() {
				enqueue = r.enqueue
			}
		}
		enqueue(name)
	})
}
