package standin

import (
	"errors"
	"io"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/net/http2"

	"servicepods.io/servicepods/internal/diagnosis"
	"servicepods.io/servicepods/internal/wake/call"
)

const (
	pageVisit  = "GET / HTTP/1.1\r\nHost: web\r\nAccept: text/html\r\nSec-Fetch-Mode: navigate\r\n\r\n"
	probeVisit = "GET /healthz HTTP/1.1\r\nHost: web\r\nUser-Agent: kube-probe/1.34\r\n\r\n"
	tlsHello   = "\x16\x03\x01\x02\x00"
)

func shortSilence(r *rig) { r.silence = 10 * time.Millisecond }

func TestAConnectionWakesAndIsRelayed(t *testing.T) {
	for name, opening := range map[string]string{
		"HTTP": plainRequest, "HTTP/2": http2.ClientPreface, "TLS": tlsHello, "another protocol": "PING\r\n",
		"half a request": "GET / HT", "the server speaks first": "",
	} {
		t.Run(name, func(t *testing.T) {
			r := start(t, shortSilence)
			client := r.connect(opening)
			r.awaitVisit(wakes)
			r.ready()
			app := r.accept()
			expect(t, app, opening)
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
	r.awaitVisit(wakes)
}

func TestAPageOnAConnectionMadeAheadIsAnswered(t *testing.T) {
	r := start(t, shortSilence)
	browser := r.connect("")
	r.awaitWaiting(1)
	send(t, browser, pageVisit)
	expect503(t, browser)
}

func TestAPageDoesNotWaitForASilentController(t *testing.T) {
	r := start(t)
	r.with(func() { expect503(t, r.connect(pageVisit)) }) // The lock keeps the listener from answering.
}

func TestProbesWakeNothing(t *testing.T) {
	r := start(t)
	tcpProbe := r.connect("")
	must(t, tcpProbe.CloseWrite())
	expectLast(t, tcpProbe, "")
	if len(r.traffic) > 0 {
		t.Error("a TCP probe would delay the hand-over")
	}
	reset(r.connect(""))
	r.publish(func() { r.routes.Services[0].Ignore = []string{"/ping"} })
	for request, want := range map[string]string{
		probeVisit:                         `200 OK: Service "shop/web" wakes on demand`,
		"GET /ping HTTP/1.0\r\n\r\n":       "200 OK",
		"GET /robots.txt HTTP/1.0\r\n\r\n": "503 Service Unavailable: " + message,
	} {
		if got := readAnswer(t, r.connect(request)); !strings.HasPrefix(got, want) {
			t.Errorf("%q got %q, want %q", request, got, want)
		}
	}
	r.awaitWaiting(0)
	r.expectNoWake()
}

func speaksHTTP(r *rig) { r.webPort().HTTP = true }

func TestSilenceOnAnHTTPPortWakesNothing(t *testing.T) {
	r := start(t, shortSilence, speaksHTTP, func(r *rig) { r.HoldTimeout = 20 * r.silence })
	expectLast(t, r.connect(""), "")
	r.expectNoWake()

	r = start(t, shortSilence, speaksHTTP)
	r.connect("GET / HT")
	r.awaitVisit(wakes)

	r = start(t, speaksHTTP, func(r *rig) { r.webPort().Untold, r.untoldSilence = true, time.Millisecond })
	r.connect("")
	r.awaitVisit(wakes)

	r = start(t, shortSilence, speaksHTTP)
	client, app := r.relayed("")
	send(t, app, "hello")
	expect(t, client, "hello")
}

func TestEverythingReachesAnApplicationThatIsUp(t *testing.T) {
	r := start(t)
	r.ready()
	for _, opening := range []string{pageVisit, probeVisit, "GET / HT", ""} {
		r.connect(opening)
		expect(t, r.accept(), opening)
	}
	r.expectNoWake()
}

func TestAVisitNamesTheCallerAndNoPath(t *testing.T) {
	r := start(t)
	r.connect(requestWith("GET", "User-Agent: Curl/8\x1b[2J\xff"+strings.Repeat("x", 5000)))
	want := call.Visit{Service: "web", From: netip.MustParseAddr("127.0.0.1"), Agent: "Curl/8?[2J?" + strings.Repeat("x", maxAgentBytes-11)}
	if got := r.awaitVisit(wakes); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestEachServiceAnswersWithItsOwnPlainReason(t *testing.T) {
	r := start(t)
	site, api := joined("web", r.port), joined("api", freePort())
	site.Reason, api.Reason = diagnosis.CrashLooping, "visit example.com"
	r.setServices(site, api)
	const robots = "GET /robots.txt HTTP/1.0\r\n\r\n"
	if got := readAnswer(t, r.connect(robots)); !strings.Contains(got, "shop/web") || !strings.Contains(got, "(CrashLooping)") {
		t.Errorf("web answered %q", got)
	}
	if got := readAnswer(t, r.connectTo(api.Ports[0].Listen, robots)); !strings.Contains(got, "shop/api") || strings.Contains(got, "example") {
		t.Errorf("api answered %q", got)
	}
}

func TestAfterTheHoldTimeout(t *testing.T) {
	r := start(t, shortSilence, func(r *rig) { r.HoldTimeout = 100 * time.Millisecond })
	expectLast(t, r.connect(""), "")
	expectLast(t, r.connect(tlsHello), "")
	expectLast(t, r.connect("PING\r\n"), "")

	r = start(t, func(r *rig) { r.HoldTimeout = 100 * time.Millisecond })
	expect503(t, r.connect(plainRequest))
	halfClosed := r.connect(plainRequest)
	must(t, halfClosed.CloseWrite())
	expect503(t, halfClosed)

	h2c := &http.Transport{Protocols: new(http.Protocols)}
	h2c.Protocols.SetUnencryptedHTTP2(true)
	response, err := (&http.Client{Transport: h2c, Timeout: patience}).Get("http://" + addressAt(r.port))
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
			r.awaitWaiting(1)
			c.giveUp(client)
			r.awaitWaiting(0)

			r.ready()
			r.connect("the next")
			expect(t, r.accept(), "the next")
		})
	}
}

func (r *rig) expectRefused(port uint16) {
	r.t.Helper()
	refused, err := net.Dial("tcp", addressAt(port))
	if err == nil {
		_, err = io.ReadAll(r.own(refused, nil))
	}
	if !errors.Is(err, syscall.ECONNRESET) {
		r.t.Fatalf("one connection too many ended with %v, want a reset", err)
	}
}

func (r *rig) awaitConnections(n int) {
	r.t.Helper()
	r.await("the number of connections", func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		return r.connections == n
	})
}

func TestAFloodIsRefusedAndLeavesRoomForOthers(t *testing.T) {
	r, other := start(t), freePort()
	r.setServices(joined("web", r.port), joined("api", other))
	var last net.Conn
	for range maxPerService {
		last = r.connect(tlsHello)
	}
	r.expectRefused(r.port)
	for range maxInAll - maxPerService {
		r.connectTo(other, tlsHello)
	}
	r.awaitConnections(maxInAll)
	r.expectRefused(other)

	must(t, last.Close())
	r.awaitConnections(maxInAll - 1)
	expect503(t, r.connect(pageVisit))
}

func TestSlowClientsOfOneServiceDelayNoOthersAnswer(t *testing.T) {
	r, other := start(t, func(r *rig) { r.headerTimeout, r.connectionLifetime = time.Hour, time.Hour }), freePort()
	r.setServices(joined("web", r.port), joined("api", other))
	for range maxAnswering {
		r.connect("GET /robots.txt HTTP/1.1\r\nCookie: " + strings.Repeat("x", bufferBytes))
	}
	r.awaitConnections(maxAnswering)
	r.awaitWaiting(0)
	expect503(t, r.connectTo(other, pageVisit))
}

func TestAPodOutOfReachIsReportedOnceAndAnotherIsUsed(t *testing.T) {
	r := start(t, func(r *rig) {
		r.relayFails = 0
		r.webPort().Backends = []netip.AddrPort{netip.MustParseAddrPort(addressAt(freePort()))}
	})
	const clients = 5
	for range clients {
		r.connect(plainRequest)
	}
	r.awaitVisit(func(visit call.Visit) bool { return visit.RelayFailed })
	expect503(t, r.connect(pageVisit))
	r.ready()
	for range clients {
		expect(t, r.accept(), plainRequest)
	}
	r.with(func() {
		if want := []call.Visit{{Service: "web", RelayFailed: true}}; !slices.Equal(r.visits, want) {
			t.Errorf("the visits were %+v, want %+v", r.visits, want)
		}
	})
}

func TestTheClientsFamilyIsTriedFirst(t *testing.T) {
	v4, v6 := netip.MustParseAddrPort("10.0.0.1:80"), netip.MustParseAddrPort("[fd00::1]:80")
	for reached, want := range map[string][]netip.AddrPort{"10.0.0.2": {v4, v6}, "::ffff:10.0.0.2": {v4, v6}, "fd00::2": {v6, v4}} {
		for _, backends := range [][]netip.AddrPort{{v4, v6}, {v6, v4}} {
			if got := dialOrder(backends, addressOf(&net.TCPAddr{IP: net.ParseIP(reached)})); !slices.Equal(got, want) {
				t.Errorf("for a client of %s: %v, want %v", reached, got, want)
			}
		}
	}
}
