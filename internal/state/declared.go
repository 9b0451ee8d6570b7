package state

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
)

// DeclaredPorts are the ports of a pod's containers and then of its sidecars, as in
// "http:8080/TCP :53/UDP". They are one string so that replicas can share them.
type DeclaredPorts string

func declaredPorts(spec *corev1.PodSpec) DeclaredPorts {
	var text []byte
	add := func(c *corev1.Container) {
		for _, port := range c.Ports {
			text = strconv.AppendInt(append(append(text, port.Name...), ':'), int64(port.ContainerPort), 10)
			text = append(append(append(text, '/'), cmp.Or(port.Protocol, corev1.ProtocolTCP)...), ' ')
		}
	}
	for i := range spec.Containers {
		add(&spec.Containers[i])
	}
	for i := range spec.InitContainers {
		if isSidecar(&spec.InitContainers[i]) {
			add(&spec.InitContainers[i])
		}
	}
	return DeclaredPorts(text)
}

// proxies are the containers that meshes and their like add to a pod, some of them in first place.
var proxies = []string{"istio-proxy", "linkerd-proxy", "kuma-sidecar", "consul-dataplane", "daprd"}

// listsPorts reports whether the application's own container, taken to be the first, declares
// a port. If only an exporter or a proxy does, that says nothing of where the application listens.
func listsPorts(spec *corev1.PodSpec) bool {
	for i := range spec.Containers {
		if c := &spec.Containers[i]; !slices.Contains(proxies, c.Name) {
			return len(c.Ports) > 0
		}
	}
	return false
}

// hasProbe reports whether anything keeps a pod from being ready as soon as it runs.
func hasProbe(spec *corev1.PodSpec) bool {
	probed := func(c corev1.Container) bool { return c.ReadinessProbe != nil || c.StartupProbe != nil }
	return slices.ContainsFunc(spec.Containers, probed) || slices.ContainsFunc(spec.InitContainers, probed)
}

// Numbers returns the ports without their names, as in "80" and "53/UDP".
func (d DeclaredPorts) Numbers() (all []string) {
	for entry := range strings.FieldsSeq(string(d)) {
		_, number, _ := strings.Cut(entry, ":")
		all = append(all, strings.TrimSuffix(number, "/"+string(corev1.ProtocolTCP)))
	}
	return all
}

func isSidecar(initContainer *corev1.Container) bool {
	return ptr.Deref(initContainer.RestartPolicy, "") == corev1.ContainerRestartPolicyAlways
}

// PortTable gives the number of each declared port, by its name and by its number.
type PortTable map[portKey]int32

type portKey struct {
	target   intstr.IntOrString
	protocol corev1.Protocol
}

// Table is for looking up ports, of which a pod may have thousands.
func (d DeclaredPorts) Table() PortTable {
	table := PortTable{}
	// As in Kubernetes, the first port that has a name decides its number.
	for _, entry := range slices.Backward(strings.Fields(string(d))) {
		name, rest, _ := strings.Cut(entry, ":")
		digits, protocol, _ := strings.Cut(rest, "/")
		parsed, _ := strconv.ParseInt(digits, 10, 32) // declaredPorts wrote it.
		number := int32(parsed)
		table[portKey{intstr.FromInt32(number), corev1.Protocol(protocol)}] = number
		table[portKey{intstr.FromString(name), corev1.Protocol(protocol)}] = number
	}
	return table
}

// Has reports whether the target of a Service's port is declared.
func (t PortTable) Has(port Port) bool {
	_, declared := t[portKey{port.Target, port.Protocol}]
	return declared
}

// Number returns the number that a Service's port leads to, or 0 for a name that is not declared.
func (t PortTable) Number(port Port) int32 {
	return cmp.Or(port.Target.IntVal, t[portKey{port.Target, port.Protocol}])
}
