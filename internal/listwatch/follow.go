package listwatch

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"servicepods.io/servicepods/internal/state"
)

// Follower receives the changes to one Resource, one call at a time.
type Follower struct {
	Put    func(state.Record)
	Remove func(state.Key)
	// Replace gives all that exists: first of all, and again after a watch has
	// expired. Whatever it leaves out was deleted in between.
	Replace func([]state.Record)
	// Reuse is optional. It may swap a new record for an equal one that the
	// Follower holds, so that the wait for Replace does not double the memory.
	Reuse func(state.Record) state.Record
	// Watching is optional. It is told true when a watch opens, and false when a
	// list or a watch fails.
	Watching func(bool)
}

// Follow lists and watches until ctx ends, and retries whatever fails.
//
// It is a bare reflector. An informer would keep a second map of every object
// beside the index, and holds a whole LIST in memory before it transforms
// anything. Here only records outlive a watch event or a page.
func (r Resource) Follow(ctx context.Context, follower Follower) {
	if follower.Reuse == nil {
		follower.Reuse = func(record state.Record) state.Record { return record }
	}
	if follower.Watching == nil {
		follower.Watching = func(bool) {}
	}
	source := &cache.ListWatch{ListWithContextFunc: r.listFor(follower), WatchFuncWithContext: r.watchFor(follower)}
	cache.NewReflectorWithOptions(source, r.example, store{follower}, cache.ReflectorOptions{
		Name: string(r.Kind),
		// The default's pauses grow to a minute, in which a deleted Service waits
		// and a placeholder stays beside real pods.
		Backoff: &wait.Backoff{Duration: 500 * time.Millisecond, Factor: 2, Jitter: 1, Steps: 4, Cap: 5 * time.Second},
	}).RunWithContext(ctx)
}

// listFor serves the reflector where the API server cannot stream the
// initial state. It does its own paging, which the reflector's first request,
// for any cached version, would have the server ignore.
func (r Resource) listFor(follower Follower) cache.ListWithContextFunc {
	return func(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
		list := &internalversion.List{}
		var err error
		list.ResourceVersion, err = r.List(ctx, "", func(record state.Record) {
			list.Items = append(list.Items, &item{follower.Reuse(record)})
		})
		if err != nil {
			follower.Watching(false)
		}
		return list, err
	}
}

func (r Resource) watchFor(follower Follower) cache.WatchFuncWithContext {
	return func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
		opened, err := r.watch(ctx, options)
		follower.Watching(err == nil)
		return opened, err
	}
}

// item carries a record through the reflector, which handles only API objects.
type item struct{ state.Record }

func (*item) GetObjectKind() schema.ObjectKind { return schema.EmptyObjectKind }
func (i *item) DeepCopyObject() runtime.Object { return i }

func (i *item) GetObjectMeta() metav1.Object {
	// While it lists, the reflector keeps a key for each object. This one takes no new string.
	if pod, ok := i.Record.(*state.Pod); ok {
		return &metav1.ObjectMeta{Name: string(pod.UID)}
	}
	key := i.Key()
	return &metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}
}

// store adapts a Follower to cache.TransformingStore, whose methods are untyped.
type store struct{ follower Follower }

var _ cache.TransformingStore = store{}

func (s store) Add(object any) error { return s.Update(object) }
func (store) Resync() error          { return nil }

func (s store) Update(object any) error {
	record, err := s.recordOf(object)
	if err == nil {
		s.follower.Put(record)
	}
	return err
}

func (s store) Delete(object any) error {
	record, err := s.recordOf(object)
	if err == nil {
		s.follower.Remove(record.Key())
	}
	return err
}

func (s store) Replace(objects []any, _ string) error {
	records := make([]state.Record, len(objects))
	for i, object := range objects {
		var err error
		if records[i], err = s.recordOf(object); err != nil {
			return err
		}
	}
	s.follower.Replace(records)
	return nil
}

// Transformer shrinks each object of a streamed initial state as it arrives.
func (s store) Transformer() cache.TransformFunc {
	return func(object any) (any, error) {
		record, err := s.recordOf(object)
		return &item{record}, err
	}
}

func (s store) recordOf(object any) (state.Record, error) {
	switch o := object.(type) {
	case *item:
		return o.Record, nil
	case runtime.Object:
		if record := state.NewRecord(o); record != nil {
			return s.follower.Reuse(record), nil
		}
	}
	return nil, fmt.Errorf("no record is kept of a %T", object)
}
