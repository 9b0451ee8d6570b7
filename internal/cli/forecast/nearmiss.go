package forecast

import (
	"servicepods.io/servicepods/internal/cli/snapshot"
	"servicepods.io/servicepods/internal/plan"
)

// warnOfNearMisses is for a world that has settled, and so has the workloads of the
// same files. Whoever runs plan may list pods, so the warnings name what is missed.
func (w *world) warnOfNearMisses() {
	for _, service := range snapshot.Services(w.ix) {
		if miss := w.seen.Plan(w.ix, service).NearMiss(plan.WithNames); miss != "" {
			w.warn(service.Name, miss)
		}
	}
}
