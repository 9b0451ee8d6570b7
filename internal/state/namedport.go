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

// namedPorts joins a pod's NamedPorts with spaces, so that replicas can share them.
// Like Kubernetes, it looks in the containers and the sidecars.
func namedPorts(spec *corev1.PodSpec) string {
	var names []string
	add := func(ports []corev1.ContainerPort) {
		for _, port := range ports {
			if port.Name != "" {
				names = append(names, string(newNamedPort(port.Name, port.Protocol)))
			}
		}
	}
	for _, container := range spec.Containers {
		add(container.Ports)
	}
	for _, container := range spec.InitContainers {
		if ptr.Deref(container.RestartPolicy, "") == corev1.ContainerRestartPolicyAlways {
			add(container.Ports)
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
