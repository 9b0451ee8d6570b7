package reconciler

import (
	"errors"
	"fmt"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"servicepods.io/servicepods/internal/plan"
	"servicepods.io/servicepods/internal/state"
)

// Every label takes its values from a fixed set in the code, never from an object.
var (
	podsCreated = prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "servicepods_pods_created_total", Help: "Pods created, by what they run.",
	}, []string{"source"})
	podsDeleted = prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "servicepods_pods_deleted_total", Help: "Pods deleted, by reason.",
	}, []string{"reason"})
	podsSpared = prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "servicepods_pods_spared_total", Help: "Pods that matched a retired selector and were kept, by reason.",
	}, []string{"reason"})
	podWriteFailures = prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "servicepods_pod_write_failures_total", Help: "Attempts to create, annotate or delete a pod that failed.",
	}, []string{"verb"})
	workloadsScaled = prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "servicepods_workloads_scaled_total", Help: "Workloads scaled to zero, put to sleep or, for SelectedAgain, restored, by reason.",
	}, []string{"reason"})
	workloadsSpared = prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "servicepods_workloads_spared_total", Help: "Workloads that matched a retired selector under ScaleDown and were not scaled, by reason.",
	}, []string{"reason"})
	workloadWriteFailures = prometheus.NewCounter(prometheus.CounterOpts{
		Name: "servicepods_workload_write_failures_total", Help: "Attempts of the reconciler to scale or annotate a workload that failed.",
	})
	serviceWriteFailures = prometheus.NewCounter(prometheus.CounterOpts{
		Name: "servicepods_service_write_failures_total", Help: "Attempts to write a Service's marks, conditions or slice that failed.",
	})
	wakeSeconds = prometheus.NewHistogram(prometheus.HistogramOpts{
		Name: "servicepods_wake_duration_seconds", Help: "From the start of a namespace's wake until each of its workloads has a ready pod.",
		Buckets: prometheus.ExponentialBuckets(1, 2, 10),
	})
	lateEnrollments = prometheus.NewCounter(prometheus.CounterOpts{
		Name: "servicepods_late_enrollments_total", Help: "Services created while this replica led that the webhook did not mark.",
	})
	forbiddenRequests = prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "servicepods_forbidden_requests_total", Help: "Requests of the reconciler that were refused for lack of a right.",
	}, []string{"verb", "resource"})
	watchFailing = prometheus.NewGaugeVec(prometheus.GaugeOpts{
		Name: "servicepods_watch_failing", Help: "1 while a kind cannot be listed or watched, so that the cache is empty or stale.",
	}, []string{"kind"})
)

const (
	verbCreate = "create"
	verbDelete = "delete"
	verbPatch  = "patch"
)

// rights are those that a reconcile uses. The watches' show in watchFailing.
var rights = []struct{ verb, resource string }{
	{"get", "namespaces"},
	{"list", "poddisruptionbudgets"}, {"list", "services"}, {"patch", "services"}, {"patch", "services/status"},
	{"get", "pods"}, {"list", "pods"}, {verbCreate, "pods"}, {verbDelete, "pods"}, {verbPatch, "pods"},
	{"get", "deployments"}, {"list", "deployments"}, {verbPatch, "deployments"},
	{"get", "statefulsets"}, {"list", "statefulsets"}, {verbPatch, "statefulsets"},
	{"get", "cronjobs"}, {verbPatch, "cronjobs"},
	{verbCreate, "endpointslices"}, {"update", "endpointslices"}, {verbDelete, "endpointslices"},
}

// countMissingRight goes by the API server's words, since a quota or a webhook answers 403 too.
func countMissingRight(err error) {
	if !apierrors.IsForbidden(err) {
		return
	}
	for _, right := range rights {
		if strings.Contains(err.Error(), fmt.Sprintf("cannot %s resource %q", right.verb, right.resource)) {
			forbiddenRequests.WithLabelValues(right.verb, right.resource).Inc()
		}
	}
}

func countFailure(a plan.Action, err error) {
	countMissingRight(err)
	switch {
	case a.Workload != nil:
		workloadWriteFailures.Inc()
	case a.Verb == plan.Create:
		podWriteFailures.WithLabelValues(verbCreate).Inc()
	case a.Verb == plan.Delete:
		podWriteFailures.WithLabelValues(verbDelete).Inc()
	case a.Pod != nil:
		podWriteFailures.WithLabelValues(verbPatch).Inc()
	default:
		serviceWriteFailures.Inc()
	}
}

func noteWatch(kind state.Kind, open bool) {
	failing := 1.0
	if open {
		failing = 0
	}
	watchFailing.WithLabelValues(string(kind)).Set(failing)
}

func registerMetrics(all *namespaces) error {
	// An alert on increase() misses the first failure of a series that starts at 1.
	podWriteFailures.WithLabelValues(verbCreate)
	podWriteFailures.WithLabelValues(verbDelete)
	podWriteFailures.WithLabelValues(verbPatch)
	for _, right := range rights {
		forbiddenRequests.WithLabelValues(right.verb, right.resource)
	}

	var errs []error
	for _, c := range []prometheus.Collector{
		podsCreated, podsDeleted, podsSpared, podWriteFailures, lateEnrollments, forbiddenRequests, watchFailing, collector{all},
		workloadsScaled, workloadsSpared, workloadWriteFailures, serviceWriteFailures, wakeSeconds,
	} {
		errs = append(errs, metrics.Registry.Register(c))
	}
	return errors.Join(errs...)
}
