package holder

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"servicepods.io/servicepods/internal/placeholder"
	"servicepods.io/servicepods/internal/podspec"
)

// handOver is how a holder leaves. With nothing held, that is as any placeholder does.
//
// It can be told to leave before the application is ready: by a headless Service, as
// soon as a member exists. kube-proxy goes on sending to a terminating pod while there
// is no ready one, so the ports stay open for as long as a connection is held, or a pod
// that one woke is starting.
type handOver struct {
	// quiet and busy count from when the last connection was held. The ports close
	// once none has arrived for quiet, or after busy if they keep arriving.
	quiet, busy time.Duration
	// limit counts from the signal, and ends all holding. After finish more, what is left is cut.
	limit, finish time.Duration
}

func newHandOver(holding podspec.Holding) handOver {
	return handOver{quiet: placeholder.HandOverQuiet, busy: placeholder.HandOverLimit, limit: holding.LeaveLimit(), finish: 2 * time.Second}
}

// traffic is what keeps the ports open. TCP probes are no part of it.
type traffic struct {
	arrived atomic.Bool
	held    atomic.Int32
	// starting counts as a held connection.
	starting atomic.Bool
}

// awaitHandOver returns when the ports may close.
func (s *Server) awaitHandOver(ctx context.Context) {
	var following sync.WaitGroup
	defer following.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	following.Go(func() { s.followStart(ctx) })
	s.timing.awaitQuiet(ctx, &s.traffic)
}

// followStart keeps the ports open after a browser's visit, or for a client that will
// try again, for as long as that connection could have been held.
func (s *Server) followStart(ctx context.Context) {
	lastWake, _ := s.waker.progress()
	ctx, cancel := context.WithDeadline(ctx, lastWake.Add(s.timing.hold))
	defer cancel()
	s.waker.join(false)
	defer s.waker.leave(false)
	defer s.traffic.starting.Store(false)
	for ctx.Err() == nil {
		backends, news := s.waker.ask()
		if backends != nil {
			return
		}
		_, starting := s.waker.progress()
		s.traffic.starting.Store(starting)
		select {
		case <-news:
		case <-ctx.Done():
		}
	}
}

func (h handOver) awaitQuiet(ctx context.Context, t *traffic) {
	lastHeld, lastArrival := time.Now(), time.Now()
	for tick := time.Tick(100 * time.Millisecond); time.Since(lastArrival) < h.quiet && time.Since(lastHeld) < h.busy; {
		select {
		case <-ctx.Done():
			return
		case now := <-tick:
			if t.arrived.Swap(false) {
				lastArrival = now
			}
			if t.held.Load() > 0 || t.starting.Load() {
				lastHeld, lastArrival = now, now
			}
		}
	}
}
