package reconciler

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"servicepods.io/servicepods/internal/listwatch"
	"servicepods.io/servicepods/internal/plan"
	"servicepods.io/servicepods/internal/state"
	"servicepods.io/servicepods/internal/wake"
)

type queue = priorityqueue.PriorityQueue[reconcile.Request]

// mirror keeps a state.Cluster in step with the API server and, once this
// replica leads, queues the Services that each change concerns.
type mirror struct {
	resources []listwatch.Resource
	planner   *plan.Planner
	cluster   *state.Cluster
	log       logr.Logger

	// filled is closed when every kind has been read once.
	filled chan struct{}
	queue  atomic.Pointer[queue]
}

func newMirror(client kubernetes.Interface, planner *plan.Planner, cluster *state.Cluster, log logr.Logger) *mirror {
	return &mirror{resources: listwatch.Resources(client, ""), planner: planner, cluster: cluster, log: log, filled: make(chan struct{})}
}

// NeedLeaderElection is false because every replica serves previews.
func (*mirror) NeedLeaderElection() bool { return false }

// Start implements manager.Runnable.
func (m *mirror) Start(ctx context.Context) error {
	var unread atomic.Int64
	unread.Store(int64(len(m.resources)))
	var running sync.WaitGroup
	for _, resource := range m.resources {
		read := sync.OnceFunc(func() {
			if unread.Add(-1) == 0 {
				m.cluster.MarkComplete()
				m.log.Info("Watching the cluster")
				close(m.filled)
			}
		})
		running.Go(func() {
			resource.Follow(ctx, listwatch.Follower{Put: m.put, Remove: m.remove, Reuse: m.cluster.Reuse, Replace: func(records []state.Record) {
				m.cluster.Replace(resource.Kind, records, m.put, m.remove)
				read()
			}})
		})
	}
	running.Wait()
	return nil
}

func (m *mirror) put(record state.Record) {
	namespace := record.Key().Namespace
	m.cluster.Update(namespace, func(ix *state.Index) {
		if q := m.queue.Load(); q != nil {
			enqueue(*q, 0, namespace, wake.Put(m.planner, ix, record)...)
		} else {
			ix.Put(record)
		}
	})
}

func (m *mirror) remove(key state.Key) {
	m.cluster.Update(key.Namespace, func(ix *state.Index) {
		if q := m.queue.Load(); q != nil {
			enqueue(*q, 0, key.Namespace, wake.Remove(m.planner, ix, key)...)
		} else {
			ix.Remove(key)
		}
	})
}

func enqueue(q queue, priority int, namespace string, names ...string) {
	for _, name := range names {
		q.AddWithOpts(priorityqueue.AddOpts{Priority: &priority}, requestFor(namespace, name))
	}
}

func requestFor(namespace, name string) reconcile.Request {
	return reconcile.Request{NamespacedName: types.NamespacedName{Namespace: namespace, Name: name}}
}

// feed is the mirror as the controller's source.
type feed struct {
	mirror *mirror
	memos  *memos
}

func (feed) String() string { return "the cluster" }

// Start queues every Service once the mirror is full. Those that wait for a
// clean-up come first, and any change that arrives later overtakes the rest.
func (f feed) Start(ctx context.Context, given workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
	q, ok := given.(queue)
	if !ok {
		return fmt.Errorf("the controller's queue is a %T, which has no priorities", given)
	}
	select {
	case <-f.mirror.filled:
	case <-ctx.Done():
		return nil
	}
	f.mirror.queue.Store(&q)
	f.mirror.cluster.Each(func(namespace string, ix *state.Index) {
		for service := range ix.Services() {
			// The workers have yet to start.
			f.memos.of(requestFor(namespace, service.Name), service.UID).inherited = true
			priority := handler.LowPriority
			if service.AwaitsCleanup() {
				priority = 0
			}
			enqueue(q, priority, namespace, service.Name)
		}
		for name := range ix.NamesWithPods() {
			enqueue(q, handler.LowPriority, namespace, name)
		}
	})
	return nil
}
