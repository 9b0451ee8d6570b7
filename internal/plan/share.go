package plan

import (
	"slices"

	"servicepods.io/servicepods/internal/labelset"
	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/state"
)

// ownPlaceholders is how many Services with one selector get a placeholder each.
// Every such pod is an endpoint of all those Services and listens on all their
// ports, so the cost grows with the square of their number. Any more share one.
const ownPlaceholders = 3

var sharedPlaceholder = Why{SharedPlaceholder, "many Services have its selector, and only the oldest may have a placeholder"}

// sharesPlaceholder reports whether another Service has the placeholder for this one.
func sharesPlaceholder(ix *state.Index, service *state.Service) bool {
	others := slices.DeleteFunc(placeholderCandidates(ix, service.Selector), func(s *state.Service) bool { return s.Name == service.Name })
	return service.Source.Kind() == marks.Placeholder && len(others) >= ownPlaceholders && state.CompareAge(others[0], service) < 0
}

// placeholderCandidates returns the only Services of a selector that can gain or
// lose a placeholder when one other comes or goes.
func placeholderCandidates(ix *state.Index, selector labelset.Set) []*state.Service {
	return ix.OldestPlaceholderServices(selector, ownPlaceholders+1)
}
