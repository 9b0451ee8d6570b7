package reconciler

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"servicepods.io/servicepods/internal/state"
)

const (
	// passSize is how many objects one pass plans for.
	passSize = 256
	// jobsAtOnce is how many of a namespace's jobs run side by side, each with one request in flight.
	jobsAtOnce = 4
)

// agenda says which of a namespace's objects to plan for, and when. It is safe for concurrent use.
type agenda struct {
	mu      sync.Mutex
	pending map[state.Key]item
	// running holds the keys that have a job. One whose request hangs outlasts its pass.
	running sets.Set[state.Key]
	// outcomes are those of the jobs that have ended, until the next pass takes them.
	outcomes []outcome
	// jobEnded wakes a pass that waits.
	jobEnded chan struct{}
}

type item struct {
	key state.Key
	// at is when it is due, or zero if only a turn at creating a pod makes it so.
	at time.Time
	// inLine is since when it has waited for such a turn, or zero.
	inLine time.Time
	// backlog is for the work that a new leader finds, and for retries of a pod. All else goes first.
	backlog bool
}

func (it item) isDue(now time.Time) bool { return !it.at.IsZero() && !it.at.After(now) }

func (it item) waitingSince() time.Time { return cmp.Or(it.inLine, it.at) }

// earliest returns the earlier of two times, of which a zero one stands for never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

func newAgenda() agenda {
	return agenda{pending: map[state.Key]item{}, running: sets.New[state.Key](), jobEnded: make(chan struct{}, 1)}
}

// add asks for objects to be planned for at once.
func (a *agenda) add(keys sets.Set[state.Key], now time.Time) {
	for key := range keys {
		a.put(item{key: key, at: now})
	}
}

// remind asks for an object to be planned for at a time. Zero asks for nothing.
func (a *agenda) remind(key state.Key, at time.Time) {
	if !at.IsZero() {
		a.put(item{key: key, at: at})
	}
}

// put merges an item with any that its key has. The later word on the backlog stands.
func (a *agenda) put(it item) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.putLocked(it)
}

// putBack is for an item that its pass had no time for. If a change has made it due again, it is backlog no more.
func (a *agenda) putBack(it item, now time.Time) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.putLocked(item{key: it.key, at: it.waitingSince(), backlog: it.backlog && !a.pending[it.key].isDue(now)})
}

func (a *agenda) putLocked(it item) {
	old := a.pending[it.key]
	it.at, it.inLine = earliest(it.at, old.at), earliest(it.inLine, old.inLine)
	a.pending[it.key] = it
}

// take removes and returns the items for one pass, with at most turns of those that are only in line.
// It also returns the outcomes that have to be recorded before they are planned for.
func (a *agenda) take(now time.Time, turns int) (items []item, outcomes []outcome) {
	a.mu.Lock()
	defer a.mu.Unlock()
	outcomes, a.outcomes = a.outcomes, nil
	if len(a.running) == jobsAtOnce {
		return nil, outcomes
	}
	for _, it := range a.pending {
		if (it.isDue(now) || turns > 0 && !it.inLine.IsZero()) && !a.running.Has(it.key) {
			items = append(items, it)
		}
	}
	slices.SortFunc(items, compareUrgency)
	items = slices.DeleteFunc(items, func(it item) bool {
		if it.isDue(now) {
			return false
		}
		turns--
		return turns < 0
	})
	items = items[:min(len(items), passSize)]
	for _, it := range items {
		delete(a.pending, it.key)
	}
	if len(a.pending) == 0 && len(items) > 1 {
		a.pending = map[state.Key]item{} // The old one keeps its room, which may be for all the namespace's objects.
	}
	return items, outcomes
}

func compareUrgency(a, b item) int {
	return cmp.Or(cmp.Compare(a.rank(), b.rank()), a.waitingSince().Compare(b.waitingSince()), cmp.Compare(a.key.Name, b.key.Name), cmp.Compare(a.key.Kind, b.key.Kind))
}

// rank puts Services and holders first, since people wait for them. One deletion may have scheduled a thousand pods.
func (it item) rank() int {
	switch {
	case it.backlog:
		return 2
	case it.key.Kind != state.KindService && it.key.Kind != state.KindNamespace:
		return 1
	}
	return 0
}

// next returns when the next pass is due, or zero if only an event or the end of a job calls for one.
func (a *agenda) next(nextTurn time.Time) (next time.Time) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(a.running) == jobsAtOnce {
		return next
	}
	for _, it := range a.pending {
		if a.running.Has(it.key) {
			continue
		}
		if next = earliest(next, it.at); !it.inLine.IsZero() {
			next = earliest(next, nextTurn)
		}
	}
	return next
}

func (a *agenda) isEmpty() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return len(a.pending)+len(a.running) == 0
}

// start waits for room for a job, and returns false if ctx ends first.
func (a *agenda) start(ctx context.Context, key state.Key) bool {
	return a.await(ctx, func() bool {
		hasRoom := len(a.running) < jobsAtOnce
		if hasRoom {
			a.running.Insert(key)
		}
		return hasRoom
	})
}

// finish ends a job. Its object is planned for again, which finds what is left to do.
func (a *agenda) finish(key state.Key, outcomes []outcome, now time.Time) {
	a.put(item{key: key, at: now})
	a.mu.Lock()
	defer a.mu.Unlock()
	a.running.Delete(key)
	a.outcomes = append(a.outcomes, outcomes...)
	select {
	case a.jobEnded <- struct{}{}:
	default:
	}
}

// awaitEnd returns when these jobs have ended, or ctx has.
func (a *agenda) awaitEnd(ctx context.Context, keys []state.Key) {
	a.await(ctx, func() bool { return !a.running.HasAny(keys...) })
}

// await calls done under the lock, at once and then whenever a job has ended.
func (a *agenda) await(ctx context.Context, done func() bool) bool {
	for {
		a.mu.Lock()
		isDone := done()
		a.mu.Unlock()
		if isDone {
			return true
		}
		select {
		case <-a.jobEnded:
		case <-ctx.Done():
			return false
		}
	}
}
