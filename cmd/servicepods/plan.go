package main

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"

	"servicepods.io/servicepods/internal/cli/forecast"
	"servicepods.io/servicepods/internal/cli/manifest"
	"servicepods.io/servicepods/internal/cli/snapshot"
	"servicepods.io/servicepods/internal/state"
)

var cascades = []string{"background", "foreground", "orphan"}

type planFlags struct {
	snapshotFlags
	input   manifest.Input
	delete  []string
	cascade string
}

func newPlanCommand(kube *genericclioptions.ConfigFlags) *cobra.Command {
	flags := planFlags{snapshotFlags: snapshotFlags{kube: kube}}
	cmd := &cobra.Command{
		Use:   "plan [-f FILENAME] [--delete NAME]",
		Short: "Show what would be enrolled, created and deleted",
		Long: fmt.Sprintf(`Show what servicepods would do to the cluster as it is, or after you applied
manifests or deleted a Service. Nothing is changed, and servicepods need not be
installed. It also lists the running pods that would go with their Services, and
how to protect them.

The manifests may hold %d MiB, and %d documents and list items, in all. One
document may hold %d values, and an object that exists a list of %d items.

The exit status is 0 for no changes, 1 for changes and 2 for an error.`,
			manifest.SizeLimit>>20, manifest.ItemLimit, manifest.ValueLimit, manifest.MergeLimit),
		Example: `  # Before installing: what would happen to this cluster?
  servicepods plan -A

  # What would applying a folder, or a chart, do?
  servicepods plan -R -f deploy/
  helm template shop ./chart | servicepods plan -n shop -f -

  # Which pods would go with this Service, under another policy?
  servicepods plan --delete web --deletion-policy=All`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := flags.validate(cmd, args); err != nil {
				return err
			}
			result, err := flags.forecast(cmd)
			if err != nil {
				return err
			}
			if !flags.output.Structured() {
				cmd.PrintErrln(result.Settings)
			}
			if err := flags.output.Write(cmd.OutOrStdout(), result); err != nil || !result.Changes {
				return err
			}
			return exitError{code: 1}
		},
	}
	flags.addTo(cmd)
	cmd.Flags().StringSliceVarP(&flags.input.Paths, "filename", "f", nil, "Plan for applying this file or folder, or standard input for -")
	cmd.Flags().BoolVarP(&flags.input.Recursive, "recursive", "R", false, "Read the subfolders of -f too")
	cmd.Flags().StringSliceVar(&flags.delete, "delete", nil, "Plan for deleting the Service of this name")
	cmd.Flags().StringVar(&flags.cascade, "cascade", cascades[0], "With --delete, as for kubectl delete: background, foreground or orphan")
	cobra.CheckErr(cmd.MarkFlagFilename("filename", "yaml", "yml", "json"))
	completeFlag(cmd, "delete", namesOf(kube, state.KindService))
	completeFlag(cmd, "cascade", oneOf(cascades...))
	return cmd
}

func (f *planFlags) validate(cmd *cobra.Command, args []string) error {
	given := cmd.Flags().Changed
	switch {
	case len(args) > 0:
		return fmt.Errorf("unexpected argument %q: give each file its own -f, and each Service its own --delete", args[0])
	case given("filename") && len(f.input.Paths) == 0, given("delete") && len(f.delete) == 0:
		// An unset shell variable must not turn into "No changes".
		return errors.New("--filename and --delete need a value")
	case f.allNamespaces && (given("filename") || given("delete")):
		return errors.New("--all-namespaces cannot be combined with --filename or --delete")
	case f.selector != "" && given("delete"):
		return errors.New("--selector cannot be combined with --delete")
	case f.input.Recursive && !given("filename"):
		return errors.New("--recursive needs --filename")
	case given("cascade") && !given("delete"):
		return errors.New("--cascade needs --delete")
	case !slices.Contains(cascades, f.cascade):
		return fmt.Errorf("--cascade must be background, foreground or orphan, not %q", f.cascade)
	}
	return nil
}

func (f *planFlags) forecast(cmd *cobra.Command) (forecast.Forecast, error) {
	scope, err := f.scope()
	if err != nil {
		return forecast.Forecast{}, err
	}
	change, err := f.change(cmd, scope)
	if err != nil {
		return forecast.Forecast{}, err
	}
	reader, err := f.reader(cmd)
	if err != nil {
		return forecast.Forecast{}, err
	}
	if len(f.input.Paths)+len(f.delete) == 0 {
		return forecast.Now(cmd.Context(), reader, scope)
	}
	return forecast.After(cmd.Context(), reader, change)
}

func (f *planFlags) change(cmd *cobra.Command, scope snapshot.Scope) (forecast.Change, error) {
	change := forecast.Change{Namespace: scope.Namespace, Enforced: *f.kube.Namespace != "", Labels: scope.Labels, Orphan: f.cascade == "orphan"}
	for _, arg := range f.delete {
		name, err := serviceName(arg)
		if err != nil {
			return change, err
		}
		change.Delete = append(change.Delete, name)
	}
	if len(f.input.Paths) == 0 {
		return change, nil
	}

	// Ctrl-C ends the context and not a read of the terminal.
	f.input.Stdin = cmd.InOrStdin()
	var documents []manifest.Document
	read := make(chan error, 1)
	go func() {
		var err error
		documents, err = manifest.Read(f.input)
		read <- err
	}()
	select {
	case <-cmd.Context().Done():
		return change, errors.New("interrupted")
	case err := <-read:
		change.Apply = documents
		return change, err
	}
}
