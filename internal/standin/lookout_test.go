//go:build linux

package standin

import (
	"context"
	"net"
	"net/http"
	"net/netip"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"servicepods.io/servicepods/internal/wake/call"
)

const (
	aVisit   = "GET /orders HTTP/1.1\r\nHost: web\r\nUser-Agent: curl/8\r\n\r\n"
	aMonitor = "GET / HTTP/1.1\r\nHost: web\r\nUser-Agent: Uptime-Kuma/1\r\nConnection: keep-alive\r\n\r\n"
)

var loopback = []netip.Addr{netip.MustParseAddr("127.0.0.1")}

// watching starts a holder beside an application that is awake. Only the test has it look at its connections.
func watching(t *testing.T, watch call.Watch, changes ...func(*rig)) *rig {
	t.Helper()
	return start(t, append([]func(*rig){func(r *rig) {
		r.routes.Watch, r.opening = &watch, time.Hour
		r.webPort().HTTP, r.webPort().Backends = true, []netip.AddrPort{backendAt(r.app.Addr())}
	}}, changes...)...)
}

// sightings has the holder look at its connections, and then counts its reports.
func (r *rig) sightings() (n int) {
	r.t.Helper()
	idle := func() bool {
		r.lookout.mu.Lock()
		defer r.lookout.mu.Unlock()
		return !r.lookout.reporting && len(r.lookout.doubted) == 0
	}
	r.lookout.look(r.t.Context())
	r.await("the report to be heard", idle)
	r.with(func() {
		for _, visit := range r.visits {
			if visit.Seen {
				n++
			}
		}
	})
	return n
}

func (r *rig) expectSightings(when string, want int) {
	r.t.Helper()
	if got := r.sightings(); got != want {
		r.t.Fatalf("%s: %d reports, want %d", when, got, want)
	}
}

// pass sends a request, and returns both ends once the application has got it.
func (r *rig) pass(request string) (client, app *net.TCPConn) {
	r.t.Helper()
	client, app = r.connect(request), r.accept()
	expect(r.t, app, request)
	return client, app
}

func TestAVisitorIsReportedOnceForARest(t *testing.T) {
	r := watching(t, call.Watch{Rest: time.Hour})
	r.pass(aVisit)
	r.expectSightings("the first", 1)
	if got, want := r.awaitVisit(wakes), (call.Visit{Service: "web", From: loopback[0], Agent: "curl/8", Seen: true}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
	r.pass(aVisit)
	r.expectSightings("the second", 1)
}

func TestTrafficOnAVisitorsConnectionIsAVisit(t *testing.T) {
	r := watching(t, call.Watch{Rest: time.Nanosecond}, func(r *rig) { r.webPort().HTTP = false })
	client, app := r.pass("")
	send(t, client, "select 1")
	expect(t, app, "select 1")
	first := r.sightings()
	r.expectSightings("while it is quiet", first)
	send(t, client, "select 2")
	expect(t, app, "select 2")
	r.expectSightings("after a query", first+1)
	send(t, app, "a notification")
	expect(t, client, "a notification")
	r.await("the application's bytes to count", func() bool { return r.sightings() > first+1 })
}

func TestAClientWithAPoolStaysInSight(t *testing.T) {
	r := watching(t, call.Watch{Rest: time.Nanosecond})
	client, app := r.pass(aVisit)
	send(t, app, plainAnswer)
	expect(t, client, plainAnswer)
	first := r.sightings()
	send(t, client, aVisit)
	expect(t, app, aVisit)
	r.await("its next request to count", func() bool { return r.sightings() > first })
}

func TestAProbeGetsOneAnswerFromTheApplication(t *testing.T) {
	r := watching(t, call.Watch{Rest: time.Nanosecond})
	client, app := r.pass(aMonitor)
	send(t, app, plainAnswer)
	expect(t, client, closingAnswer)
	r.expectSightings("the probe", 0)

	// If an ingress keeps the connection open all the same, it may put a visitor on it.
	send(t, client, aVisit)
	expect(t, app, aVisit)
	r.expectSightings("a further request", 1)
}

func TestTheEndOfAConnectionIsNoVisit(t *testing.T) {
	r := watching(t, call.Watch{Rest: time.Nanosecond})
	client, app := r.pass(aMonitor)
	must(t, client.CloseWrite())
	expectLast(t, app, "")
	r.expectSightings("a probe that has hung up", 0)
}

func TestAServerThatSpeaksFirstIsNotKeptWaiting(t *testing.T) {
	r := watching(t, call.Watch{Rest: time.Nanosecond}, func(r *rig) { r.opening = time.Millisecond })
	client, app := r.pass("")
	r.expectSightings("a connection with no traffic", 0)
	send(t, app, "220 ready")
	expect(t, client, "220 ready")
	r.await("its traffic to count", func() bool { return r.sightings() > 0 })
}

func TestAnInsiderIsNoVisitor(t *testing.T) {
	r := watching(t, call.Watch{Rest: time.Nanosecond, Insiders: loopback})
	r.pass(aVisit)
	client, app := r.pass(aMonitor)
	r.expectSightings("its requests", 0)
	send(t, app, plainAnswer)
	expect(t, client, plainAnswer)
}

func TestACallerMayTurnOutToBeAnInsider(t *testing.T) {
	for name, tc := range map[string]struct {
		later   []netip.Addr
		reports int32
	}{"one that does": {loopback, 0}, "one that stays unknown": {nil, 1}} {
		synctest.Test(t, func(t *testing.T) {
			var reports atomic.Int32
			l := newLookout(func(context.Context, call.Visit) (call.Outcome, error) {
				reports.Add(1)
				return call.Outcome{}, nil
			})
			l.update(call.Routes{Watch: &call.Watch{Incomplete: true}})
			l.see(t.Context(), call.Visit{From: loopback[0]})
			time.Sleep(l.doubt / 2)
			early := reports.Load()
			l.update(call.Routes{Watch: &call.Watch{Incomplete: true, Insiders: tc.later}})
			time.Sleep(l.doubt)
			if early != 0 || reports.Load() != tc.reports {
				t.Errorf("%s: %d reports while in doubt, and %d in all", name, early, reports.Load())
			}
		})
	}
}

func TestAHeldVisitorKeepsTheNamespaceAwake(t *testing.T) {
	r := watching(t, call.Watch{Rest: time.Nanosecond}, func(r *rig) { r.webPort().Backends = nil })
	r.connect(aVisit)
	r.await("two reports", func() bool { return r.sightings() >= 2 })
}

func TestAReportIsRepeatedUntilItIsHeard(t *testing.T) {
	r := watching(t, call.Watch{Rest: time.Hour})
	r.with(func() { r.refusal = http.StatusServiceUnavailable })
	r.pass(aVisit)
	r.awaitVisit(wakes)
	r.with(func() { r.refusal = 0 })
	if got := r.sightings(); got < 2 {
		t.Errorf("%d reports", got)
	}
}

func TestAPodThatIsBeingStoppedWakesNothing(t *testing.T) {
	r := start(t, func(r *rig) { r.routes.Stopping = loopback })
	expect503(t, r.connect(aVisit))
	expectLast(t, r.connect("PING\r\n"), "")
	r.expectNoWake()
}

// It may outlive the pods that it calls, and still have visitors of its own.
func TestAPodThatIsBeingStoppedIsHeldOnceAWakeHasBegun(t *testing.T) {
	r := start(t, func(r *rig) { r.routes.Stopping, r.routes.Woken = loopback, true })
	r.connect(aVisit)
	r.awaitVisit(wakes)
	r.ready()
	expect(t, r.accept(), aVisit)
}

func TestPodsThatAreBeingStoppedStillReachEachOther(t *testing.T) {
	r := start(t, func(r *rig) {
		r.routes.Stopping, r.webPort().Stopping = loopback, []netip.AddrPort{backendAt(r.app.Addr())}
	})
	r.pass(aVisit)
	must(t, r.app.Close())
	expect503(t, r.connect(aVisit))
	r.expectNoWake()

	r = start(t, func(r *rig) { r.webPort().Stopping = []netip.AddrPort{backendAt(r.app.Addr())} })
	r.connect(aVisit)
	r.awaitVisit(wakes)
}

// A wake can come before Kubernetes has deleted all the pods that sleep stopped.
func TestAPodThatTurnsOutToBeStoppingIsNoLongerHeld(t *testing.T) {
	r := start(t, func(r *rig) { r.webPort().Stopping = []netip.AddrPort{backendAt(r.app.Addr())} })
	r.connect(aVisit)
	r.awaitVisit(wakes)
	r.publish(func() { r.routes.Stopping, r.routes.Woken = loopback, true })
	expect(t, r.accept(), aVisit)
}

func TestAWatchThatCannotRelaySaysSoAtOnce(t *testing.T) {
	r := watching(t, call.Watch{Rest: time.Hour})
	must(t, r.app.Close())
	r.connect(aVisit)
	r.awaitVisit(func(visit call.Visit) bool { return visit.RelayFailed })
}
