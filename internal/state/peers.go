package state

import (
	"cmp"
	"hash/maphash"
	"slices"

	"servicepods.io/servicepods/internal/labelset"
	"servicepods.io/servicepods/internal/marks"
)

// peers are the Services that have one and the same selector. They are indexed
// as one, so that thousands of them cost a look-up no more than a few do.
type peers struct {
	selector labelset.Set
	byName   []*Service
	// byAge holds those that are not terminating and name no image or template.
	byAge []*Service

	// These are nil while there are too few peers for any to be left out.
	byDemand alike[demand]
	byPorts  alike[portsHash]
}

// demand is all that, with its selector, decides whether a Service wants a pod
// of ours among its endpoints.
type demand struct {
	creation                                     marks.CreationPolicy
	optedOut, owned, controlled, global, yielded bool
	headless, restricted, runsProgram            bool
	externalAddress, externalReady               bool
}

func (ix *Index) demandOf(s *Service) demand {
	d := demand{
		creation: s.Choices.Creation, optedOut: s.Choices.OptedOut, headless: s.Headless,
		restricted: s.Marks.Restricted, runsProgram: s.Source.Kind() != marks.Placeholder,
		owned: s.Owner.Exists(), controlled: s.Controlled, global: s.Global, yielded: s.Yielded != "",
	}
	for _, slice := range ix.slicesByService[s.Name] {
		if slice.External {
			d.externalAddress = d.externalAddress || len(slice.Endpoints) > 0
			d.externalReady = d.externalReady || slices.ContainsFunc(slice.Endpoints, func(e Endpoint) bool { return e.Ready })
		}
	}
	return d
}

type portsHash uint64

var portsSeed = maphash.MakeSeed()

func hashPorts(s *Service) portsHash {
	var hash maphash.Hash
	hash.SetSeed(portsSeed)
	for _, port := range s.Ports {
		maphash.WriteComparable(&hash, port)
	}
	return portsHash(hash.Sum64())
}

// typical is how many of the peers that are alike stand for them all. One may be
// the Service that asks, and another may differ by an orphaned pod of its own.
const typical = 3

// alike sorts peers into classes, each in the order of their names.
type alike[K comparable] map[K][]*Service

func (a alike[K]) add(class K, s *Service) { a[class] = insertSorted(a[class], s, compareNames) }

func (a alike[K]) remove(class K, s *Service) {
	a[class] = deleteSorted(a[class], s, compareNames)
	if len(a[class]) == 0 {
		delete(a, class)
	}
}

// typicalOf returns the first few of each class, or all if there are no classes.
func (a alike[K]) typicalOf(all []*Service) []*Service {
	if a == nil {
		return all
	}
	var first []*Service
	for _, class := range a {
		first = append(first, class[:min(len(class), typical)]...)
	}
	return first
}

func (a alike[K]) isTypical(class K, s *Service) bool {
	return a == nil || slices.Contains(a[class][:min(len(a[class]), typical)], s)
}

func (ix *Index) addPeer(p *peers, s *Service) {
	p.byName = insertSorted(p.byName, s, compareNames)
	if s.Source.Kind() == marks.Placeholder && !s.Terminating() {
		p.byAge = insertSorted(p.byAge, s, CompareAge)
	}
	unclassified := []*Service{s}
	switch {
	case p.byDemand != nil:
	case len(p.byName) > typical:
		p.byDemand, p.byPorts, unclassified = alike[demand]{}, alike[portsHash]{}, p.byName
	default:
		return
	}
	for _, peer := range unclassified {
		p.byDemand.add(ix.demandOf(peer), peer)
		p.byPorts.add(hashPorts(peer), peer)
	}
}

func (ix *Index) removePeer(p *peers, s *Service) {
	p.byName, p.byAge = deleteSorted(p.byName, s, compareNames), deleteSorted(p.byAge, s, CompareAge)
	if p.byDemand != nil {
		p.byDemand.remove(ix.demandOf(s), s)
		p.byPorts.remove(hashPorts(s), s)
	}
}

// ServicesByDemand returns, by name, Services that select a pod with these labels.
// Of those that have one selector and are bound to want the same pods, it gives a few.
func (ix *Index) ServicesByDemand(podLabels labelset.Set) []*Service {
	var services []*Service
	for p := range ix.peersByPod.selecting(podLabels) {
		services = append(services, p.byDemand.typicalOf(p.byName)...)
	}
	slices.SortFunc(services, compareNames)
	return services
}

// ServicesByPorts is ServicesByDemand for those that have the same ports.
func (ix *Index) ServicesByPorts(podLabels labelset.Set) []*Service {
	var services []*Service
	for p := range ix.peersByPod.selecting(podLabels) {
		services = append(services, p.byPorts.typicalOf(p.byName)...)
	}
	slices.SortFunc(services, compareNames)
	return services
}

// IsTypical reports whether ServicesByDemand and ServicesByPorts give a Service of the Index.
func (ix *Index) IsTypical(s *Service) (byDemand, byPorts bool) {
	p := ix.peers[s.Selector]
	if p == nil {
		return false, false
	}
	return p.byDemand.isTypical(ix.demandOf(s), s), p.byPorts.isTypical(hashPorts(s), s)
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
