package standin

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/semaphore"

	"servicepods.io/servicepods/internal/wake/call"
)

// followRoutes polls until ctx ends. While the polls fail, the last routes stay in force.
func (h *Holder) followRoutes(ctx context.Context) {
	var known string
	for failures := 0; ; {
		routes, err := h.controller.poll(ctx, call.Poll{Known: known, Services: h.servicesInUse()})
		switch {
		case ctx.Err() != nil:
			return
		case err != nil:
			if failures++; failures == 1 {
				h.Log.Printf("Cannot get the routes from the controller: %v", err)
			}
			known = "" // The next answer is to come at once, since readiness depends on it.
			sleep(ctx, backOff(failures))
			continue
		case failures > 0:
			h.Log.Print("The controller answers again")
		}
		known, failures = routes.Version, 0
		h.apply(routes)
	}
}

func (h *Holder) servicesInUse() (names []string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, p := range h.ports {
		if p.listener != nil {
			names = append(names, p.service.name)
		}
	}
	for name, s := range h.services {
		if s.needsBackends() {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (h *Holder) apply(routes call.Routes) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.lookout.update(routes)
	listed := map[*service]call.Service{}
	h.claims = map[uint16]claim{}
	for _, from := range routes.Services {
		s, linger := h.serviceNamed(from.Name), h.linger
		if from.Headless {
			linger = h.headlessLinger
		}
		listed[s] = from
		for _, port := range from.Ports {
			if port.Listen != 0 {
				h.claims[port.Listen] = claim{service: s, name: port.Name, linger: linger}
			}
		}
	}
	for _, s := range h.services {
		s.update(h.holding, listed[s])
	}
	h.syncPorts()

	inUse := map[*service]bool{}
	for _, p := range h.ports {
		inUse[p.service] = true
	}
	for name, s := range h.services {
		if !inUse[s] && s.open == 0 && s.isIdle() {
			delete(h.services, name)
		}
	}

	if routes.Retired && !h.retired {
		h.retired = true
		h.Log.Print("Another holder has taken over. This one exits when it has no connection left")
		go h.retire(h.longestLinger())
	}
	h.markApplied()
}

func (h *Holder) serviceNamed(name string) *service {
	if h.services[name] == nil {
		h.services[name] = &service{
			namespace: h.Namespace, name: name, visit: h.visit, makeRoom: make(chan struct{}), slots: semaphore.NewWeighted(maxAnswering * 3 / 4),
		}
	}
	return h.services[name]
}

func (h *Holder) visit(ctx context.Context, visit call.Visit) (call.Outcome, error) {
	outcome, err := h.controller.visit(ctx, visit)
	if err != nil && ctx.Err() == nil {
		h.visitLog.Do(func() { h.Log.Printf("Cannot call the controller about Service %s: %v", visit.Service, err) })
	}
	return outcome, err
}

func (h *Holder) longestLinger() time.Duration {
	longest := h.linger
	for _, p := range h.ports {
		longest = max(longest, p.linger)
	}
	return longest
}
