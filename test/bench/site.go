package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/test/cluster"
	"servicepods.io/servicepods/test/kit"
	"servicepods.io/servicepods/test/toolchain"
)

// site is a rig with a fixture in it, and what has been measured there.
type site struct {
	*rig
	fixture
	// events counts the pod events so far. Each flips one pod's readiness.
	events int
	restarts
}

// restarts is what the lives of one binary on a settled site took, round by round.
type restarts struct {
	startUp, startUpCPU, peak, writes, reads, cpuPerEvent series
}

// newSite loads the fixture first, so that the install finds a cluster in use.
func newSite(ctx context.Context, f fixture) (*site, error) {
	progress("loading %d Services and %d pods", f.services, f.pods())
	r, err := startRig(ctx, false)
	if err != nil {
		return nil, err
	}
	s := &site{rig: r, fixture: f}
	if err = s.load(ctx, r); err == nil {
		err = r.install(ctx)
	}
	if err != nil {
		r.Stop()
		return nil, err
	}
	return s, nil
}

// firstInstall is what the first start of the controller took.
type firstInstall struct {
	took    time.Duration
	peakMiB float64
	// freshChange is how long a deletion took while backlog Services had no plan yet.
	freshChange time.Duration
	backlog     float64
}

func (s *site) enroll(ctx context.Context, b build) (result firstInstall, err error) {
	start := time.Now()
	controller, err := s.startController(ctx, cluster.ControllerOptions{Binary: b.binary})
	if err != nil {
		return result, err
	}
	defer controller.Kill()
	if err := awaitMetrics(ctx, controller, "the first pass", func(m cluster.Metrics) bool { return m.Sum(reconciles) > 0 }); err != nil {
		return result, err
	}
	if result.freshChange, err = s.timeDeletion(ctx); err != nil {
		return result, err
	}
	metrics, err := controller.Metrics(ctx)
	if err != nil {
		return result, err
	}
	result.backlog = max(float64(s.services)-servicesPlanned(metrics), 0)
	if err := s.awaitSettled(ctx, controller); err != nil {
		return result, err
	}
	result.took = time.Since(start)
	// A write that is still to come would be counted against the next start.
	if err := s.awaitQuiet(ctx); err != nil {
		return result, err
	}
	result.peakMiB, err = peakMiB(controller.PID())
	return result, err
}

// timeDeletion creates a Service and times its deletion, which needs the reconciler.
func (s *site) timeDeletion(ctx context.Context) (time.Duration, error) {
	fresh := kit.Service("fresh", "app=fresh")
	fresh.Namespace, fresh.Finalizers = "default", []string{kit.Finalizer}
	services, err := s.Client.Watch(ctx, &corev1.ServiceList{}, client.InNamespace(fresh.Namespace))
	if err != nil {
		return 0, err
	}
	defer services.Stop()
	if err := s.Client.Create(ctx, fresh); err != nil {
		return 0, err
	}
	start := time.Now()
	if err := s.Client.Delete(ctx, fresh); err != nil {
		return 0, err
	}
	err = awaitEvents(services, watch.Deleted, 1)
	return time.Since(start), err
}

func (s *site) awaitSettled(ctx context.Context, controller *cluster.Controller) error {
	return awaitMetrics(ctx, controller, "every Service to be settled", func(m cluster.Metrics) bool {
		return m.Sum("servicepods_services", `state="ExistingPods"`) >= float64(s.services) && queueIdle(m)
	})
}

func awaitMetrics(ctx context.Context, controller *cluster.Controller, what string, holds func(cluster.Metrics) bool) error {
	var ended error
	err := poll(ctx, 100*time.Millisecond, what, func() error {
		if !controller.Running() {
			ended = fmt.Errorf("the controller ended:\n%s", cluster.Tail(controller.Log(), 20))
			return nil
		}
		metrics, err := controller.Metrics(ctx)
		if err == nil && !holds(metrics) {
			return errors.New("not yet")
		}
		return err
	})
	return errors.Join(err, ended)
}

func (s *site) restart(ctx context.Context, podEvents int) error {
	return s.restartAs(ctx, checkout, podEvents, &s.restarts)
}

// restartAs measures one life of the controller on the settled cluster: its start,
// then a stream of pod events.
func (s *site) restartAs(ctx context.Context, b build, podEvents int, into *restarts) error {
	start := time.Now()
	controller, err := s.startController(ctx, cluster.ControllerOptions{Binary: b.binary})
	if err != nil {
		return err
	}
	defer controller.Kill()
	if err := s.awaitSettled(ctx, controller); err != nil {
		return err
	}
	into.startUp = append(into.startUp, time.Since(start).Seconds())
	used, err := cpuTime(controller.PID())
	if err != nil {
		return err
	}
	into.startUpCPU = append(into.startUpCPU, used.Seconds())

	perEvent, err := s.churn(ctx, controller, podEvents)
	if err != nil {
		return err
	}
	into.cpuPerEvent = append(into.cpuPerEvent, perEvent)

	metrics, err := controller.Metrics(ctx)
	if err != nil {
		return err
	}
	into.reads = append(into.reads, readsSent(metrics))
	into.writes = append(into.writes, writesSent(metrics))
	peak, err := peakMiB(controller.PID())
	into.peak = append(into.peak, peak)
	return err
}

// churn returns the controller's CPU time for each pod event, in microseconds.
// The events come at the same pace on every site, since a busy process spends
// less on waking up.
func (s *site) churn(ctx context.Context, controller *cluster.Controller, events int) (float64, error) {
	before, err := cpuTime(controller.PID())
	if err != nil {
		return 0, err
	}
	pace := time.NewTicker(time.Second / 1000)
	defer pace.Stop()
	for range events {
		<-pace.C
		if err := s.flipPod(ctx); err != nil {
			return 0, err
		}
	}
	if err := awaitIdleCPU(ctx, controller.PID()); err != nil {
		return 0, err
	}
	after, err := cpuTime(controller.PID())
	return float64((after - before).Microseconds()) / float64(events), errors.Join(err, controller.Idle(ctx))
}

// flipPod changes the next pod's readiness. A stride that is prime spreads the
// events over all the Services. The first pod of each stays ready, so that it serves.
func (s *site) flipPod(ctx context.Context) error {
	flipping := s.pods() - s.services
	next, ready := s.events*7919%flipping, s.events/flipping%2 == 1
	s.events++
	service, member := next%s.services, 1+next/s.services
	return s.store(ctx, s.newPod(service*s.podsEach+member, ready))
}

// relistPeaks returns the peak RSS of a controller, and of a cache with a transform,
// that have had to read the whole cluster a second time, as when the API server restarts.
func (s *site) relistPeaks(ctx context.Context) (ours, trimmed float64, err error) {
	controller, err := s.startController(ctx, cluster.ControllerOptions{})
	if err != nil {
		return 0, 0, err
	}
	defer controller.Kill()
	cache, err := s.runYardstick("trimmed-cache", s.Kubeconfig)
	if err != nil {
		return 0, 0, err
	}
	defer cache.Kill()
	if err := errors.Join(s.awaitSettled(ctx, controller), awaitLine(ctx, cache, "synced")); err != nil {
		return 0, 0, err
	}
	if err := s.relist(ctx, controller); err != nil {
		return 0, 0, err
	}
	if err := errors.Join(awaitLine(ctx, cache, "changed"), awaitIdleCPU(ctx, controller.PID()), awaitIdleCPU(ctx, cache.PID())); err != nil {
		return 0, 0, err
	}
	ours, ourErr := peakMiB(controller.PID())
	trimmed, err = peakMiB(cache.PID())
	return ours, trimmed, errors.Join(ourErr, err)
}

// relist restarts the API server, and returns when each of the settled
// controllers has listed the pods again.
func (s *site) relist(ctx context.Context, controllers ...*cluster.Controller) error {
	before := make([]float64, len(controllers))
	for i, controller := range controllers {
		metrics, err := controller.Metrics(ctx)
		if err != nil {
			return err
		}
		before[i] = metrics.Sum(reconciles)
	}
	// The new API server has no event for this change, so only a list can bring it.
	s.Processes()[toolchain.APIServer].Kill()
	if err := s.flipPod(ctx); err != nil {
		return err
	}
	// With this many pods it can outlast a test's patience. The waits below are longer.
	if err := s.RestartAPIServer(ctx); err != nil && !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	for i, controller := range controllers {
		if err := awaitMetrics(ctx, controller, "the pods to be listed again", func(m cluster.Metrics) bool { return m.Sum(reconciles) > before[i] }); err != nil {
			return err
		}
	}
	return nil
}
