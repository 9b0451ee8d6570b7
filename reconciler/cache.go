package reconciler

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"servicepods.io/servicepods/internal/listwatch"
	"servicepods.io/servicepods/internal/plan"
	"servicepods.io/servicepods/internal/state"
)

// cache keeps a state.Cluster in step with the API server and, once this replica
// leads, queues the Services that the planner says each change concerns.
type cache struct {
	resources []listwatch.Resource
	planner   *plan.Planner
	cluster   *state.Cluster
	log       logr.Logger
	inbox     inbox

	// synced is closed when every kind has been read once.
	synced chan struct{}
	// queue is nil until this replica leads.
	queue atomic.Pointer[queue]
}

func newCache(resources []listwatch.Resource, planner *plan.Planner, cluster *state.Cluster, log logr.Logger) *cache {
	return &cache{resources: resources, planner: planner, cluster: cluster, log: log, synced: make(chan struct{})}
}

// NeedLeaderElection is false because every replica serves previews.
func (*cache) NeedLeaderElection() bool { return false }

// Start implements manager.Runnable.
func (c *cache) Start(ctx context.Context) error {
	var unread atomic.Int64
	unread.Store(int64(len(c.resources)))
	var running sync.WaitGroup
	for _, resource := range c.resources {
		listed := sync.OnceFunc(func() {
			if unread.Add(-1) == 0 {
				c.cluster.MarkComplete()
				c.log.Info("Watching the cluster")
				close(c.synced)
			}
		})
		running.Go(func() { resource.Follow(ctx, c.follower(resource.Kind, listed)) })
	}
	running.Wait()
	return nil
}

func (c *cache) follower(kind state.Kind, listed func()) listwatch.Follower {
	post := func(namespace string, change func(*state.Index)) {
		c.inbox.post(namespace, func() { c.cluster.Update(namespace, change) })
	}
	return listwatch.Follower{
		Put:    func(record state.Record) { post(record.Key().Namespace, func(ix *state.Index) { c.put(ix, record) }) },
		Remove: func(key state.Key) { post(key.Namespace, func(ix *state.Index) { c.remove(ix, key) }) },
		Replace: func(records []state.Record) {
			c.inbox.flush() // or an event of the old watch could land on top of the list
			c.cluster.Replace(kind, records, c.put, c.remove)
			listed()
		},
		Reuse:    c.cluster.Reuse,
		Watching: func(open bool) { noteWatch(kind, open) },
	}
}

func (c *cache) put(ix *state.Index, record state.Record) {
	q := c.queue.Load()
	if q == nil {
		ix.Put(record)
		return
	}
	for _, name := range c.planner.Put(ix, record) {
		q.Add(requestFor(record.Key().Namespace, name))
	}
}

func (c *cache) remove(ix *state.Index, key state.Key) {
	q := c.queue.Load()
	if q == nil {
		ix.Remove(key)
		return
	}
	for _, name := range c.planner.Remove(ix, key) {
		q.Add(requestFor(key.Namespace, name))
	}
}

func requestFor(namespace, name string) reconcile.Request {
	return reconcile.Request{NamespacedName: types.NamespacedName{Namespace: namespace, Name: name}}
}
