package plan

import (
	"cmp"
	"slices"

	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/state"
)

// Scalable is a workload that would be scaled to zero with its Services.
type Scalable struct {
	Workload *state.Workload
	// ScaledBy names the Services that scale it down, or schedule that, if they go last.
	ScaledBy []string
}

// Scalables is Deletables for workloads.
func (p *Planner) Scalables(ix *state.Index) []Scalable {
	scaledBy := map[*state.Workload][]string{}
	for service := range ix.Services() {
		if service.Terminating() || p.leftOut(ix, service) != (Why{}) || p.policies(ix, service).Deletion != marks.ScaleDown {
			continue
		}
		for _, one := range p.Sweep(ix, &state.Index{}, service.AsDeleted(false)).Workloads.GivenUp() {
			scaledBy[one.Workload] = append(scaledBy[one.Workload], service.Name)
		}
	}
	var all []Scalable
	for workload, services := range scaledBy {
		slices.Sort(services)
		all = append(all, Scalable{workload, services})
	}
	slices.SortFunc(all, func(a, b Scalable) int { return cmp.Compare(a.Workload.String(), b.Workload.String()) })
	return all
}
