package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"

	"servicepods.io/servicepods/internal/cli/output"
	"servicepods.io/servicepods/internal/cli/probe"
	"servicepods.io/servicepods/internal/cli/snapshot"
	"servicepods.io/servicepods/internal/cli/status"
	"servicepods.io/servicepods/internal/state"
)

func newStatusCommand(kube *genericclioptions.ConfigFlags) *cobra.Command {
	flags, watch, probing := snapshotFlags{kube: kube}, false, false
	cmd := &cobra.Command{
		Use:   "status [NAME]",
		Short: "Show whether each Service answers, and why not",
		Long: `Show each Service's state and its cause, with the last Warning event of a pod
that is at fault, and any Ingress that names a missing Service or port. For one
Service, also show every endpoint and pod, and what deleting the Service would
do to each pod. Pods whose deletion is scheduled come last, even if their
Service is gone. -o wide adds the policies. Nothing is changed.`,
		Example: `  # Every Service in the cluster
  servicepods status -A

  # One Service, with its endpoints and pods
  servicepods status web -n shop

  # Find a port that is closed, blocked, or open only on loopback
  servicepods status web -n shop --probe

  # Follow the pods of a namespace's Services as they come and go
  servicepods status -n shop --watch`,
		Args: cobra.MaximumNArgs(1),
		ValidArgsFunction: func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
			if len(args) > 0 {
				return nil, cobra.ShellCompDirectiveNoFileComp
			}
			return namesOf(kube, state.KindService)(cmd, args, typed)
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			if watch && probing {
				return errors.New("--probe cannot be combined with --watch")
			}
			scope, err := flags.scope()
			if err != nil {
				return err
			}
			if len(args) > 0 {
				if flags.allNamespaces || flags.selector != "" {
					return errors.New("a Service's name cannot be combined with --all-namespaces or --selector")
				}
				if scope.Name, err = serviceName(args[0]); err != nil {
					return err
				}
			}
			reader, err := flags.reader(cmd)
			if err != nil {
				return err
			}
			if watch {
				return status.Watch(cmd.Context(), reader, scope, cmd.OutOrStdout(), flags.output.Format)
			}
			reader.Quiet = flags.output.Format != output.Wide
			report, err := status.Read(cmd.Context(), reader, scope)
			if err == nil && probing {
				err = probeServices(cmd.Context(), kube, reader, report)
			}
			if err != nil {
				return err
			}
			if !flags.output.Structured() {
				printPreamble(cmd, report, scope, reader.Quiet)
			}
			return flags.output.Write(cmd.OutOrStdout(), report)
		},
	}
	flags.addTo(cmd)
	cmd.Flags().BoolVarP(&watch, "watch", "w", false, "Stream the Services' pods as they are added, modified and deleted")
	cmd.Flags().BoolVar(&probing, "probe", false, "Connect to the pods' ports through the API server. This wakes nothing")
	return cmd
}

func probeServices(ctx context.Context, kube *genericclioptions.ConfigFlags, reader *snapshot.Reader, report status.Report) error {
	config, err := restConfig(kube)
	if err != nil {
		return err
	}
	prober, err := probe.New(config)
	if err != nil {
		return err
	}
	return report.Probe(ctx, reader, prober.Check)
}

func printPreamble(cmd *cobra.Command, report status.Report, scope snapshot.Scope, quiet bool) {
	switch {
	case !quiet:
		cmd.PrintErrln(report.Settings)
	case report.Settings.Source == snapshot.NotInstalled:
		cmd.PrintErrln("servicepods is not installed.")
	}
	switch {
	case len(report.Services) > 0:
	case scope.Name != "":
		cmd.PrintErrf("Service %s is gone.\n", scope.Name)
	default:
		cmd.PrintErrf("No Services %s.\n", scope)
	}
}
