package state

import (
	"cmp"
	"slices"

	"servicepods.io/servicepods/internal/labelset"
	"servicepods.io/servicepods/internal/marks"
)

// Index holds the records of one namespace. The zero value is empty. It is not
// safe for concurrent use, and its sequences come in no particular order.
type Index struct {
	records map[Kind]map[string]Record

	namespace *Namespace

	peers           map[labelset.Set]*peers
	peersByPod      bySelector[*peers]
	peersByWorkload bySelector[*peers]
	peersBySelector byLabels[*peers]
	// programServices holds those that name an image or a template, by their pod's labels.
	programServices    byLabels[*Service]
	servicesByTemplate buckets[*Service]

	foreignPods       byLabels[*Pod]
	ourPods           byLabels[*Pod]
	scheduledPods     map[string]*Pod
	scheduledByLabels byLabels[*Pod]
	podsByService     buckets[*Pod]
	slicesByService   buckets[*Slice]
	workloads         byLabels[*Workload]
	adopters          byMatcher[*Workload]
	budgets           byMatcher[*Budget]
}

// peers are the Services that have one and the same selector. They are indexed
// as one, so a look-up tests the selector once however many there are.
type peers struct {
	selector labelset.Set
	byName   []*Service
	// byAge holds those that are not terminating and name no image or template.
	byAge []*Service
}

// Put adds a record, or replaces the one of the same key.
func (ix *Index) Put(record Record) {
	key := record.Key()
	ix.unlink(ix.Get(key))
	if ix.records == nil {
		ix.records = map[Kind]map[string]Record{}
	}
	if ix.records[key.Kind] == nil {
		ix.records[key.Kind] = map[string]Record{}
	}
	ix.records[key.Kind][key.Name] = record
	ix.link(record)
}

// Remove forgets a record, if it is there.
func (ix *Index) Remove(key Key) {
	ix.unlink(ix.Get(key))
	delete(ix.records[key.Kind], key.Name)
	if len(ix.records[key.Kind]) == 0 {
		delete(ix.records, key.Kind)
	}
}

// Clone returns an Index of the same records that can be changed by itself.
func (ix *Index) Clone() *Index {
	clone := &Index{}
	for _, records := range ix.records {
		for _, record := range records {
			clone.Put(record)
		}
	}
	return clone
}

// link adds a record to the look-ups that lead to it.
func (ix *Index) link(record Record) {
	switch r := record.(type) {
	case *Namespace:
		ix.namespace = r
	case *Service:
		ix.linkService(r)
	case *Pod:
		if r.CreatedFor != "" {
			ix.ourPods.add(r.Labels, r)
			ix.podsByService.add(r.CreatedFor, r)
		}
		if r.CreatedFor == "" || r.leftBehind() {
			ix.foreignPods.add(r.Labels, r)
		}
		if r.Schedule != nil {
			if ix.scheduledPods == nil {
				ix.scheduledPods = map[string]*Pod{}
			}
			ix.scheduledPods[r.Name] = r
			ix.scheduledByLabels.add(r.Labels, r)
		}
	case *Template:
		ix.relabelPrograms(r.Name, "", r.Labels)
	case *Slice:
		ix.slicesByService.add(r.Service, r)
	case *Workload:
		ix.workloads.add(r.labels, r)
		ix.adopters.add(&r.Selector, r)
	case *Budget:
		ix.budgets.add(&r.Selector, r)
	}
}

// unlink undoes link. It does nothing for nil.
func (ix *Index) unlink(record Record) {
	switch r := record.(type) {
	case *Namespace:
		ix.namespace = nil
	case *Service:
		ix.unlinkService(r)
	case *Pod:
		ix.ourPods.remove(r.Labels, r)
		ix.podsByService.remove(r.CreatedFor, r)
		ix.foreignPods.remove(r.Labels, r)
		delete(ix.scheduledPods, r.Name)
		ix.scheduledByLabels.remove(r.Labels, r)
	case *Template:
		ix.relabelPrograms(r.Name, r.Labels, "")
	case *Slice:
		ix.slicesByService.remove(r.Service, r)
	case *Workload:
		ix.workloads.remove(r.labels, r)
		ix.adopters.remove(&r.Selector, r)
	case *Budget:
		ix.budgets.remove(&r.Selector, r)
	}
}

func (ix *Index) linkService(s *Service) {
	if s.Selector == "" {
		return
	}
	p := ix.peers[s.Selector]
	if p == nil {
		p = &peers{selector: s.Selector}
		if ix.peers == nil {
			ix.peers = map[labelset.Set]*peers{}
		}
		ix.peers[s.Selector] = p
		ix.peersByPod.add(s.Selector, p)
		ix.peersByWorkload.add(workloadSelector(s.Selector), p)
		ix.peersBySelector.add(s.Selector, p)
	}
	p.byName = insertSorted(p.byName, s, compareNames)
	switch {
	case s.Source.Kind() != marks.Placeholder:
		ix.programServices.add(ix.ProgramLabels(s), s)
	case !s.Terminating():
		p.byAge = insertSorted(p.byAge, s, CompareAge)
	}
	if s.Source.Template != "" {
		ix.servicesByTemplate.add(s.Source.Template, s)
	}
}

func (ix *Index) unlinkService(s *Service) {
	p := ix.peers[s.Selector]
	if p == nil {
		return
	}
	ix.programServices.remove(ix.ProgramLabels(s), s)
	ix.servicesByTemplate.remove(s.Source.Template, s)
	p.byName, p.byAge = deleteSorted(p.byName, s, compareNames), deleteSorted(p.byAge, s, CompareAge)
	if len(p.byName) == 0 {
		delete(ix.peers, s.Selector)
		ix.peersByPod.remove(s.Selector, p)
		ix.peersByWorkload.remove(workloadSelector(s.Selector), p)
		ix.peersBySelector.remove(s.Selector, p)
	}
}

// relabelPrograms files a template's Services again when its labels change.
func (ix *Index) relabelPrograms(template string, from, to labelset.Set) {
	for _, s := range ix.servicesByTemplate[template] {
		ix.programServices.remove(from.With(s.Selector), s)
		ix.programServices.add(to.With(s.Selector), s)
	}
}

func compareNames(a, b *Service) int { return cmp.Compare(a.Name, b.Name) }

func insertSorted(services []*Service, s *Service, compare func(a, b *Service) int) []*Service {
	i, _ := slices.BinarySearchFunc(services, s, compare)
	return slices.Insert(services, i, s)
}

func deleteSorted(services []*Service, s *Service, compare func(a, b *Service) int) []*Service {
	i, found := slices.BinarySearchFunc(services, s, compare)
	if !found {
		return services
	}
	return slices.Delete(services, i, i+1)
}
