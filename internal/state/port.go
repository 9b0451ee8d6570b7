package state

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// Port is a Service port, with the API server's defaults applied.
type Port struct {
	Name     string
	Protocol corev1.Protocol
	Port     int32
	Target   intstr.IntOrString
	// NotHTTP means that it plainly carries something that a placeholder cannot speak.
	NotHTTP bool
	// Untold means that it is taken for HTTP only because nothing about it says otherwise.
	Untold bool
}

func newPort(p corev1.ServicePort) Port {
	port := Port{Name: p.Name, Protocol: cmp.Or(p.Protocol, corev1.ProtocolTCP), Port: p.Port, Target: p.TargetPort}
	if port.Target.IntVal == 0 && port.Target.StrVal == "" {
		port.Target = intstr.FromInt32(p.Port)
	}
	port.NotHTTP = port.Protocol != corev1.ProtocolTCP || carriesSomethingElse(p)
	port.Untold = !port.NotHTTP && !saysHTTP(p)
	return port
}
