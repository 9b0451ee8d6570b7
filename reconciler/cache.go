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

	// synced is closed when every kind has been read once.
	synced chan struct{}
	// changed is nil until this replica leads.
	changed atomic.Pointer[func(namespace string, keys sets.Set[state.Key])]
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
		running.Go(func() { resource.Follow(ctx, c.follower(resource.Kind, sync.OnceFunc(listed))) })
	}
	running.Wait()
	return nil
}

// follower calls listed whenever a list of the kind is in the cache.
func (c *cache) follower(kind state.Kind, listed func()) listwatch.Follower {
	return listwatch.Follower{
		Put: func(record state.Record) {
			c.cluster.Update(record.Key().Namespace, func(ix *state.Index) { c.put(ix, record) })
		},
		Remove: func(key state.Key) {
			c.cluster.Update(key.Namespace, func(ix *state.Index) { c.remove(ix, key) })
		},
		Replace: func(records []state.Record) {
			c.cluster.Replace(kind, records, c.put, c.remove)
			listed()
		},
		Reuse:    c.cluster.Reuse,
		Watching: func(open bool) { noteWatch(kind, open) },
	}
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
