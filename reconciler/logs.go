package reconciler

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"servicepods.io/servicepods/internal/plan"
	"servicepods.io/servicepods/internal/state"
)

// logEndpoints logs every endpoint of an enrolled Service once, and then each
// one that changes or goes.
func logEndpoints(ctx context.Context, seen observation, m *memo) {
	if seen.LeftOut != (plan.Why{}) {
		m.loggedSlices = nil
		return
	}
	// Records are immutable, so a slice that is the same pointer has not changed.
	if slices.Equal(m.loggedSlices, seen.slices) {
		return
	}
	before, after := endpointsOnlyIn(m.loggedSlices, seen.slices), endpointsOnlyIn(seen.slices, m.loggedSlices)
	m.loggedSlices = seen.slices

	logged, addresses := sets.New(before...), sets.New[string]()
	say := func(message string, e endpoint) {
		log.FromContext(ctx).Info(message, "address", e.Address, "ports", e.ports, "ready", e.Ready, "pod", e.Pod, "node", e.Node())
	}
	for _, e := range after {
		if addresses.Insert(e.Address); !logged.Has(e) {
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
func logDryRun(ctx context.Context, p plan.Plan, m *memo) {
	summary := p.Summary(plan.WithNames)
	text := fmt.Sprint(p.Step, summary, p.Problems)
	if text == m.loggedPlan {
		return
	}
	m.loggedPlan = text

	logger := log.FromContext(ctx)
	for _, verdict := range p.Deletions() {
		logger.Info("Dry run: would delete pod", "pod", verdict.Pod.Name, "reason", verdict.Reason)
	}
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
