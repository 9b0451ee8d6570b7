package reconciler

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"servicepods.io/servicepods/internal/plan"
	"servicepods.io/servicepods/internal/state"
)

// reported is what has been said of a Service, so that it is not said on every reconcile.
type reported struct {
	// known means that the Service predates this leader, or has been reconciled before.
	known     bool
	slices    []*state.Slice
	dryRun    string
	problems  []string
	contested []string
	frozen    bool
}

// reportPlan says what is new in a plan.
func (r *reconciler) reportPlan(ctx context.Context, seen observation, t *tracked, now time.Time) {
	said := &t.reported
	t.publish(seen.Plan, seen.conditions, now)
	logEndpoints(ctx, seen, said)
	if r.planner.Settings.DryRun {
		logDryRun(ctx, seen.Plan, said)
		return
	}
	// Only a new Service counts: one whose namespace opts in was never sent to the webhook.
	if !said.known && seen.Step == plan.Enroll && !seen.Service.Marks.HasOriginal {
		lateEnrollments.Inc()
	}
	if len(seen.Problems) > 0 && !slices.Equal(seen.Problems, said.problems) {
		r.report.problems(ctx, seen.target(), seen.Problems)
	}
	frozen := seen.FrozenEndpoints()
	if frozen != "" && !said.frozen {
		r.report.event(seen.target(), eventEndpointsFrozen, nil, "The selector was removed; "+frozen)
	}
	said.frozen = frozen != ""
	contested := t.timers.contested()
	for _, what := range contested {
		if !slices.Contains(said.contested, what) {
			r.report.contested(ctx, seen.target(), what)
		}
	}
	said.known, said.problems, said.contested = true, seen.Problems, contested
}

// logEndpoints logs every endpoint of an enrolled Service once, and then each
// one that changes or goes.
func logEndpoints(ctx context.Context, seen observation, said *reported) {
	if seen.LeftOut != (plan.Why{}) {
		said.slices = nil
		return
	}
	// Records are immutable, so a slice that is the same pointer has not changed.
	if slices.Equal(said.slices, seen.slices) {
		return
	}
	before, after := endpointsOnlyIn(said.slices, seen.slices), endpointsOnlyIn(seen.slices, said.slices)
	said.slices = seen.slices

	logged, addresses := sets.New(before...), sets.New[string]()
	say := func(message string, e endpoint) {
		log.FromContext(ctx).Info(message, "address", e.Address, "ports", e.ports, "ready", e.Ready, "pod", e.Pod, "node", e.Node())
	}
	for _, e := range after {
		addresses.Insert(e.Address)
		if !logged.Has(e) {
			say("Endpoint", e)
		}
	}
	for _, e := range before {
		if !addresses.Has(e.Address) {
			say("Endpoint removed", e)
		}
	}
}

type endpoint struct {
	state.Endpoint
	ports string
}

func endpointsOnlyIn(these, others []*state.Slice) []endpoint {
	var endpoints []endpoint
	unchanged := sets.New(others...)
	for _, slice := range these {
		if unchanged.Has(slice) {
			continue
		}
		for _, e := range slice.Endpoints {
			endpoints = append(endpoints, endpoint{e, slice.Ports})
		}
	}
	return endpoints
}

// logDryRun logs what a plan would do. Nothing is done, so the same plan comes
// again and again; it is logged when it changes.
func logDryRun(ctx context.Context, p plan.Plan, said *reported) {
	summary := p.Summary(plan.WithNames, plan.DryRun)
	text := fmt.Sprint(p.Step, summary, p.Problems)
	if text == said.dryRun {
		return
	}
	said.dryRun = text

	logger := log.FromContext(ctx)
	for _, verdict := range p.Deletions() {
		logger.Info("Dry run: would delete pod", "pod", verdict.Pod.Name, "reason", verdict.Reason)
	}
	for _, verdict := range p.Sweep.Schedule {
		logger.Info("Dry run: would schedule the deletion of pod", "pod", verdict.Pod.Name, "reason", verdict.Reason)
	}
	logWouldUpdate(ctx, p.Sweep.Workloads.GivenUp())
	if p.Step != plan.Stay {
		logger.Info("Dry run: would update the Service's marks", "step", p.Step, "selector", p.Service.Selector)
	}
	if p.Create {
		logger.Info("Dry run: would create pod", "pod", p.Pod.Name, "selector", p.Service.Selector)
	}
	if len(p.Problems) > 0 {
		logger.Info("Found invalid values", "problems", p.Problems)
	}
}
