//go:build node

// Package node tests the built image and the chart on a real node: containerd,
// kubelet, scheduler, kube-proxy and CoreDNS, in a sandbox with no way out. The API
// server calls the webhook through its Service, and requests go to ClusterIPs.
package node

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"servicepods.io/servicepods/test/cluster"
	"servicepods.io/servicepods/test/kit"
	"servicepods.io/servicepods/test/node/sandbox"
	"servicepods.io/servicepods/test/toolchain"
)

var (
	env      kit.Env
	root     string // the checkout
	programs = map[toolchain.Program]string{}
)

func TestMain(m *testing.M) {
	err := sandbox.Run(prepare, func(ctx context.Context) error { return run(ctx, m) })
	if err == nil {
		return
	}
	if !errors.Is(err, sandbox.ErrFailed) {
		fmt.Fprintln(os.Stderr, err)
	}
	os.Exit(1)
}

// prepare does all that may need the network.
func prepare(ctx context.Context) error {
	for _, program := range []string{"containerd", "ctr", "runc", "iptables", "ipset", "ip", "ss", "nsenter"} {
		if _, err := exec.LookPath(program); err != nil {
			return fmt.Errorf("%w; on Debian, .ci/install-node installs it", err)
		}
	}
	if _, err := cniDir(); err != nil {
		return err
	}
	if err := findPrograms(ctx); err != nil {
		return err
	}
	if _, err := toolchain.CertManagerCRDs(ctx); err != nil {
		return err
	}
	if err := runMake(ctx, "image"); err != nil {
		return err
	}
	return errors.Join(writeAppImages(ctx), writePostgresImage(ctx), writeShopImages(ctx))
}

func findPrograms(ctx context.Context) (err error) {
	if root, err = toolchain.Root(); err != nil {
		return err
	}
	for _, p := range []toolchain.Program{
		toolchain.Etcd, toolchain.APIServer, toolchain.ControllerManager, toolchain.CertManager, toolchain.Kubectl,
		toolchain.Scheduler, toolchain.Kubelet, toolchain.KubeProxy, toolchain.Helm,
		toolchain.CoreDNS, toolchain.Traefik, toolchain.KubeRouter,
	} {
		if programs[p], err = toolchain.Path(ctx, p); err != nil {
			return err
		}
	}
	return nil
}

// run stops nothing that it starts: the sandbox's end does.
func run(ctx context.Context, m *testing.M) (err error) {
	if err := errors.Join(os.Setenv("NO_PROXY", "*"), os.Setenv("GOPROXY", "off"), findPrograms(ctx)); err != nil {
		return err
	}
	options := cluster.Options{Address: sandbox.Address, NoNode: true, APIServerArgs: []string{"--kubelet-preferred-address-types=InternalIP"}}
	if env.Cluster, err = cluster.Start(ctx, options); err != nil {
		return fmt.Errorf("starting the control plane: %w", err)
	}
	if err := startRegistry(); err != nil {
		return err
	}
	containerd, err := startNode(ctx)
	if err != nil {
		return fmt.Errorf("starting the node: %w", err)
	}
	if err := startCoreDNS(ctx); err != nil {
		return err
	}
	if m.Run() != 0 {
		// Pod logs are on a tmpfs, which is about to go.
		return errors.Join(os.CopyFS(filepath.Join(os.TempDir(), "pods"), os.DirFS("/var/log/pods")), sandbox.ErrFailed)
	}
	for _, pull := range containerd.LogLines("PullImage") {
		if !strings.Contains(pull, registry) {
			return fmt.Errorf("an image was not on the node: %s", pull)
		}
	}
	return nil
}

// runMake makes a target for this machine's architecture, and with the test
// cluster as the current context once there is one.
func runMake(ctx context.Context, args ...string) error {
	cmd := exec.CommandContext(ctx, "make", append(args, "PLATFORMS=linux/"+runtime.GOARCH)...)
	cmd.Dir = root
	cmd.Env = append(os.Environ(), "MAKEFLAGS=", "DOCKER_CONFIG="+os.TempDir(), "KUBECACHEDIR="+os.TempDir())
	if env.Cluster != nil {
		cmd.Env = append(cmd.Env, "KUBECONFIG="+env.Kubeconfig)
	}
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("make %s: %w\n%s", strings.Join(args, " "), err, out)
	}
	return nil
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
