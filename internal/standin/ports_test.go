package standin

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"servicepods.io/servicepods/internal/wake/call"
)

func unjoin(r *rig) func() { return func() { r.webPort().Listen = 0 } }

func TestAPortLingersAndItsConnectionsStay(t *testing.T) {
	r := start(t, func(r *rig) { r.linger = 0 })
	held := r.connect("held")
	r.awaitWaiting(1)
	if next := r.publish(unjoin(r)); isOpen(addressAt(r.port)) || !slices.Equal(next.Services, []string{"web"}) {
		t.Fatalf("the port is open, or the poll leaves out a held connection: %+v", next)
	}
	r.ready()
	app := r.accept()
	expect(t, app, "held")
	r.awaitWaiting(0)
	if next := r.publish(func() {}); next.Services != nil {
		t.Errorf("it still asks about %v", next.Services)
	}
	send(t, app, "answer")
	expect(t, held, "answer")
}

func TestOnlyAHeadlessPortLingersLonger(t *testing.T) {
	r, dbPort := start(t, func(r *rig) { r.linger = 50 * time.Millisecond }), freePort()
	db := joined("db", dbPort)
	db.Headless = true
	r.setServices(joined("web", r.port), db)
	r.publish(func() { r.webPort().Listen, db.Ports[0].Listen = 0, 0 })
	r.awaitClosed(addressAt(r.port))
	expect503(t, r.connectTo(dbPort, pageVisit))
	if next := r.publish(func() {}); !slices.Equal(next.Services, []string{"db"}) {
		t.Errorf("it asks about %v", next.Services)
	}
}

func TestAServiceThatIsLeftOutEndsAllButItsRelays(t *testing.T) {
	r := start(t)
	client, app := r.relayed("PING\r\n")
	r.awaitWaiting(0)
	r.publish(func() { r.webPort().Backends = nil })
	request, other := r.connect(plainRequest), r.connect(tlsHello)
	r.await("both to be held", func() (done bool) {
		r.inspect(func(s *service) { done = s.targets["app"].held == 2 })
		return done
	})
	r.setServices()
	if isOpen(addressAt(r.port)) {
		t.Error("the port is open")
	}
	expect503(t, request)
	expectLast(t, other, "")
	send(t, app, "still here")
	expect(t, client, "still here")

	// The next replica's cache may differ.
	r.setServices(joined("web", r.port))
	expect503(t, r.connect(pageVisit))
}

func TestAPortThatChangesHandsRefusesUntilTheFirstHasLingered(t *testing.T) {
	for name, before := range map[string]func(*rig){
		"from a joined Service":  func(*rig) {},
		"from one that lingers":  func(r *rig) { r.publish(unjoin(r)) },
		"from one that has gone": func(r *rig) { r.setServices() },
	} {
		t.Run(name, func(t *testing.T) {
			r := start(t)
			before(r)
			for _, port := range []uint16{r.port, 0, r.port} {
				if r.setServices(joined("web", 0), joined("api", port)); isOpen(addressAt(r.port)) {
					t.Fatalf("the port is open, with api on %d", port)
				}
			}
			r.mu.Lock()
			r.ports[r.port].lingersUntil = time.Now().Add(10 * time.Millisecond)
			r.syncPorts()
			r.mu.Unlock()
			r.await("the port to open", func() bool { return isOpen(addressAt(r.port)) })
			if got := readAnswer(t, r.connect(probeVisit)); !strings.Contains(got, "shop/api") {
				t.Errorf("got %q", got)
			}
		})
	}
}

func TestAPortInUseIsRetriedAndLoggedOnce(t *testing.T) {
	r, port := start(t, func(r *rig) { r.rebind = time.Millisecond }), freePort()
	squatter, err := listen("127.0.0.1", port, nil)
	must(t, err)
	for range 2 {
		r.setServices(joined("api", port))
	}
	must(t, squatter.Close())
	r.await("the port to open", func() bool { return isOpen(addressAt(port)) })
	r.with(func() {
		if strings.Count(r.logged.String(), "Cannot listen for Service api") != 1 {
			t.Errorf("the log is:\n%s", &r.logged)
		}
	})
}

func TestItRelaysWhileTheControllerIsDown(t *testing.T) {
	r := start(t)
	r.ready()
	r.announce(func() { r.refusal, r.routes.Services, r.polls = http.StatusServiceUnavailable, nil, nil })
	r.awaitPolls(2)
	r.connect(plainRequest)
	expect(t, r.accept(), plainRequest)
}

func TestAServiceIsForgottenOnceItsWakesAre(t *testing.T) {
	r := start(t, func(r *rig) { r.linger = 0 })
	r.inspect(func(s *service) { s.scaledAt = time.Now() })
	r.setServices(call.Service{Name: "api"})
	r.inspect(func(s *service) { s.scaledAt = time.Now().Add(-wakesLast) }) // It is still there.
	r.setServices()
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.services)+len(r.ports) > 0 {
		t.Errorf("it remembers %v and %v", r.services, r.ports)
	}
}
