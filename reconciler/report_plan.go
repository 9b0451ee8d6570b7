package reconciler

import (
	"context"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"servicepods.io/servicepods/internal/plan"
	"servicepods.io/servicepods/internal/state"
)

// reported is what has been said of a Service, so that it is not said on every pass.
type reported struct {
	// known means that the Service predates this leader, or has been planned for before.
	known    bool
	slices   []*state.Slice
	problems []string
	frozen   bool
}

// reportPlan says what is new in a Service's plan.
func (r *reconciler) reportPlan(ctx context.Context, ns *namespace, j job, endpoints []*state.Slice, now time.Time) {
	if j.key.Kind == state.KindNamespace {
		ns.gauges.publishSleep(j.Sleep, now)
	}
	if j.Service == nil {
		return
	}
	said := &ns.memories[j.key].reported
	ns.gauges.publish(j.Plan, now)
	if j.LeftOut == (plan.Why{}) {
		logEndpoints(ctx, endpoints, said)
	} else {
		said.slices = nil
	}
	hasNewProblems := len(j.Problems) > 0 && !slices.Equal(j.Problems, said.problems)
	if hasNewProblems {
		log.FromContext(ctx).Info("Found invalid values", "problems", j.Problems)
	}
	frozen := j.FrozenEndpoints()
	if !r.planner.Settings.DryRun {
		// Only a new Service counts: one whose namespace opts in was never sent to the webhook.
		if !said.known && j.Step == plan.Enroll && !j.Service.Marks.HasOriginal {
			lateEnrollments.Inc()
		}
		if hasNewProblems {
			r.report.event(j, j.Service, eventInvalidValue, nil, strings.Join(j.Problems, ". "))
		}
		if frozen != "" && !said.frozen {
			r.report.event(j, j.Service, eventEndpointsFrozen, nil, "The selector was removed; "+frozen)
		}
	}
	said.known, said.problems, said.frozen = true, j.Problems, frozen != ""
}

// logEndpoints logs every endpoint of an enrolled Service once, and then each
// one that changes or goes.
func logEndpoints(ctx context.Context, current []*state.Slice, said *reported) {
	// Records are immutable, so a slice that is the same pointer has not changed.
	if slices.Equal(said.slices, current) {
		return
	}
	before, after := endpointsOnlyIn(said.slices, current), endpointsOnlyIn(current, said.slices)
	said.slices = current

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
		ports := slice.Ports.String()
		for _, e := range slice.Endpoints {
			endpoints = append(endpoints, endpoint{e, ports})
		}
	}
	return endpoints
}

// logDryRun logs the actions that are due, and returns when the next one is. Nothing is
// done, so the same plan comes again and again. Each action is logged once.
func logDryRun(ctx context.Context, ns *namespace, j job, now time.Time) (next time.Time) {
	due, next := ns.ledger.due(j.Actions, now)
	logger, said := log.FromContext(ctx), sets.New[write]()
	for _, a := range due.Where(plan.Action.IsWrite) {
		said.Insert(writeOf(a))
		switch {
		case ns.dryRun[j.key].Has(writeOf(a)):
		case a.Workload != nil:
			logger.Info("Dry run: would update workload", "workload", a.Name(), "action", a.WorkloadVerb(), "reason", a.Reason)
		case a.Outcome() == plan.Delete:
			logger.Info("Dry run: would delete pod", "pod", a.Name(), "reason", a.Reason)
		case a.Verb == plan.Schedule:
			logger.Info("Dry run: would schedule the deletion of pod", "pod", a.Name(), "reason", a.Reason)
		case a.Verb == plan.Mark:
			logger.Info("Dry run: would update the Service's marks", "step", a.Step, "selector", a.Service.Selector)
		case a.IsAboutSlices():
			logger.Info("Dry run: would write a slice of the holder", "action", a.Verb)
		case a.Verb == plan.Retire:
			logger.Info("Dry run: would retire a holder", "pod", a.Name())
		case a.Verb == plan.Create && a.Service == nil:
			logger.Info("Dry run: would create a holder", "pod", a.NewPod.Name)
		case a.Verb == plan.Create:
			logger.Info("Dry run: would create pod", "pod", a.NewPod.Name, "selector", a.Service.Selector)
		}
	}
	if ns.dryRun[j.key] = said; len(j.Actions) == 0 {
		delete(ns.dryRun, j.key)
	}
	return next
}
