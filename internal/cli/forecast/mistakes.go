package forecast

import (
	"servicepods.io/servicepods/internal/cli/snapshot"
	"servicepods.io/servicepods/internal/plan"
)

// warnOfMistakes is for a world that has settled, and so has the workloads of the
// same files. Whoever runs plan may list pods, so the warnings name what they are about.
func (w *world) warnOfMistakes() {
	for _, service := range snapshot.Services(w.ix) {
		if mistake := w.seen.Plan(w.ix, service).Warning(plan.WithNames); mistake != "" {
			w.warn(service.Name, mistake)
		}
	}
}
