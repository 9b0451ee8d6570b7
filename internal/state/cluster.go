package state

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

// Cluster holds an Index for each namespace, and is safe for concurrent use.
// The zero value is empty. Records may be kept after a callback returns; the
// Index and its sequences may not.
type Cluster struct {
	mu       sync.RWMutex
	indexes  map[string]*Index
	complete atomic.Bool
}

// View lets read see a namespace at one instant.
func (c *Cluster) View(namespace string, read func(*Index)) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	ix := c.indexes[namespace]
	if ix == nil {
		ix = &Index{}
	}
	read(ix)
}

// Update lets write change a namespace.
func (c *Cluster) Update(namespace string, write func(*Index)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	ix := c.indexes[namespace]
	if ix == nil {
		if c.indexes == nil {
			c.indexes = map[string]*Index{}
		}
		ix = &Index{}
		c.indexes[namespace] = ix
	}
	write(ix)
	if len(ix.records) == 0 {
		delete(c.indexes, namespace)
	}
}

// Put adds or replaces one record.
func (c *Cluster) Put(record Record) {
	c.Update(record.Key().Namespace, func(ix *Index) { ix.Put(record) })
}

// Reuse returns the stored record if it equals this one, and otherwise this one.
// Reading everything again then needs memory only for what has changed.
func (c *Cluster) Reuse(record Record) Record {
	key := record.Key()
	c.View(key.Namespace, func(ix *Index) {
		if stored := ix.Get(key); reflect.DeepEqual(stored, record) {
			record = stored
		}
	})
	return record
}

// Each views every namespace in the order of their names, and lets writers in
// between them.
func (c *Cluster) Each(read func(namespace string, ix *Index)) {
	c.mu.RLock()
	namespaces := slices.Sorted(maps.Keys(c.indexes))
	c.mu.RUnlock()
	for _, namespace := range namespaces {
		c.View(namespace, func(ix *Index) { read(namespace, ix) })
	}
}

// Replace calls put and remove so that records become all there is of one kind.
// It puts first, so that on the way no Service looks emptier than it is. It
// reorders records.
func (c *Cluster) Replace(kind Kind, records []Record, put func(Record), remove func(Key)) {
	// Sorted, they serve as the set of what exists, at no cost in memory.
	slices.SortFunc(records, compareKeys)
	for _, record := range records {
		put(record)
	}
	var gone []Key
	c.Each(func(_ string, ix *Index) {
		for record := range ix.All(kind) {
			if _, listed := slices.BinarySearchFunc(records, record, compareKeys); !listed {
				gone = append(gone, record.Key())
			}
		}
	})
	for _, key := range gone {
		remove(key)
	}
}

func compareKeys(a, b Record) int {
	x, y := a.Key(), b.Key()
	return cmp.Or(strings.Compare(x.Namespace, y.Namespace), strings.Compare(x.Name, y.Name))
}

// MarkComplete records that every kind has been read once.
func (c *Cluster) MarkComplete() { c.complete.Store(true) }

// Complete reports whether the absence of a record means anything yet.
func (c *Cluster) Complete() bool { return c.complete.Load() }
