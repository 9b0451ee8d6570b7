package reconciler

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"servicepods.io/servicepods/internal/diagnosis"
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
		Name: "servicepods_workloads_scaled_total", Help: "Workloads scaled to zero or, for SelectedAgain, restored, by reason.",
	}, []string{"reason"})
	workloadsSpared = prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "servicepods_workloads_spared_total", Help: "Workloads that matched a retired selector under ScaleDown and were not scaled, by reason.",
	}, []string{"reason"})
	workloadWriteFailures = prometheus.NewCounter(prometheus.CounterOpts{
		Name: "servicepods_workload_write_failures_total", Help: "Attempts of the reconciler to scale or annotate a workload that failed.",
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

	servicesByState = prometheus.NewDesc("servicepods_services",
		"Services by state: LeftOut, or the reason of the Backed condition. Only the leader has any.", []string{"state"}, nil)
	notServing = prometheus.NewDesc("servicepods_services_not_serving",
		"Services whose Serving condition is False, by its reason. Only the leader has any.", []string{"reason"}, nil)
	oldestCleanup = prometheus.NewDesc("servicepods_oldest_pending_cleanup_seconds",
		"Age of the oldest deletion or selector change whose pods are not yet dealt with, or 0.", nil, nil)
)

const (
	verbCreate = "create"
	verbDelete = "delete"
	verbPatch  = "patch"

	stateLeftOut plan.Reason = "LeftOut"
)

// rights are those that a reconcile uses. The watches' show in watchFailing.
var rights = []struct{ verb, resource string }{
	{"get", "namespaces"},
	{"get", "services"}, {"list", "services"}, {"patch", "services"}, {"patch", "services/status"},
	{"get", "pods"}, {"list", "pods"}, {verbCreate, "pods"}, {verbDelete, "pods"}, {verbPatch, "pods"},
	{"get", "deployments"}, {"list", "deployments"}, {verbPatch, "deployments"},
	{"get", "statefulsets"}, {"list", "statefulsets"}, {verbPatch, "statefulsets"},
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

func countFailedPodWrite(verb string, err error) {
	podWriteFailures.WithLabelValues(verb).Inc()
	countMissingRight(err)
}

func noteWatch(kind state.Kind, open bool) {
	failing := 1.0
	if open {
		failing = 0
	}
	watchFailing.WithLabelValues(string(kind)).Set(failing)
}

func registerMetrics(services *trackedServices) error {
	// An alert on increase() misses the first failure of a series that starts at 1.
	podWriteFailures.WithLabelValues(verbCreate)
	podWriteFailures.WithLabelValues(verbDelete)
	podWriteFailures.WithLabelValues(verbPatch)
	for _, right := range rights {
		forbiddenRequests.WithLabelValues(right.verb, right.resource)
	}

	var errs []error
	for _, c := range []prometheus.Collector{
		podsCreated, podsDeleted, podsSpared, podWriteFailures, lateEnrollments, forbiddenRequests, watchFailing, collector{services},
		workloadsScaled, workloadsSpared, workloadWriteFailures,
	} {
		errs = append(errs, metrics.Registry.Register(c))
	}
	return errors.Join(errs...)
}

// gauges is one Service's share of the gauges.
type gauges struct {
	state plan.Reason
	// diagnosis is empty for a Service that is serving, left out or terminating.
	diagnosis diagnosis.Reason
	// pendingSince is zero unless a clean-up is due.
	pendingSince time.Time
}

func (t *tracked) publish(p plan.Plan, conditions plan.Conditions, now time.Time) {
	next := gauges{state: conditions.Backed.Reason}
	switch {
	case p.Service.Terminating():
		next.state = plan.Terminating
	case p.LeftOut != plan.Why{}:
		next.state = stateLeftOut
	default:
		next.diagnosis = conditions.Diagnosis()
	}

	switch last := t.gauges.Load(); {
	case !p.Service.AwaitsCleanup():
	case last != nil && !last.pendingSince.IsZero():
		next.pendingSince = last.pendingSince
	case p.Service.Terminating():
		next.pendingSince = p.Service.Deleted
	default:
		next.pendingSince = now // the time of a selector change is not stored
	}
	t.gauges.Store(&next)
}

// collector computes the gauges at each scrape, so that none can drift.
type collector struct{ services *trackedServices }

func (collector) Describe(out chan<- *prometheus.Desc) {
	out <- servicesByState
	out <- notServing
	out <- oldestCleanup
}

func (c collector) Collect(out chan<- prometheus.Metric) {
	counts, diagnoses := map[plan.Reason]float64{}, map[diagnosis.Reason]float64{}
	var oldest time.Duration
	for _, s := range c.services.gauges() {
		counts[s.state]++
		if s.diagnosis != "" {
			diagnoses[s.diagnosis]++
		}
		if !s.pendingSince.IsZero() {
			oldest = max(oldest, time.Since(s.pendingSince))
		}
	}
	for reason, count := range counts {
		out <- prometheus.MustNewConstMetric(servicesByState, prometheus.GaugeValue, count, string(reason))
	}
	for reason, count := range diagnoses {
		out <- prometheus.MustNewConstMetric(notServing, prometheus.GaugeValue, count, string(reason))
	}
	out <- prometheus.MustNewConstMetric(oldestCleanup, prometheus.GaugeValue, oldest.Seconds())
}
