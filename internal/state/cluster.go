package state

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
)

// Cluster holds an Index for each namespace, and is safe for concurrent use.
// Each namespace has a lock of its own, so they are planned for side by side.
//
// The zero value is empty. Records may be kept after a callback returns; the
// Index and its sequences may not.
type Cluster struct {
	// mu guards the map alone, and is never held while waiting for a namespace.
	mu       sync.RWMutex
	indexes  map[string]*lockedIndex
	complete atomic.Bool
}

type lockedIndex struct {
	sync.RWMutex
	Index
	// dropped means that it became empty, and has left the Cluster.
	dropped bool
	// changed is nil unless someone waits for the next Update.
	changed atomic.Pointer[chan struct{}]
}

// View lets read see a namespace at one instant.
func (c *Cluster) View(namespace string, read func(*Index)) {
	ix := c.find(namespace)
	if ix == nil {
		ix = &lockedIndex{}
	}
	ix.RLock()
	defer ix.RUnlock()
	read(&ix.Index)
}

// Watch is View, and also returns a channel that is closed at the namespace's next Update.
// It is nil for a namespace that has no record.
func (c *Cluster) Watch(namespace string, read func(*Index)) <-chan struct{} {
	ix := c.find(namespace)
	if ix == nil {
		read(&Index{})
		return nil
	}
	ix.RLock()
	defer ix.RUnlock()
	read(&ix.Index)
	ix.changed.CompareAndSwap(nil, new(make(chan struct{})))
	return *ix.changed.Load()
}

// Update lets write change a namespace.
func (c *Cluster) Update(namespace string, write func(*Index)) {
	ix := c.lock(namespace)
	defer ix.Unlock()
	write(&ix.Index)
	if changed := ix.changed.Swap(nil); changed != nil {
		close(*changed)
	}
	if len(ix.records) == 0 {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.indexes, namespace)
		ix.dropped = true
	}
}

func (c *Cluster) find(namespace string) *lockedIndex {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.indexes[namespace]
}

// lock returns a namespace's index, locked for writing, and adds one if need be.
func (c *Cluster) lock(namespace string) *lockedIndex {
	for {
		c.mu.Lock()
		if c.indexes == nil {
			c.indexes = map[string]*lockedIndex{}
		}
		if c.indexes[namespace] == nil {
			c.indexes[namespace] = &lockedIndex{}
		}
		ix := c.indexes[namespace]
		c.mu.Unlock()

		ix.Lock()
		if !ix.dropped {
			return ix
		}
		ix.Unlock()
	}
}

// Put adds or replaces one record.
func (c *Cluster) Put(record Record) {
	c.Update(record.Key().Namespace, func(ix *Index) { ix.Put(record) })
}

// Reuse returns the stored record if it equals this one, and otherwise this one.
// Reading everything again then needs memory only for what has changed. A watch
// of all namespaces calls it, so it does not wait for one that is being written.
func (c *Cluster) Reuse(record Record) Record {
	key := record.Key()
	ix := c.find(key.Namespace)
	if ix == nil || !ix.TryRLock() {
		return record
	}
	defer ix.RUnlock()
	if stored := ix.Get(key); reflect.DeepEqual(stored, record) {
		return stored
	}
	return record
}

// Each views every namespace, in the order of their names.
func (c *Cluster) Each(read func(namespace string, ix *Index)) {
	for _, namespace := range c.Namespaces() {
		c.View(namespace, func(ix *Index) { read(namespace, ix) })
	}
}

// Namespaces returns, sorted, those that hold a record.
func (c *Cluster) Namespaces() []string {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return slices.Sorted(maps.Keys(c.indexes))
}

// Replace is Index.Replace for every namespace. It reorders records.
func (c *Cluster) Replace(kind Kind, records []Record, put func(*Index, Record), remove func(*Index, Key)) {
	slices.SortFunc(records, compareKeys)
	listed := map[string][]Record{}
	for _, namespace := range c.Namespaces() {
		listed[namespace] = nil
	}
	for i, record := range records {
		namespace := record.Key().Namespace
		listed[namespace] = records[i-len(listed[namespace]) : i+1]
	}
	for _, namespace := range slices.Sorted(maps.Keys(listed)) {
		c.Update(namespace, func(ix *Index) { ix.Replace(kind, listed[namespace], put, remove) })
	}
}

func compareKeys(a, b Record) int {
	x, y := a.Key(), b.Key()
	return cmp.Or(cmp.Compare(x.Namespace, y.Namespace), cmp.Compare(x.Name, y.Name))
}

// MarkComplete records that every kind has been read once.
func (c *Cluster) MarkComplete() { c.complete.Store(true) }

// Complete reports whether the absence of a record means anything yet.
func (c *Cluster) Complete() bool { return c.complete.Load() }
