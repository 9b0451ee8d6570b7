// Package reconciler watches the cluster and carries out the planner's plans.
package reconciler

import (
	"errors"
	"fmt"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"servicepods.io/servicepods/internal/listwatch"
	"servicepods.io/servicepods/internal/plan"
	"servicepods.io/servicepods/internal/state"
)

const (
	name = "servicepods"
	// workers is how many namespaces have a pass at once.
	workers = 32
	// requestTimeout frees a job from a request that hangs. It is over the 34 s
	// that the API server gives a write, all of which other webhooks may use up.
	requestTimeout = 40 * time.Second
	// syncTimeout ends a leader that cannot read the cluster, so that another may try.
	syncTimeout = 10 * time.Minute
)

// Setup adds to the manager the watches that keep cluster current, which run on
// every replica, and the reconciler, which runs on the leader.
func Setup(mgr manager.Manager, planner *plan.Planner, cluster *state.Cluster) error {
	watchClient, err := listwatch.NewSkimmingClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return fmt.Errorf("creating a client: %w", err)
	}
	withTimeout := *mgr.GetHTTPClient()
	withTimeout.Timeout = requestTimeout
	client, err := kubernetes.NewForConfigAndClient(mgr.GetConfig(), &withTimeout)
	if err != nil {
		return fmt.Errorf("creating a client: %w", err)
	}

	r := newReconciler(planner, cluster, client, mgr.GetEventRecorder(name), clock.RealClock{})
	c, err := controller.New(name, mgr, controller.Options{
		Reconciler:              r,
		MaxConcurrentReconciles: workers,
		CacheSyncTimeout:        syncTimeout,
		// The default would give the namespace under the key "name", which is for Services.
		LogConstructor: func(*reconcile.Request) logr.Logger { return mgr.GetLogger().WithValues("controller", name) },
	})
	if err != nil {
		return fmt.Errorf("creating the controller: %w", err)
	}
	cache := &cache{
		resources: listwatch.Resources(watchClient, "", &planner.Settings),
		planner:   planner, cluster: cluster, log: mgr.GetLogger(), synced: make(chan struct{}),
	}
	return errors.Join(
		mgr.Add(cache),
		c.Watch(&source{cache: cache, reconciler: r}),
		registerMetrics(&r.namespaces),
	)
}
