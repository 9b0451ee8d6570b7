package state

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unique"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"servicepods.io/servicepods/internal/marks"
)

// SliceController is the manager of the EndpointSlices that follow a selector.
const SliceController = "endpointslice-controller.k8s.io"

// Slice is the record of an EndpointSlice.
type Slice struct {
	Namespace string
	Name      string
	Service   string
	// External means that neither we nor one of Kubernetes' own controllers manages it.
	External bool
	// Ports is sorted by name.
	Ports     SlicePorts
	Endpoints []Endpoint
	// Join is nil unless the slice is ours.
	Join *Join
}

// Join is what only a slice of ours has, by which a holder is an endpoint of a Service.
type Join struct {
	UID             types.UID
	ResourceVersion string
	// Holder is the pod that owns the slice, and Number that pod's.
	Holder   Owner
	Number   int
	Hostname string
}

// SlicePort says at which number a slice's endpoints have the Service's port of this name.
type SlicePort struct {
	Name     string
	Number   int32
	Protocol corev1.Protocol
}

// SlicePorts are the ports of one slice.
type SlicePorts []SlicePort

// Number returns 0 if there is no port of this name.
func (all SlicePorts) Number(name string) int32 {
	if i, found := slices.BinarySearchFunc(all, name, func(p SlicePort, name string) int { return cmp.Compare(p.Name, name) }); found {
		return all[i].Number
	}
	return 0
}

// String is for people to read: "9090/TCP,http:8080/TCP".
func (all SlicePorts) String() string {
	texts := make([]string, len(all))
	for i, p := range all {
		texts[i] = strings.TrimPrefix(fmt.Sprintf("%s:%d/%s", p.Name, p.Number, p.Protocol), ":")
	}
	return strings.Join(texts, ",")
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

// NewSlice returns the record of an EndpointSlice.
func NewSlice(s *discoveryv1.EndpointSlice) *Slice {
	manager := s.Labels[discoveryv1.LabelManagedBy]
	record := &Slice{
		Namespace: s.Namespace,
		Name:      s.Name,
		Service:   s.Labels[discoveryv1.LabelServiceName],
		External:  manager != SliceController && manager != "endpointslicemirroring-controller.k8s.io" && manager != marks.SliceManager,
		Endpoints: make([]Endpoint, 0, len(s.Endpoints)),
	}
	for _, p := range s.Ports {
		record.Ports = append(record.Ports, SlicePort{ptr.Deref(p.Name, ""), ptr.Deref(p.Port, 0), ptr.Deref(p.Protocol, corev1.ProtocolTCP)})
	}
	slices.SortFunc(record.Ports, func(a, b SlicePort) int { return cmp.Compare(a.Name, b.Name) })
	if manager == marks.SliceManager {
		record.Join = &Join{UID: s.UID, ResourceVersion: s.ResourceVersion, Holder: ownerOf(s)}
		record.Join.Number, _ = marks.HolderNumber(record.Join.Holder.Name())
		if len(s.Endpoints) > 0 {
			record.Join.Hostname = ptr.Deref(s.Endpoints[0].Hostname, "")
		}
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

// HasReadyEndpoint goes by the slice alone, which may lag behind its pods.
func (s *Slice) HasReadyEndpoint() bool {
	return slices.ContainsFunc(s.Endpoints, func(e Endpoint) bool { return e.Ready })
}

// HasExternalEndpoint reports whether an External slice gives the Service an address.
func (ix *Index) HasExternalEndpoint(service string) bool {
	return slices.ContainsFunc(ix.slicesByService[service], func(s *Slice) bool { return s.External && len(s.Endpoints) > 0 })
}

// HasReadyExternalEndpoint is HasExternalEndpoint for an address that is ready.
func (ix *Index) HasReadyExternalEndpoint(service string) bool {
	return slices.ContainsFunc(ix.slicesByService[service], func(s *Slice) bool { return s.External && s.HasReadyEndpoint() })
}

// SameAs reports whether two slices of ours say the same, whatever their versions.
func (s *Slice) SameAs(other *Slice) bool {
	return s.Service == other.Service && slices.Equal(s.Ports, other.Ports) && slices.Equal(s.Endpoints, other.Endpoints) &&
		s.Join.Holder == other.Join.Holder && s.Join.Hostname == other.Join.Hostname
}

// Key implements Record.
func (s *Slice) Key() Key { return Key{KindSlice, s.Namespace, s.Name} }
