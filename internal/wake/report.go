package wake

import (
	"errors"
	"strconv"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"servicepods.io/servicepods/internal/diagnosis"
	"servicepods.io/servicepods/internal/state"
)

var (
	workloadsWoken = prometheus.NewCounter(prometheus.CounterOpts{
		Name: "servicepods_workloads_woken_total", Help: "Workloads that this replica scaled up for a connection.",
	})
	calls = prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "servicepods_wake_calls_total", Help: "Calls to the wake listener, by the HTTP status of the answer.",
	}, []string{"code"})
)

func registerMetrics() error {
	return errors.Join(metrics.Registry.Register(workloadsWoken), metrics.Registry.Register(calls))
}

func countCall(status int) { calls.WithLabelValues(strconv.Itoa(status)).Inc() }

type eventReason string

const (
	eventScaledUp    eventReason = "ScaledUp"
	eventWakeBlocked             = eventReason(diagnosis.WakeBlocked)
)

// warn says once a minute what keeps a placeholder's connections from the application.
func (h *handler) warn(from caller, obstacle string) {
	if from.warnings.Allow() {
		h.log.Info("A wake is blocked", "namespace", from.service.Namespace, "name", from.service.Name, "cause", obstacle)
		h.event(from.service, corev1.EventTypeWarning, eventWakeBlocked, "Connections are held in vain: "+obstacle)
	}
}

func (h *handler) event(s *state.Service, severity string, reason eventReason, note string) {
	h.recorder.Eventf(s.Reference(), nil, severity, string(reason), "Wake", "%s", note)
}
