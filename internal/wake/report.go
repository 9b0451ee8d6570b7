package wake

import (
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"servicepods.io/servicepods/internal/diagnosis"
	"servicepods.io/servicepods/internal/plan"
	"servicepods.io/servicepods/internal/printable"
	"servicepods.io/servicepods/internal/state"
	"servicepods.io/servicepods/internal/wake/call"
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
	eventScaledUp         eventReason = "ScaledUp"
	eventKeepsBeingUndone eventReason = "KeepsBeingUndone"
	eventWakeBlocked                  = eventReason(diagnosis.WakeBlocked)
)

// longestAgent bounds what a visitor can put into an event.
const longestAgent = 128

// describe names no path, which may be a secret.
func describe(visit call.Visit) string {
	text := "a connection to Service " + visit.Service
	if visit.From.IsValid() {
		text += " from " + visit.From.Unmap().WithZone("").String()
	}
	if visit.Agent != "" {
		text += fmt.Sprintf(" with User-Agent %q", printable.Line(visit.Agent, longestAgent))
	}
	return text
}

func (h *handler) reportWake(service *state.Service, a plan.Action) {
	workloadsWoken.Inc()
	h.log.Info("Woke a workload", "namespace", service.Namespace, "name", service.Name, "workload", a.Name(), "replicas", a.Replicas)
	did := fmt.Sprintf("Scaled %s to %d", a.Name(), a.Replicas)
	if a.Workload.Kind == state.KindCronJob {
		did = "Resumed " + a.Name()
	}
	h.recorder.Eventf(service.Reference(), a.Workload.Reference(), corev1.EventTypeNormal, string(eventScaledUp), "Wake", "%s for %s", did, a.Text)
}

type warning struct {
	service types.UID
	reason  eventReason
}

// warn says a thing about a Service once a minute at most.
func (h *handler) warn(service *state.Service, reason eventReason, note string) {
	if _, said := h.warned.Get(warning{service.UID, reason}); said {
		return
	}
	h.warned.Set(warning{service.UID, reason}, nil, time.Minute)
	h.log.Info("A wake is in trouble", "namespace", service.Namespace, "name", service.Name, "reason", reason, "cause", note)
	h.recorder.Eventf(service.Reference(), nil, corev1.EventTypeWarning, string(reason), "Wake", "%s", note)
}
