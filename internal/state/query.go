package state

import (
	"iter"
	"maps"
	"slices"

	"servicepods.io/servicepods/internal/labelset"
)

// Get returns a record, or nil.
func (ix *Index) Get(key Key) Record { return ix.records[key.Kind][key.Name] }

// Namespace returns the namespace's own record, or nil.
func (ix *Index) Namespace() *Namespace { return ix.namespace }

// Service returns a Service, or nil.
func (ix *Index) Service(name string) *Service { return named[*Service](ix, KindService, name) }

// Pod returns a pod, or nil.
func (ix *Index) Pod(name string) *Pod { return named[*Pod](ix, KindPod, name) }

// Template returns a PodTemplate, or nil.
func (ix *Index) Template(name string) *Template { return named[*Template](ix, KindTemplate, name) }

func named[R Record](ix *Index, kind Kind, name string) R {
	record, _ := ix.records[kind][name].(R)
	return record
}

// Services yields every Service.
func (ix *Index) Services() iter.Seq[*Service] { return all[*Service](ix, KindService) }

func all[R Record](ix *Index, kind Kind) iter.Seq[R] {
	return func(yield func(R) bool) {
		for _, record := range ix.records[kind] {
			if typed, ok := record.(R); ok && !yield(typed) {
				return
			}
		}
	}
}

// ServicesSelecting yields the Services that select a pod with these labels.
func (ix *Index) ServicesSelecting(podLabels labelset.Set) iter.Seq[*Service] {
	return servicesOf(ix.peersByPod.selecting(podLabels))
}

// ServicesThatSelected yields the Services whose OldSelector selects a pod with these labels.
func (ix *Index) ServicesThatSelected(podLabels labelset.Set) iter.Seq[*Service] {
	return ix.byOldSelector.selecting(podLabels)
}

// FirstServiceSelecting returns the first Service by name that selects a pod with
// these labels and passes the test, or nil.
func (ix *Index) FirstServiceSelecting(podLabels labelset.Set, test func(*Service) bool) *Service {
	return firstService(ix.peersByPod.selecting(podLabels), test)
}

// FirstServiceSelectingPodsOf is FirstServiceSelecting for the pods that a workload would create.
func (ix *Index) FirstServiceSelectingPodsOf(w *Workload, test func(*Service) bool) *Service {
	return firstService(ix.peersByWorkload.selecting(w.labels), test)
}

func firstService(groups iter.Seq[*peers], test func(*Service) bool) *Service {
	var first *Service
	for p := range groups {
		i := slices.IndexFunc(p.byName, test)
		if i >= 0 && (first == nil || p.byName[i].Name < first.Name) {
			first = p.byName[i]
		}
	}
	return first
}

// ServicesSelectingPodsOf yields the Services that would select a workload's pods.
func (ix *Index) ServicesSelectingPodsOf(w *Workload) iter.Seq[*Service] {
	return servicesOf(ix.peersByWorkload.selecting(w.labels))
}

func servicesOf(groups iter.Seq[*peers]) iter.Seq[*Service] {
	return func(yield func(*Service) bool) {
		for p := range groups {
			for _, service := range p.byName {
				if !yield(service) {
					return
				}
			}
		}
	}
}

// ServicesUsing yields the Services that name a PodTemplate.
func (ix *Index) ServicesUsing(template string) iter.Seq[*Service] {
	return slices.Values(ix.servicesByTemplate[template])
}

// SelectorsMatching yields each selector of a Service that the Matcher selects,
// taken as a pod's labels on top of some extra ones. One may come twice.
func (ix *Index) SelectorsMatching(m Matcher, extra labelset.Set) iter.Seq[labelset.Set] {
	return func(yield func(labelset.Set) bool) {
		for p := range ix.peersBySelector.matchedBy(m.beyond(extra)) {
			if m.matches(extra.With(p.selector)) && !yield(p.selector) {
				return
			}
		}
	}
}

// ServicesWithSelector returns the Services that have this very selector.
func (ix *Index) ServicesWithSelector(selector labelset.Set) []*Service {
	if p := ix.peers[selector]; p != nil {
		return slices.Clone(p.byName)
	}
	return nil
}

// OldestPlaceholderServices returns, from the oldest, up to limit Services that
// have this very selector, are not terminating, and name no image or template.
func (ix *Index) OldestPlaceholderServices(selector labelset.Set, limit int) []*Service {
	p := ix.peers[selector]
	if p == nil {
		return nil
	}
	return slices.Clone(p.byAge[:min(len(p.byAge), limit)])
}

// ProgramServicesMatching yields the Services that name an image or a template,
// and whose pod the Matcher would select.
func (ix *Index) ProgramServicesMatching(m Matcher) iter.Seq[*Service] {
	return ix.programServices.matchedBy(m)
}

// ProgramLabels returns the labels of the pod that a Service's image or template describes.
func (ix *Index) ProgramLabels(service *Service) labelset.Set {
	if template := ix.Template(service.Source.Template); template != nil {
		return template.Labels.With(service.Selector)
	}
	return service.Selector
}

// ForeignPods yields the pods that a selector selects and that are someone
// else's to the named Service.
func (ix *Index) ForeignPods(service string, selector labelset.Set) iter.Seq[*Pod] {
	return func(yield func(*Pod) bool) {
		for pod := range ix.foreignPods.selectedBy(selector) {
			if pod.ForeignTo(service) && !yield(pod) {
				return
			}
		}
	}
}

// RealPods yields everyone's pods that a selector selects, but for placeholders.
func (ix *Index) RealPods(selector labelset.Set) iter.Seq[*Pod] {
	return func(yield func(*Pod) bool) {
		for pod := range ix.foreignPods.selectedBy(selector) {
			if !yield(pod) {
				return
			}
		}
		for pod := range ix.ourPods.selectedBy(selector) {
			if !pod.Placeholder && !pod.LeftBehind() && !yield(pod) {
				return
			}
		}
	}
}

// PodsOf yields the pods that a workload Runs.
func (ix *Index) PodsOf(w *Workload) iter.Seq[*Pod] {
	return func(yield func(*Pod) bool) {
		for pod := range ix.foreignPods.matchedBy(w.Selector) {
			if w.Runs(pod) && !yield(pod) {
				return
			}
		}
	}
}

// CreatedFor yields the pods that we created for a Service of this name.
func (ix *Index) CreatedFor(service string) iter.Seq[*Pod] {
	return slices.Values(ix.podsByService[service])
}

// CreatedPods yields the pods of ours, for any Service, that the Matcher selects.
func (ix *Index) CreatedPods(m Matcher) iter.Seq[*Pod] { return ix.ourPods.matchedBy(m) }

// ScheduledPods yields the pods that have a Schedule.
func (ix *Index) ScheduledPods() iter.Seq[*Pod] { return maps.Values(ix.scheduledPods) }

// ScheduledPodsMatching yields those of them that the Matcher selects.
func (ix *Index) ScheduledPodsMatching(m Matcher) iter.Seq[*Pod] {
	return ix.scheduledByLabels.matchedBy(m)
}

// NamesWithPods yields each Service name that a pod of ours was created for.
func (ix *Index) NamesWithPods() iter.Seq[string] { return maps.Keys(ix.podsByService) }

// Slices yields the EndpointSlices of a Service.
func (ix *Index) Slices(service string) iter.Seq[*Slice] {
	return slices.Values(ix.slicesByService[service])
}

// Workloads yields the workloads whose pods a Service's selector would select.
func (ix *Index) Workloads(selector labelset.Set) iter.Seq[*Workload] {
	return ix.workloads.selectedBy(workloadSelector(selector))
}

// Budgets yields the PodDisruptionBudgets that select a pod with these labels.
func (ix *Index) Budgets(podLabels labelset.Set) iter.Seq[*Budget] {
	return ix.budgets.selecting(podLabels)
}

// Adopters yields the workloads whose own selector selects a pod with these labels.
func (ix *Index) Adopters(podLabels labelset.Set) iter.Seq[*Workload] {
	return ix.adopters.selecting(podLabels)
}
