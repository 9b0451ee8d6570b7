package main

import (
	"errors"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"

	"servicepods.io/servicepods/internal/cli/status"
	"servicepods.io/servicepods/internal/state"
)

func newStatusCommand(kube *genericclioptions.ConfigFlags) *cobra.Command {
	flags, watch := snapshotFlags{kube: kube}, false
	cmd := &cobra.Command{
		Use:   "status [NAME]",
		Short: "Show who backs each Service, and why",
		Long: `Show each Service's selector, pending change and policies, and who backs it and
why. For one Service, also show every endpoint and pod, and what deleting the
Service would do to each pod. Pods whose deletion is scheduled come last, even
if their Service is gone. Nothing is changed.`,
		Example: `  # Every Service in the cluster
  servicepods status -A

  # One Service, with its endpoints and pods
  servicepods status web -n shop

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
			report, err := status.Read(cmd.Context(), reader, scope)
			if err != nil {
				return err
			}
			if !flags.output.Structured() {
				cmd.PrintErrln(report.Settings)
				switch {
				case len(report.Services) > 0:
				case scope.Name != "":
					cmd.PrintErrf("Service %s is gone.\n", scope.Name)
				default:
					cmd.PrintErrf("No Services %s.\n", scope)
				}
			}
			return flags.output.Write(cmd.OutOrStdout(), report)
		},
	}
	flags.addTo(cmd)
	cmd.Flags().BoolVarP(&watch, "watch", "w", false, "Stream the Services' pods as they are added, modified and deleted")
	return cmd
}
