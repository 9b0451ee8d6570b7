package state

import (
	"cmp"
	"strings"
	"unique"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// NamedPort is a port's name and protocol, as in "http/TCP". A Service's named
// target leads to the container port that agrees in both.
type NamedPort string

func newNamedPort(name string, protocol corev1.Protocol) NamedPort {
	return NamedPort(name + "/" + string(cmp.Or(protocol, corev1.ProtocolTCP)))
}

// NamedTarget is for a port whose target is a name.
func (p Port) NamedTarget() NamedPort { return newNamedPort(p.Target.StrVal, p.Protocol) }

// ServingPorts returns those that a Service can name: the containers', then the sidecars'.
func ServingPorts(spec *corev1.PodSpec) []corev1.ContainerPort {
	var ports []corev1.ContainerPort
	for _, container := range spec.Containers {
		ports = append(ports, container.Ports...)
	}
	for _, container := range spec.InitContainers {
		if isSidecar(&container) {
			ports = append(ports, container.Ports...)
		}
	}
	return ports
}

func isSidecar(initContainer *corev1.Container) bool {
	return ptr.Deref(initContainer.RestartPolicy, "") == corev1.ContainerRestartPolicyAlways
}

// namedPorts joins a pod's NamedPorts with spaces, so that replicas can share them.
func namedPorts(spec *corev1.PodSpec) string {
	var names []string
	for _, port := range ServingPorts(spec) {
		if port.Name != "" {
			names = append(names, string(newNamedPort(port.Name, port.Protocol)))
		}
	}
	return strings.Join(names, " ")
}

// NamedPorts returns those that the pod declares.
func (p *Pod) NamedPorts() []NamedPort {
	if p.shared == (unique.Handle[replicaFields]{}) {
		return nil
	}
	var ports []NamedPort
	for name := range strings.FieldsSeq(p.shared.Value().namedPorts) {
		ports = append(ports, NamedPort(name))
	}
	return ports
}
