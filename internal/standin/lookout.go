package standin

import (
	"context"
	"net"
	"net/netip"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"servicepods.io/servicepods/internal/wake/call"
)

// lookout tells the controller that someone visits, in a namespace that sleeps when nobody does.
type lookout struct {
	visit func(context.Context, call.Visit) (call.Outcome, error)
	// doubt is how long a caller may yet turn out to be an insider, while one's address is unknown.
	doubt time.Duration

	mu                 sync.Mutex
	watch              *call.Watch
	insiders, stopping sets.Set[netip.Addr]
	woken              bool
	// doubted has the callers that are waiting out doubt.
	doubted sets.Set[netip.Addr]
	// reporting lasts until a report has been heard, and restsUntil counts from when that one was sent.
	reporting  bool
	restsUntil time.Time
	open       sets.Set[*followed]
}

// followed is a connection that is a visit for as long as it has traffic.
type followed struct {
	socket *net.TCPConn
	visit  call.Visit
	// held is a visit all the while. Of a probe, only what the client sends after its request is one.
	held, probe bool
	segments    uint32
}

func newLookout(visit func(context.Context, call.Visit) (call.Outcome, error)) *lookout {
	return &lookout{visit: visit, doubt: 3 * time.Second, doubted: sets.New[netip.Addr](), open: sets.New[*followed]()}
}

func (l *lookout) update(routes call.Routes) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.watch, l.insiders, l.stopping, l.woken = routes.Watch, nil, sets.New(routes.Stopping...), routes.Woken
	if len(l.stopping) > 0 {
		l.restsUntil = time.Time{} // The next visit has something to wake.
	}
	if l.watch != nil {
		l.insiders = sets.New(l.watch.Insiders...)
	}
}

// rest is zero unless the namespace is watched.
func (l *lookout) rest() time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.watch == nil {
		return 0
	}
	return l.watch.Rest
}

// watches reports whether a connection from this address could be a visit to report.
func (l *lookout) watches(from netip.Addr) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.watch != nil && !l.insiders.Has(from)
}

func (l *lookout) isStopping(from netip.Addr) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.stopping.Has(from)
}

// turnsAway reports whether a connection from this address must neither wake nor wait.
func (l *lookout) turnsAway(from netip.Addr) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.stopping.Has(from) && !l.woken
}

// see reports a visit, unless it is an insider's or another was reported a moment ago.
func (l *lookout) see(ctx context.Context, visit call.Visit) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.seeLocked(ctx, visit, true)
}

func (l *lookout) seeLocked(ctx context.Context, visit call.Visit, mayDoubt bool) {
	switch {
	case l.watch == nil, l.insiders.Has(visit.From), l.reporting, time.Now().Before(l.restsUntil), l.doubted.Has(visit.From):
	case mayDoubt && l.watch.Incomplete && len(l.doubted) < maxInAll:
		// A Job's pod can connect before the kubelet has reported its address.
		l.doubted.Insert(visit.From)
		time.AfterFunc(l.doubt, func() {
			l.mu.Lock()
			defer l.mu.Unlock()
			l.doubted.Delete(visit.From)
			l.seeLocked(ctx, visit, false)
		})
	default:
		l.reporting, visit.Seen = true, true
		go l.report(ctx, visit, l.watch.Rest)
	}
}

// report goes on until it is heard: a visit that is lost could put a namespace in use to sleep.
func (l *lookout) report(ctx context.Context, visit call.Visit, rest time.Duration) {
	for failures := 1; ctx.Err() == nil; failures++ {
		sent := time.Now()
		if _, err := l.visit(ctx, visit); err == nil {
			l.mu.Lock()
			defer l.mu.Unlock()
			l.reporting, l.restsUntil = false, sent.Add(rest)
			return
		}
		sleep(ctx, backOff(failures))
	}
}

// follow has a connection looked at until stop is called.
func (l *lookout) follow(c *followed) (stop func()) {
	c.segments = c.traffic()
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.insiders.Has(c.visit.From) {
		l.open.Insert(c)
	}
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.open.Delete(c)
	}
}

// traffic asks the kernel, so that the relay can stay a plain copy.
func (c *followed) traffic() uint32 {
	received, sent := dataSegments(c.socket)
	if c.probe {
		return received
	}
	return received + sent
}

// run looks at the open connections at an interval, until ctx ends.
func (l *lookout) run(ctx context.Context, every time.Duration) {
	for sleep(ctx, every); ctx.Err() == nil; sleep(ctx, every) {
		l.look(ctx)
	}
}

func (l *lookout) look(ctx context.Context) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.watch == nil {
		return
	}
	for c := range l.open {
		before := c.segments
		if c.segments = c.traffic(); c.held || c.segments > before {
			l.seeLocked(ctx, c.visit, true)
		}
	}
}
