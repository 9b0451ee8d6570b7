package podspec

import (
	"cmp"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"servicepods.io/servicepods/internal/state"
)

// containerPorts declares every target port of the Services. A named target
// gets the Service port's own number, or the next that no other name has.
func containerPorts(services []*state.Service) []corev1.ContainerPort {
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
		// With more names than there are numbers, the search for a free one would not end.
		if names.Has(name) || name != "" && names.Len() == math.MaxUint16 {
			continue
		}
		if name != "" {
			at = named.claim(at)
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
