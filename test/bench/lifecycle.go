package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/test/cluster"
)

var unpaced = []string{"--create-delay=0", "--create-rate=0"}

func benchLifecycle(ctx context.Context, s size, out *report) error {
	r, err := startRig(ctx, true)
	if err != nil {
		return err
	}
	defer r.Stop()
	if err := r.install(ctx); err != nil {
		return err
	}
	if err := r.countRequests(ctx, out); err != nil {
		return err
	}
	if _, err := r.startReadyController(ctx, cluster.ControllerOptions{Args: unpaced}); err != nil {
		return err
	}
	placeholder, err := r.placeholderSpec(ctx)
	if err != nil {
		return err
	}

	kinds := newParents(placeholder)
	if err := r.benchOneByOne(ctx, kinds, s.lifecycles, out); err != nil {
		return err
	}
	return r.benchBursts(ctx, kinds, s.burst, out)
}

// life is how long the steps of one parent's life took.
type life struct {
	// stored and podExists count from the create request, and gone from the delete.
	stored, podExists, gone time.Duration
}

// lives holds one kind of parent's lives, round by round.
type lives [rounds][]life

func (ls lives) medians(step func(life) time.Duration) (medians series) {
	for _, round := range ls {
		var sample series
		for _, l := range round {
			sample = append(sample, milliseconds(step(l)))
		}
		medians = append(medians, sample.median())
	}
	return medians
}

func (r *rig) benchOneByOne(ctx context.Context, kinds parents, n int, out *report) error {
	var namespaces [len(kinds)]string
	for kind, p := range kinds {
		var err error
		if namespaces[kind], err = r.newNamespace(ctx, p); err != nil {
			return err
		}
	}
	var all [len(kinds)]lives
	for i := range rounds * n {
		for kind, p := range kinds {
			l, err := r.liveAndDie(ctx, p, namespaces[kind], fmt.Sprintf("web-%d", i))
			if err != nil {
				return err
			}
			all[kind][i/n] = append(all[kind][i/n], l)
		}
	}

	row := func(work string, beside int, atMost float64, step func(life) time.Duration) {
		out.compare(work+", p50", all[ours].medians(step), kinds[beside].name, all[beside].medians(step), " ms", atMost)
	}
	fromAnswer := func(l life) time.Duration { return l.podExists - l.stored }
	fromRequest := func(l life) time.Duration { return l.podExists }
	row("Create sent → pod exists", byHand, noTarget, fromRequest)
	row("Create sent → pod exists", replicaSet, noTarget, fromRequest)
	row("Create answered → pod exists", byHand, noTarget, fromAnswer)
	row("Delete sent → pod and parent gone", replicaSet, 0.6, func(l life) time.Duration { return l.gone })
	return nil
}

// liveAndDie times one parent from its creation to its pod's, and from its
// deletion until both are gone.
func (r *rig) liveAndDie(ctx context.Context, p parent, namespace, name string) (l life, err error) {
	pods, owners, err := r.watchBoth(ctx, p, namespace)
	if err != nil {
		return l, err
	}
	defer pods.Stop()
	defer owners.Stop()
	object := p.in(namespace, name)

	// The pauses let status writes and endpoints settle outside the timed steps.
	const pause = 50 * time.Millisecond
	time.Sleep(pause)
	start := time.Now()
	if err := r.Client.Create(ctx, object); err != nil {
		return l, err
	}
	l.stored = time.Since(start)
	if err := r.addPod(ctx, p, object); err != nil {
		return l, err
	}
	if err := awaitEvents(pods, watch.Added, 1); err != nil {
		return l, err
	}
	l.podExists = time.Since(start)

	time.Sleep(pause)
	start = time.Now()
	if err := r.Client.Delete(ctx, object, client.PropagationPolicy(p.deletion)); err != nil {
		return l, err
	}
	err = errors.Join(awaitEvents(pods, watch.Deleted, 1), awaitEvents(owners, watch.Deleted, 1))
	l.gone = time.Since(start)
	return l, err
}
