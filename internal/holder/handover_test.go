package holder

import (
	"errors"
	"io"
	"net"
	"net/http"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"servicepods.io/servicepods/internal/podspec"
	"servicepods.io/servicepods/internal/wake/call"
)

var defaultHolding = podspec.Holding{Timeout: 2 * time.Minute}

func TestThePortsStayOpenWhileClientsComeOrAreHeld(t *testing.T) {
	for _, c := range []struct{ heldFor, arrivalsFor, want time.Duration }{
		{0, 0, 2 * time.Second},
		{0, 3 * time.Second, 5 * time.Second},
		{0, time.Hour, 8 * time.Second},
		{time.Minute, 0, 62 * time.Second},
		{time.Minute, time.Hour, 68 * time.Second},
	} {
		synctest.Test(t, func(t *testing.T) {
			var traffic traffic
			traffic.held.Store(1)
			defer time.AfterFunc(c.heldFor, func() { traffic.held.Store(0) }).Stop()
			for at := time.Second; at <= c.arrivalsFor; at += time.Second {
				defer time.AfterFunc(at, func() { traffic.arrived.Store(true) }).Stop()
			}
			began := time.Now()
			newHandOver(defaultHolding).awaitQuiet(t.Context(), &traffic)
			if got := time.Since(began); (got - c.want).Abs() > 100*time.Millisecond {
				t.Errorf("held for %s, with arrivals for %s: it took %s, want %s", c.heldFor, c.arrivalsFor, got, c.want)
			}
		})
	}
}

func TestHandOverEndsBeforeTheKubeletKills(t *testing.T) {
	if h := newHandOver(defaultHolding); h.limit+h.finish >= defaultHolding.GracePeriod() || h.limit < defaultHolding.Timeout {
		t.Errorf("%+v does not fit between the hold timeout and a grace period of %s", h, defaultHolding.GracePeriod())
	}
}

func shortQuiet(r *rig) {
	r.timing.handOver = handOver{quiet: 4 * call.Interval, busy: time.Hour, limit: time.Hour}
}

// outlastQuiet relies on calls being paced.
func (r *rig) outlastQuiet() {
	r.t.Helper()
	r.with(func() { r.calls = nil })
	r.await("more calls", func() (done bool) {
		r.with(func() { done = len(r.calls) > 12 })
		return done
	})
}

func TestALeavingHolderWaitsForAPodThatItWoke(t *testing.T) {
	for name, end := range map[string]func(*rig){
		"until it is ready":         (*rig).ready,
		"until it cannot start":     func(r *rig) { r.with(func() { r.starting = false }) },
		"until the Service is gone": func(r *rig) { r.with(func() { r.status = http.StatusForbidden }) },
	} {
		t.Run(name, func(t *testing.T) {
			r := start(t, shortQuiet, func(r *rig) { r.starting = true })
			expect503(t, r.connect(pageVisit))
			r.signal()
			r.outlastQuiet()
			expect503(t, r.connect(pageVisit))
			end(r)
			r.awaitExit()
		})
	}
	t.Run("and for no other", func(t *testing.T) {
		r := start(t, shortQuiet, func(r *rig) { r.starting = true })
		expect503(t, r.connect(probeVisit))
		r.signal()
		r.awaitExit()
	})
}

func TestALeavingHolderKeepsItsConnections(t *testing.T) {
	r := start(t, shortQuiet)
	first := r.connect("first")
	r.awaitHeld(1)
	r.signal()
	r.outlastQuiet()
	second := r.connect(tlsHello)
	r.awaitHeld(2)
	must(t, second.Close())
	r.awaitHeld(1)
	r.ready()
	app := r.accept()
	expect(t, app, "first")

	r.awaitClosed(r.Addresses()[0])
	r.awaitClosed(r.readiness.Addr().String())
	send(t, app, "still here")
	must(t, app.Close())
	expectLast(t, first, "still here")
	must(t, first.Close())
	r.awaitExit()
}

func TestTheLimitAnswersWhatIsHeld(t *testing.T) {
	r := start(t, func(r *rig) { r.timing.handOver = handOver{quiet: time.Hour, busy: time.Hour, finish: time.Hour} })
	held := r.connect(plainRequest)
	r.awaitHeld(1)
	r.signal()
	expect503(t, held)
	r.awaitExit()
}

func TestTheLimitEndsAKeptAliveConnectionAfterItsAnswer(t *testing.T) {
	r := start(t, func(r *rig) { r.timing.handOver = handOver{quiet: time.Hour, busy: time.Hour, finish: time.Hour} })
	client, app := r.relayed(plainRequest)
	r.signal()
	r.awaitClosed(r.Addresses()[0])
	send(t, app, plainAnswer)
	expectLast(t, client, plainAnswer)
}

func TestTheLimitCutsWhatIsRelayed(t *testing.T) {
	r := start(t)
	client, _ := r.relayed("PING\r\n")
	r.signal()
	if _, err := io.ReadAll(client); !errors.Is(err, syscall.ECONNRESET) {
		t.Errorf("the connection ended with %v, want a reset", err)
	}
	r.awaitExit()
}

func (r *rig) awaitClosed(address string) {
	r.t.Helper()
	r.await(address+" to close", func() bool {
		conn, err := net.Dial("tcp", address)
		return err != nil || conn.Close() != nil
	})
}
