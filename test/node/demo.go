//go:build node

package node

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"

	"servicepods.io/servicepods/test/node/sandbox"
	"servicepods.io/servicepods/test/terminal"
	"servicepods.io/servicepods/test/toolchain"
)

// Demo is make demo-node. The zero value installs servicepods, gives the tour and ends.
type Demo struct {
	// Keep opens a shell after the tour.
	Keep bool
	// Command runs in place of the tour or, with Keep, in place of that shell.
	Command string
	// Bare installs nothing and gives no tour. It runs Command, or else opens the shell.
	Bare bool
}

// Run returns Command's failure as a sandbox.ExitStatus.
func (d Demo) Run() error {
	return sandbox.Run(sandbox.Job{Prepare: d.prepare, Inside: d.inside})
}

// screen leaves standard output to Command, if there is one.
func (d Demo) screen() io.Writer {
	if d.Command != "" {
		return os.Stderr
	}
	return os.Stdout
}

func (d Demo) prepare(ctx context.Context) error {
	done := terminal.Stage(d.screen(), "Building servicepods, and images from this machine's nginx, Python, Redis and PostgreSQL")
	if err := prepare(ctx); err != nil {
		return err
	}
	done()
	return nil
}

func (d Demo) inside(ctx context.Context) error {
	done := terminal.Stage(d.screen(), "Starting Kubernetes with one real node, cert-manager and Traefik, cut off from every network")
	if _, err := startCluster(ctx); err != nil {
		return err
	}
	if _, err := runTraefik(ctx); err != nil {
		return err
	}
	t, err := newTerminal(ctx, d.screen())
	if err != nil {
		return err
	}
	done()

	if !d.Bare {
		install(ctx, t)
		if d.Keep || d.Command == "" {
			tour(ctx, t)
		}
	}
	switch {
	case t.Err() != nil:
		return errors.Join(t.Err(), savePodLogs())
	case d.Command != "":
		fmt.Fprintln(d.screen())
		return runShell(t, "-c", d.Command)
	case d.Keep || d.Bare:
		return openShell(t)
	}
	fmt.Println("To try things yourself: make demo-node KEEP=1")
	return nil
}

// spareVolumes is how many claims a user can make, since a volume is not used twice.
const spareVolumes = 20

// newTerminal gives the node what a user takes for granted: the programs, names that resolve, and volumes.
func newTerminal(ctx context.Context, screen io.Writer) (*terminal.Terminal, error) {
	for i := range spareVolumes {
		if err := addVolume(ctx, fmt.Sprintf("spare-%d", i), nil); err != nil {
			return nil, err
		}
	}
	t, err := terminal.New(env.Cluster, screen, map[string]string{
		"kubectl": programs[toolchain.Kubectl], "helm": programs[toolchain.Helm],
		"servicepods": productBinary(), "kubectl-servicepods": productBinary(),
	})
	if err != nil {
		return nil, err
	}
	t.Dir = root
	// curl then finds a Service as a pod in the namespace default would.
	t.Env = append(t.Env, "LOCALDOMAIN=default.svc.cluster.local svc.cluster.local cluster.local", "RES_OPTIONS=ndots:5")
	return t, nil
}

const welcome = `
This is a shell on the node, with kubectl, helm, curl and servicepods. Leave it with exit or Ctrl-D, and the cluster goes.

  - curl reaches a Service as NAME.NAMESPACE, and Traefik as any host under example.com.
  - Nothing can be pulled. The node has hello:v1 and hello:v2 (port 8080), servicepods, and the sample shop's images.
  - The files are your machine's own, and you are root.

`

func openShell(t *terminal.Terminal) error {
	fmt.Print(welcome)
	// A user's .bashrc may set KUBECONFIG or PATH.
	err := runShell(t, "--norc")
	if _, ended := errors.AsType[sandbox.ExitStatus](err); ended {
		return nil // That is only the status of the last thing typed.
	}
	return err
}

// runShell keeps the user's environment, so that go and make find their caches.
func runShell(t *terminal.Terminal, args ...string) error {
	shell := exec.Command("bash", args...)
	shell.Dir, shell.Stdin, shell.Stdout, shell.Stderr = t.Dir, os.Stdin, os.Stdout, os.Stderr
	shell.Env = slices.Concat(shell.Environ(), t.Env, []string{
		`PS1=demo-node:\W\$ `, "HISTFILE=" + filepath.Join(env.Dir, "history"), "KUBECACHEDIR=" + filepath.Join(env.Dir, ".kube", "cache"),
		// These would carry KEEP and CMD into a make that is run in there.
		"MAKEFLAGS=", "MAKELEVEL=",
	})
	err := shell.Run()
	exit, ended := errors.AsType[*exec.ExitError](err)
	if !ended {
		return err
	}
	if status := exit.Sys().(syscall.WaitStatus); status.Signaled() {
		return sandbox.ExitStatus(128 + status.Signal())
	}
	return sandbox.ExitStatus(exit.ExitCode())
}
