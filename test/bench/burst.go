package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/test/toolchain"
)

// bursts is what one kind of parent's bursts took, round by round.
type bursts struct {
	seconds series
	// writes and cpu are for each parent, until the cluster is quiet again.
	writes series
	cpu    map[toolchain.Program]series
}

func (r *rig) benchBursts(ctx context.Context, kinds parents, n int, out *report) error {
	var all [len(kinds)]bursts
	for range rounds {
		for kind, p := range kinds {
			if err := r.measureBurst(ctx, p, n, &all[kind]); err != nil {
				return err
			}
		}
	}
	work, theirs := fmt.Sprintf("%d at once → %[1]d pods", n), kinds[byHand].name
	out.compare(work, all[ours].seconds, theirs, all[byHand].seconds, " s", 1.3)
	out.compare(work, all[ours].seconds, kinds[replicaSet].name, all[replicaSet].seconds, " s", noTarget)
	out.compare("Writes to etcd for each", all[ours].writes, theirs, all[byHand].writes, "", noTarget)
	for _, program := range slices.Sorted(maps.Keys(all[ours].cpu)) {
		if program != toolchain.CertManager {
			out.compare("CPU of "+string(program)+" for each", all[ours].cpu[program], theirs, all[byHand].cpu[program], " ms", noTarget)
		}
	}
	return r.profile(ctx, "burst", func() error {
		namespace, err := r.newNamespace(ctx, kinds[ours])
		if err == nil {
			_, err = r.burst(ctx, kinds[ours], namespace, n)
		}
		return err
	})
}

// measureBurst leaves no parent behind: each address in use slows the next
// Service's create.
func (r *rig) measureBurst(ctx context.Context, p parent, n int, into *bursts) error {
	namespace, err := r.newNamespace(ctx, p)
	if err != nil {
		return err
	}
	before, err := r.usageAtRest(ctx)
	if err != nil {
		return err
	}
	took, err := r.burst(ctx, p, namespace, n)
	if err != nil {
		return err
	}
	if p.name == ourName {
		// Conditions give way to a burst's pods, and a quiet second can come before the last of them.
		time.Sleep(min(took, 16*time.Second))
	}
	after, err := r.usageAtRest(ctx)
	if err != nil {
		return err
	}

	into.seconds = append(into.seconds, took.Seconds())
	into.writes = append(into.writes, float64(after.writes-before.writes)/float64(n))
	if into.cpu == nil {
		into.cpu = map[toolchain.Program]series{}
	}
	for program, used := range after.cpu {
		into.cpu[program] = append(into.cpu[program], milliseconds(used-before.cpu[program])/float64(n))
	}
	return r.deleteBurst(ctx, p, namespace, n)
}

func (r *rig) deleteBurst(ctx context.Context, p parent, namespace string, n int) error {
	return inParallel(ctx, n, func(ctx context.Context, i int) error {
		return r.Client.Delete(ctx, p.in(namespace, webName(i)))
	})
}

// burst returns the time from the first create until every pod exists.
func (r *rig) burst(ctx context.Context, p parent, namespace string, n int) (time.Duration, error) {
	pods, err := r.Client.Watch(ctx, &corev1.PodList{}, client.InNamespace(namespace))
	if err != nil {
		return 0, err
	}
	defer pods.Stop()
	start, seen := time.Now(), make(chan error, 1)
	go func() { seen <- awaitEvents(pods, watch.Added, n) }()
	if err := inParallel(ctx, n, func(ctx context.Context, i int) error {
		object := p.in(namespace, fmt.Sprintf("web-%d", i))
		if err := r.Client.Create(ctx, object); err != nil {
			return err
		}
		return r.addPod(ctx, p, object)
	}); err != nil {
		return 0, err
	}
	err = <-seen
	return time.Since(start), err
}
