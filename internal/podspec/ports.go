package podspec

import (
	"cmp"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"

	"servicepods.io/servicepods/internal/state"
)

// placeholderPorts declares every target port of the Services, and says which to
// open. A closed one is declared too: without its name, the pod would be no endpoint.
//
// A target is open if any port that leads to it may carry HTTP. That port's Service
// was given the placeholder in order to answer.
func placeholderPorts(services []*state.Service) (declared []corev1.ContainerPort, open []int32) {
	isOpen := map[intstr.IntOrString]bool{}
	for _, service := range services {
		for _, port := range service.Ports {
			if port.Protocol == corev1.ProtocolTCP {
				isOpen[port.Target] = isOpen[port.Target] || !port.NotHTTP
			}
		}
	}
	// We choose a name's number, so it never shares one that is to be the other way.
	declared = containerPorts(services, func(named state.Port, at socket) bool {
		numberIsOpen, taken := isOpen[intstr.FromInt32(at.number)]
		return !taken || at.protocol != corev1.ProtocolTCP || numberIsOpen == isOpen[named.Target]
	})
	for _, port := range declared {
		if port.Protocol == corev1.ProtocolTCP && (isOpen[intstr.FromInt32(port.ContainerPort)] || isOpen[intstr.FromString(port.Name)]) {
			open = append(open, port.ContainerPort)
		}
	}
	return declared, open
}

// containerPorts declares every target port of the Services. A named target gets
// the Service port's own number, or the next that no other name has and that fits.
func containerPorts(services []*state.Service, fits func(named state.Port, at socket) bool) []corev1.ContainerPort {
	var targets []state.Port
	for _, service := range services {
		targets = append(targets, service.Ports...)
	}
	// A name stands for one protocol in a container, and only TCP is served.
	slices.SortStableFunc(targets, func(a, b state.Port) int { return cmp.Compare(notTCP(a), notTCP(b)) })

	var ports []corev1.ContainerPort
	position, names, named := map[socket]int{}, sets.New[string](), namedSockets{}
	for _, target := range targets {
		name, at := target.Target.StrVal, socket{target.Protocol, cmp.Or(target.Target.IntVal, target.Port)}
		if names.Has(name) {
			continue
		}
		if name != "" {
			var found bool
			at, found = named.claimFitting(at, func(s socket) bool { return fits(target, s) })
			if !found {
				continue
			}
			names.Insert(name)
		}
		i, declared := position[at]
		if declared {
			ports[i].Name = cmp.Or(ports[i].Name, name)
			continue
		}
		position[at] = len(ports)
		ports = append(ports, corev1.ContainerPort{Name: name, ContainerPort: at.number, Protocol: at.protocol})
	}
	return ports
}

type socket struct {
	protocol corev1.Protocol
	number   int32
}

// namedSockets leads from each socket that has a name to a later one, past others that have.
type namedSockets map[socket]socket

// claimFitting takes free sockets from this one on, until one fits or the numbers run out.
func (n namedSockets) claimFitting(from socket, fits func(socket) bool) (socket, bool) {
	for len(n) < math.MaxUint16 {
		if from = n.claim(from); fits(from) {
			return from, true
		}
	}
	return socket{}, false
}

// claim takes the first free socket from this one on.
func (n namedSockets) claim(from socket) socket {
	var passed []socket
	free := from
	for next, taken := n[free]; taken; next, taken = n[free] {
		passed, free = append(passed, free), next
	}
	// The short cut keeps a long run of taken numbers from being walked twice.
	for _, s := range append(passed, free) {
		n[s] = socket{free.protocol, free.number%math.MaxUint16 + 1}
	}
	return free
}

func notTCP(port state.Port) int {
	if port.Protocol == corev1.ProtocolTCP {
		return 0
	}
	return 1
}
