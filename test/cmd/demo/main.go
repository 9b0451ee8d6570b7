// Command demo shows servicepods at work on a throwaway local cluster, with
// real kubectl, and fails if any result is not the one it should be.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"servicepods.io/servicepods/test/cluster"
	"servicepods.io/servicepods/test/terminal"
	"servicepods.io/servicepods/test/toolchain"
)

func main() {
	keep := flag.Bool("keep", false, "leave the cluster up afterwards, until Ctrl-C")
	flag.Parse()
	if flag.NArg() > 0 {
		fmt.Fprintf(os.Stderr, "demo: unexpected argument %q\n", flag.Arg(0))
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	signal.Ignore(syscall.SIGPIPE) // so that "make demo | head" cleans up too
	err := run(ctx, *keep)
	interrupted := ctx.Err() != nil
	stop()
	switch {
	case err != nil && interrupted:
		fmt.Fprintln(os.Stderr, "\ndemo: interrupted; nothing is left running")
		os.Exit(130)
	case err != nil:
		fmt.Fprintln(os.Stderr, "\ndemo:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, keep bool) error {
	version, err := toolchain.Kubernetes()
	if err != nil {
		return err
	}
	done := terminal.Stage(os.Stdout, "Starting Kubernetes "+version.String()+" and cert-manager on loopback")
	c, err := cluster.Start(ctx, cluster.Options{Workloads: true, ShippedDelay: true})
	if err != nil {
		return err
	}
	defer c.Stop()
	defer context.AfterFunc(ctx, c.Stop)() // which also ends a build in progress
	done()

	done = terminal.Stage(os.Stdout, "Installing the shipped manifests and waiting for the certificate")
	installation, err := c.Install(ctx)
	if err != nil {
		return err
	}
	done()

	done = terminal.Stage(os.Stdout, "Starting servicepods under its ServiceAccount")
	controller, err := installation.StartController(ctx, cluster.ControllerOptions{})
	if err != nil {
		return err
	}
	product, err := c.Product()
	if err != nil {
		return err
	}
	kubectl, err := toolchain.Path(ctx, toolchain.Kubectl)
	if err != nil {
		return err
	}
	t, err := terminal.New(c, os.Stdout, map[string]string{"kubectl": kubectl, "servicepods": product})
	if err != nil {
		return err
	}
	done()

	fmt.Println("\nThe control plane is real. The node is simulated: it reports pods as running, and runs no container.\nFor real answers, and a sleep and a wake, see make demo-node.")
	if err := tour(ctx, t, controller); err != nil {
		return err
	}
	fmt.Println("\nEvery result was as expected.")
	if keep {
		fmt.Printf("\nThe cluster stays up until Ctrl-C. In another terminal:\n\n  export PATH=%s:$PATH\n  export KUBECONFIG=%s\n",
			t.Bin(), c.Kubeconfig)
		<-ctx.Done()
	}
	return nil
}
