package main

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"

	"servicepods.io/servicepods/internal/listwatch"
	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/settings"
	"servicepods.io/servicepods/internal/state"
)

// completionTimeout keeps an unreachable cluster from freezing the shell.
const completionTimeout = 5 * time.Second

func completeFlag(cmd *cobra.Command, flag string, complete cobra.CompletionFunc) {
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag, complete))
}

func completeKubectlFlags(cmd *cobra.Command, kube *genericclioptions.ConfigFlags) {
	completeFlag(cmd, "namespace", namesOf(kube, state.KindNamespace))
	completeFlag(cmd, "context", completion(func(context.Context) ([]string, error) {
		config, err := kube.ToRawKubeConfigLoader().RawConfig()
		return slices.Sorted(maps.Keys(config.Contexts)), err
	}))
	if cmd.ValidArgsFunction == nil {
		cmd.ValidArgsFunction = cobra.NoFileCompletions
	}
}

func completeSnapshotFlags(cmd *cobra.Command, kube *genericclioptions.ConfigFlags) {
	completeFlag(cmd, "selector", cobra.NoFileCompletions)
	completeFlag(cmd, "creation-policy", oneOf(marks.Never, marks.IfNoWorkload, marks.IfNoPods, marks.IfNoneReady, marks.OnDemand))
	completeFlag(cmd, "deletion-policy", oneOf(marks.Created, marks.Unowned, marks.ScaleDown, marks.All))
	completeFlag(cmd, "namespaces", namesOf(kube, state.KindNamespace))
	completeFlag(cmd, "exclude-namespaces", namesOf(kube, state.KindNamespace))
}

func oneOf[S ~string](values ...S) cobra.CompletionFunc {
	texts := make([]string, len(values))
	for i, value := range values {
		texts[i] = string(value)
	}
	return cobra.FixedCompletions(texts, cobra.ShellCompDirectiveNoFileComp)
}

// namesOf completes the names of one kind, in the namespace that the command line has so far.
func namesOf(kube *genericclioptions.ConfigFlags, kind state.Kind) cobra.CompletionFunc {
	return completion(func(ctx context.Context) ([]string, error) {
		clientset, err := newClientset(kube)
		if err != nil {
			return nil, err
		}
		namespace, _, err := kube.ToRawKubeConfigLoader().Namespace()
		if err != nil {
			return nil, err
		}
		var names []string
		for _, resource := range listwatch.Resources(clientset, namespace, &settings.Settings{}) {
			if resource.Kind == kind {
				_, err = resource.List(ctx, "", func(record state.Record) { names = append(names, record.Key().Name) })
			}
		}
		return names, err
	})
}

func completion(candidates func(context.Context) ([]string, error)) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
		defer cancel()
		names, err := candidates(ctx)
		if err != nil {
			cobra.CompDebugln(err.Error(), false)
		}
		return slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, typed) }), cobra.ShellCompDirectiveNoFileComp
	}
}
