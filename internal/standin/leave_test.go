package standin

import (
	"errors"
	"io"
	"syscall"
	"testing"
	"time"

	"servicepods.io/servicepods/internal/podspec"
)

func TestAHolderEndsBeforeTheKubeletKills(t *testing.T) {
	if d := defaultTiming; d.holdAfterSignal+d.handOver.finish >= podspec.HolderGracePeriod || d.handOver.limit > d.holdAfterSignal {
		t.Errorf("%+v does not fit in a grace period of %s", d, podspec.HolderGracePeriod)
	}
}

func TestALeavingHolderKeepsItsPortsWhileClientsCome(t *testing.T) {
	r := start(t, func(r *rig) {
		r.handOver, r.holdAfterSignal = handOver{quiet: time.Second, limit: time.Hour}, time.Hour
	})
	r.ready()
	r.signal()
	for began := time.Now(); time.Since(began) < 3*r.handOver.quiet/2; time.Sleep(10 * time.Millisecond) {
		must(t, errors.Join(r.connect("").Close(), r.accept().Close()))
	}
	r.awaitExit()
}

func TestALeavingHolderKeepsItsConnections(t *testing.T) {
	r := start(t, func(r *rig) { r.holdAfterSignal = time.Hour })
	client := r.connect("first")
	r.awaitWaiting(1)
	r.signal()
	r.awaitClosed(addressAt(r.port))
	r.awaitClosed(r.readiness.Addr().String())
	r.ready()
	if isOpen(addressAt(r.port)) {
		t.Error("new routes opened the port again")
	}
	app := r.accept()
	expect(t, app, "first")
	send(t, app, "still here")
	must(t, app.Close())
	expectLast(t, client, "still here")
	must(t, client.Close())
	r.awaitExit()
}

func TestTheEndOfTheGracePeriodAnswersWhatIsHeld(t *testing.T) {
	r := start(t, func(r *rig) { r.handOver.finish = time.Hour })
	held := r.connect(plainRequest)
	r.awaitVisit(wakes)
	r.signal()
	expect503(t, held)
	r.awaitExit()
}

func TestTheEndOfTheGracePeriodResetsWhatIsRelayed(t *testing.T) {
	r := start(t)
	client, _ := r.relayed("PING\r\n")
	r.signal()
	if _, err := io.ReadAll(client); !errors.Is(err, syscall.ECONNRESET) {
		t.Errorf("the connection ended with %v, want a reset", err)
	}
	r.awaitExit()
}

func TestARetiredHolderExitsWithItsLastConnection(t *testing.T) {
	r := start(t, func(r *rig) { r.linger = 0 })
	client := r.connect("first")
	r.awaitWaiting(1)
	r.publish(func() { r.routes.Retired = true })
	r.ready()
	app := r.accept()
	expect(t, app, "first")
	send(t, app, "still here")
	must(t, app.Close())
	expectLast(t, client, "still here")
	must(t, client.Close())
	r.awaitExit()
}

func TestARetiredHolderWaitsForClientsOnTheirWay(t *testing.T) {
	const linger = 300 * time.Millisecond
	for _, headless := range []bool{false, true} {
		r := start(t, func(r *rig) {
			if r.linger = linger; headless {
				r.linger, r.headlessLinger, r.routes.Services[0].Headless = 0, linger, true
			}
		})
		began := time.Now()
		r.announce(func() { r.routes.Retired = true })
		if r.awaitExit(); time.Since(began) < linger {
			t.Errorf("headless: %t; it exited after %s", headless, time.Since(began))
		}
	}
}
