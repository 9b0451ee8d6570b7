package reconciler

import (
	"maps"
	"slices"
	"sync"

	"servicepods.io/servicepods/internal/state"
)

// inbox holds each namespace's changes until a goroutine of that namespace's own
// applies them. One watch serves all namespaces, and would otherwise wait for the
// lock of whichever is slowest to plan.
type inbox struct {
	// apply must make all of a batch's changes under one lock. A batch keeps no
	// order, so only the whole of it is a state that the watches have been in.
	apply func(namespace string, changes *batch)

	mu sync.Mutex
	// pending has a key for each namespace whose goroutine runs.
	pending map[string]*batch
}

// batch holds only the latest version of each object, so a namespace that falls
// behind takes no more memory than its objects do.
type batch struct {
	// lists holds all the records of each kind that was listed again. changes came later.
	lists map[state.Kind][]state.Record
	// changes holds nil for an object that is gone.
	changes map[state.Key]state.Record
	applied []func()
}

// change takes a nil record for a deletion.
func (b *inbox) change(key state.Key, record state.Record) {
	b.post(key.Namespace, func(next *batch) { next.changes[key] = record })
}

func (b *inbox) replace(namespace string, kind state.Kind, records []state.Record, applied func()) {
	b.post(namespace, func(next *batch) {
		maps.DeleteFunc(next.changes, func(key state.Key, _ state.Record) bool { return key.Kind == kind })
		next.lists[kind], next.applied = records, append(next.applied, applied)
	})
}

// namespaces returns those that have changes which may not be applied yet.
func (b *inbox) namespaces() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Collect(maps.Keys(b.pending))
}

func (b *inbox) post(namespace string, add func(*batch)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.pending == nil {
		b.pending = map[string]*batch{}
	}
	next, running := b.pending[namespace]
	if next == nil {
		next = &batch{lists: map[state.Kind][]state.Record{}, changes: map[state.Key]state.Record{}}
		b.pending[namespace] = next
	}
	add(next)
	if !running {
		go b.drain(namespace)
	}
}

func (b *inbox) drain(namespace string) {
	for next := b.take(namespace); next != nil; next = b.take(namespace) {
		b.apply(namespace, next)
		for _, applied := range next.applied {
			applied()
		}
	}
}

// take empties a namespace's inbox. If it was empty, the goroutine must end.
func (b *inbox) take(namespace string) *batch {
	b.mu.Lock()
	defer b.mu.Unlock()
	next := b.pending[namespace]
	b.pending[namespace] = nil
	if next == nil {
		delete(b.pending, namespace)
	}
	return next
}
