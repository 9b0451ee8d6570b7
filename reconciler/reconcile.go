package reconciler

import (
	"context"
	"slices"
	"time"

	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	discoveryv1client "k8s.io/client-go/kubernetes/typed/discovery/v1"
	policyv1client "k8s.io/client-go/kubernetes/typed/policy/v1"
	"k8s.io/client-go/tools/events"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"servicepods.io/servicepods/internal/plan"
	"servicepods.io/servicepods/internal/scale"
	"servicepods.io/servicepods/internal/state"
)

type reconciler struct {
	planner    *plan.Planner
	cluster    *state.Cluster
	client     apiClient
	report     reporter
	clock      clock.PassiveClock
	namespaces namespaces
	// enqueue asks for a pass over a namespace. It is nil until this replica leads.
	enqueue func(namespace string)
	// spawn runs a job beside the pass that starts it.
	spawn func(func())
}

// apiClient is the part of a clientset that a pass uses.
type apiClient interface {
	CoreV1() corev1client.CoreV1Interface
	scale.Client
	PolicyV1() policyv1client.PolicyV1Interface
	DiscoveryV1() discoveryv1client.DiscoveryV1Interface
}

func newReconciler(planner *plan.Planner, cluster *state.Cluster, client apiClient, recorder events.EventRecorder, clock clock.PassiveClock) *reconciler {
	return &reconciler{
		planner: planner, cluster: cluster, client: client, report: reporter{recorder}, clock: clock,
		namespaces: namespaces{byName: map[string]*namespace{}, createRate: newLimiter(planner.Settings.CreateRate)},
		spawn:      func(job func()) { go job() },
	}
}

// Reconcile makes one pass over a namespace, whose name is the request's. A pass is
// bounded, and the queue is first in, first out, so no namespace holds up another.
func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	ns := r.namespaces.get(request.Name)
	ctx = log.IntoContext(ctx, log.FromContext(ctx).WithValues("namespace", ns.name))

	jobs := r.plan(ctx, ns, r.clock.Now())
	jobs = r.confirm(ctx, ns, jobs)
	r.apply(ctx, ns, jobs)

	switch next, now := ns.agenda.next(ns.turns.nextTry), r.clock.Now(); {
	case next.IsZero():
		r.namespaces.dropIfEmpty(ns)
	case next.After(now):
		return reconcile.Result{RequeueAfter: next.Sub(now), Priority: new(ordinaryPriority)}, nil
	default:
		r.enqueue(ns.name)
	}
	return reconcile.Result{}, nil
}

// job is the part of one object's plan that is due.
type job struct {
	item
	plan.Plan
	due       plan.Actions
	namespace *state.Namespace
}

// plan plans for the objects that have changed or whose time has come, and returns what is due.
func (r *reconciler) plan(ctx context.Context, ns *namespace, now time.Time) []*job {
	items, outcomes := ns.agenda.take(now, ns.turns.onOffer(now))
	ns.ledger.record(outcomes, now)

	var jobs []*job
	for _, it := range items {
		j, endpoints := r.observe(ns, it, now)
		if j.namespace == nil {
			continue // The cache is behind. The event that brings it up to date puts the key back.
		}
		ctx := contextFor(ctx, it.key)
		r.reportPlan(ctx, ns, j, endpoints, now)
		if r.planner.Settings.DryRun {
			ns.agenda.remind(it.key, logDryRun(ctx, ns, j, now))
			continue
		}
		ns.agenda.remind(it.key, j.Recheck)
		r.report.keepBeingUndone(ctx, j, ns.ledger.noteNeeded(j.Actions, now))
		if j.due = ns.paced(j, ns.due(it.key, j.Actions, now), now); slices.ContainsFunc(j.due, plan.Action.IsWrite) {
			jobs = append(jobs, new(j))
		}
	}
	return jobs
}

// observe plans at one instant of the cache. The job has no namespace if there is nothing to go by yet.
func (r *reconciler) observe(ns *namespace, it item, now time.Time) (j job, endpoints []*state.Slice) {
	j.item = it
	r.cluster.View(ns.name, func(ix *state.Index) {
		service, _ := ix.Get(it.key).(*state.Service)
		remembered := ns.remember(it.key, service)
		if ix.Namespace() == nil || service != nil && ns.ledger.hasReplaced(service) {
			return
		}
		j.namespace, j.Plan = ix.Namespace(), r.planner.Plan(ix, it.key, ns.moment(remembered.facts, now))
		remembered.facts = j.Facts
		if it.key.Kind == state.KindNamespace && j.Holders != ns.holders {
			// No event shows this, and the Services' plans read it.
			ns.holders = j.Holders
			ns.agenda.add(r.planner.HeldKeys(ix), now)
		}
		if service != nil {
			endpoints = slices.Collect(ix.Slices(service.Name))
		}
	})
	return j, endpoints
}

// contextFor names a Service in the log. The lines about a pod or a workload name that themselves.
func contextFor(ctx context.Context, key state.Key) context.Context {
	if key.Kind != state.KindService {
		return ctx
	}
	return log.IntoContext(ctx, log.FromContext(ctx).WithValues("name", key.Name))
}
