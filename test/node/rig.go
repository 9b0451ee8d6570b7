//go:build node

// Package node runs the built image and the chart on a real node: containerd,
// kubelet, scheduler, kube-proxy and CoreDNS, in a sandbox with no way out. The API
// server calls the webhook through its Service, and requests go to ClusterIPs.
//
// Its tests and Demo share that node.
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

// prepare does all that may need the network.
func prepare(ctx context.Context) error {
	// On Debian, iptables and nginx are in a folder that "sudo env PATH=$PATH" leaves out.
	if err := os.Setenv("PATH", os.Getenv("PATH")+":/usr/sbin:/sbin"); err != nil {
		return err
	}
	if err := checkPackages(); err != nil {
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

// checkPackages names all that is missing at once, before anything takes minutes to build.
func checkPackages() error {
	var missing []string
	for _, program := range []string{
		"containerd", "ctr", "runc", "iptables", "ipset", "ip", "ss", "nsenter", "curl",
		"/usr/sbin/nginx", "/usr/bin/redis-server", "/usr/bin/python3",
	} {
		if _, err := exec.LookPath(program); err != nil {
			missing = append(missing, program)
		}
	}
	_, cniErr := cniDir()
	_, postgresErr := postgresDir()
	errs := []error{cniErr, postgresErr}
	if len(missing) > 0 {
		errs = append(errs, fmt.Errorf("not installed: %s; on Debian, .ci/install-node installs what is missing", strings.Join(missing, ", ")))
	}
	if _, err := exec.LookPath("micromamba"); err != nil {
		errs = append(errs, errors.New("CoreDNS and Traefik come from conda-forge: put micromamba (https://mamba.readthedocs.io) on PATH"))
	}
	return errors.Join(errs...)
}

func findPrograms(ctx context.Context) (err error) {
	if root, err = toolchain.Root(); err != nil {
		return err
	}
	for _, p := range []toolchain.Program{
		toolchain.Etcd, toolchain.APIServer, toolchain.ControllerManager, toolchain.CertManager, toolchain.Kubectl,
		toolchain.Scheduler, toolchain.Kubelet, toolchain.KubeProxy, toolchain.Helm, toolchain.CoreDNS, toolchain.Traefik,
	} {
		if programs[p], err = toolchain.Path(ctx, p); err != nil {
			return err
		}
	}
	return nil
}

// startCluster runs in the sandbox, and returns its containerd. Nothing is stopped: the sandbox's end does that.
func startCluster(ctx context.Context) (containerd *cluster.Process, err error) {
	if err := errors.Join(os.Setenv("NO_PROXY", "*"), os.Setenv("no_proxy", "*"), os.Setenv("GOPROXY", "off"), findPrograms(ctx)); err != nil {
		return nil, err
	}
	options := cluster.Options{Address: sandbox.Address, NoNode: true, APIServerArgs: []string{"--kubelet-preferred-address-types=InternalIP"}}
	if env.Cluster, err = cluster.Start(ctx, options); err != nil {
		return nil, fmt.Errorf("starting the control plane: %w", err)
	}
	if err := startRegistry(); err != nil {
		return nil, err
	}
	if containerd, err = startNode(ctx); err != nil {
		return nil, fmt.Errorf("starting the node: %w", err)
	}
	return containerd, startCoreDNS(ctx)
}

// savePodLogs is for a failure. The logs are on a tmpfs, which goes with the sandbox.
func savePodLogs() error {
	return os.CopyFS(filepath.Join(os.TempDir(), "pods"), os.DirFS("/var/log/pods"))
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
