package reconciler

import (
	"sync"
)

// inbox runs each namespace's changes in order, on a goroutine of that
// namespace's own. One watch serves all namespaces, and would otherwise wait
// for the lock of whichever is slowest to plan.
type inbox struct {
	mu sync.Mutex
	// pending has a key for each namespace whose goroutine runs.
	pending map[string][]func()
}

func (b *inbox) post(namespace string, change func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.pending == nil {
		b.pending = map[string][]func(){}
	}
	changes, running := b.pending[namespace]
	b.pending[namespace] = append(changes, change)
	if !running {
		go b.drain(namespace)
	}
}

func (b *inbox) drain(namespace string) {
	for changes := b.take(namespace); len(changes) > 0; changes = b.take(namespace) {
		for _, change := range changes {
			change()
		}
	}
}

// take empties a namespace's inbox. If it was empty, the goroutine must end.
func (b *inbox) take(namespace string) []func() {
	b.mu.Lock()
	defer b.mu.Unlock()
	changes := b.pending[namespace]
	b.pending[namespace] = nil
	if len(changes) == 0 {
		delete(b.pending, namespace)
	}
	return changes
}

// flush returns once every change that was posted before has been made.
func (b *inbox) flush() {
	var drained sync.WaitGroup
	b.mu.Lock()
	for namespace, changes := range b.pending {
		drained.Add(1)
		b.pending[namespace] = append(changes, drained.Done)
	}
	b.mu.Unlock()
	drained.Wait()
}
