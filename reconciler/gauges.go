package reconciler

import (
	"cmp"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"servicepods.io/servicepods/internal/diagnosis"
	"servicepods.io/servicepods/internal/plan"
	"servicepods.io/servicepods/internal/state"
)

var (
	servicesByState = prometheus.NewDesc("servicepods_services",
		"Services by state: LeftOut, or the reason of the Backed condition. Only the leader has any.", []string{"state"}, nil)
	notServing = prometheus.NewDesc("servicepods_services_not_serving",
		"Services whose Serving condition is False, by its reason. Only the leader has any.", []string{"reason"}, nil)
	namespacesByState = prometheus.NewDesc("servicepods_namespaces",
		"Namespaces that can sleep, by state. Only the leader has any.", []string{"state"}, nil)
	requestsAsleep = prometheus.NewDesc("servicepods_asleep_requests",
		"What the pods that sleep has stopped would request: cpu in cores, and memory in bytes.", []string{"resource"}, nil)
	oldestCleanup = prometheus.NewDesc("servicepods_oldest_pending_cleanup_seconds",
		"Age of the oldest deletion or selector change whose pods are not yet dealt with, or 0.", nil, nil)
)

const stateLeftOut plan.Reason = "LeftOut"

// gauges holds a namespace's share of the gauges, and each Service's by name. It is safe for concurrent use.
type gauges struct {
	mu        sync.Mutex
	shares    map[string]share
	sleep     plan.SleepStatus
	timedWake time.Time
}

type share struct {
	state plan.Reason
	// diagnosis is empty for a Service that is serving, left out or terminating.
	diagnosis diagnosis.Reason
	// pendingSince is zero unless a clean-up is due.
	pendingSince time.Time
}

func (g *gauges) publish(p plan.Plan, now time.Time) {
	next := share{state: p.Conditions.Backed.Reason}
	switch {
	case p.Service.Terminating():
		next.state = plan.Terminating
	case p.LeftOut != plan.Why{}:
		next.state = stateLeftOut
	default:
		next.diagnosis = p.Conditions.Diagnosis()
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if p.Service.AwaitsCleanup() {
		next.pendingSince = cmp.Or(g.shares[p.Service.Name].pendingSince, p.Service.Deleted, now)
	}
	if g.shares == nil {
		g.shares = map[string]share{}
	}
	g.shares[p.Service.Name] = next
}

func (g *gauges) publishSleep(next plan.SleepStatus, now time.Time) {
	g.mu.Lock()
	defer g.mu.Unlock()
	// A workload that loses its pods soon after makes the namespace Waking again, with the same Since.
	if g.sleep.State == plan.Waking && next.State == plan.Awake && !next.Since.Equal(g.timedWake) && !next.Since.IsZero() {
		g.timedWake = next.Since
		wakeSeconds.Observe(now.Sub(next.Since).Seconds())
	}
	g.sleep = next
}

func (g *gauges) forget(key state.Key) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if key.Kind == state.KindService {
		delete(g.shares, key.Name)
	}
}

// shares returns how many Services have each share, and the state of each namespace that can sleep.
func (all *namespaces) shares() (shares map[share]float64, sleeps []plan.SleepStatus) {
	all.mu.Lock()
	defer all.mu.Unlock()
	shares = map[share]float64{}
	for _, ns := range all.byName {
		ns.gauges.mu.Lock()
		for _, s := range ns.gauges.shares {
			shares[s]++
		}
		if ns.gauges.sleep.State != "" {
			sleeps = append(sleeps, ns.gauges.sleep)
		}
		ns.gauges.mu.Unlock()
	}
	return shares, sleeps
}

// collector computes the gauges at each scrape, so that none can drift.
type collector struct{ all *namespaces }

func (collector) Describe(out chan<- *prometheus.Desc) {
	out <- servicesByState
	out <- notServing
	out <- oldestCleanup
	out <- namespacesByState
	out <- requestsAsleep
}

func (c collector) Collect(out chan<- prometheus.Metric) {
	counts, diagnoses := map[plan.Reason]float64{}, map[diagnosis.Reason]float64{}
	var oldest time.Duration
	shares, sleeps := c.all.shares()
	collectSleep(out, sleeps)
	for s, services := range shares {
		counts[s.state] += services
		if s.diagnosis != "" {
			diagnoses[s.diagnosis] += services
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

func collectSleep(out chan<- prometheus.Metric, sleeps []plan.SleepStatus) {
	counts := map[plan.SleepState]float64{}
	var milliCPU, memory int64
	for _, s := range sleeps {
		counts[s.State]++
		milliCPU, memory = milliCPU+s.MilliCPU, memory+s.MemoryBytes
	}
	for state, count := range counts {
		out <- prometheus.MustNewConstMetric(namespacesByState, prometheus.GaugeValue, count, string(state))
	}
	out <- prometheus.MustNewConstMetric(requestsAsleep, prometheus.GaugeValue, float64(milliCPU)/1000, "cpu")
	out <- prometheus.MustNewConstMetric(requestsAsleep, prometheus.GaugeValue, float64(memory), "memory")
}
