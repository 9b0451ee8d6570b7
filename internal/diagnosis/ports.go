package diagnosis

import (
	"slices"

	"servicepods.io/servicepods/internal/state"
)

// reaches reports whether any port of the Service leads to the pod. Only a named
// target can fail to: a program may listen on a number that it does not declare.
func (e examination) reaches(pod *state.Pod) bool {
	ports := e.service.Ports
	if len(ports) == 0 || slices.ContainsFunc(ports, isNumbered) {
		return true
	}
	return slices.ContainsFunc(ports, pod.Ports().Table().Has)
}

func (e examination) reachesAny() bool {
	for pod := range e.pods() {
		if !pod.Finished && e.reaches(pod) {
			return true
		}
	}
	return false
}
