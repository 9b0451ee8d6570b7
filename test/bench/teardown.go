package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"servicepods.io/servicepods/test/cluster"
	"servicepods.io/servicepods/test/proxy"
)

// teardowns is what deleting a number of Services took, round by round.
type teardowns struct {
	services         int
	seconds, readMiB series
}

// benchTeardown shows whether the cost of a deletion grows with the namespace.
func benchTeardown(ctx context.Context, s size, out *report) error {
	r, err := startTenantRig(ctx)
	if err != nil {
		return err
	}
	defer r.Stop()
	via, err := r.NewProxy()
	if err != nil {
		return err
	}
	if _, err := r.startReadyController(ctx, cluster.ControllerOptions{Via: via}); err != nil {
		return err
	}

	const atMost = 6
	work := fmt.Sprintf("Delete %d Services that each have a bare pod", s.teardown)
	quarter, whole := &teardowns{services: s.teardown / 4}, &teardowns{services: s.teardown}
	for range rounds {
		for _, into := range []*teardowns{quarter, whole} {
			switch err := r.measureTeardown(ctx, via, into); {
			case errors.Is(err, errTooSlow):
				out.miss(work, err.Error(), atMost, "×")
				return nil
			case err != nil:
				return err
			}
		}
	}
	out.compare(work, whole.seconds, fmt.Sprint(quarter.services), quarter.seconds, " s", atMost)
	out.compare("Read from the API server for that, watches included", whole.readMiB, fmt.Sprint(quarter.services), quarter.readMiB, " MiB", noTarget)
	return nil
}

// measureTeardown counts the time from the first delete until every Service and
// pod is gone, and the bytes until the cluster is quiet again.
func (r *rig) measureTeardown(ctx context.Context, via *proxy.Proxy, into *teardowns) error {
	t, err := r.newTenant(ctx)
	if err != nil {
		return err
	}
	if err := t.addServicesWithPods(ctx, into.services); err != nil {
		return err
	}

	start, readBefore := time.Now(), via.ResponseBytes()
	if err := inParallel(ctx, into.services, func(ctx context.Context, i int) error {
		return t.Delete(ctx, headless(webName(i), ""))
	}); err != nil {
		return err
	}
	if err := t.awaitNone(ctx, "Services", &corev1.ServiceList{}); err != nil {
		return err
	}
	if err := t.awaitNone(ctx, "pods", &corev1.PodList{}); err != nil {
		return err
	}
	into.seconds = append(into.seconds, time.Since(start).Seconds())
	err = r.awaitQuiet(ctx)
	into.readMiB = append(into.readMiB, float64(via.ResponseBytes()-readBefore)/(1<<20))
	return err
}
