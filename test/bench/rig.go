package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"servicepods.io/servicepods/test/cluster"
)

// clients is how many requests a bulk step has in flight.
const clients = 16

// rig is a control plane with the shipped manifests installed.
type rig struct {
	*cluster.Cluster
	installation *cluster.Installation
	etcd         *clientv3.Client
}

// startRig leaves out the simulated node, whose writes would only add noise.
func startRig(ctx context.Context, withControllerManager bool) (*rig, error) {
	c, err := cluster.Start(ctx, cluster.Options{Durable: true, NoNode: true, NoControllerManager: !withControllerManager})
	if err != nil {
		return nil, err
	}
	etcd, err := clientv3.New(clientv3.Config{Endpoints: []string{c.EtcdURL}})
	if err != nil {
		c.Stop()
		return nil, err
	}
	return &rig{Cluster: c, etcd: etcd}, nil
}

// startTenantRig leaves out the controller manager. Its Endpoints and
// EndpointSlices for thousands of Services would be most of the cluster's load.
func startTenantRig(ctx context.Context) (*rig, error) {
	r, err := startRig(ctx, false)
	if err != nil {
		return nil, err
	}
	if err := r.install(ctx); err != nil {
		r.Stop()
		return nil, err
	}
	return r, nil
}

func (r *rig) Stop() {
	_ = r.etcd.Close() // etcd is about to be killed
	r.Cluster.Stop()
}

func (r *rig) install(ctx context.Context) (err error) {
	if r.installation, err = r.Install(ctx); err == nil {
		_, err = r.Product()
	}
	return err
}

// startController has the API server call the replica directly. Without the lease
// and the authentication of scrapes, every request that it sends is part of its job.
func (r *rig) startController(ctx context.Context, opts cluster.ControllerOptions) (*cluster.Controller, error) {
	opts.Args, opts.NoWait = append(opts.Args, "--leader-elect=false", "--metrics-secure=false"), true
	controller, err := r.installation.StartController(ctx, opts)
	if err != nil {
		return nil, err
	}
	return controller, r.installation.RouteWebhook(ctx, controller.WebhookPort)
}

func (r *rig) startReadyController(ctx context.Context, opts cluster.ControllerOptions) (*cluster.Controller, error) {
	controller, err := r.startController(ctx, opts)
	if err != nil {
		return nil, err
	}
	return controller, controller.AwaitReady(ctx)
}

// runYardstick starts this program as one of the yardsticks.
func (r *rig) runYardstick(name, arg string) (*cluster.Process, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	return r.Run(self, name, arg)
}

func (r *rig) createNamespace(ctx context.Context, name string) error {
	_, err := r.Clientset.CoreV1().Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
	return err
}

// inParallel calls do for each number below n.
func inParallel(ctx context.Context, n int, do func(context.Context, int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(clients)
	for i := range n {
		group.Go(func() error { return do(ctx, i) })
	}
	return group.Wait()
}

// poll is cluster.Await at a chosen interval, for steps that are timed or long.
func poll(ctx context.Context, every time.Duration, what string, check func() error) error {
	ctx, cancel := context.WithTimeout(ctx, 15*time.Minute)
	defer cancel()
	for {
		err := check()
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("waiting for %s: %w; last seen: %w", what, ctx.Err(), err)
		case <-time.After(every):
		}
	}
}

// patience is how long a controller under load is given for one step.
const patience = time.Minute

// errTooSlow ends a measurement, which is then reported as a miss.
var errTooSlow = errors.New("gave up")

// pollController is poll for something that an overloaded controller may never do.
func pollController(ctx context.Context, every time.Duration, what string, check func(context.Context) error) error {
	limited, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	err := poll(limited, every, what, func() error { return check(limited) })
	if err == nil || ctx.Err() != nil {
		return err
	}
	progress("%v", err)
	return fmt.Errorf("%w after %.0f s of waiting for %s", errTooSlow, patience.Seconds(), what)
}

func awaitEvents(w watch.Interface, kind watch.EventType, n int) error {
	timeout := time.After(5 * time.Minute)
	for n > 0 {
		select {
		case event, open := <-w.ResultChan():
			if !open {
				return fmt.Errorf("the watch ended with %d %s events to come", n, kind)
			}
			if event.Type == kind {
				n--
			}
		case <-timeout:
			return fmt.Errorf("%d %s events never came", n, kind)
		}
	}
	return nil
}

// awaitQuiet waits for a second in which next to nothing is stored; leases are
// always being renewed.
func (r *rig) awaitQuiet(ctx context.Context) error {
	var last int64
	return poll(ctx, time.Second, "the cluster to be quiet", func() error {
		revision, err := r.revision(ctx)
		if err != nil {
			return err
		}
		writes := revision - last
		if last = revision; writes > 2 {
			return fmt.Errorf("%d writes in a second", writes)
		}
		return nil
	})
}

// revision counts the writes that etcd has stored.
func (r *rig) revision(ctx context.Context) (int64, error) {
	answer, err := r.etcd.Get(ctx, "/")
	if err != nil {
		return 0, err
	}
	return answer.Header.Revision, nil
}
