package standin

import (
	"cmp"
	"context"
	"math/rand/v2"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"time"

	"servicepods.io/servicepods/internal/wake/call"
)

const (
	// dialTimeout allows for one lost SYN, as when a thousand connections overflow a backlog.
	dialTimeout = 1500 * time.Millisecond
	// redial is the pause after no ready pod could be reached.
	redial = 250 * time.Millisecond
	// reportEvery is the least time between two reports that a Service's pods cannot be reached.
	reportEvery   = 30 * time.Second
	maxAgentBytes = 200
)

// serve takes one connection through its life.
func (h *Holder) serve(c *conn, s *service, t *target) {
	defer c.Close()
	backend, handler := h.hold(c, s, t)
	switch {
	case backend != nil:
		h.traffic.send()
		defer h.follow(c, s, t)()
		relay(h.running, c, backend, h.largeTransfers)
	case handler == nil, c.protocol != protocolHTTP1 && c.protocol != protocolHTTP2:
	case s.slots.Acquire(h.running, 1) == nil:
		defer s.slots.Release(1)
		if h.slots.Acquire(h.running, 1) == nil {
			defer h.slots.Release(1)
			h.answer(h.running, c, handler)
		}
	}
}

// follow has the lookout judge a connection that is about to be relayed, until stop is called.
func (h *Holder) follow(c *conn, s *service, t *target) (stop func()) {
	f := &followed{socket: c.socket, visit: c.visit(s)}
	route, ignore := s.routeOf(t)
	switch who := classify(c.protocol, c.sent(), ignore); {
	case !h.lookout.watches(f.visit.From), who == undecided && route.http:
	case who == healthCheck, who == bystander:
		f.probe, c.getsOneAnswer = true, true
	default:
		h.lookout.see(h.running, f.visit)
	}
	return h.lookout.follow(f)
}

// hold returns a connection to a ready pod, or the answer to give. It returns neither if the client has gone.
func (h *Holder) hold(c *conn, s *service, t *target) (*net.TCPConn, http.Handler) {
	who, answer := undecided, unavailable(s.situation)
	held := false
	defer func() { s.leave(t, held) }()
	ctx, cancel := context.WithTimeout(t.listed, h.HoldTimeout)
	defer cancel()
	timeout, _ := ctx.Deadline()
	began, from := time.Now(), addressOf(c.RemoteAddr())
	openingEnds := began.Add(h.opening)

	for nextDial := time.Now(); ctx.Err() == nil && time.Now().Before(timeout); {
		route, ignore := s.routeOf(t)
		lookAgain := timeout
		if who == undecided {
			who = classify(c.protocol, c.sent(), ignore)
		}
		switch {
		case len(route.backends) == 0 && h.lookout.isStopping(from):
			// kube-proxy would fall back on terminating pods, if the holder were no endpoint.
			if backend, _ := dial(ctx, route.stopping, addressOf(c.LocalAddr())); backend != nil {
				return backend, nil
			}
		case len(route.backends) == 0:
		case who == undecided && route.http && time.Now().Before(openingEnds) && h.lookout.watches(from):
			// Only its request tells a visitor from a probe.
			lookAgain = earlier(lookAgain, openingEnds)
		default:
			if !time.Now().Before(nextDial) {
				backend, err := dial(ctx, route.backends, addressOf(c.LocalAddr()))
				h.noteDial(ctx, s, t, err)
				if err == nil {
					c.getsOneAnswer = route.going && route.http
					return backend, nil
				}
				nextDial = time.Now().Add(redial)
			}
			lookAgain = earlier(lookAgain, nextDial)
		}

		silenceEnds := began.Add(h.patienceWith(c, route))
		wakes := who == browser || who == visitor || !time.Now().Before(silenceEnds)
		switch {
		case who == healthCheck:
			return nil, http.HandlerFunc(answer.servePass)
		case who == bystander, wakes && h.lookout.turnsAway(from):
			return nil, answer
		case who == browser:
			s.wake(h.holding, t, browser, c.visit(s))
			h.lookout.see(h.running, c.visit(s))
			return nil, answer
		case held:
		case wakes:
			held = true
			h.traffic.send()
			s.wake(h.holding, t, visitor, c.visit(s))
			defer h.lookout.follow(&followed{socket: c.socket, visit: c.visit(s), held: true})()
		default:
			lookAgain = earlier(lookAgain, silenceEnds)
		}

		watching, stop := context.WithDeadline(route.current, lookAgain)
		stillThere := c.watch(watching, s.makeRoom)
		stop()
		if !stillThere {
			return nil, nil
		}
	}
	return nil, answer
}

// patienceWith is how long a client may leave open what it is, before it wakes the application. A
// silent one may be waiting for the server to speak first, or be a TCP probe, which soon hangs up.
func (h *Holder) patienceWith(c *conn, on route) time.Duration {
	switch {
	case !on.http || c.reader.Buffered() > 0:
		return h.silence
	case on.untold:
		return h.untoldSilence
	}
	return 2 * h.HoldTimeout
}

// visit describes the client for the event of a wake.
func (c *conn) visit(s *service) call.Visit {
	visit := call.Visit{Service: s.name, From: addressOf(c.RemoteAddr())}
	if c.protocol == protocolHTTP1 {
		agent := parseRequest(c.sent()).field("User-Agent")
		visit.Agent = strings.Map(func(r rune) rune {
			if r < ' ' || r > '~' {
				return '?'
			}
			return r
		}, agent[:min(len(agent), maxAgentBytes)])
	}
	return visit
}

// dial connects to any one of the pods. Like kube-proxy, it prefers the family of the address that the client reached.
func dial(ctx context.Context, backends []netip.AddrPort, reached netip.Addr) (_ *net.TCPConn, err error) {
	dialer := net.Dialer{Timeout: dialTimeout, Control: prepareBuffers}
	for _, backend := range dialOrder(backends, reached) {
		var socket *net.TCPConn
		if socket, err = dialer.DialTCP(ctx, "tcp", netip.AddrPort{}, backend); err == nil {
			limitBuffers(socket)
			return socket, nil
		}
	}
	return nil, err
}

func dialOrder(backends []netip.AddrPort, reached netip.Addr) []netip.AddrPort {
	var same, other []netip.AddrPort
	for _, i := range rand.Perm(len(backends)) {
		if backends[i].Addr().Is4() == reached.Is4() {
			same = append(same, backends[i])
		} else {
			other = append(other, backends[i])
		}
	}
	return slices.Concat(same, other)
}

// noteDial tells the controller when ready pods stay out of reach, as behind a NetworkPolicy.
func (h *Holder) noteDial(ctx context.Context, s *service, t *target, err error) {
	rest := h.lookout.rest()
	s.mu.Lock()
	defer s.mu.Unlock()
	patience, pause := h.relayFails, reportEvery
	if rest > 0 && s.reason == "" {
		// The application is awake, and its clients would do better without us.
		patience, pause = 0, min(rest, pause)
	}
	if err == nil {
		t.failingSince = time.Time{}
	}
	if err == nil || ctx.Err() != nil {
		return
	}
	t.failingSince = cmp.Or(t.failingSince, time.Now())
	if time.Since(t.failingSince) >= patience && time.Since(s.relayReportedAt) >= pause {
		s.relayReportedAt = time.Now()
		h.Log.Printf("Cannot relay for Service %s: %v", s.name, err)
		go func() { _, _ = s.visit(h.running, call.Visit{Service: s.name, RelayFailed: true}) }()
	}
}

func addressOf(tcp net.Addr) netip.Addr { return tcp.(*net.TCPAddr).AddrPort().Addr().Unmap() }

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}
