package standin

import (
	"context"
	"net/netip"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	"k8s.io/apimachinery/pkg/types"

	"servicepods.io/servicepods/internal/diagnosis"
	"servicepods.io/servicepods/internal/wake/call"
)

// service is what a holder knows of one Service. It outlasts the Service's place in
// the routes while it has connections, or recent wakes to remember.
type service struct {
	namespace, name string
	// visit is Holder.visit.
	visit func(context.Context, call.Visit) (call.Outcome, error)
	// makeRoom is received by one held client that may have gone, which then gives up its place.
	makeRoom chan struct{}
	// slots is its share of the responder's, so that its slow clients cannot delay other Services' health checks.
	slots *semaphore.Weighted
	// open counts all of its connections, and is guarded by the Holder's mutex.
	open int

	mu      sync.Mutex
	reason  diagnosis.Reason
	parts   call.Parts
	ignore  []string
	targets map[string]*target
	waking
	relayReportedAt time.Time
}

// target is a port of a Service. The service's mutex guards it.
type target struct {
	route
	// listed ends when the routes no longer have the port, or the holder stops holding.
	listed       context.Context
	unlist, tell context.CancelFunc

	// waiting counts connections that are not yet relayed or answered, and held those of them that wake.
	waiting, held int
	// askUntil is how long a browser's visit goes on asking for a wake.
	askUntil time.Time
	// failingSince is the first of the failed attempts to reach the present backends.
	failingSince time.Time
}

// route is what a connection needs to know of its target.
type route struct {
	http, untold bool
	backends     []netip.AddrPort
	stopping     []netip.AddrPort
	// going is as in call.Service.
	going bool
	// current ends with the next routes, which may say that the client is stopping, or when listed ends.
	current context.Context
}

// update takes the Service's part of the routes, which is empty if they leave it out.
func (s *service) update(holding context.Context, from call.Service) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.reason, s.parts, s.ignore = from.Reason, from.Parts, from.Ignore
	old := s.targets
	s.targets = map[string]*target{}
	for _, port := range from.Ports {
		t := old[port.Name]
		delete(old, port.Name)
		if t == nil {
			t = &target{}
			t.listed, t.unlist = context.WithCancel(holding)
		} else {
			t.tell()
		}
		t.current, t.tell = context.WithCancel(t.listed)
		s.targets[port.Name], t.http, t.untold, t.stopping, t.going = t, port.HTTP, port.Untold, port.Stopping, from.Going
		if slices.Equal(t.backends, port.Backends) {
			continue
		}
		if len(t.backends) == 0 {
			s.noteAwake()
		}
		t.backends, t.askUntil, t.failingSince = port.Backends, time.Time{}, time.Time{}
	}
	for _, t := range old {
		t.unlist()
	}
	s.askIfDue(holding, 0)
}

func (s *service) situation() situation {
	s.mu.Lock()
	defer s.mu.Unlock()
	starting := s.reason == diagnosis.Starting || s.reason == diagnosis.NotReady || s.reason == diagnosis.ScaledToZero
	return situation{
		service: types.NamespacedName{Namespace: s.namespace, Name: s.name}, reason: s.reason, parts: s.parts,
		waking: starting && time.Since(s.foundAsleepAt) < wakesLast,
	}
}

func (s *service) routeOf(t *target) (_ route, ignore []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return t.route, s.ignore
}

// enter counts a connection as waiting until it calls leave. It returns nil if there is no such port.
func (s *service) enter(port string) *target {
	s.mu.Lock()
	defer s.mu.Unlock()
	t := s.targets[port]
	if t != nil {
		t.waiting++
	}
	return t
}

func (s *service) leave(t *target, held bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	t.waiting--
	if held {
		t.held--
	}
}

func (s *service) hasPort(port string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.targets[port] != nil
}

// needsBackends reports whether a connection is waiting, or a browser's visit is still asking.
func (s *service) needsBackends() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, t := range s.targets {
		if t.waiting > 0 {
			return true
		}
	}
	return s.wantsWake()
}

// isIdle reports whether the service may be forgotten, if it has no connection.
func (s *service) isIdle() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.targets) == 0 && !s.asking && time.Since(s.scaledAt) >= wakesLast
}
