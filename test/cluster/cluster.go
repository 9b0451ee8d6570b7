// Package cluster runs a real Kubernetes control plane on loopback, installs
// the shipped manifests on it, and runs the real servicepods binary against it.
// It needs no root and no container runtime, and never reads the user's own
// kubeconfig.
//
//	c, err := cluster.Start(ctx, cluster.Options{})
//	defer c.Stop()
//	installation, err := c.Install(ctx)
//	controller, err := installation.StartController(ctx, cluster.ControllerOptions{})
package cluster

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"servicepods.io/servicepods/test/toolchain"
)

// Options change what Start runs. The zero value runs everything.
type Options struct {
	// Address is where the API server listens and what it advertises, for a
	// caller that has its own network namespace and a real node in it. With it,
	// Services get addresses in 10.96.0.0/12. Without it they get loopback
	// ones, so that nothing the API server dials can leave the machine.
	Address string
	// APIServerArgs follow the default flags, and so override them.
	APIServerArgs []string
	// Controllers is kube-controller-manager's --controllers; all by default.
	Controllers []string
	// Durable has etcd sync each write to disk, as it does in production.
	Durable bool
	// Workloads has Install add config/workloads, which is the chart's workloads.enabled.
	Workloads bool
	// ShippedDelay has Install leave the deletion delay as the manifests have it.
	// Without it the delay is 0, so that a test does not wait a minute for a deletion.
	ShippedDelay bool

	NoControllerManager bool
	NoCertManager       bool
	NoNode              bool // no simulated node: pods stay as they are written
}

// Cluster is a running control plane. Its embedded User is the administrator.
type Cluster struct {
	*User
	// Dir holds the cluster's keys, data and logs. Stop removes it.
	Dir     string
	Version toolchain.Minor
	// EtcdURL lets a benchmark load more objects than the API could take in time.
	EtcdURL string

	programs  map[toolchain.Program]string
	ca        *authority
	url       string
	apiServer *Process
	product   func() (string, error)
	options   Options

	life    context.Context // ends at Stop
	endLife context.CancelFunc
	tasks   sync.WaitGroup

	mu        sync.Mutex
	processes []*Process
}

// Start returns a cluster that is ready for use. ctx bounds the start only.
func Start(ctx context.Context, opts Options) (*Cluster, error) {
	log.SetLogger(logr.Discard()) // without one, controller-runtime's clients print a stack trace
	c := &Cluster{programs: map[toolchain.Program]string{}, options: opts}
	var err error
	if c.Version, err = toolchain.Kubernetes(); err != nil {
		return nil, err
	}
	needed := []toolchain.Program{toolchain.Etcd, toolchain.APIServer, toolchain.Kubectl}
	if !opts.NoControllerManager {
		needed = append(needed, toolchain.ControllerManager)
	}
	if !opts.NoCertManager {
		needed = append(needed, toolchain.CertManager)
	}
	for _, p := range needed {
		if c.programs[p], err = toolchain.Path(ctx, p); err != nil {
			return nil, err
		}
	}
	if c.Dir, err = os.MkdirTemp("", "servicepods-cluster-"); err != nil {
		return nil, err
	}
	// Informers log through the context, and an API server restart makes them shout.
	c.life, c.endLife = context.WithCancel(logr.NewContext(context.WithoutCancel(ctx), logr.Discard()))
	c.product = sync.OnceValues(func() (string, error) { return toolchain.Product(c.life, c.Dir) })
	if err := c.start(ctx, opts); err != nil {
		c.Stop()
		return nil, err
	}
	return c, nil
}

func (c *Cluster) start(ctx context.Context, opts Options) error {
	etcd, err := c.startEtcd(opts)
	if err != nil {
		return err
	}
	c.EtcdURL = etcd
	if err := c.startAPIServer(ctx, etcd, opts); err != nil {
		return err
	}
	if !opts.NoNode {
		if err := c.startNode(ctx); err != nil {
			return fmt.Errorf("starting the simulated node: %w", err)
		}
	}
	if !opts.NoCertManager {
		if err := c.StartCertManager(ctx); err != nil {
			return err
		}
	}
	if !opts.NoControllerManager {
		return c.startControllerManager(ctx, opts)
	}
	return nil
}

// Stop kills everything that the cluster started and removes Dir.
func (c *Cluster) Stop() {
	c.endLife()
	if c.apiServer != nil && !c.apiServer.Running() {
		// The tests saw only refused connections, and the log is about to go.
		fmt.Fprintf(os.Stderr, "The API server had ended with %s:\n%s\n", c.apiServer.cmd.ProcessState, c.apiServer.lastWords())
	}
	c.mu.Lock()
	processes := slices.Clone(c.processes)
	c.mu.Unlock()
	for _, p := range slices.Backward(processes) {
		p.Kill()
	}
	c.tasks.Wait()
	_ = os.RemoveAll(c.Dir)
}

func (c *Cluster) path(elem ...string) string {
	return filepath.Join(append([]string{c.Dir}, elem...)...)
}

// environment is all that a child inherits: no KUBECONFIG, no home folder of
// the user's and no proxy settings.
func (c *Cluster) environment() []string {
	env := []string{"HOME=" + c.Dir}
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); slices.Contains([]string{"PATH", "TMPDIR", "GOCOVERDIR"}, name) {
			env = append(env, entry)
		}
	}
	return env
}

// Patience is how long Await waits. It is long because the machine may be busy;
// a passing test never spends it.
const Patience = 2 * time.Minute

// Await calls check until it returns nil. If ctx or Patience ends first, the
// error says what was awaited and what check last returned.
func Await(ctx context.Context, what string, check func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, Patience)
	defer cancel()
	var last error
	for pause := 10 * time.Millisecond; ; pause = min(pause*3/2, 250*time.Millisecond) {
		err := check(ctx)
		if err == nil {
			return nil
		}
		if last == nil || ctx.Err() == nil { // the deadline's own error says less
			last = err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("waiting for %s: %w; last seen: %w", what, context.Cause(ctx), last)
		case <-time.After(pause):
		}
	}
}
