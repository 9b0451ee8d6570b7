package forecast

import (
	"fmt"

	"k8s.io/apimachinery/pkg/util/sets"

	"servicepods.io/servicepods/internal/cli/snapshot"
	"servicepods.io/servicepods/internal/diagnosis"
	"servicepods.io/servicepods/internal/plan"
	"servicepods.io/servicepods/internal/state"
)

// mistake is a warning about one Service. Whoever runs plan may list pods, so it names what it is about.
type mistake struct {
	service, text string
	// blocksWake means that it is about a Service that a connection cannot wake. If it is
	// reported, only the controller can tell that, as when the API server refuses the holder.
	blocksWake, reported bool
}

// mistakes is for a world that has settled, and so has the workloads of the same files.
func (w *world) mistakes() (all []mistake) {
	for _, service := range snapshot.Services(w.ix) {
		p, prefix := w.seen.Plan(w.ix, service), fmt.Sprintf("Service %s/%s: ", w.namespace, service.Name)
		blocked := p.Diagnosis.Reason == diagnosis.WakeBlocked || p.Diagnosis.WakeObstacle != ""
		for _, text := range p.Mistakes(plan.WithNames) {
			all = append(all, mistake{service: service.Name, text: prefix + text, blocksWake: blocked})
		}
		if known := w.seen.Diagnosis(p); !blocked && known.Reason == diagnosis.WakeBlocked {
			text := prefix + "WakeBlocked, as the controller last found: " + known.Message
			all = append(all, mistake{service: service.Name, text: text, blocksWake: true, reported: true})
		}
	}
	return all
}

// warnOfMistakes warns of those in the Services that the change names, of those that it
// brings about in others, and of whatever keeps any Service of the namespace from waking.
func (w *writer) warnOfMistakes(before *world) {
	after := *w.world
	after.ix = w.ix.Clone()
	// The templates speak for these: an imagined pod has no sidecar, and an old one has the old ports.
	for pod := range w.ix.Pods() {
		if w.imagined.Has(pod) || w.hasNewPorts(before.ix.WorkloadOf(pod)) {
			after.ix.Remove(pod.Key())
		}
	}
	old := sets.New[string]()
	for _, m := range before.mistakes() {
		old.Insert(m.text)
	}
	for _, m := range after.mistakes() {
		// A report is out of date where the change has removed an obstacle that we could see.
		if m.reported && !old.Has(m.text) {
			continue
		}
		if m.blocksWake || w.named.Has(m.service) || !old.Has(m.text) {
			w.reader.Warn("%s", m.text)
		}
	}
}

// hasNewPorts takes a workload as it was before the change, or nil.
func (w *world) hasNewPorts(old *state.Workload) bool {
	if old == nil {
		return false
	}
	changed, ok := w.ix.Get(old.Key()).(*state.Workload)
	return ok && changed.Ports != old.Ports
}
