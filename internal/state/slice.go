package state

import (
	"fmt"
	"slices"
	"strings"
	"unique"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/utils/ptr"
)

// SliceController is the manager of the EndpointSlices that follow a selector.
const SliceController = "endpointslice-controller.k8s.io"

// Slice is the record of an EndpointSlice.
type Slice struct {
	Namespace string
	Name      string
	Service   string
	// External means that none of Kubernetes' own controllers manages it.
	External bool
	// Ports is for people to read: "http:8080/TCP,9090/TCP".
	Ports     string
	Endpoints []Endpoint
}

// Endpoint is one address of a Service.
type Endpoint struct {
	Address string
	// Pod is empty where the slice does not give one.
	Pod   string
	Ready bool
	// node is one copy for all the endpoints on it.
	node unique.Handle[string]
}

// Node returns the name of the endpoint's node, or "" if the slice gives none.
func (e Endpoint) Node() string {
	if e.node == (unique.Handle[string]{}) {
		return ""
	}
	return e.node.Value()
}

func newSlice(s *discoveryv1.EndpointSlice) *Slice {
	manager := s.Labels[discoveryv1.LabelManagedBy]
	record := &Slice{
		Namespace: s.Namespace,
		Name:      s.Name,
		Service:   s.Labels[discoveryv1.LabelServiceName],
		External:  manager != SliceController && manager != "endpointslicemirroring-controller.k8s.io",
		Ports:     describePorts(s.Ports),
		Endpoints: make([]Endpoint, 0, len(s.Endpoints)),
	}
	for _, e := range s.Endpoints {
		if len(e.Addresses) == 0 {
			continue
		}
		// The API gives no meaning to addresses after the first, and has
		// consumers read an unknown readiness as ready.
		endpoint := Endpoint{Address: e.Addresses[0], Ready: ptr.Deref(e.Conditions.Ready, true)}
		if e.NodeName != nil {
			endpoint.node = unique.Make(*e.NodeName)
		}
		if e.TargetRef != nil && e.TargetRef.Kind == string(KindPod) {
			endpoint.Pod = e.TargetRef.Name
		}
		record.Endpoints = append(record.Endpoints, endpoint)
	}
	return record
}

func describePorts(ports []discoveryv1.EndpointPort) string {
	texts := make([]string, len(ports))
	for i, p := range ports {
		texts[i] = fmt.Sprintf("%d/%s", ptr.Deref(p.Port, 0), ptr.Deref(p.Protocol, corev1.ProtocolTCP))
		if name := ptr.Deref(p.Name, ""); name != "" {
			texts[i] = name + ":" + texts[i]
		}
	}
	slices.Sort(texts)
	return strings.Join(texts, ",")
}

// Key implements Record.
func (s *Slice) Key() Key { return Key{KindSlice, s.Namespace, s.Name} }
