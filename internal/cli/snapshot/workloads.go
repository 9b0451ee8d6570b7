package snapshot

import (
	"servicepods.io/servicepods/internal/plan"
	"servicepods.io/servicepods/internal/state"
)

// Marked is the planner's plan for the workloads that have something of ours.
func (s *Snapshot) Marked(ix *state.Index) plan.Scalings { return s.planner.Marked(ix, ix) }

// Scalables is the planner's list of the workloads that would go to zero with their Services.
func (s *Snapshot) Scalables(ix *state.Index) []plan.Scalable { return s.planner.Scalables(ix) }
