package holder

import (
	"context"
	"errors"
	"log"
	"net/http"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"servicepods.io/servicepods/internal/wake/call"
)

const (
	// wakeLasts covers a replica's stale cache and a conflict. Any longer, and a
	// connection would undo the work of someone who scales down after it.
	wakeLasts = 5 * time.Second
	// answerLasts spares a burst of connections a call each. The pods in it may have gone since.
	answerLasts = time.Second
	// heartbeat has the token reviewed ahead of any client, and finds a call that is blocked.
	heartbeat = 30 * time.Second
	// slowInterval is between calls that are repeated while no connection waits.
	slowInterval = time.Second
	// contactLasts lets connections be held through a restart of the controller.
	contactLasts = 30 * time.Second
)

// waker makes one call at a time to the controller, for all connections.
type waker struct {
	call     func(context.Context, call.Request) (call.Answer, error)
	log      *log.Logger
	relayLog rate.Sometimes
	// kick ends the pause between calls. skipInterval lets the first call of a wake go ahead of call.Interval too.
	kick, skipInterval signal
	firstContact       chan struct{}

	mu      sync.Mutex
	waiting int
	// wakeUntil is when to stop asking. wakeUnheard means that no call has been answered since the last connection.
	wakeUntil   time.Time
	wakeUnheard bool
	relayFailed bool
	// lastWake is when the newest connection that wakes arrived.
	lastWake time.Time

	backends   []call.Backend
	backendsAt time.Time
	starting   bool
	// called is closed, and replaced, at the end of each call that asked for backends.
	called chan struct{}

	// failures counts calls in a row that got no 200, and cutOffAt is the first that was no contact either.
	failures  int
	cutOffAt  time.Time
	contacted bool
}

func newWaker(call func(context.Context, call.Request) (call.Answer, error), log *log.Logger) *waker {
	return &waker{
		call: call, log: log, relayLog: rate.Sometimes{Interval: time.Minute},
		kick: make(signal, 1), skipInterval: make(signal, 1), firstContact: make(chan struct{}), called: make(chan struct{}),
	}
}

// join counts a connection as waiting for backends until it calls leave.
func (w *waker) join(wakes bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.waiting++
	if !wakes {
		return
	}
	now := time.Now()
	if now.After(w.wakeUntil) {
		w.skipInterval.send()
	}
	w.lastWake, w.wakeUntil, w.wakeUnheard = now, now.Add(wakeLasts), true
}

func (w *waker) leave(relayed bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.waiting--
	if relayed && w.waiting == 0 {
		w.wakeUntil = time.Time{} // The application is up.
	}
}

// ask returns the ready pods, or has a call made if none are known. The channel is closed when there is news.
func (w *waker) ask() ([]call.Backend, <-chan struct{}) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.backends) == 0 || time.Since(w.backendsAt) >= answerLasts {
		w.kick.send()
		return nil, w.called
	}
	return w.backends, w.called
}

func (w *waker) reportFailedRelay(err error) {
	w.relayLog.Do(func() { w.log.Printf("Cannot relay: %v", err) })
	w.mu.Lock()
	defer w.mu.Unlock()
	w.relayFailed = true
}

// progress says when a connection last woke the application, and whether that is still starting.
func (w *waker) progress() (lastWake time.Time, starting bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.lastWake, w.starting && len(w.backends) == 0
}

func (w *waker) inContact() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.contacted && (w.cutOffAt.IsZero() || time.Since(w.cutOffAt) < contactLasts)
}

// run calls until ctx ends.
func (w *waker) run(ctx context.Context) {
	for ctx.Err() == nil {
		began, request := time.Now(), w.nextRequest()
		answer, err := w.call(ctx, request)
		if ctx.Err() != nil {
			return
		}
		select {
		case <-time.After(w.record(request, answer, err)):
		case <-w.kick:
		case <-ctx.Done():
		}
		select {
		case <-time.After(call.Interval - time.Since(began)):
		case <-w.skipInterval:
		}
	}
}

func (w *waker) nextRequest() call.Request {
	w.mu.Lock()
	defer w.mu.Unlock()
	// This call is the one that was asked for.
	w.kick.clear()
	w.skipInterval.clear()
	request := call.Request{Wake: time.Now().Before(w.wakeUntil), Holding: w.waiting > 0, RelayFailed: w.relayFailed}
	w.relayFailed = false
	return request
}

// record returns the longest pause before the next call.
func (w *waker) record(request call.Request, answer call.Answer, err error) time.Duration {
	w.mu.Lock()
	defer w.mu.Unlock()
	now := time.Now()
	w.recordContact(err, now)
	switch {
	case !request.Wake:
	case err == nil:
		w.wakeUnheard = false
	case w.wakeUnheard && w.waiting > 0:
		// A connection that is held through an outage of the controller must still wake.
		w.wakeUntil = now.Add(wakeLasts)
	}
	if request.Holding {
		if err == nil {
			w.backends, w.backendsAt, w.starting = answer.Backends, now, answer.Starting
		} else if errors.Is(err, refusal(http.StatusForbidden)) {
			w.starting = false // The Service has gone.
		}
		close(w.called)
		w.called = make(chan struct{})
	}

	switch {
	case w.waiting > 0 && len(answer.Backends) > 0:
		return answerLasts / 2 // Each such answer costs the API server a read.
	case w.waiting > 0:
		return 0
	case err != nil:
		// The first retries are quick: a replica refuses a pod that its cache has yet to show.
		return min(time.Duration(w.failures)*call.Interval, slowInterval)
	case now.Before(w.wakeUntil):
		return slowInterval
	}
	return heartbeat
}

// recordContact counts a busy controller as reached, and one that does not know this pod as not.
func (w *waker) recordContact(err error, now time.Time) {
	switch {
	case err != nil && w.failures == 0:
		w.log.Printf("Cannot call the controller: %v", err)
	case err == nil && w.failures > 0:
		w.log.Print("The controller answers again")
	}
	w.failures++
	if err == nil {
		w.failures = 0
	}

	status, answered := errors.AsType[refusal](err)
	switch {
	case err == nil, answered && status != http.StatusForbidden:
		if !w.contacted {
			close(w.firstContact)
		}
		w.contacted, w.cutOffAt = true, time.Time{}
	case w.cutOffAt.IsZero():
		w.cutOffAt = now
	}
}

// signal has room for one, so that none is missed and no sender waits.
type signal chan struct{}

func (s signal) send() {
	select {
	case s <- struct{}{}:
	default:
	}
}

func (s signal) clear() {
	select {
	case <-s:
	default:
	}
}
