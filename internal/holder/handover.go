package holder

import (
	"context"
	"sync/atomic"
	"time"

	"servicepods.io/servicepods/internal/podspec"
)

// handOver is how a holder leaves. With nothing held, that is as any placeholder does.
//
// It can be told to leave before the application is ready: by a headless Service, as
// soon as a member exists. kube-proxy goes on sending to a terminating pod while there
// is no ready one, so the ports stay open for as long as a connection is held.
type handOver struct {
	// quiet and busy count from when the last connection was held. The ports close
	// once none has arrived for quiet, or after busy if they keep arriving.
	quiet, busy time.Duration
	// limit counts from the signal, and ends all holding. After finish more, what is left is cut.
	limit, finish time.Duration
}

func newHandOver(holding podspec.Holding) handOver {
	return handOver{quiet: 2 * time.Second, busy: 8 * time.Second, limit: holding.LeaveLimit(), finish: 2 * time.Second}
}

// traffic is what keeps the ports open. TCP probes are no part of it.
type traffic struct {
	arrived atomic.Bool
	held    atomic.Int32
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
			if t.held.Load() > 0 {
				lastHeld, lastArrival = now, now
			}
		}
	}
}
