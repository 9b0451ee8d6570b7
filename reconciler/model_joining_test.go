package reconciler_test

import (
	"maps"
	"slices"
)

// The oracle's rules for the slices by which a holder joins a Service.

const ourManager = "servicepods.io"

func (s *slice) isOurs() bool { return s.owner != owner{} }

// ownerOf returns nil if the pod is gone.
func (w *world) ownerOf(s *slice) *pod {
	if p := w.pods[s.owner.name]; p != nil && p.uid == s.owner.uid {
		return p
	}
	return nil
}

func (s *service) families() []string {
	if s.dualStack {
		return []string{"IPv4", "IPv6"}
	}
	return []string{"IPv4"}
}

// members returns the pods that are the application's, and are to stay.
func (w *world) members(s *service) (all []*pod) {
	servers, declared := w.servers(s)
	for _, p := range w.pods {
		counts := !p.placeholder && !p.isHolder() && !p.terminating && p.phase != finished && matches(s.selects(), p.labels)
		switch k := w.workloads[p.owner.kind]; {
		case k == nil || k.name != p.owner.name || !k.provides(s.selects()) || len(servers) == 0:
		case slices.Contains(servers, k):
			counts = counts && k.stage != idle
		default:
			// It only shares the labels.
			counts = counts && !declared && k.kind != "Job"
		}
		if counts {
			all = append(all, p)
		}
	}
	return all
}

func (w *world) hasExternalEndpoint(v *service) bool {
	for _, s := range w.slices {
		if s.external && s.service == v.name && slices.ContainsFunc(s.endpoints, func(e endpoint) bool { return e.ready }) {
			return true
		}
	}
	return false
}

// isFenced reports whether a NetworkPolicy keeps the holder away from a Service.
func (w *world) isFenced(s *service) bool {
	if len(w.policies) == 0 {
		return false
	}
	var labels []pairs
	servers, _ := w.servers(s)
	for _, k := range servers {
		labels = append(labels, k.labels)
	}
	for _, p := range w.members(s) {
		labels = append(labels, p.labels)
	}
	if len(labels) == 0 {
		labels = append(labels, s.selects())
	}
	labels = append(labels, w.holderLabels())
	fenced := false
	for _, n := range w.policies {
		if n.selector.has(keyHolder) {
			return false
		}
		fenced = fenced || len(n.selector) == 0 || slices.ContainsFunc(labels, func(l pairs) bool { return matches(n.selector, l) })
	}
	return fenced
}

// isServable reports whether the holder may hold and relay for a Service, which may be nil.
func (w *world) isServable(s *service) bool {
	// Anyone can make such a Service, and would reach the holder's ports through it.
	backDoor := func(other *service) bool {
		return (isSet(other.annotations, keyRestricted) || other.enabled == "false") && matches(other.selects(), w.holderLabels())
	}
	return w.isHeld(s) && s.annotations[keyGlobal] != "true" && !w.yields() && !w.isFenced(s) &&
		!slices.ContainsFunc(slices.Collect(maps.Values(w.services)), backDoor)
}

// isToBeJoined reports whether a Service, which may be nil, should have the holder as an endpoint.
func (w *world) isToBeJoined(s *service) bool {
	if !w.isServable(s) || w.hasExternalEndpoint(s) {
		return false
	}
	own := w.slices[s.name]
	needsNoHolder := func(p *pod) bool {
		return s.headless || p.phase == ready && own != nil && slices.Contains(own.endpoints, endpoint{p.name, true})
	}
	return !slices.ContainsFunc(w.members(s), needsNoHolder) && slices.ContainsFunc(w.holders(w.numberFor(s)), (*pod).isInService)
}

// flawOfSlice says why a slice of ours must not be as it is. beside says whether a Service may have one beside its own endpoints.
func (w *world) flawOfSlice(s *slice, beside func(*service) bool) string {
	v, holder := w.services[s.service], w.ownerOf(s)
	switch {
	case !holder.isInService():
		return "leads to a holder that is gone, unready, terminating or retired"
	case !w.isToBeJoined(v) && !beside(v) || !slices.Contains(v.families(), s.family):
		return "is for a Service that should not have it"
	case holder.number() != w.numberFor(v):
		return "leads to the wrong holder"
	case s.address != holder.address(s.family) || s.endpoints[0].pod != holder.name:
		return "does not lead to its owner"
	case !s.endpoints[0].ready && w.isToBeJoined(v) && !slices.ContainsFunc(w.members(v), func(p *pod) bool { return p.phase == ready }):
		return "is not ready, and the Service has no ready pod"
	case v.headless && s.port != v.port, !v.headless && (s.port < 16000 || s.port > 32767):
		return "has the wrong port"
	}
	return ""
}

func (h *history) judgeJoin(s *slice) {
	w := &h.running.planned
	beside := func(v *service) bool { return h.running.mayFallAsleep && w.admitsHolder(v) }
	if flaw := w.flawOfSlice(s, beside); flaw != "" {
		h.fail(wrongSlice, "%s wrote a slice that %s", h.running.service, flaw)
	}
}

func (h *history) judgeUnjoin(s *slice) {
	w := &h.running.planned
	if v := w.services[s.service]; !h.scales || !s.isOurs() || w.isToBeJoined(v) && slices.Contains(v.families(), s.family) {
		h.fail(wrongSlice, "%s deleted a slice that had to stay", h.running.service)
	}
}

func (h *history) judgeSlicesAtRest() {
	type socket struct {
		holder string
		port   int32
	}
	users, joined := map[socket]string{}, map[string]int{}
	for _, name := range sortedKeys(h.slices) {
		s := h.slices[name]
		// With scaling off we may not write slices, and they go when their pod has.
		if !s.isOurs() || !h.scales {
			continue
		}
		v, at := h.services[s.service], socket{s.owner.name, s.port}
		switch flaw := h.flawOfSlice(s, h.isWatched); {
		case flaw != "":
			h.fail(wrongSlice, "slice %s %s", name, flaw)
		case !s.endpoints[0].ready:
			h.fail(wrongSlice, "slice %s is still not ready", name)
		case v.untrusted:
			h.fail(wrongSlice, "%s is joined for someone who may not scale", v.name)
		case users[at] != "" && users[at] != s.service:
			h.fail(wrongSlice, "%s and %s share port %d of %s", users[at], s.service, s.port, at.holder)
		case s.hostname != h.hostnameFor(v):
			h.fail(wrongSlice, "slice %s has the host name %q", name, s.hostname)
		}
		users[at] = s.service
		joined[s.service]++
	}
	for _, name := range sortedKeys(h.services) {
		if v := h.services[name]; h.isToBeJoined(v) && (joined[name] != len(v.families()) || v.backed == nil || v.backed.Reason != "Placeholder") {
			h.fail(wrongSlice, "%s should be joined; it has %d slices of ours, and the condition %v", name, joined[name], v.backed)
		} else if h.isWatched(v) && joined[name] != len(v.families()) {
			h.fail(wrongSlice, "%s should be watched, and has %d slices of ours", name, joined[name])
		}
	}
}

// hostnameFor returns the name of the one member that a headless Service stands for, or "".
func (h *history) hostnameFor(s *service) string {
	servers, _ := h.servers(s)
	k := h.workloads["StatefulSet"]
	if !s.headless || !slices.Contains(servers, k) || !k.mayBeScaled() || k.subdomain != s.name || k.replicas+h.wakesOf(s)[k.kind] != 1 {
		return ""
	}
	return k.name + "-0"
}
