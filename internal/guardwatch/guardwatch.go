// Package guardwatch reports a guard that was installed and is missing. Without
// it every write is admitted and the controller works on, so nothing else would.
package guardwatch

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	admissionclient "k8s.io/client-go/kubernetes/typed/admissionregistration/v1"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"servicepods.io/servicepods/internal/installation"
)

var errAbsent = errors.New("it does not exist")

// Setup has every replica watch the guard of the installation with this name.
// Each object has a watch of its own, so that RBAC can grant it by name.
func Setup(mgr manager.Manager, name string) error {
	client, err := admissionclient.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return fmt.Errorf("creating a client: %w", err)
	}
	missing := prometheus.NewGaugeVec(prometheus.GaugeOpts{
		Name: "servicepods_guard_missing",
		Help: "1 if this object of the guard does not exist or may not be read, otherwise 0.",
	}, []string{"kind", "name"})
	errs := []error{metrics.Registry.Register(missing)}
	for _, object := range installation.GuardObjects(name) {
		errs = append(errs, mgr.Add(&watcher{
			object: object,
			source: cache.NewListWatchFromClient(client.RESTClient(), object.Resource(), "", fields.OneTermEqualSelector("metadata.name", object.Name)),
			gauge:  missing.WithLabelValues(string(object.Kind), object.Name),
			log:    mgr.GetLogger().WithName("guard").WithValues("kind", object.Kind, "name", object.Name),
		}))
	}
	return errors.Join(errs...)
}

// watcher follows one object.
type watcher struct {
	object installation.GuardObject
	source cache.ListerWatcher
	gauge  prometheus.Gauge
	log    logr.Logger

	mu      sync.Mutex
	missing bool
}

// NeedLeaderElection implements manager.LeaderElectionRunnable.
func (*watcher) NeedLeaderElection() bool { return false }

// Start implements manager.Runnable.
func (w *watcher) Start(ctx context.Context) error {
	var example runtime.Object = &admissionv1.ValidatingAdmissionPolicy{}
	if w.object.Kind == installation.GuardBinding {
		example = &admissionv1.ValidatingAdmissionPolicyBinding{}
	}
	informer := cache.NewSharedInformer(w.source, example, 0)
	look := func() { w.report(informer.GetStore(), nil) }
	_, handlerErr := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(any) { look() },
		UpdateFunc: func(_, _ any) { look() }, // also after a watch that failed
		DeleteFunc: func(any) { look() },
	})
	watchErr := informer.SetWatchErrorHandlerWithContext(func(ctx context.Context, r *cache.Reflector, err error) {
		// A cluster before 1.30 does not serve the kind. An outage says nothing of the guard.
		if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
			w.report(informer.GetStore(), err)
		} else {
			cache.DefaultWatchErrorHandler(ctx, r, err)
		}
	})
	if err := errors.Join(handlerErr, watchErr); err != nil {
		return err
	}
	go func() {
		// An object that is absent from the start brings no event.
		if cache.WaitForCacheSync(ctx.Done(), informer.HasSynced) {
			look()
		}
	}()
	informer.RunWithContext(ctx)
	return nil
}

// report sets the gauge, and logs a change. It reads the store under the lock,
// so that the last caller reports the latest state.
func (w *watcher) report(store cache.Store, cause error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if cause == nil && len(store.ListKeys()) == 0 {
		cause = errAbsent
	}
	switch {
	case cause != nil && !w.missing:
		w.gauge.Set(1)
		w.log.Error(cause, "A part of the guard is missing or unreadable. Without it, whoever may write a Service may be able to have pods deleted and created",
			"fix", installation.Reapply)
	case cause == nil && w.missing:
		w.gauge.Set(0)
		w.log.Info("A part of the guard that was missing is in place")
	}
	w.missing = cause != nil
}
