package state

import (
	"cmp"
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
}

func (p *peers) add(s *Service) {
	p.byName = insertSorted(p.byName, s, CompareNames)
	if s.Source.Kind() == marks.Placeholder && !s.Terminating() {
		p.byAge = insertSorted(p.byAge, s, CompareAge)
	}
}

func (p *peers) remove(s *Service) {
	p.byName, p.byAge = deleteSorted(p.byName, s, CompareNames), deleteSorted(p.byAge, s, CompareAge)
}

// CompareNames orders Services by name.
func CompareNames(a, b *Service) int { return cmp.Compare(a.Name, b.Name) }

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
