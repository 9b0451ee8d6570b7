package plan

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"servicepods.io/servicepods/internal/labelset"
	"servicepods.io/servicepods/internal/state"
)

// Keys returns the key of every object in a namespace that has a plan.
func (p *Planner) Keys(ix *state.Index, namespace string) sets.Set[state.Key] {
	keys := serviceKeys(namespace, slices.AppendSeq(namesOf(slices.Collect(ix.Services())), ix.NamesWithPods()))
	for pod := range ix.ScheduledPods() {
		keys.Insert(pod.Key())
	}
	for w := range ix.MarkedWorkloads() {
		keys.Insert(w.Key())
	}
	for slice := range ix.HolderSlices() {
		keys.Insert(state.Key{Kind: state.KindService, Namespace: namespace, Name: slice.Service})
	}
	if p.Settings.Workloads.Scale && len(keys) > 0 || p.Sleeps(ix) || len(ix.Holders()) > 0 {
		keys.Insert(holdersKey(namespace))
	}
	return keys
}

// Put stores a record, and returns the keys of the objects whose plan may have changed.
func (p *Planner) Put(ix *state.Index, record state.Record) sets.Set[state.Key] {
	old := ix.Get(record.Key())
	if old != nil && state.Equivalent(old, record) {
		ix.Put(record)
		return nil
	}
	return p.affected(ix, record.Key(), func() { ix.Put(record) }, old, record)
}

// Remove forgets a record, and returns the keys of the objects whose plan may have changed.
func (p *Planner) Remove(ix *state.Index, key state.Key) sets.Set[state.Key] {
	old := ix.Get(key)
	if old == nil {
		return nil
	}
	return p.affected(ix, key, func() { ix.Remove(key) }, old, nil)
}

// affected makes a change, and returns the keys whose plans read the old or the
// updated version of its record. Either may be nil.
//
// A plan also reads each neighbour: a Service that would select its pod. Planning
// the neighbours on every event would multiply one Service's pod churn by all
// the Services that it overlaps, so they count only when what they read changes.
func (p *Planner) affected(ix *state.Index, key state.Key, change func(), old, updated state.Record) sets.Set[state.Key] {
	if key.Kind == state.KindNamespace || key.Kind == state.KindBinding {
		change()
		return p.Keys(ix, key.Namespace)
	}
	names := slices.Concat(p.readersOf(ix, old), p.readersOf(ix, updated))
	slices.Sort(names)
	names = slices.Compact(names)
	diagnosed := nearMissers(ix, old, updated)
	before := make([]neighbourView, len(names))
	for i, name := range names {
		before[i] = p.viewOf(ix, name)
	}

	slept := p.Sleeps(ix)
	keys := p.affectedByHolders(ix, key, change, old, updated)
	if (slept || p.Sleeps(ix)) && (bearsOnSleep(old) || bearsOnSleep(updated)) {
		keys = append(keys, holdersKey(key.Namespace))
	}

	changed := sets.New[labelset.Set]()
	for i, name := range names {
		if after := p.viewOf(ix, name); !after.equal(before[i]) {
			changed.Insert(before[i].selector, after.selector)
		}
	}
	for selector := range changed {
		names = append(names, p.withPodMatching(ix, state.MatcherOf(selector))...)
	}
	keys = append(keys, slices.Concat(p.annotatedReadersOf(ix, old), p.annotatedReadersOf(ix, updated))...)
	return serviceKeys(key.Namespace, append(names, diagnosed...)).Insert(keys...)
}

// bearsOnSleep is false of nil, and of most pods and slices.
func bearsOnSleep(record state.Record) bool {
	switch r := record.(type) {
	case *state.Pod:
		return r.Keep.Exists()
	case *state.Slice:
		return r.Join != nil
	}
	return record != nil
}

func holdersKey(namespace string) state.Key {
	return state.Key{Kind: state.KindNamespace, Namespace: namespace, Name: namespace}
}

// affectedByHolders makes a change, and returns the keys that it concerns by way of the
// namespace's holders. An ordinary pod concerns none.
func (p *Planner) affectedByHolders(ix *state.Index, key state.Key, change func(), records ...state.Record) []state.Key {
	isHolder := func(record state.Record) bool {
		pod, isPod := record.(*state.Pod)
		return isPod && pod.Holder() != nil
	}
	switch {
	case key.Kind == state.KindNetworkPolicy, slices.ContainsFunc(records, isHolder):
		change()
	case !p.Settings.Workloads.Scale, key.Kind == state.KindPod, key.Kind == state.KindSlice:
		change()
		return nil
	default:
		obstacle, yields, numbers := p.namespaceObstacle(ix), p.reasonToYield(ix), p.holderNumbers(ix)
		change()
		if obstacle == p.namespaceObstacle(ix) && yields == p.reasonToYield(ix) && maps.Equal(numbers, p.holderNumbers(ix)) {
			if key.Kind != state.KindService {
				return nil
			}
			return []state.Key{holdersKey(key.Namespace)}
		}
	}
	return append(p.HeldKeys(ix).UnsortedList(), holdersKey(key.Namespace))
}

// readersOf returns the Services whose own plan reads a record. A name may come
// twice, be empty, or belong to a Service that does not exist.
func (p *Planner) readersOf(ix *state.Index, record state.Record) []string {
	switch r := record.(type) {
	case *state.Service:
		return []string{r.Name}
	case *state.Pod:
		services := slices.AppendSeq(slices.Collect(ix.ServicesSelecting(r.Labels)), ix.ServicesThatSelected(r.Labels))
		return append(namesOf(services), r.CreatedFor)
	case *state.Template:
		return namesOf(slices.Collect(ix.ServicesUsing(r.Name)))
	case *state.Slice:
		names := []string{r.Service}
		for i := 0; r.Join != nil && i < len(r.Ports); i++ {
			for _, other := range ix.SlicesAtHolderPort(r.Join.Number, r.Ports[i].Number) {
				names = append(names, other.Service)
			}
		}
		return names
	case *state.Workload:
		services := slices.AppendSeq(slices.Collect(ix.ServicesSelectingPodsOf(r)), ix.ServicesThatSelected(r.PodLabels()))
		for selector := range ix.SelectorsMatching(r.Selector, p.extraLabels()) {
			services = append(services, ix.ServicesWithSelector(selector)...)
		}
		return append(namesOf(services), p.withPodMatching(ix, r.Selector)...)
	case *state.Budget:
		return p.withPodMatching(ix, r.Selector)
	}
	return nil
}

// annotatedReadersOf returns the pods and workloads that have something of ours on
// them, and whose plan reads a record.
func (p *Planner) annotatedReadersOf(ix *state.Index, record state.Record) []state.Key {
	var pods []*state.Pod
	var workloads []*state.Workload
	hasWorkloads := p.Settings.Workloads.Scale && ix.HasMarkedWorkloads()
	switch r := record.(type) {
	case *state.Service:
		for _, selector := range []labelset.Set{r.Selector, r.OldSelector()} {
			pods = slices.AppendSeq(pods, ix.ScheduledPodsMatching(state.MatcherOf(selector)))
			if !hasWorkloads {
				continue
			}
			workloads = slices.AppendSeq(workloads, ix.Workloads(selector))
			for pod := range ix.ForeignPods("", selector) {
				workloads = slices.AppendSeq(workloads, ix.Adopters(pod.Labels))
			}
		}
	case *state.Budget:
		pods = slices.Collect(ix.ScheduledPodsMatching(r.Selector))
	case *state.Workload:
		workloads = append(workloads, r)
	case *state.Pod:
		pods = append(pods, r)
		if hasWorkloads {
			workloads = slices.Collect(ix.Adopters(r.Labels))
		}
	}
	var keys []state.Key
	for _, pod := range pods {
		if pod.Schedule != nil {
			keys = append(keys, pod.Key())
		}
	}
	for _, w := range workloads {
		if w.Marked() != nil {
			keys = append(keys, w.Key())
		}
	}
	return keys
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

// neighbourView is all that the plans of its neighbours read of a Service.
type neighbourView struct {
	selector                   labelset.Set
	ports                      []state.Port
	wantsPod, wantsPlaceholder bool
	// candidate means that its creation time decides which Service has a shared placeholder.
	candidate bool
	created   time.Time
}

func (p *Planner) viewOf(ix *state.Index, name string) neighbourView {
	s := ix.Service(name)
	if s == nil {
		return neighbourView{}
	}
	return neighbourView{
		selector: s.Selector, ports: s.Ports,
		wantsPod: p.wantsPod(ix, s), wantsPlaceholder: p.wantsPlaceholder(ix, s),
		candidate: slices.Contains(placeholderCandidates(ix, s.Selector), s), created: s.Created,
	}
}

func (v neighbourView) equal(other neighbourView) bool {
	return v.selector == other.selector && slices.Equal(v.ports, other.ports) && v.candidate == other.candidate && v.created.Equal(other.created) &&
		v.wantsPod == other.wantsPod && v.wantsPlaceholder == other.wantsPlaceholder
}

func namesOf(services []*state.Service) []string {
	names := make([]string, len(services))
	for i, service := range services {
		names[i] = service.Name
	}
	return names
}

// serviceKeys drops the empty name, which a pod or a slice of no Service gives.
func serviceKeys(namespace string, names []string) sets.Set[state.Key] {
	keys := sets.New[state.Key]()
	for _, name := range names {
		if name != "" {
			keys.Insert(state.Key{Kind: state.KindService, Namespace: namespace, Name: name})
		}
	}
	return keys
}
