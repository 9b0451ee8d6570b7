package status

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"

	networkingv1 "k8s.io/api/networking/v1"

	"servicepods.io/servicepods/internal/cli/output"
	"servicepods.io/servicepods/internal/cli/snapshot"
	"servicepods.io/servicepods/internal/printable"
	"servicepods.io/servicepods/internal/state"
)

// IngressFault is a backend of an Ingress that leads nowhere.
type IngressFault struct {
	Namespace string      `json:"namespace"`
	Name      string      `json:"name"`
	Reason    MissingPart `json:"reason"`
	Service   string      `json:"service"`
	// Port is a name or a number, as the Ingress has it.
	Port    string `json:"port"`
	Message string `json:"message"`
}

// MissingPart says what a backend names in vain.
type MissingPart string

// The missing parts.
const (
	MissingService MissingPart = "MissingService"
	MissingPort    MissingPart = "MissingPort"
)

// actionPort is the port by which AWS's load balancer controller is told that a
// backend's name is that of an annotation, and not of a Service.
const actionPort = "use-annotation"

// listedPorts bounds the ports that a message offers.
const listedPorts = 8

func readIngressFaults(ctx context.Context, reader *snapshot.Reader, scope snapshot.Scope, services map[state.Key]*state.Service, inScope func(state.Key) bool) (all []IngressFault) {
	ingresses := reader.Clientset.NetworkingV1().Ingresses(scope.Namespace)
	each(ctx, reader, "Ingresses", scope.Namespace, "", ingresses.List, func(ingress *networkingv1.Ingress) {
		all = append(all, ingressFaults(ingress, services, inScope)...)
	})
	return all
}

// ingressFaults has one for each backend, however many paths lead to it.
func ingressFaults(ingress *networkingv1.Ingress, services map[state.Key]*state.Service, inScope func(state.Key) bool) (all []IngressFault) {
	seen := map[networkingv1.IngressServiceBackend]bool{}
	check := func(route string, backend *networkingv1.IngressServiceBackend) {
		if backend == nil || seen[*backend] || backend.Port.Name == actionPort {
			return
		}
		seen[*backend] = true
		key := state.Key{Kind: state.KindService, Namespace: ingress.Namespace, Name: backend.Name}
		port := cmp.Or(backend.Port.Name, strconv.Itoa(int(backend.Port.Number)))
		fault := IngressFault{Namespace: ingress.Namespace, Name: ingress.Name, Service: backend.Name, Port: port}
		switch service := services[key]; {
		case !inScope(key):
			return
		case service == nil:
			fault.Reason, fault.Message = MissingService, fmt.Sprintf("%s leads to Service %s, which does not exist", route, backend.Name)
		case hasPort(service, backend.Port):
			return
		default:
			fault.Reason, fault.Message = MissingPort, fmt.Sprintf("%s leads to port %s of Service %s, which has %s", route, port, backend.Name, describePorts(service))
		}
		all = append(all, fault)
	}
	if backend := ingress.Spec.DefaultBackend; backend != nil {
		check("the default backend", backend.Service)
	}
	for _, rule := range ingress.Spec.Rules {
		for _, path := range cmp.Or(rule.HTTP, &networkingv1.HTTPIngressRuleValue{}).Paths {
			check(printable.Line(rule.Host+cmp.Or(path.Path, "/"), textLimit/2), path.Backend.Service)
		}
	}
	return all
}

func hasPort(service *state.Service, port networkingv1.ServiceBackendPort) bool {
	if port.Name != "" {
		return slices.ContainsFunc(service.Ports, func(p state.Port) bool { return p.Name == port.Name })
	}
	// An ExternalName is only a name in DNS, and need not list its ports.
	return service.ExternalName || slices.ContainsFunc(service.Ports, func(p state.Port) bool { return p.Port == port.Number })
}

func describePorts(service *state.Service) string {
	if len(service.Ports) == 0 {
		return "no ports"
	}
	var first []string
	for _, port := range service.Ports[:min(len(service.Ports), listedPorts)] {
		text := strconv.Itoa(int(port.Port))
		if port.Name != "" {
			text += " (" + port.Name + ")"
		}
		first = append(first, text)
	}
	return "only " + printable.List(first, len(service.Ports))
}

func (r Report) writeIngresses(w io.Writer) error {
	if len(r.Ingresses) == 0 {
		return nil
	}
	if len(r.Services) > 0 {
		fmt.Fprintln(w)
	}
	table := output.NewFitted([]output.Column{{Name: "NAMESPACE", Hidden: r.scope.Namespace != ""}, {Name: "INGRESS"}, {Name: "STATE"}, {Name: "CAUSE"}}...)
	for _, fault := range r.Ingresses {
		table.Row(fault.Namespace, fault.Name, string(fault.Reason), fault.Message)
	}
	return table.Write(w)
}
