package diagnosis

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"servicepods.io/servicepods/internal/state"
)

// reaches reports whether any port of the Service leads to the pod. Only a named
// target can fail to: a program may listen on a number that it does not declare.
func (e examination) reaches(pod *state.Pod) bool {
	ports := e.service.Ports
	if len(ports) == 0 || slices.ContainsFunc(ports, func(p state.Port) bool { return p.Target.StrVal == "" }) {
		return true
	}
	declared := sets.New(pod.NamedPorts()...)
	return slices.ContainsFunc(ports, func(p state.Port) bool { return declared.Has(p.NamedTarget()) })
}

func (e examination) reachesAny() bool {
	for pod := range e.pods() {
		if !pod.Finished && e.reaches(pod) {
			return true
		}
	}
	return false
}

// undeclaredPort describes the first port of the Service that leads to no pod, if any.
func (e examination) undeclaredPort() string {
	missing := sets.New[state.NamedPort]()
	for _, port := range e.service.Ports {
		if port.Target.StrVal != "" {
			missing.Insert(port.NamedTarget())
		}
	}
	for pod := range e.pods() {
		if missing.Delete(pod.NamedPorts()...).Len() == 0 {
			return ""
		}
	}
	i := slices.IndexFunc(e.service.Ports, func(p state.Port) bool { return missing.Has(p.NamedTarget()) })
	return "no pod declares the target port " + e.service.Ports[i].Target.StrVal
}
