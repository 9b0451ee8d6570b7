package plan

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"servicepods.io/servicepods/internal/labelset"
	"servicepods.io/servicepods/internal/state"
)

// These rules spare the pods and workloads that a retired selector matches, but that
// the Service was never really for.

// slips is what the rules need to know of a retirement as a whole.
type slips struct {
	// resemblesNew means that the new selector is the retired one, mistyped. It is a
	// typo if, besides, the new one matches nothing.
	resemblesNew, typo bool
	// severalNames means that the retired selector caught more than one application.
	severalNames bool
	// endpoints names the pods in the Service's EndpointSlices, if the time of the change is unknown.
	endpoints sets.Set[string]
}

func (r retirement) findSlips() slips {
	found := slips{resemblesNew: r.byChange && r.service.Selector.IsSlipFor(r.selector)}
	found.typo = found.resemblesNew && len(r.labelsCaughtBy(r.service.Selector)) == 0

	names := sets.New[string]()
	for _, labels := range r.labelsCaughtBy(r.selector) {
		if own := namesIn(labels); len(own) > 0 {
			names.Insert(own[0])
		}
	}
	found.severalNames = len(names) > 1

	if r.byChange && r.service.SelectorChanged.IsZero() {
		found.endpoints = sets.New[string]()
		for slice := range r.ix.Slices(r.service.Name) {
			for _, endpoint := range slice.Endpoints {
				found.endpoints.Insert(endpoint.Pod)
			}
		}
	}
	return found
}

// labelsCaughtBy returns the labels of every pod and workload of anyone else that a selector matches.
func (r retirement) labelsCaughtBy(selector labelset.Set) []labelset.Set {
	var all []labelset.Set
	for pod := range r.ix.ForeignPods(r.service.Name, selector) {
		all = append(all, pod.Labels)
	}
	for w := range r.ix.Workloads(selector) {
		all = append(all, w.PodLabels())
	}
	return all
}

// nameLabels hold an application's name. The first that a pod has counts as its name.
var nameLabels = []string{"app.kubernetes.io/name", "app", "run", "k8s-app"}

func namesIn(labels labelset.Set) []string {
	var names []string
	for _, key := range nameLabels {
		if name, ok := labels.Lookup(key); ok {
			names = append(names, name)
		}
	}
	return names
}

// typo spares everything when app=notebook becomes app=notebok.
func (r retirement) typo() Why {
	if !r.slips.typo {
		return Why{}
	}
	return Why{Typo, "since the new selector looks like a typo of the old one"}
}

// bystander spares app=cache from a Service that selected env=dev, if that caught other
// applications too, or is being corrected to app=web. A lone pod behind role=db is what
// its Service was for.
func (r retirement) bystander(t Target) Why {
	names := namesIn(t.labels())
	if len(names) == 0 || slices.ContainsFunc(nameLabels, r.selector.Has) {
		return Why{}
	}
	successors := namesIn(r.service.Selector)
	meantForAnother := r.byChange && len(successors) > 0 && !sets.New(successors...).HasAny(names...)
	if !r.slips.severalNames && !meantForAnother {
		return Why{}
	}
	return Why{Bystander, "of another application, caught by a broad selector"}
}

// neverSelected spares what has the old selector's labels, but was not there while the
// Service had that selector.
func (r retirement) neverSelected(t Target) Why {
	switch {
	case !r.byChange:
	case r.service.StaleOriginal:
		return Why{NeverSelected, "named only by a stale original-selector"}
	case r.cameAfterChange(t):
		return Why{CreatedLater, "created after the selector changed"}
	}
	return Why{}
}

func (r retirement) cameAfterChange(t Target) bool {
	service := r.service
	if cutoff, err := time.Parse(time.RFC3339, service.Marks.Cutoff); err == nil && t.created().After(cutoff) {
		return true
	}
	if !service.SelectorChanged.IsZero() {
		return t.created().After(service.SelectorChanged)
	}
	// Removing a selector leaves no time behind. But it freezes the Service's
	// EndpointSlices, which go on naming the pods that it had.
	isEndpoint := func(pod *state.Pod) bool { return r.slips.endpoints.Has(pod.Name) }
	switch {
	case !t.created().After(service.Created):
		return false
	case t.Pod != nil:
		return !isEndpoint(t.Pod)
	}
	return !runsPod(r.ix, t.Workload, isEndpoint)
}
