package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"servicepods.io/servicepods/test/cluster"
	"servicepods.io/servicepods/test/toolchain"
)

// fairnessTarget is how many times as long a troubled neighbour may make an add or a delete.
const fairnessTarget = 2

func benchFairness(ctx context.Context, s size, out *report) error {
	return benchTroubles(ctx, troubles(s), s, out)
}

// benchTroubles times a healthy namespace beside each troubled one. The yardstick
// is the same namespace alone, just before and just after.
func benchTroubles(ctx context.Context, troubles []trouble, s size, out *report) error {
	r, err := startTenantRig(ctx)
	if err != nil {
		return err
	}
	defer r.Stop()
	n := rounds * s.probes
	before, err := r.probeAlone(ctx, n)
	if err != nil {
		return err
	}
	for _, trouble := range troubles {
		beside, besideErr := r.probeBeside(ctx, trouble, n)
		if besideErr != nil && !errors.Is(besideErr, errTooSlow) {
			return fmt.Errorf("%s: %w", trouble.name, besideErr)
		}
		after, err := r.probeAlone(ctx, n)
		if err != nil {
			return err
		}
		var target float64 = fairnessTarget
		if trouble.untargeted {
			target = noTarget
		}
		if besideErr != nil {
			out.miss("Add and delete beside "+trouble.name, besideErr.Error(), target, "×")
		} else {
			reportProbes(out, "Add beside "+trouble.name, target, beside.adds, before.adds, after.adds)
			reportProbes(out, "Delete beside the same", target, beside.deletes, before.deletes, after.deletes)
			out.compare("Our CPU for all that, set-up included", series{beside.ourCPU.Seconds()}, "the API server's", series{beside.apiServerCPU.Seconds()}, " s", noTarget)
		}
		before = after
	}
	return nil
}

// reportProbes takes one unfinished probe for a miss, whatever the median is.
func reportProbes(out *report, work string, target float64, beside, before, after []*probe) {
	if count := unfinished(beside); count > 0 {
		out.miss(work, fmt.Sprintf("%d of %d unfinished after %.0f s", count, len(beside), probeLimit.Seconds()), target, "×")
		return
	}
	slowest := slices.MaxFunc(beside, func(a, b *probe) int { return cmp.Compare(a.took, b.took) })
	work += fmt.Sprintf(", p50 (slowest: %s ms)", figure(milliseconds(slowest.took)))
	out.compare(work, roundMedians(beside), "alone", roundMedians(before, after), " ms", target)
}

func (r *rig) probeAlone(ctx context.Context, n int) (probes, error) {
	alone, err := r.probeBeside(ctx, trouble{setUp: func(context.Context, tenant) error { return nil }}, n)
	if count := unfinished(alone.adds) + unfinished(alone.deletes); err == nil && count > 0 {
		err = fmt.Errorf("%d adds and deletes did not finish, with no troubled namespace beside them", count)
	}
	return alone, err
}

// probeBeside has a controller and namespaces of its own, so that nothing of one
// trouble, such as a place in a queue, is left for the next.
func (r *rig) probeBeside(ctx context.Context, trouble trouble, n int) (result probes, err error) {
	tenants := make([]tenant, 2+trouble.copies)
	for i := range tenants {
		if tenants[i], err = r.newTenant(ctx); err != nil {
			return result, err
		}
	}
	controller, err := r.startReadyController(ctx, cluster.ControllerOptions{})
	if err != nil {
		return result, err
	}
	apiServer := r.Processes()[toolchain.APIServer].PID()
	oursBefore, oursErr := cpuTime(controller.PID())
	theirsBefore, theirsErr := cpuTime(apiServer)
	if err := errors.Join(oursErr, theirsErr); err != nil {
		return result, err
	}
	result, err = probeDuring(ctx, trouble, tenants[0], tenants[1:], n)
	ours, oursErr := cpuTime(controller.PID())
	theirs, theirsErr := cpuTime(apiServer)
	result.ourCPU, result.apiServerCPU, err = ours-oursBefore, theirs-theirsBefore, errors.Join(err, oursErr, theirsErr)
	controller.Kill()
	for _, t := range tenants {
		if err := t.erase(ctx, storedServices, storedPods, storedBudgets); err != nil {
			return result, err
		}
	}
	return result, err
}

func probeDuring(ctx context.Context, trouble trouble, healthy tenant, troubled []tenant, n int) (probes, error) {
	ctx, endTrouble := context.WithCancel(ctx)
	defer endTrouble()
	if err := healthy.addServicesWithPods(ctx, n); err != nil {
		return probes{}, err
	}
	var setUps errgroup.Group
	for _, t := range troubled {
		setUps.Go(func() error { return trouble.setUp(ctx, t) })
	}
	if err := setUps.Wait(); err != nil {
		return probes{}, err
	}
	if trouble.keepUp == nil {
		return healthy.probe(ctx, n)
	}

	ended := make(chan error, 1)
	go func() { ended <- trouble.keepUp(ctx, troubled[0]) }()
	result, err := healthy.probe(ctx, n)
	select {
	case early := <-ended:
		return result, errors.Join(err, fmt.Errorf("the trouble ended early: %w", early))
	default:
		endTrouble()
		<-ended
		return result, err
	}
}
