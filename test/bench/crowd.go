package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"servicepods.io/servicepods/test/cluster"
	"servicepods.io/servicepods/test/kit"
)

// crowd is a namespace whose Services all select one bare pod.
type crowd struct {
	tenant
	services int
}

const crowdSelector = "app=web"

func crowdPod() *corev1.Pod { return kit.Pod("web", crowdSelector) }

// crowdCosts is what losing the pod cost the controller, round by round.
type crowdCosts struct{ cpuSeconds, growthMiB, writes series }

// benchCrowd deletes the pod, after which every Service has a new condition to
// write, and the oldest gets the placeholder that they share. It measures that twice:
//
//   - Under --dry-run, until every Service has been planned again. That covers the
//     watch event, the plans and their log lines, and no write.
//   - With the default flags, until every condition is written and the queue is
//     idle. That adds the writes and their watch events, and the placeholder.
func benchCrowd(ctx context.Context, s size, out *report) error {
	r, err := startTenantRig(ctx)
	if err != nil {
		return err
	}
	defer r.Stop()
	c, err := r.newCrowd(ctx, s.crowd)
	if err != nil {
		return err
	}

	const growthMiB = 30
	for _, mode := range []struct {
		until  string
		dryRun bool
	}{
		{"each is planned again, under `--dry-run`", true},
		{"each has its new condition", false},
	} {
		work := fmt.Sprintf("CPU when %d Services with one selector lose their pod, until %s", c.services, mode.until)
		switch costs, err := c.measure(ctx, mode.dryRun); {
		case errors.Is(err, errTooSlow):
			out.miss(work, err.Error(), noTarget, " s")
		case err != nil:
			return err
		default:
			out.state(work, costs.cpuSeconds, " s", noTarget)
			out.state("Growth of RSS in that time, at its peak", costs.growthMiB, " MiB", growthMiB)
			out.state("Writes in that time", costs.writes, "", noTarget)
		}
	}
	return nil
}

// newCrowd runs before any controller does, and so gives the Services their marks itself.
func (r *rig) newCrowd(ctx context.Context, services int) (crowd, error) {
	t, err := r.newTenant(ctx)
	if err != nil {
		return crowd{}, err
	}
	return crowd{t, services}, inParallel(ctx, services, func(ctx context.Context, i int) error {
		service := headless(webName(i), crowdSelector)
		service.Finalizers, service.Annotations = []string{kit.Finalizer}, map[string]string{kit.OriginalSelector: crowdSelector}
		return t.Create(ctx, service)
	})
}

func (c crowd) measure(ctx context.Context, dryRun bool) (costs crowdCosts, err error) {
	for range rounds {
		if err := c.restore(ctx); err != nil {
			return costs, err
		}
		if err := c.losePod(ctx, dryRun, &costs); err != nil {
			return costs, err
		}
	}
	return costs, nil
}

// restore brings back the pod and the conditions that go with it. It has a
// controller of its own, so that the heap that this leaves cannot hide growth.
func (c crowd) restore(ctx context.Context) error {
	if err := errors.Join(c.erase(ctx, storedPods), c.Create(ctx, crowdPod())); err != nil {
		return err
	}
	controller, err := c.rig.startController(ctx, cluster.ControllerOptions{})
	if err != nil {
		return err
	}
	defer controller.Kill()
	return c.awaitReason(ctx, podsNotReady, c.services)
}

func (c crowd) losePod(ctx context.Context, dryRun bool, into *crowdCosts) error {
	controller, err := c.rig.startController(ctx, cluster.ControllerOptions{Args: []string{fmt.Sprintf("--dry-run=%t", dryRun)}})
	if err != nil {
		return err
	}
	defer controller.Kill()
	before, err := c.awaitPlanned(ctx, controller, podsNotReady, c.services)
	if err != nil {
		return err
	}
	rss, rssErr := resetPeak(controller.PID())
	cpuBefore, cpuErr := cpuTime(controller.PID())
	if err := errors.Join(rssErr, cpuErr, c.Delete(ctx, crowdPod())); err != nil {
		return err
	}

	if !dryRun {
		if err := c.awaitReason(ctx, sharedPlaceholder, c.services-1); err != nil {
			return err
		}
	}
	after, err := c.awaitPlanned(ctx, controller, sharedPlaceholder, c.services-1)
	if err != nil {
		return err
	}
	cpuAfter, cpuErr := cpuTime(controller.PID())
	peak, rssErr := peakMiB(controller.PID())
	into.cpuSeconds = append(into.cpuSeconds, (cpuAfter - cpuBefore).Seconds())
	into.growthMiB = append(into.growthMiB, peak-rss)
	into.writes = append(into.writes, writesSent(after)-writesSent(before))
	return errors.Join(cpuErr, rssErr)
}

// awaitPlanned returns the metrics once n Services' plans have the reason and
// the queue is idle. It scrapes seldom, because a scrape costs the controller CPU.
func (c crowd) awaitPlanned(ctx context.Context, controller *cluster.Controller, reason backedReason, n int) (m cluster.Metrics, err error) {
	err = pollController(ctx, time.Second/2, "an idle queue, with the Services planned as "+string(reason), func(ctx context.Context) (err error) {
		if m, err = controller.Metrics(ctx); err != nil {
			return err
		}
		planned := int(m.Sum("servicepods_services", fmt.Sprintf("state=%q", reason)))
		if planned < n || !queueIdle(m) {
			return fmt.Errorf("%d are planned, and the queue holds %.0f", planned, m.Sum("workqueue_depth"))
		}
		return nil
	})
	return m, err
}
