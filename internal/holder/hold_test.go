package holder

import (
	"errors"
	"io"
	"net"
	"net/http"
	"net/netip"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/net/http2"

	"servicepods.io/servicepods/internal/wake/call"
)

const (
	pageVisit  = "GET / HTTP/1.1\r\nHost: web\r\nAccept: text/html\r\n\r\n"
	probeVisit = "GET /healthz HTTP/1.1\r\nHost: web\r\nUser-Agent: kube-probe/1.34\r\n\r\n"
	tlsHello   = "\x16\x03\x01\x02\x00"
)

func shortSilence(r *rig) { r.timing.silence = 10 * time.Millisecond }

func TestAConnectionWakesAndIsRelayed(t *testing.T) {
	for name, opening := range map[string]string{
		"HTTP": plainRequest, "HTTP/2": http2.ClientPreface, "TLS": tlsHello, "another protocol": "PING\r\n",
		"half a request": "GET / HT", "the server speaks first": "",
	} {
		t.Run(name, func(t *testing.T) {
			r := start(t, shortSilence)
			client, app := r.relayed(opening)
			if !r.called(wakes) {
				t.Error("no call asked for a wake")
			}
			send(t, app, "from the application")
			expect(t, client, "from the application")
			send(t, client, "from the client")
			expect(t, app, "from the client")
		})
	}
}

func TestAPageIsAnsweredAtOnceAndWakes(t *testing.T) {
	r := start(t)
	if media := expect503(t, r.connect(pageVisit)); !strings.HasPrefix(media, "text/html") {
		t.Errorf("got %s", media)
	}
	r.await("a wake", func() bool { return r.called(wakes) })
}

func TestAPageOnAConnectionMadeAheadIsAnswered(t *testing.T) {
	r := start(t, shortSilence)
	browser := r.connect("")
	r.awaitHeld(1)
	send(t, browser, pageVisit)
	expect503(t, browser)
}

func TestAPageDoesNotWaitForASilentController(t *testing.T) {
	r := start(t, func(r *rig) { r.timing.upCheck = time.Millisecond })
	r.with(func() { expect503(t, r.connect(pageVisit)) }) // The lock keeps the listener from answering.
}

func TestProbesWakeNothing(t *testing.T) {
	r := start(t)
	tcpProbe := r.connect("")
	must(t, tcpProbe.CloseWrite())
	expectLast(t, tcpProbe, "")
	if r.traffic.arrived.Load() {
		t.Error("a TCP probe would delay the hand-over")
	}
	reset(r.connect(""))
	// Each answer follows a call, and the second's began after all the rest was done.
	expect503(t, r.connect(probeVisit))
	expect503(t, r.connect(probeVisit))
	if r.called(wakes) {
		t.Error("a call asked for a wake")
	}
}

func TestPagesAndProbesReachAnApplicationThatIsUp(t *testing.T) {
	for _, visit := range []string{pageVisit, probeVisit} {
		r := start(t)
		r.ready()
		r.connect(visit)
		expect(t, r.accept(), visit)
	}
}

func TestAfterTheHoldTimeout(t *testing.T) {
	r := start(t, shortSilence, func(r *rig) { r.timing.hold = 100 * time.Millisecond })
	expectLast(t, r.connect(""), "")
	expectLast(t, r.connect(tlsHello), "")
	expectLast(t, r.connect("PING\r\n"), "")

	r = start(t, func(r *rig) { r.timing.hold = 100 * time.Millisecond })
	expect503(t, r.connect(plainRequest))
	halfClosed := r.connect(plainRequest)
	must(t, halfClosed.CloseWrite())
	expect503(t, halfClosed)

	h2c := &http.Transport{Protocols: new(http.Protocols)}
	h2c.Protocols.SetUnencryptedHTTP2(true)
	response, err := (&http.Client{Transport: h2c, Timeout: patience}).Get("http://" + r.Addresses()[0])
	must(t, err)
	defer response.Body.Close()
	if response.StatusCode != http.StatusServiceUnavailable {
		t.Errorf("HTTP/2 got %s", response.Status)
	}
}

func TestAClientThatGivesUpIsLetGo(t *testing.T) {
	closes := func(conn *net.TCPConn) { _ = conn.Close() }
	for name, c := range map[string]struct {
		opening string
		giveUp  func(*net.TCPConn)
	}{
		"HTTP":                       {plainRequest, closes},
		"HTTP/2":                     {http2.ClientPreface, closes},
		"TLS":                        {tlsHello, closes},
		"silent":                     {"", closes},
		"reset":                      {"PING\r\n", reset},
		"reset, with a full buffer":  {strings.Repeat("x", bufferBytes+1), reset},
		"reset, after a half-close":  {"PING\r\n", func(conn *net.TCPConn) { _ = conn.CloseWrite(); reset(conn) }},
		"HTTP, in the midst of body": {"PUT / HTTP/1.1\r\nHost: web\r\nContent-Length: 9\r\n\r\n123", closes},
	} {
		t.Run(name, func(t *testing.T) {
			r := start(t, shortSilence)
			client := r.connect(c.opening)
			r.awaitHeld(1)
			c.giveUp(client)
			r.awaitHeld(0)

			r.ready()
			r.connect("the next")
			expect(t, r.accept(), "the next")
		})
	}
}

func TestConnectionsBeyondTheLimitAreRefused(t *testing.T) {
	r := start(t)
	var last net.Conn
	for range maxConnections {
		last = r.connect(tlsHello)
	}
	r.awaitHeld(maxConnections)
	refused, err := net.Dial("tcp", r.Addresses()[0])
	if err == nil {
		_, err = io.ReadAll(r.own(refused, nil))
	}
	if !errors.Is(err, syscall.ECONNRESET) {
		t.Fatalf("one connection too many ended with %v, want a reset", err)
	}

	must(t, last.Close())
	r.await("a free slot", func() bool { return r.slots.TryAcquire(1) })
	r.slots.Release(1)
	expect503(t, r.connect(pageVisit))
}

func TestAPodOutOfReachIsReportedAndAnotherIsUsed(t *testing.T) {
	r := start(t, func(r *rig) { r.timing.relayFails = 0 })
	closed, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	must(t, closed.Close())
	withoutThePort := call.Backend{Addresses: backendAt(r.app.Addr()).Addresses}
	r.with(func() { r.backends = []call.Backend{backendAt(closed.Addr()), withoutThePort} })

	r.connect(plainRequest)
	r.await("the report", func() bool { return r.called(func(c call.Request) bool { return c.RelayFailed }) })
	r.ready()
	expect(t, r.accept(), plainRequest)
}

func TestTheClientsFamilyIsTriedFirst(t *testing.T) {
	v4, v6 := netip.MustParseAddr("10.0.0.1"), netip.MustParseAddr("fd00::1")
	for reached, want := range map[string][]netip.Addr{"10.0.0.2": {v4, v6}, "::ffff:10.0.0.2": {v4, v6}, "fd00::2": {v6, v4}} {
		for _, addresses := range [][]netip.Addr{{v4, v6}, {v6, v4}} {
			if got := familyFirst(addresses, netip.MustParseAddr(reached)); !slices.Equal(got, want) {
				t.Errorf("for a client of %s: %v, want %v", reached, got, want)
			}
		}
	}
}

func TestTheTokenIsReadAfresh(t *testing.T) {
	r := start(t)
	<-r.waker.firstContact
	must(t, os.WriteFile(r.tokenFile, []byte("second\n"), 0o600))
	expect503(t, r.connect(pageVisit))
	r.with(func() {
		if r.token != "Bearer second" {
			t.Errorf("the call carried %q", r.token)
		}
	})
}

func TestReadyOnlyOnceACallHasGotThrough(t *testing.T) {
	r := start(t, func(r *rig) { r.status = http.StatusForbidden })
	probe := func() int {
		response, err := http.Get("http://" + r.readiness.Addr().String())
		must(t, err)
		defer response.Body.Close()
		return response.StatusCode
	}
	if status := probe(); status != http.StatusServiceUnavailable {
		t.Errorf("the probe of a refused holder got %d", status)
	}
	r.with(func() { r.status = http.StatusOK })
	r.await("the probe to pass", func() bool { return probe() == http.StatusOK })
}
