package webhook

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/log"

	"servicepods.io/servicepods/internal/plan"
	"servicepods.io/servicepods/internal/state"
)

// previewTimeout is well within the 3 s after which the API server would go on
// without the marks.
const previewTimeout = 500 * time.Millisecond

// previewer says what a write would do to pods. It reads the cache. Until that is full,
// or when the answer is late, it says only what the request itself shows.
type previewer struct {
	planner *plan.Planner
	cluster *state.Cluster

	mu sync.Mutex
	// late counts, by namespace, the previews that were given up on and still run.
	late map[string]int
}

// warnings returns within previewTimeout. While a namespace has a late preview it
// gets no other, so they cannot pile up.
func (v *previewer) warnings(ctx context.Context, w write, by plan.Requester) []string {
	namespace := w.requested.Namespace
	switch {
	case !w.bearsOnPods() && !w.mayBeMistaken():
		return nil
	case !v.cluster.Complete() || v.hasLate(namespace):
		return v.unnamed(w)
	}
	answer := make(chan []string, 1)
	go func() {
		defer close(answer)
		// net/http recovers only from a panic on the request's own goroutine.
		defer func() {
			if cause := recover(); cause != nil {
				log.FromContext(ctx).Error(fmt.Errorf("panic: %v", cause), "Left out a preview")
			}
		}()
		answer <- v.preview(w, plan.Audience(by.MayDeletePods))
	}()
	select {
	case warnings, answered := <-answer:
		if !answered {
			return v.unnamed(w)
		}
		return warnings
	case <-time.After(previewTimeout):
	}
	log.FromContext(ctx).Info("Left out a preview that was late")
	v.countLate(namespace, +1)
	go func() {
		<-answer
		v.countLate(namespace, -1)
	}()
	return v.unnamed(w)
}

// unnamed stands in for a preview. Whoever sets a deletion going must hear of it in time to undo it.
func (v *previewer) unnamed(w write) []string {
	if w.dryRun || w.stored == nil {
		return nil
	}
	if text := v.planner.BlindWarning(w.requested); text != "" {
		return []string{whole(w.requested.Name + ": " + text)}
	}
	return nil
}

// whole is for a warning that is of no use cut short. The API server cuts one only if
// all of a response's are over 4,096 characters.
func whole(text string) string { return "servicepods: " + text }

func (v *previewer) hasLate(namespace string) bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.late[namespace] > 0
}

func (v *previewer) countLate(namespace string, change int) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.late[namespace] += change
	if v.late[namespace] == 0 {
		delete(v.late, namespace)
	}
}

func (v *previewer) preview(w write, audience plan.Audience) []string {
	var p plan.Plan
	v.cluster.View(w.requested.Namespace, func(ix *state.Index) { p = v.planner.Preview(ix, w.requested) })

	// kubectl drops repeated warnings, so each must name its Service. One that is
	// yet to be given a generated name has none.
	prefix := cmp.Or(w.requested.Name, "the new Service") + ": "
	var warnings []string
	if w.bearsOnPods() {
		warnings = consequences(w, p, prefix, audience)
	}
	if w.mayBeMistaken() {
		for _, mistake := range p.Mistakes(audience) {
			warnings = append(warnings, whole(prefix+mistake))
		}
	}
	return warnings
}

func consequences(w write, p plan.Plan, prefix string, audience plan.Audience) []string {
	mood := plan.Real
	if w.dryRun {
		mood = plan.DryRun
	}
	if mood == plan.Real && !p.DeservesWarning() {
		return nil
	}
	clauses := p.Summary(audience, mood)
	if w.stored == nil && p.LeftOut == (plan.Why{}) && p.Pod == nil {
		clauses = append(clauses, "would create no pod: "+p.WhyNoPod(audience))
	}
	var warnings []string
	if countdown := p.Countdown(audience, mood); countdown != "" {
		warnings = append(warnings, whole(prefix+countdown))
	}
	warnings = append(warnings, pack(prefix, clauses)...)
	if frozen := p.FrozenEndpoints(); frozen != "" {
		warnings = append(warnings, whole(prefix+frozen))
	}
	return warnings
}

// mayBeMistaken leaves out a dry run that changes nothing that Mistakes reads. Flux and
// Argo CD send one for each Service, every few minutes.
func (w write) mayBeMistaken() bool {
	if !w.dryRun || w.object == nil {
		return false
	}
	from, to := w.stored, w.requested
	return from == nil || from.Selector != to.Selector || !slices.Equal(from.Ports, to.Ports) ||
		from.PublishesUnready != to.PublishesUnready || from.Choices.Creation != to.Choices.Creation
}

func (w write) bearsOnPods() bool {
	switch {
	case w.stored == nil:
		return w.dryRun
	case w.object == nil:
		return true
	}
	return w.stored.Selector != w.requested.Selector
}

// pack joins clauses into as few warnings as will hold them whole.
func pack(prefix string, clauses []string) []string {
	var warnings []string
	for len(clauses) > 0 {
		n := 1
		for n < len(clauses) && len(warning(prefix+strings.Join(clauses[:n+1], "; "))) < warningLimit {
			n++
		}
		warnings = append(warnings, warning(prefix+strings.Join(clauses[:n], "; ")))
		clauses = clauses[n:]
	}
	return warnings
}
