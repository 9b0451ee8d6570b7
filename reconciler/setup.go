// Package reconciler watches the cluster and carries out the planner's plans.
package reconciler

import (
	"errors"
	"fmt"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"servicepods.io/servicepods/internal/listwatch"
	"servicepods.io/servicepods/internal/plan"
	"servicepods.io/servicepods/internal/state"
)

const (
	name = "servicepods"
	// workers is also the only limit on requests in flight. Workers wait on the
	// API server alone, so there are enough for a few to be held by a slow
	// admission webhook.
	workers = 16
	// requestTimeout frees a worker from a request that hangs.
	requestTimeout = 20 * time.Second
	// fillTimeout ends a process that cannot read the cluster, so that it shows.
	fillTimeout = 10 * time.Minute
)

// Setup adds to the manager the watches that keep cluster current, which run on
// every replica, and the reconciler, which runs on the leader.
func Setup(mgr manager.Manager, planner *plan.Planner, cluster *state.Cluster) error {
	watchClient, err := listwatch.NewSkimmingClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return fmt.Errorf("creating a client: %w", err)
	}
	impatient := *mgr.GetHTTPClient()
	impatient.Timeout = requestTimeout
	client, err := kubernetes.NewForConfigAndClient(mgr.GetConfig(), &impatient)
	if err != nil {
		return fmt.Errorf("creating a client: %w", err)
	}

	r := &reconciler{
		planner: planner,
		cluster: cluster,
		client:  client,
		events:  mgr.GetEventRecorder(name),
		pacer:   newPacer(planner.Settings.CreateRate),
	}
	c, err := controller.New(name, mgr, controller.Options{
		Reconciler:              r,
		MaxConcurrentReconciles: workers,
		CacheSyncTimeout:        fillTimeout,
		RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](50*time.Millisecond, 30*time.Second),
	})
	if err != nil {
		return fmt.Errorf("creating the controller: %w", err)
	}
	watches := newMirror(watchClient, planner, cluster, mgr.GetLogger())
	return errors.Join(mgr.Add(watches), c.Watch(feed{watches, &r.memos}), registerMetrics(&r.memos))
}
