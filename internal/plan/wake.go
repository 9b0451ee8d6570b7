package plan

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"servicepods.io/servicepods/internal/labelset"
	"servicepods.io/servicepods/internal/state"
)

// Put stores a record, and returns the names of the Services whose plan may have changed.
func (p *Planner) Put(ix *state.Index, record state.Record) []string {
	put := func() { ix.Put(record) }
	old := ix.Get(record.Key())
	switch {
	case old == nil:
		return p.wake(ix, put, nil, record)
	case state.Equivalent(old, record):
		put()
		return nil
	}
	return p.wake(ix, put, old, record)
}

// Remove forgets a record, and returns the names of the Services whose plan may have changed.
func (p *Planner) Remove(ix *state.Index, key state.Key) []string {
	old := ix.Get(key)
	if old == nil {
		return nil
	}
	return p.wake(ix, func() { ix.Remove(key) }, old, nil)
}

// wake makes a change, and returns the Services that read the old or the
// updated version of its record. Either may be nil.
//
// A plan also reads each neighbour: a Service that would select its pod. Waking
// the neighbours on every event would multiply one Service's pod churn by all
// the Services that it overlaps, so they wake only when what they read changes.
// That is found event by event. A comparison from one reconcile to the next would
// miss a change that came and went while a neighbour was being planned.
func (p *Planner) wake(ix *state.Index, change func(), old, updated state.Record) []string {
	var names []string
	for _, record := range []state.Record{old, updated} {
		names = append(names, p.readersOf(ix, record)...)
		if bearsOnSchedules(ix, record) {
			names = append(names, ScheduledPods)
		}
		if p.bearsOnMarked(ix, record) {
			names = append(names, MarkedWorkloads)
		}
	}
	names = unique(names)
	diagnosed := nearMissers(ix, old, updated)

	before := make([]neighbourView, len(names))
	for i, name := range names {
		before[i] = p.viewOf(ix, name)
	}
	change()
	changed := sets.New[labelset.Set]()
	for i, name := range names {
		if after := p.viewOf(ix, name); !after.equal(before[i]) {
			changed.Insert(before[i].selector, after.selector)
		}
	}
	for selector := range changed {
		names = append(names, p.withPodMatching(ix, state.MatcherOf(selector))...)
	}
	return unique(append(names, diagnosed...))
}

// readersOf returns the Services whose own plan reads a record. A name may come
// twice, or belong to a Service that does not exist.
func (p *Planner) readersOf(ix *state.Index, record state.Record) []string {
	switch r := record.(type) {
	case *state.Namespace:
		return namesOf(slices.Collect(ix.Services()))
	case *state.Service:
		return []string{r.Name}
	case *state.Pod:
		return append(namesOf(slices.Collect(ix.ServicesSelecting(r.Labels))), r.CreatedFor)
	case *state.Template:
		return namesOf(slices.Collect(ix.ServicesUsing(r.Name)))
	case *state.Slice:
		return []string{r.Service}
	case *state.Workload:
		services := slices.Collect(ix.ServicesSelectingPodsOf(r))
		for selector := range ix.SelectorsMatching(r.Selector, p.extraLabels()) {
			services = append(services, ix.ServicesWithSelector(selector)...)
		}
		return append(namesOf(services), p.withPodMatching(ix, r.Selector)...)
	case *state.Budget:
		return p.withPodMatching(ix, r.Selector)
	}
	return nil
}

func bearsOnSchedules(ix *state.Index, record state.Record) bool {
	switch r := record.(type) {
	case *state.Namespace:
		return ix.HasScheduledPods()
	case *state.Service:
		return ix.SelectsScheduledPod(r.Selector)
	case *state.Pod:
		return r.Schedule != nil
	}
	return false
}

// withPodMatching returns the Services for which we have, or might create, a pod that matches.
func (p *Planner) withPodMatching(ix *state.Index, m state.Matcher) []string {
	services := slices.Collect(ix.ProgramServicesMatching(m))
	for selector := range ix.SelectorsMatching(m, p.extraLabels()) {
		services = append(services, placeholderCandidates(ix, selector)...)
	}
	names := namesOf(services)
	for pod := range ix.CreatedPods(m) {
		names = append(names, pod.CreatedFor)
	}
	return names
}

// neighbourView is all that the plans of its neighbours read of a Service. Where
// others that are alike stand for it, that part is zero.
type neighbourView struct {
	selector labelset.Set
	ports    []state.Port
	demand   demandView
	// candidate means that its creation time decides which Service has a shared placeholder.
	candidate      bool
	candidateSince time.Time
}

type demandView struct{ read, wantsPod, wantsPlaceholder, wantsHolder bool }

func (p *Planner) viewOf(ix *state.Index, name string) neighbourView {
	var view neighbourView
	s := ix.Service(name)
	if s == nil {
		return view
	}
	byDemand, byPorts := ix.IsTypical(s)
	if byDemand {
		view.selector, view.demand = s.Selector, demandView{true, p.wantsPod(ix, s), p.wantsPlaceholder(ix, s), p.wantsHolder(ix, s)}
	}
	if byPorts {
		view.selector, view.ports = s.Selector, s.Ports
	}
	if slices.Contains(placeholderCandidates(ix, s.Selector), s) {
		view.selector, view.candidate, view.candidateSince = s.Selector, true, s.Created
	}
	return view
}

func (v neighbourView) equal(other neighbourView) bool {
	return v.selector == other.selector && v.demand == other.demand && v.candidate == other.candidate &&
		v.candidateSince.Equal(other.candidateSince) && slices.Equal(v.ports, other.ports)
}

func namesOf(services []*state.Service) []string {
	names := make([]string, len(services))
	for i, service := range services {
		names[i] = service.Name
	}
	return names
}

// unique also drops the empty name, which a pod or a slice of no Service gives.
func unique(names []string) []string {
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == "" })
}
