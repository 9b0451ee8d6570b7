package reconciler

import (
	"context"
	"errors"
	"slices"

	utilcache "k8s.io/apimachinery/pkg/util/cache"
	appsv1client "k8s.io/client-go/kubernetes/typed/apps/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/events"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"servicepods.io/servicepods/internal/plan"
	"servicepods.io/servicepods/internal/state"
)

type reconciler struct {
	planner  *plan.Planner
	cluster  *state.Cluster
	client   corev1client.CoreV1Interface
	apps     appsv1client.AppsV1Interface
	report   reporter
	clock    clock.Clock
	pacer    *pacer
	services trackedServices
	// creating holds the namespaces in which a pod has just been created.
	creating *utilcache.Expiring
}

// apiClient is the part of a clientset that a reconcile uses.
type apiClient interface {
	CoreV1() corev1client.CoreV1Interface
	AppsV1() appsv1client.AppsV1Interface
}

func newReconciler(planner *plan.Planner, cluster *state.Cluster, client apiClient, recorder events.EventRecorder, clock clock.Clock) *reconciler {
	return &reconciler{
		planner: planner, cluster: cluster, client: client.CoreV1(), apps: client.AppsV1(), report: reporter{recorder}, clock: clock,
		pacer: newPacer(planner.Settings.CreateRate), creating: utilcache.NewExpiringWithClock(clock),
	}
}

// errSuperseded means that the Service has changed since the version that was planned for.
var errSuperseded = errors.New("the Service has changed")

// Reconcile implements reconcile.Reconciler.
func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	switch request.Name {
	case plan.ScheduledPods:
		return r.reconcileSchedules(ctx, request)
	case plan.MarkedWorkloads:
		return r.reconcileMarked(ctx, request)
	}
	seen := r.observe(request)
	if seen.Service == nil {
		r.services.forget(request)
		r.pacer.leave(request)
		return reconcile.Result{}, r.deleteStrays(ctx, seen.Withdraw)
	}
	service := r.services.track(request, seen.Service.UID)
	timers := &service.timers
	if seen.namespace == nil || timers.hasReplaced(seen.Service) {
		// The cache is behind. The event that brings it up to date requeues the Service.
		return reconcile.Result{}, nil
	}
	now := r.clock.Now()
	seen.conditions, seen.outdated = timers.start(seen.Plan, r.planner.Settings, now)
	defer timers.rest()
	r.reportPlan(ctx, seen, service, now)
	if r.planner.Settings.DryRun {
		return reconcile.Result{}, nil
	}

	hasTurn := r.pacer.ask(request, timers.claim(seen.Plan, now), now)
	due := timers.due(seen, hasTurn, now)
	due, err := r.confirm(ctx, due)
	done := result{err: err}
	if err == nil {
		done = r.write(ctx, due)
	}
	countMissingRight(done.err)
	return timers.record(due, done, r.clock.Now())
}

// observation is a plan, and what else one reconcile needs from the same instant
// of the cache.
type observation struct {
	plan.Plan
	namespace *state.Namespace
	slices    []*state.Slice
	// creating means that a pod has just been created in the namespace.
	creating bool

	// conditions are what the Service should show, and outdated means that they need a write.
	conditions plan.Conditions
	outdated   bool
}

// target is the Service that a write is made for, at the version that was judged.
type target struct {
	// service is nil for a scheduled pod or a marked workload, which may have outlived its Service.
	service   *state.Service
	namespace *state.Namespace
}

func (t target) serviceName() string {
	if t.service == nil {
		return ""
	}
	return t.service.Name
}

func (o observation) target() target { return target{o.Service, o.namespace} }

func (r *reconciler) observe(request reconcile.Request) observation {
	var seen observation
	r.cluster.View(request.Namespace, func(ix *state.Index) {
		service := ix.Service(request.Name)
		if service == nil {
			seen.Withdraw = plan.Strays(ix, request.Name)
			return
		}
		seen = observation{Plan: r.planner.Plan(ix, service), namespace: ix.Namespace(), slices: slices.Collect(ix.Slices(service.Name))}
	})
	_, seen.creating = r.creating.Get(request.Namespace)
	return seen
}
