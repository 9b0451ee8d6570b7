package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/test/cluster"
	"servicepods.io/servicepods/test/kit"
)

// countRequests lists what the controller sends in each flow, through a proxy.
func (r *rig) countRequests(ctx context.Context, out *report) error {
	via, err := r.NewProxy()
	if err != nil {
		return err
	}
	defer via.Close()
	controller, err := r.startController(ctx, cluster.ControllerOptions{Args: unpaced, Via: via})
	if err != nil {
		return err
	}
	defer controller.Kill()
	namespace, err := r.newNamespace(ctx, parent{})
	if err := errors.Join(err, controller.AwaitReady(ctx), r.awaitQuiet(ctx)); err != nil {
		return err
	}

	c, web, backed := client.NewNamespacedClient(r.Client, namespace), kit.Service("web", "app=a"), kit.Service("backed", "app=c")
	for _, flow := range []struct {
		name string
		do   func() error
	}{
		{"add", func() error { return c.Create(ctx, web) }},
		{"selector change", func() error { return c.Patch(ctx, web, kit.SelectorPatch("app=b")) }},
		{"delete", func() error { return c.Delete(ctx, web) }},
		{"add, with someone else's pod", func() error { return errors.Join(c.Create(ctx, kit.Pod("bare", "app=c")), c.Create(ctx, backed)) }},
		{"delete, with someone else's pod", func() error { return c.Delete(ctx, backed) }},
	} {
		earlier := len(via.Requests())
		if err := flow.do(); err != nil {
			return err
		}
		// A condition that is only on its way is written a second later.
		time.Sleep(2 * time.Second)
		if err := r.awaitQuiet(ctx); err != nil {
			return err
		}
		requests, counts := via.Requests()[earlier:], map[string]int{}
		for _, request := range requests {
			counts[request.Verb+" "+request.Resource]++
		}
		var parts []string
		for _, kind := range slices.Sorted(maps.Keys(counts)) {
			parts = append(parts, fmt.Sprintf("%d %s", counts[kind], kind))
		}
		out.add("API requests per "+flow.name, fmt.Sprintf("%d: %s", len(requests), strings.Join(parts, ", ")), "", "", "")
	}
	return nil
}
