package reconciler

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/util/sets"

	"servicepods.io/servicepods/internal/listwatch"
	"servicepods.io/servicepods/internal/plan"
	"servicepods.io/servicepods/internal/state"
)

// cache keeps a state.Cluster in step with the API server and, once this replica
// leads, passes on the keys that the planner says each change concerns.
type cache struct {
	resources []listwatch.Resource
	planner   *plan.Planner
	cluster   *state.Cluster
	log       logr.Logger
	inbox     inbox

	// synced is closed when every kind has been read once.
	synced chan struct{}
	// changed is nil until this replica leads.
	changed atomic.Pointer[func(namespace string, keys sets.Set[state.Key])]
}

func newCache(resources []listwatch.Resource, planner *plan.Planner, cluster *state.Cluster, log logr.Logger) *cache {
	c := &cache{resources: resources, planner: planner, cluster: cluster, log: log, synced: make(chan struct{})}
	c.inbox.apply = c.apply
	return c
}

// NeedLeaderElection is false because every replica serves previews.
func (*cache) NeedLeaderElection() bool { return false }

// Start implements manager.Runnable.
func (c *cache) Start(ctx context.Context) error {
	var unread atomic.Int64
	unread.Store(int64(len(c.resources)))
	var running sync.WaitGroup
	for _, resource := range c.resources {
		listed := func() {
			if unread.Add(-1) == 0 {
				c.cluster.MarkComplete()
				c.log.Info("Watching the cluster")
				close(c.synced)
			}
		}
		running.Go(func() { resource.Follow(ctx, c.follower(resource.Kind, listed)) })
	}
	running.Wait()
	return nil
}

// follower calls listed once the kind's first list is in the cache.
func (c *cache) follower(kind state.Kind, listed func()) listwatch.Follower {
	var first sync.Once
	return listwatch.Follower{
		Put:    func(record state.Record) { c.inbox.change(record.Key(), record) },
		Remove: func(key state.Key) { c.inbox.change(key, nil) },
		Replace: func(records []state.Record) {
			var applied sync.WaitGroup
			// In this order, because a namespace moves from the inbox to the cluster.
			known := append(c.inbox.namespaces(), c.cluster.Namespaces()...)
			for namespace, own := range state.ByNamespace(records, known) {
				applied.Add(1)
				c.inbox.replace(namespace, kind, own, applied.Done)
			}
			first.Do(func() {
				applied.Wait()
				listed()
			})
		},
		Reuse:    c.cluster.Reuse,
		Watching: func(open bool) { noteWatch(kind, open) },
	}
}

func (c *cache) apply(namespace string, b *batch) {
	c.cluster.Update(namespace, func(ix *state.Index) {
		for kind, records := range b.lists {
			ix.Replace(kind, records, c.put, c.remove)
		}
		for key, record := range b.changes {
			if record == nil {
				c.remove(ix, key)
			} else {
				c.put(ix, record)
			}
		}
	})
}

func (c *cache) put(ix *state.Index, record state.Record) {
	if changed := c.changed.Load(); changed != nil {
		(*changed)(record.Key().Namespace, c.planner.Put(ix, record))
	} else {
		ix.Put(record)
	}
}

func (c *cache) remove(ix *state.Index, key state.Key) {
	if changed := c.changed.Load(); changed != nil {
		(*changed)(key.Namespace, c.planner.Remove(ix, key))
	} else {
		ix.Remove(key)
	}
}
