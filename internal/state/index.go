package state

import (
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
	byOldSelector   bySelector[*Service]
	// programServices holds those that name an image or a template, by their pod's labels.
	programServices    byLabels[*Service]
	servicesByTemplate buckets[*Service]

	foreignPods       byLabels[*Pod]
	ourPods           byLabels[*Pod]
	scheduledPods     recordSet[*Pod]
	scheduledByLabels byLabels[*Pod]
	podsByService     buckets[*Pod]
	slicesByService   buckets[*Slice]
	workloads         byLabels[*Workload]
	adopters          byMatcher[*Workload]
	markedWorkloads   recordSet[*Workload]
	budgets           byMatcher[*Budget]

	// These are for the holder's rules.
	holders              recordSet[*Pod]
	holderSlices         recordSet[*Slice]
	slicesByHolderPort   buckets[*Slice]
	headless, yielded    recordSet[*Service]
	refused, sleepMarked recordSet[*Workload]
	zeroedFrom           map[Key]int32
	lostSleeps           map[Key]marks.Sleep

	// These two find near misses: see ProvidersNear.
	providers byLikeness[Provider]
	unserved  byLikeness[*Service]
}

// Put adds a record, or replaces the one of the same key.
func (ix *Index) Put(record Record) {
	key := record.Key()
	old := ix.Get(key)
	ix.unlink(old)
	ix.changeProvider(old, record)
	ix.noteZeroing(old, record)
	ix.noteLostSleep(old, record)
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
	ix.changeProvider(ix.Get(key), nil)
	ix.noteZeroing(ix.Get(key), nil)
	ix.noteLostSleep(ix.Get(key), nil)
	delete(ix.records[key.Kind], key.Name)
	if len(ix.records[key.Kind]) == 0 {
		delete(ix.records, key.Kind)
	}
}

// Replace calls put and remove so that records, sorted by name, become all there is of one kind.
func (ix *Index) Replace(kind Kind, records []Record, put func(*Index, Record), remove func(*Index, Key)) {
	for _, record := range records {
		if ix.Get(record.Key()) != record { // see Cluster.Reuse
			put(ix, record)
		}
	}
	for _, stored := range ix.records[kind] {
		if _, listed := slices.BinarySearchFunc(records, stored, compareKeys); !listed {
			remove(ix, stored.Key())
		}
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
		if r.ForeignTo("") {
			ix.foreignPods.add(r.Labels, r)
		}
		if r.Holder() != nil {
			ix.holders.add(r)
		}
		if r.Schedule != nil {
			ix.scheduledPods.add(r)
			ix.scheduledByLabels.add(r.Labels, r)
		}
	case *Template:
		ix.relabelPrograms(r.Name, "", r.Labels)
	case *Slice:
		ix.slicesByService.add(r.Service, r)
		if r.Join != nil {
			ix.holderSlices.add(r)
			for _, port := range r.Ports {
				ix.slicesByHolderPort.add(holderPort(r.Join.Number, port.Number), r)
			}
		}
	case *Workload:
		ix.workloads.add(r.labels, r)
		ix.adopters.add(&r.Selector, r)
		if marked := r.Marked(); marked != nil {
			ix.markedWorkloads.add(marked)
		}
		if r.WantsPods && r.Refused {
			ix.refused.add(r)
		}
		if r.hasSleepMarks() {
			ix.sleepMarked.add(r)
		}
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
		delete(ix.holders, r.Key())
		delete(ix.scheduledPods, r.Key())
		ix.scheduledByLabels.remove(r.Labels, r)
	case *Template:
		ix.relabelPrograms(r.Name, r.Labels, "")
	case *Slice:
		ix.slicesByService.remove(r.Service, r)
		if r.Join != nil {
			delete(ix.holderSlices, r.Key())
			for _, port := range r.Ports {
				ix.slicesByHolderPort.remove(holderPort(r.Join.Number, port.Number), r)
			}
		}
	case *Workload:
		ix.workloads.remove(r.labels, r)
		ix.adopters.remove(&r.Selector, r)
		delete(ix.markedWorkloads, r.Key())
		delete(ix.refused, r.Key())
		delete(ix.sleepMarked, r.Key())
	case *Budget:
		ix.budgets.remove(&r.Selector, r)
	}
}

func (ix *Index) linkService(s *Service) {
	ix.byOldSelector.add(s.OldSelector(), s)
	if s.Headless {
		ix.headless.add(s)
	}
	if s.Yielded != "" {
		ix.yielded.add(s)
	}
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
	p.add(s)
	if s.isUnserved() {
		ix.unserved.add(s.Selector, s)
	}
	if s.Source.Kind() != marks.Placeholder {
		ix.programServices.add(ix.ProgramLabels(s), s)
	}
	if s.Source.Template != "" {
		ix.servicesByTemplate.add(s.Source.Template, s)
	}
}

func (ix *Index) unlinkService(s *Service) {
	ix.byOldSelector.remove(s.OldSelector(), s)
	delete(ix.headless, s.Key())
	delete(ix.yielded, s.Key())
	p := ix.peers[s.Selector]
	if p == nil {
		return
	}
	ix.programServices.remove(ix.ProgramLabels(s), s)
	ix.servicesByTemplate.remove(s.Source.Template, s)
	p.remove(s)
	if s.isUnserved() {
		ix.unserved.remove(s.Selector, s)
	}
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
