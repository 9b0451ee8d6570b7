package plan

import (
	"cmp"
	"iter"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/podspec"
	"servicepods.io/servicepods/internal/state"
)

// Under OnDemand a Service gets no pod of its own. The namespace's holder joins it while it
// has no ready endpoint, holds its connections, and asks the controller to wake its workloads.

// wantsHolder reports whether a Service's policy asks for the holder in place of a placeholder.
// A connection through a restricted Service would wake the workload, so that has none.
func (p *Planner) wantsHolder(ix *state.Index, service *state.Service) bool {
	return p.policies(ix, service).Creation == marks.OnDemand && !service.Marks.Restricted && service.Source.Kind() == marks.Placeholder
}

// isHeld reports whether a Service is one that its namespace has a holder for. It takes nil.
func (p *Planner) isHeld(ix *state.Index, service *state.Service) bool {
	return p.Settings.Workloads.Scale && service != nil && isLiving(service) && service.Selector != "" &&
		!namespaceOf(ix).Terminating && p.wantsHolder(ix, service) && p.leftOut(ix, service) == Why{}
}

// Held is a Service that has a holder, with its application. It lasts as long as the view of the Index.
type Held struct {
	Service *state.Service
	// Ports are its TCP ports. The holder has no others.
	Ports []state.Port

	ix *state.Index
	// servers are the workloads that can serve one of its ports, by name. If any declares
	// one, declared is true, and the rest are taken to share only its labels, as a worker does.
	servers  []*state.Workload
	declared bool
}

// Held is false unless the holder may hold and relay for the named Service.
func (p *Planner) Held(ix *state.Index, name string) (Held, bool) {
	service := ix.Service(name)
	if !p.isHeld(ix, service) {
		return Held{}, false
	}
	h := newHeld(ix, service)
	// Without a RoleBinding its slices cannot be taken away, so the holder has to go on relaying.
	why := p.obstacle(h)
	return h, why == Why{} || why == p.unbound(ix, WakeBlocked)
}

func newHeld(ix *state.Index, service *state.Service) Held {
	h := Held{Service: service, ix: ix}
	h.Ports = slices.DeleteFunc(slices.Clone(service.Ports), func(p state.Port) bool { return p.Protocol != corev1.ProtocolTCP })
	h.servers = slices.DeleteFunc(slices.SortedFunc(ix.Workloads(service.Selector), state.CompareWorkloads), func(w *state.Workload) bool {
		return w.IsGenerated() || !w.IsScalable()
	})
	lacksPort := func(w *state.Workload) bool { return !h.isServedBy(w.Ports) }
	if declaring := slices.DeleteFunc(slices.Clone(h.servers), lacksPort); len(declaring) > 0 {
		h.servers, h.declared = declaring, true
	}
	return h
}

func (h Held) isServedBy(declared state.DeclaredPorts) bool {
	return slices.ContainsFunc(h.Service.Ports, declared.Table().Has)
}

// obstacle says why the holder must keep away from a Service, or nothing.
func (p *Planner) obstacle(h Held) Why {
	switch {
	case h.Service.Global:
		return remoteBackends
	case len(h.Ports) == 0:
		return Why{WakeBlocked, "only TCP is held, and the Service has no TCP port"}
	}
	for _, port := range h.Ports {
		if number := h.targetNumber(port); h.Service.Headless && (number == 0 || number == podspec.HolderReadinessPort) {
			return Why{WakeBlocked, "a headless Service needs its target port on the holder, and " + port.Target.String() + " is not declared or is the holder's own"}
		}
	}
	return cmp.Or(p.namespaceObstacle(h.ix), p.policyObstacle(h), p.unbound(h.ix, WakeBlocked))
}

// namespaceObstacle says why the holder must keep away from every Service, or nothing.
func (p *Planner) namespaceObstacle(ix *state.Index) Why {
	// Anyone can make such a Service, and would then reach the holder's ports through it.
	anyones := func(s *state.Service) bool { return s.Marks.Restricted || s.Choices.OptedOut }
	if s := ix.FirstServiceSelecting(podspec.HolderLabels(p.Settings.PlaceholderOverrides), anyones); s != nil {
		return Why{WakeBlocked, "Service " + s.Name + " selects the holder, and is restricted or has opted out"}
	}
	return p.reasonToYield(ix)
}

// targetNumber is 0 for a name that no workload declares.
func (h Held) targetNumber(port state.Port) int32 {
	number := port.Target.IntVal
	for i := 0; number == 0 && i < len(h.servers); i++ {
		number = h.servers[i].Ports.Table().Number(port)
	}
	return number
}

// counts reports whether a pod that the Service selects is the application's, and is to stay.
func (h Held) counts(pod *state.Pod) bool {
	switch w := h.ix.WorkloadOf(pod); {
	case pod.Placeholder, pod.Terminating, pod.Finished:
		return false
	case w == nil || len(h.servers) == 0 || !w.Provides(h.Service.Selector):
		// A change to a workload that the Service does not select brings no new plan.
		return true
	case slices.Contains(h.servers, w):
		return w.WantsPods
	default:
		return h.isServedBy(pod.Ports()) || !h.declared && w.Kind != state.KindJob && w.Kind != state.KindCronJob
	}
}

func (h Held) hasPod(test func(*state.Pod) bool) bool {
	for pod := range h.ix.RealPods(h.Service.Selector) {
		if test(pod) && h.counts(pod) {
			return true
		}
	}
	return false
}

// readyEndpoints yields the application's, each with its slice. Slices lag behind pods and
// selectors, and publishNotReadyAddresses calls every endpoint ready, so the pod has to agree.
func (h Held) readyEndpoints() iter.Seq2[*state.Slice, state.Endpoint] {
	return h.endpoints(func(e state.Endpoint, pod *state.Pod) bool { return e.Ready && pod.Ready && h.counts(pod) })
}

func (h Held) endpoints(wanted func(state.Endpoint, *state.Pod) bool) iter.Seq2[*state.Slice, state.Endpoint] {
	return func(yield func(*state.Slice, state.Endpoint) bool) {
		for slice := range h.ix.Slices(h.Service.Name) {
			if slice.External || slice.Join != nil || len(slice.Ports) == 0 {
				continue
			}
			for _, e := range slice.Endpoints {
				pod := h.ix.Pod(e.Pod)
				if pod != nil && h.Service.Selector.Selects(pod.Labels) && wanted(e, pod) && !yield(slice, e) {
					return
				}
			}
		}
	}
}

// mostBackends keeps a large application from filling each answer to a holder.
const mostBackends = 8

// Backends returns, in order, where the holder may relay a port's connections.
func (h Held) Backends(port state.Port) []netip.AddrPort {
	return addressesOn(port, h.readyEndpoints())
}

// StoppingBackends is Backends for the pods at these addresses, which are no longer ready.
func (h Held) StoppingBackends(port state.Port, stopping []netip.Addr) []netip.AddrPort {
	return addressesOn(port, h.endpoints(func(e state.Endpoint, _ *state.Pod) bool {
		address, _ := netip.ParseAddr(e.Address) // A bad one is zero.
		return slices.Contains(stopping, address)
	}))
}

func addressesOn(port state.Port, endpoints iter.Seq2[*state.Slice, state.Endpoint]) []netip.AddrPort {
	var all []netip.AddrPort
	for slice, e := range endpoints {
		if address, err := netip.ParseAddr(e.Address); err == nil && slice.Ports.Number(port.Name) != 0 {
			all = append(all, netip.AddrPortFrom(address, uint16(slice.Ports.Number(port.Name))))
		}
	}
	slices.SortFunc(all, netip.AddrPort.Compare)
	all = slices.Compact(all)
	return all[:min(len(all), mostBackends)]
}

// WakeIgnore returns the requests that wake nothing.
func (h Held) WakeIgnore() []string {
	if own := h.Service.Choices.WakeIgnore; own != nil {
		return own
	}
	return namespaceOf(h.ix).Choices.WakeIgnore
}

// Wake is a workload to scale up, and the count that it comes back with.
type Wake struct {
	Workload *state.Workload
	Replicas int32
}

// Wakes returns what a visit scales up.
func (h Held) Wakes() []Wake {
	var all []Wake
	for _, w := range h.servers {
		if s := w.Scale; h.whyNotWoken(w) == "" && s.Replicas == 0 {
			all = append(all, Wake{w, cmp.Or(s.WakeReplicas, ptr.Deref(w.Sleeper.Asleep, marks.Sleep{}).Replicas, h.ix.ZeroedFrom(w), s.Former, s.LastReplicas, 1)})
		}
	}
	return all
}

// whyNotWoken is empty for a workload that we may scale up.
func (h Held) whyNotWoken(w *state.Workload) string {
	switch {
	case w.Scale == nil:
		return w.String() + " is not a Deployment or a StatefulSet, has a controller, or is being deleted"
	case !h.Service.Selector.Selects(w.Scale.Template):
		return "the selector is for one member of " + w.String()
	}
	return ""
}

// rememberCounts stores the count from which someone has scaled a workload to zero, so that
// a restart does not lose it. That is one write for a sleep at most, whatever an autoscaler does.
func (h Held) rememberCounts() Actions {
	var all Actions
	for _, w := range h.servers {
		if seen := h.ix.ZeroedFrom(w); seen > 0 && !w.IsScaledDown() && !w.IsAsleep() && seen != max(w.Scale.LastReplicas, 1) {
			all = append(all, Action{Verb: RememberReplicas, Why: Why{ScaledByOthers, "scaled to zero by someone else"}, Target: Target{Workload: w}, Replicas: seen})
		}
	}
	return all
}
