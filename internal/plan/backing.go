package plan

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"servicepods.io/servicepods/internal/state"
)

// Backing is the content of the Backed or the Serving condition. The zero value is no condition.
type Backing struct {
	Ready bool
	Why
}

// Status is the condition's status.
func (b Backing) Status() metav1.ConditionStatus {
	if b.Ready {
		return metav1.ConditionTrue
	}
	return metav1.ConditionFalse
}

// Stored returns the content of a stored condition, which may be nil.
func Stored(c *metav1.Condition) Backing {
	if c == nil {
		return Backing{}
	}
	return Backing{c.Status == metav1.ConditionTrue, Why{Reason(c.Reason), c.Message}}
}

func (b Backing) byRealPod() bool { return b.Reason == ExistingPods || b.Reason == CreatedPod }

// backing says whose endpoint is ready, preferring what users would call the
// real backend. If none is, lack is the explanation.
func backing(ix *state.Index, service *state.Service, lack Why) Backing {
	var external, created, placeholder bool
	for slice := range ix.Slices(service.Name) {
		for _, endpoint := range slice.Endpoints {
			// Slices lag behind pods and selectors, and publishNotReadyAddresses calls
			// every endpoint ready, so the pod has to agree.
			pod := ix.Pod(endpoint.Pod)
			switch {
			case !endpoint.Ready:
			case slice.External:
				external = true
			case pod == nil || !pod.Ready || !service.Selector.Selects(pod.Labels):
			case pod.ForeignTo(service.Name):
				return byExistingPods
			case pod.Placeholder:
				placeholder = true
			default:
				created = true
			}
		}
	}
	switch {
	case rollsOver(ix, service):
		return byExistingPods
	case external:
		return Backing{true, Why{ExternalEndpoints, "an EndpointSlice of another controller has a ready address"}}
	case created:
		return Backing{true, Why{CreatedPod, "a pod that servicepods created from an image or a template is ready"}}
	case placeholder:
		return Backing{true, Why{Placeholder, "a placeholder pod answers"}}
	}
	if service.Marks.Restricted {
		// Whoever chose its selector may have no right to see what that matches.
		lack = lack.withoutNames()
	}
	return Backing{false, Why{lack.Reason, "no endpoint is ready: " + lack.Text}}
}

var byExistingPods = Backing{true, Why{ExistingPods, "pods that servicepods did not create are ready"}}

// rollsOver reports whether a Service that was backed by other people's pods still
// has a ready one. In a rollout, the watch of pods can show the old pod going
// before that of slices shows the new one, which must not cost two writes.
func rollsOver(ix *state.Index, service *state.Service) bool {
	return Stored(service.Backed).Reason == ExistingPods && hasForeignPod(ix, service, func(pod *state.Pod) bool { return pod.Ready })
}
