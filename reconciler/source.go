package reconciler

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"servicepods.io/servicepods/internal/plan"
	"servicepods.io/servicepods/internal/state"
)

// source fills the queue once this replica leads. It is a source.SyncingSource,
// so the workers start only when WaitForSync has returned.
type source struct {
	cache      *cache
	queue      *queue
	reconciler *reconciler
}

func (*source) String() string { return "the cluster" }

func (s *source) Start(ctx context.Context, _ workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
	go s.reconciler.pacer.run(ctx, s.queue.Add)
	return nil
}

// WaitForSync queues every Service once the cache is full.
func (s *source) WaitForSync(ctx context.Context) error {
	select {
	case <-s.cache.synced:
	case <-ctx.Done():
		if errors.Is(ctx.Err(), context.Canceled) {
			return nil
		}
		return fmt.Errorf("not every kind could be read within %s: see servicepods doctor", syncTimeout)
	}
	s.cache.queue.Store(s.queue)
	s.reconciler.inherit(s.queue.Add, s.queue.addBacklog)
	return nil
}

// inherit queues the work that a new leader finds. Services that wait for a
// clean-up come first, and any change that arrives later overtakes the rest.
func (r *reconciler) inherit(urgent, later func(reconcile.Request)) {
	r.cluster.Each(func(namespace string, ix *state.Index) {
		for service := range ix.Services() {
			request := requestFor(namespace, service.Name)
			t := r.services.track(request, service.UID)
			t.timers.inherited, t.reported.known = true, true
			if service.AwaitsCleanup() {
				urgent(request)
			} else {
				later(request)
			}
		}
		if ix.HasScheduledPods() {
			urgent(requestFor(namespace, plan.ScheduledPods))
		}
		if ix.HasMarkedWorkloads() {
			urgent(requestFor(namespace, plan.MarkedWorkloads))
		}
		for name := range ix.NamesWithPods() {
			if ix.Service(name) == nil {
				later(requestFor(namespace, name))
			}
		}
	})
}
