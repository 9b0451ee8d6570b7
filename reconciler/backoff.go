package reconciler

import (
	"time"
)

// doubling is a delay that doubles from first up to limit.
type doubling struct{ first, limit time.Duration }

var (
	creationRetries = doubling{first: time.Second, limit: 2 * time.Minute}
	deletionRetries = doubling{first: 500 * time.Millisecond, limit: time.Minute}
	stalledRetries  = doubling{first: shortly, limit: 30 * time.Second}
	podRestarts     = doubling{first: time.Second, limit: 5 * time.Minute}
	repeatedRepairs = doubling{first: time.Second, limit: 5 * time.Minute}
)

// backoff holds retries back. The queue's own back-off cannot: any event for the
// Service ends it, including the one that reports the failure.
type backoff struct {
	delay time.Duration
	until time.Time
}

// extend records a failure. One that follows a long calm starts over.
func (b *backoff) extend(s doubling, now time.Time) {
	if now.Sub(b.until) > 2*s.limit {
		b.delay = 0
	}
	b.delay = min(max(2*b.delay, s.first), s.limit)
	b.until = now.Add(b.delay)
}

// repairHolds is how long a write must last for its undoing to count as the first again.
const repairHolds = time.Minute

// repair slows down a write of a T that someone keeps undoing. The first repair
// is immediate, and each that follows soon after doubles the wait.
type repair[T comparable] struct {
	written   T
	writtenAt time.Time
	// stands means that the write has not been seen undone.
	stands bool
	// repeats counts the undoings in a row.
	repeats int
	backoff
}

func (r *repair[T]) noteWritten(value T, now time.Time) {
	if value != r.written {
		*r = repair[T]{}
	}
	r.written, r.writtenAt, r.stands = value, now, true
}

// noteNeeded is told of each write that a plan asks for.
func (r *repair[T]) noteNeeded(value T, now time.Time) {
	if !r.stands || value != r.written {
		return
	}
	if now.Sub(r.writtenAt) > repairHolds {
		r.repeats, r.backoff = 0, backoff{}
	}
	r.stands = false
	r.repeats++
	if r.isContested() {
		r.extend(repeatedRepairs, now)
	}
}

func (r *repair[T]) isContested() bool { return r.repeats > 1 }

// notBefore is in the past for a write that may be made.
func (r *repair[T]) notBefore(value T) time.Time {
	if value != r.written {
		return time.Time{}
	}
	return r.until
}
