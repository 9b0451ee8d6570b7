package reconciler_test

import (
	"math/rand/v2"
	"testing"
	"time"
)

// A sweep that cannot end must not spin, and a selector change that is not recorded deletes nothing.
func TestASweepWhoseMarksAreRefusedBacksOff(t *testing.T) {
	for name, tc := range map[string]struct {
		change   func(*service)
		wantsPod bool
	}{
		"a deletion with a delay":     {func(v *service) { v.annotations, v.deleted = v.annotations.with(keyDelay, "24h"), 1 }, false},
		"a selector change under All": {func(v *service) { v.selector = pairs{"app": "next"} }, true},
	} {
		h := &history{dice: rand.New(rand.NewPCG(1, 0)), counts: newCounts(), selectedSince: map[string]time.Time{}, names: serviceNames, labels: labelSets}
		h.installWith(world{creationFlag: "IfNoPods", deletionFlag: "Unowned"}, 0)
		h.openWithReplicas()
		v := *h.services["web"]
		tc.change(&v)
		h.putService(v)
		h.refusesMarks = true

		const most = 100
		reconciles := 0
		for end := h.now.Add(time.Minute); h.now.Before(end) && reconciles <= most; {
			for _, kind := range kinds {
				h.deliver(kind, everything)
			}
			if !h.queued {
				h.wait(10 * time.Millisecond)
				continue
			}
			h.finish()
			reconciles++
		}
		hasPod := false
		for _, p := range h.pods {
			hasPod = hasPod || p.createdFor == "web"
		}
		if reconciles > most || hasPod != tc.wantsPod || h.counts.foreignDeletions+h.counts.scheduledDeletions > 0 || h.violation != "" {
			t.Errorf("%s: %d reconciles in a minute; has a pod of ours: %t; violation: %q", name, reconciles, hasPod, h.violation)
		}
	}
}
