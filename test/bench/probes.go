package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	// probeInterval passes between an add and a delete, in turn. The adds then use
	// a third of the default --create-rate.
	probeInterval = 150 * time.Millisecond
	// probeLimit is five times the default --create-delay, and so far past the target.
	probeLimit = 15 * time.Second
)

// A probe is one timed add or delete in a healthy namespace.
type probe struct {
	sent time.Time
	// awaited counts the watch events to come. With the last, took is set.
	awaited int
	took    time.Duration
}

// probes are in the order of their sending, as many for each round.
type probes struct {
	adds, deletes        []*probe
	ourCPU, apiServerCPU time.Duration
}

// probe adds n Services, and deletes the n that addServicesWithPods has made. The
// requests go at a steady pace, whether or not the earlier ones have finished.
func (t tenant) probe(ctx context.Context, n int) (result probes, err error) {
	pods, services, err := t.rig.watchBoth(ctx, parent{list: &corev1.ServiceList{}}, t.namespace)
	if err != nil {
		return result, err
	}
	defer pods.Stop()
	defer services.Stop()

	var requests errgroup.Group
	pending := pendingProbes{}
	pace := time.NewTicker(probeInterval)
	defer pace.Stop()
	limit := time.After(time.Duration(2*n)*probeInterval + probeLimit)
	for err == nil && (len(result.deletes) < n || len(pending) > 0) {
		select {
		case <-pace.C:
			switch i := len(result.deletes); {
			case i == n:
			case i == len(result.adds):
				name := fmt.Sprintf("new-%d", i)
				result.adds = append(result.adds, pending.start(name, 1)) // our pod
				requests.Go(func() error { return t.Create(ctx, headless(name, "app="+name)) })
			default:
				result.deletes = append(result.deletes, pending.start(webName(i), 2)) // the Service and its pod
				requests.Go(func() error { return t.Delete(ctx, headless(webName(i), "")) })
			}
		case event := <-pods.ResultChan():
			err = pending.observe(event)
		case event := <-services.ResultChan():
			err = pending.observe(event)
		case <-limit:
			return result, requests.Wait()
		}
	}
	return result, errors.Join(err, requests.Wait())
}

// pendingProbes holds the unfinished probes by the name of their Service, which
// is also the app label of its pod.
type pendingProbes map[string]*probe

func (pending pendingProbes) start(service string, events int) *probe {
	pending[service] = &probe{sent: time.Now(), awaited: events}
	return pending[service]
}

func (pending pendingProbes) observe(event watch.Event) error {
	object, ok := event.Object.(client.Object)
	if !ok {
		return fmt.Errorf("a watch ended: %v", event.Object)
	}
	_, isPod := object.(*corev1.Pod)
	var service string
	switch {
	case event.Type == watch.Deleted:
		service = object.GetName()
	case event.Type == watch.Added && isPod && len(object.GetOwnerReferences()) > 0:
		service = object.GetLabels()["app"]
	}
	if p := pending[service]; p != nil {
		p.awaited--
		if p.awaited == 0 {
			p.took = time.Since(p.sent)
			delete(pending, service)
		}
	}
	return nil
}

func unfinished(probes []*probe) (count int) {
	for _, p := range probes {
		if p.awaited > 0 {
			count++
		}
	}
	return count
}

// roundMedians splits each run of probes into rounds, and returns each round's
// median over all the runs, in milliseconds.
func roundMedians(runs ...[]*probe) (medians series) {
	var samples [rounds]series
	for _, run := range runs {
		for i, p := range run {
			round := i * rounds / len(run)
			samples[round] = append(samples[round], milliseconds(p.took))
		}
	}
	for _, sample := range samples {
		medians = append(medians, sample.median())
	}
	return medians
}
