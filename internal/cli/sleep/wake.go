package sleep

import (
	"context"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"

	"servicepods.io/servicepods/internal/plan"
	"servicepods.io/servicepods/internal/scale"
	"servicepods.io/servicepods/internal/state"
)

// Wake starts all that sleep has stopped, and waits until each has a ready pod. The
// controller need not be running. If it is, it makes the same writes, and either may win.
func (c *Command) Wake(ctx context.Context) (Report, error) {
	names, err := c.namespaces(ctx)
	if err != nil {
		return Report{}, err
	}
	var rising plan.Actions
	_, err = c.follow(ctx, sets.New(names...), false, func(cluster *state.Cluster) (sets.Set[string], error) {
		writes := wakeWrites(cluster)
		for _, a := range writes {
			switch isNew := a.Verb == plan.WakeUp && !slices.ContainsFunc(rising, func(b plan.Action) bool { return b.Workload.Key() == a.Workload.Key() }); {
			case isNew && c.DryRun:
				c.recordWake(a, WouldWake, "would wake")
			case isNew:
				rising = append(rising, a)
			}
		}
		if c.DryRun {
			return nil, nil
		}
		for _, a := range writes {
			if err := scale.WriteSleep(ctx, c.Reader.Clientset, a); err != nil && !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
				return nil, err
			}
		}
		rising = rising.Where(func(a plan.Action) bool {
			w, _ := current(cluster, a.Workload)
			if w != nil && !w.IsAsleep() && (w.HasReadyPods || !w.WantsPods) {
				c.recordWake(a, Awake, "is awake")
				return false
			}
			return w != nil
		})
		open := sets.New[string]()
		for _, a := range slices.Concat(writes, rising) {
			open.Insert(a.Workload.Namespace)
		}
		return open, nil
	})
	if err != nil {
		return c.report, err
	}
	for _, a := range rising {
		c.record(a.Workload, Workload{State: Unfinished, Replicas: a.Replicas, Message: fmt.Sprintf("was started, and had no ready pod within %s", c.Timeout)})
	}
	if len(c.report.Workloads) == 0 {
		fmt.Fprintln(c.Progress, "Nothing is asleep.")
	}
	return c.result()
}

// wakeWrites returns the next writes of a wake. They call off a sleep that has been asked for, too.
func wakeWrites(cluster *state.Cluster) (all plan.Actions) {
	cluster.Each(func(_ string, ix *state.Index) {
		e, now := (&plan.Planner{}).Environment(ix), time.Now()
		all = append(append(all, e.WakeNow(now, plan.Why{Reason: plan.Asked, Text: "servicepods wake"})...), e.EndSleep(now)...)
		for _, w := range ix.Sleepers() {
			if w.Sleeper.SleepBy != nil && w.Sleeper.Asleep == nil {
				all = append(all, plan.Action{Verb: plan.CancelSleep, Target: plan.Target{Workload: w}})
			}
		}
	})
	return all
}

func (c *Command) recordWake(a plan.Action, now State, message string) {
	if a.Workload.Kind != state.KindCronJob {
		message += ", with " + plan.Count(int(a.Replicas), "replica")
	}
	c.record(a.Workload, Workload{State: now, Replicas: a.Replicas, Message: message})
}
