package standin

import (
	"net"
	"time"
)

// These keep the pod within its memory limit, the kernel's share included. They count
// connections that are held, relayed or being answered.
const (
	maxPerService = 1024
	maxInAll      = 1536
)

// claim is what the routes give a port of the holder to.
type claim struct {
	service *service
	// name is that of the Service's port.
	name   string
	linger time.Duration
}

// port is one that is claimed, or was until a moment ago. The Holder's mutex guards it.
type port struct {
	claim
	// listener is nil while the port refuses connections.
	listener *net.TCPListener
	// lingersUntil is zero while the claim stands. Until that time, clients of the
	// Service may still come, through rules and DNS answers that are out of date.
	lingersUntil time.Time
	logged       bool
}

// syncPorts opens and closes ports to match the claims. It needs the mutex held.
func (h *Holder) syncPorts() {
	if h.closed {
		return
	}
	now := time.Now()
	next := now.Add(time.Hour)
	for number, p := range h.ports {
		claim, claimed := h.claims[number]
		if claim.service == p.service {
			p.claim, p.lingersUntil = claim, time.Time{}
			continue
		}
		if p.lingersUntil.IsZero() {
			p.lingersUntil = now.Add(p.linger)
		}
		over := !now.Before(p.lingersUntil)
		// If another Service has claimed the port, a client could mean either of the two.
		if over || claimed || !p.service.hasPort(p.name) {
			p.close()
		}
		if over {
			delete(h.ports, number)
		} else {
			next = earlier(next, p.lingersUntil)
		}
	}
	for number, claim := range h.claims {
		if h.ports[number] == nil {
			h.ports[number] = &port{claim: claim}
		}
		if p := h.ports[number]; p.listener == nil && p.lingersUntil.IsZero() && !h.open(number, p) {
			next = earlier(next, now.Add(h.rebind))
		}
	}
	h.portTimer.Reset(next.Sub(now))
}

func (h *Holder) open(number uint16, p *port) (opened bool) {
	listener, err := listen(h.Host, number, prepareBuffers)
	if err != nil {
		if !p.logged {
			h.Log.Printf("Cannot listen for Service %s, and will keep trying: %v", p.service.name, err)
		}
		p.logged = true
		return false
	}
	p.listener = listener
	h.clients.Go(func() { accept(listener, func(socket *net.TCPConn) { h.take(socket, p) }) })
	return true
}

func (p *port) close() {
	if p.listener != nil {
		_ = p.listener.Close()
		p.listener = nil
	}
}

// take serves a connection, or resets it if there is no room.
func (h *Holder) take(socket *net.TCPConn, p *port) {
	s, t := h.admit(p)
	if t == nil {
		reset(socket)
		return
	}
	h.clients.Go(func() {
		limitBuffers(socket)
		h.serve(newConn(socket), s, t)
		h.mu.Lock()
		defer h.mu.Unlock()
		s.open--
		if h.connections--; h.connections == 0 {
			h.emptied.send()
		}
	})
}

func (h *Holder) admit(p *port) (*service, *target) {
	h.mu.Lock()
	defer h.mu.Unlock()
	s := p.service
	if s.open >= maxPerService || h.connections >= maxInAll {
		select {
		case s.makeRoom <- struct{}{}: // That client is on its way out.
		default:
			return nil, nil
		}
	}
	t := s.enter(p.name)
	if t != nil {
		s.open++
		h.connections++
	}
	return s, t
}

// closePorts is for good. It also fails the readiness probe, so that kube-proxy does
// not fall back on a pod that only finishes its connections. It needs the mutex held.
func (h *Holder) closePorts() {
	h.closed = true
	h.portTimer.Stop()
	_ = h.readiness.Close()
	for _, p := range h.ports {
		p.close()
	}
}
