package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"

	"servicepods.io/servicepods/internal/cli/output"
	"servicepods.io/servicepods/internal/cli/sleep"
	"servicepods.io/servicepods/internal/printable"
)

func newSleepCommand(kube *genericclioptions.ConfigFlags) *cobra.Command {
	return withSleepFlags(kube, (*sleep.Command).Sleep, &cobra.Command{
		Use:   "sleep",
		Short: "Put a namespace to sleep until its next visit",
		Long: `Have a namespace's Deployments and StatefulSets scaled to zero and its CronJobs
suspended, and wait until their pods have gone. A connection to one of its
Services starts them all again, as does servicepods wake.

It names what stays up, and why. It refuses a namespace that nothing could wake.
Sleep erases whatever pods have written outside a volume claim.`,
		Example: `  # See what would sleep
  servicepods sleep -n pr-42 --dry-run

  # Every preview
  servicepods sleep -l kind=preview`,
	})
}

func newWakeCommand(kube *genericclioptions.ConfigFlags) *cobra.Command {
	return withSleepFlags(kube, (*sleep.Command).Wake, &cobra.Command{
		Use:   "wake",
		Short: "Start all that sleep has stopped in a namespace",
		Long: `Bring back each workload that sleep has stopped, with the count that it had, and
wait until each has a ready pod. It works while the controller is down.`,
		Example: `  # One namespace
  servicepods wake -n pr-42

  # Everything that sleeps
  servicepods wake -A`,
	})
}

func withSleepFlags(kube *genericclioptions.ConfigFlags, run func(*sleep.Command, context.Context) (sleep.Report, error), cmd *cobra.Command) *cobra.Command {
	var (
		flags   = snapshotFlags{kube: kube}
		dryRun  dryRunFlag
		timeout time.Duration
	)
	cmd.Args = func(_ *cobra.Command, args []string) error {
		if len(args) > 0 {
			return fmt.Errorf("unexpected argument %s: name a namespace with -n", printable.Quote(args[0]))
		}
		return nil
	}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		many := flags.allNamespaces || flags.selector != ""
		switch {
		case many && *kube.Namespace != "":
			return errors.New("--namespace cannot be combined with --all-namespaces or --selector")
		case timeout <= 0:
			return fmt.Errorf("--timeout=%s is not positive", timeout)
		}
		flags.allNamespaces = many
		scope, err := flags.scope()
		if err != nil {
			return err
		}
		reader, err := flags.reader(cmd)
		if err != nil {
			return err
		}
		command := &sleep.Command{Reader: reader, Namespace: scope.Namespace, Labels: scope.Labels, DryRun: dryRun.on, Timeout: timeout, Progress: cmd.OutOrStdout()}
		if flags.output.Structured() {
			command.Progress = io.Discard
		}
		report, err := run(command, cmd.Context())
		if report.Workloads == nil {
			return err
		}
		return errors.Join(flags.output.Write(cmd.OutOrStdout(), report), err)
	}
	cmd.Flags().BoolVarP(&flags.allNamespaces, "all-namespaces", "A", false, "Act on every namespace that can sleep")
	cmd.Flags().StringVarP(&flags.selector, "selector", "l", "", "Act on the namespaces whose labels match, as in -l kind=preview")
	cmd.Flags().VarPF(&dryRun, "dry-run", "", "Say what would be done, and change nothing").NoOptDefVal = "true"
	cmd.Flags().DurationVar(&timeout, "timeout", 5*time.Minute, "How long to wait")
	flags.output = addOutputFlag(cmd, output.JSON, output.YAML)
	return cmd
}
