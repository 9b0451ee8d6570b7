package plan

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"servicepods.io/servicepods/internal/state"
)

// Parts counts the workloads that a visit to the Service starts or has started, and those of
// them that have a ready pod. They are its own, and all that the namespace's last sleep stopped.
func (h Held) Parts() (ready, total int) {
	parts := sets.New[*state.Workload]()
	for _, w := range h.servers {
		if w.WantsPods || h.whyNotWoken(w) == "" {
			parts.Insert(w)
		}
	}
	if h.ix.HasSleepMarks() {
		parts.Insert(slices.DeleteFunc(h.ix.Sleepers(), func(w *state.Workload) bool {
			woken := w.WantsPods && (w.Sleeper.Asleep != nil || w.Sleeper.Woken != nil)
			return w.Kind == state.KindCronJob || !w.IsAsleep() && !woken
		})...)
	}
	for w := range parts {
		// A workload that has just gone to sleep still reports its pods.
		if w.WantsPods && w.HasReadyPods {
			ready++
		}
	}
	return ready, len(parts)
}
