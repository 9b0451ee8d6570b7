package plan

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/state"
)

// Holding is how a Service stands with its namespace's holder.
type Holding struct {
	// Wanted means that the Service has no endpoint but for the holder, and Joined that the holder is one.
	Wanted, Joined bool
	// Obstacle says why it must keep away, even when the application sleeps.
	Obstacle Why

	held Held
	// number is that of the Service's holder, if it is Wanted.
	number int
}

// Applies reports whether the namespace's holder is to stand in for the Service.
func (h Holding) Applies() bool { return h.held.Service != nil }

var (
	holderStandsIn = Why{NotNeeded, "the namespace's holder stands in for it"}
	byHolder       = Backing{true, Why{Placeholder, "the namespace's holder answers"}}
	holderLeaves   = Why{NotNeeded, "the holder is not to be an endpoint"}
)

// hold adds the actions for a Service that isHeld, and says why it has no ready endpoint, if it has none.
func (p *Planner) hold(ix *state.Index, plan *Plan) (lack Why) {
	h := newHeld(ix, plan.Service)
	plan.add(h.rememberCounts()...)
	holding := &plan.Holding
	*holding = Holding{held: h, Obstacle: p.obstacle(h)}
	lack = cmp.Or(holding.Obstacle, h.reasonToStayOut())
	ports := h.Ports
	if holding.Wanted = lack == (Why{}); !holding.Wanted {
		ports = h.portsBeside(h.phase(plan.at.Holders))
	}
	switch {
	case holding.Obstacle != Why{} || len(ports) == 0:
		plan.add(unjoin(ix, plan.Service.Name, nil)...)
		return lack
	case !holding.Wanted && plan.at.Holders.Phase == unknownPhase:
		return lack
	}

	if plan.Service.Headless {
		holding.number = p.holderNumbers(ix)[plan.Service.Name]
	}
	var wanted []*discoveryv1.EndpointSlice
	if holder := holderInUse(ix, holding.number); holder != nil {
		wanted = h.slicesTo(holder, ports)
	}
	plan.add(unjoin(ix, plan.Service.Name, wanted)...)
	for _, slice := range wanted {
		stored, _ := ix.Get(state.Key{Kind: state.KindSlice, Name: slice.Name}).(*state.Slice)
		if !holding.Wanted && !plan.holderListens(slice, stored) {
			slice.Endpoints[0].Conditions.Ready, slice.Endpoints[0].Conditions.Serving = new(false), new(false)
		}
		join := Action{Verb: Join, Why: holderStandsIn, NewSlice: slice}
		if stored != nil && stored.Join != nil {
			// One that is being moved to another holder answers meanwhile.
			join.Slice, holding.Joined = stored, holding.Joined || leadsToHolder(ix, stored)
		} else {
			join.MissingSince, join.NameTaken = plan.since(sliceMissing, slice.Name), stored != nil
		}
		if join.Slice == nil || !stored.SameAs(state.NewSlice(slice)) {
			plan.add(join)
		}
	}
	if holder := startingHolder(ix, holding.number); holding.Wanted && holder != nil && holder.Trouble() != "" {
		return Why{PodFailing, "pod " + holder.Name + " is not running: " + holder.Trouble()}
	}
	return cmp.Or(lack, Why{PodStarting, "the namespace's holder is on its way"})
}

// headStart is how long a slice names a port before the proxies may use it.
const headStart = time.Second

// holderListens reports whether the holder has had time to open a slice's ports. It learns of them
// from the slice, as the proxies do, and beside an application that is awake it must not lose that race.
func (p *Plan) holderListens(wanted *discoveryv1.EndpointSlice, stored *state.Slice) bool {
	if stored == nil || stored.Join == nil || slices.ContainsFunc(wanted.Ports, func(port discoveryv1.EndpointPort) bool { return stored.Ports.Number(*port.Name) != *port.Port }) {
		return false
	}
	return stored.HasReadyEndpoint() || p.hasHeld(portsAnnounced, wanted.Name+" "+stored.Ports.String(), headStart)
}

// leadsToHolder reports whether a slice of ours takes traffic to a holder that is ready.
func leadsToHolder(ix *state.Index, slice *state.Slice) bool {
	return slice.HasReadyEndpoint() && isUp(ix.Pod(slice.Join.Holder.Name()))
}

func isUp(pod *state.Pod) bool { return pod != nil && pod.Ready }

// reasonToStayOut says why the Service has no need of the holder just now, or nothing.
func (h Held) reasonToStayOut() Why {
	for range h.readyEndpoints() {
		return otherPods
	}
	isJoined := len(holderSlices(h.ix, h.Service.Name)) > 0
	switch {
	case h.ix.HasReadyExternalEndpoint(h.Service.Name):
		return otherAddresses
	case h.Service.Headless && h.hasPod(func(*state.Pod) bool { return true }):
		// Its clients take each address for a peer, and do not go back to DNS when one is wrong.
		return otherPods
	case !isJoined && h.hasPod(isUp):
		// In a rollout, the watch of pods can show the old pod going before that of slices shows the new one.
		return otherPods
	}
	return Why{}
}

// holderSlices returns the slices of ours that a Service has, by name.
func holderSlices(ix *state.Index, service string) []*state.Slice {
	var ours []*state.Slice
	for slice := range ix.Slices(service) {
		if slice.Join != nil {
			ours = append(ours, slice)
		}
	}
	slices.SortFunc(ours, func(a, b *state.Slice) int { return cmp.Compare(a.Name, b.Name) })
	return ours
}

// unjoinAll is for a Service that has no holder, or is gone. With scaling off we have no right
// to write slices, and they go with the holder.
func (p *Planner) unjoinAll(ix *state.Index, service string) Actions {
	if !p.Settings.Workloads.Scale {
		return nil
	}
	return unjoin(ix, service, nil)
}

// unjoin deletes a Service's slices of ours, but for those that are wanted.
func unjoin(ix *state.Index, service string, wanted []*discoveryv1.EndpointSlice) Actions {
	var all Actions
	for _, slice := range holderSlices(ix, service) {
		if !slices.ContainsFunc(wanted, func(w *discoveryv1.EndpointSlice) bool { return w.Name == slice.Name }) {
			all = append(all, Action{Verb: Unjoin, Why: holderLeaves, For: service, Slice: slice})
		}
	}
	return all
}

// slicesTo returns a slice for each IP family that the Service and the holder both have.
func (h Held) slicesTo(holder *state.Pod, joined []state.Port) []*discoveryv1.EndpointSlice {
	service, ports := h.Service, h.holderPorts(joined)
	var all []*discoveryv1.EndpointSlice
	for _, address := range holder.IPs.Addresses() {
		if address.Is4() && service.IPv4 || address.Is6() && service.IPv6 {
			all = append(all, h.sliceTo(holder, address, ports))
		}
	}
	return all
}

func (h Held) sliceTo(holder *state.Pod, address netip.Addr, ports []discoveryv1.EndpointPort) *discoveryv1.EndpointSlice {
	service, family := h.Service, discoveryv1.AddressTypeIPv4
	if address.Is6() {
		family = discoveryv1.AddressTypeIPv6
	}
	slice := &discoveryv1.EndpointSlice{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: service.Namespace, Name: service.Name + "-holder-" + strings.ToLower(string(family)),
			Labels: map[string]string{discoveryv1.LabelServiceName: service.Name, discoveryv1.LabelManagedBy: marks.SliceManager},
			// The garbage collector then takes it with the holder, even while we are down.
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: string(state.KindPod), Name: holder.Name, UID: holder.UID, Controller: new(true)}},
		},
		AddressType: family, Ports: ports,
		Endpoints: []discoveryv1.Endpoint{{
			Addresses:  []string{address.String()},
			Conditions: discoveryv1.EndpointConditions{Ready: new(true), Serving: new(true), Terminating: new(false)},
			NodeName:   &holder.Holder().Node,
			TargetRef:  &corev1.ObjectReference{Kind: string(state.KindPod), Namespace: holder.Namespace, Name: holder.Name, UID: holder.UID},
		}},
	}
	if service.Headless {
		slice.Labels[corev1.IsHeadlessService] = ""
	}
	if members := h.namedMembers(); len(members) == 1 && members[0].Replicas == 1 {
		set := members[0].Workload
		slice.Endpoints[0].Hostname = new(fmt.Sprintf("%s-%d", set.Name, set.Scale.FirstOrdinal))
	}
	return slice
}

// namedMembers returns the StatefulSets whose members have names in DNS under the Service's,
// each with the count that it has or would wake to.
func (h Held) namedMembers() []Wake {
	all := h.Wakes()
	for _, w := range h.servers {
		if w.Scale != nil && w.WantsPods {
			all = append(all, Wake{w, w.Scale.Replicas})
		}
	}
	return slices.DeleteFunc(all, func(w Wake) bool { return !h.Service.Headless || w.Workload.Scale.Subdomain != h.Service.Name })
}

// An ordinary Service's ports get numbers above those of meshes' sidecars, and below those
// that Linux gives to outgoing connections.
const firstHolderPort, lastHolderPort = 16000, 32767

// holderPorts gives each port its number on the holder. DNS cannot change a port, so a headless
// Service has its target. Any other keeps the number in its slice, or draws one from its UID,
// so that one which a Service has just left is seldom another's next. Should two draw the same
// at once, each sees the other's slice and draws again.
//
// The draw comes out differently after a visit, and beside other pods, since an ingress keeps the
// connections that it has made to a number. Over those it would otherwise send a monitor's requests,
// which would count as visits, and go on reaching a pod that the next sleep stops.
func (h Held) holderPorts(joined []state.Port) []discoveryv1.EndpointPort {
	var stored state.SlicePorts
	if ours := holderSlices(h.ix, h.Service.Name); len(ours) > 0 {
		stored = ours[0].Ports
	}
	taken := sets.New[int32]()
	isFree := func(number int32) bool {
		return number >= firstHolderPort && number <= lastHolderPort && !taken.Has(number) && !SharesHolderPort(h.ix, h.Service.Name, 0, number)
	}
	var ports []discoveryv1.EndpointPort
	for _, port := range joined {
		number := stored.Number(port.Name)
		if h.Service.Headless {
			number = h.targetNumber(port)
		}
		// With no free number left, the port shares one, and the holder opens it for neither.
		const mostDraws = 100
		for draw := 0; !h.Service.Headless && !isFree(number) && draw < mostDraws; draw++ {
			// With a weak hash, two that have drawn the same are likely to do so again.
			digest := sha256.Sum256(fmt.Appendln(nil, draw, h.Service.UID, port.Name, lastVisit(h.ix).Time, h.Backends(port)))
			number = firstHolderPort + int32(binary.BigEndian.Uint32(digest[:])%(lastHolderPort-firstHolderPort+1))
		}
		taken.Insert(number)
		ports = append(ports, discoveryv1.EndpointPort{Name: &port.Name, Protocol: &port.Protocol, Port: &number})
	}
	return ports
}

// SharesHolderPort reports whether another Service's slice leads to this port of a holder.
func SharesHolderPort(ix *state.Index, service string, holder int, port int32) bool {
	return slices.ContainsFunc(ix.SlicesAtHolderPort(holder, port), func(s *state.Slice) bool { return s.Service != service })
}

// holderNumbers gives each headless Service the first holder on which no older one has any of
// its ports. It counts those that are awake too, so that a wake or a sleep moves none.
func (p *Planner) holderNumbers(ix *state.Index) map[string]int {
	numbers := map[string]int{}
	var taken []sets.Set[int32]
	for _, service := range ix.HeadlessServices() {
		if !p.isHeld(ix, service) {
			continue
		}
		h := newHeld(ix, service)
		var ports []int32
		for _, port := range h.Ports {
			if number := h.targetNumber(port); number != 0 {
				ports = append(ports, number)
			}
		}
		number := slices.IndexFunc(taken, func(others sets.Set[int32]) bool { return !others.HasAny(ports...) })
		if number < 0 {
			number, taken = len(taken), append(taken, sets.New[int32]())
		}
		taken[number].Insert(ports...)
		numbers[service.Name] = number
	}
	return numbers
}
