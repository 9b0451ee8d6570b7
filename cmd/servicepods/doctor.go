package main

import (
	"errors"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/certs"
	"servicepods.io/servicepods/internal/cli/doctor"
	"servicepods.io/servicepods/internal/cli/output"
	"servicepods.io/servicepods/internal/marks"
)

func newDoctorCommand(kube *genericclioptions.ConfigFlags) *cobra.Command {
	var format *output.Flag
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check the installation, and name the fix for what is wrong",
		Long: `Check the certificate and its issuers, the CA bundle, the controller, its rights
and its leader, the namespaces that it covers, the webhook, the admission policies
and the Services. Nothing is changed. Where the controller is behind, and you may
impersonate it, a dry run in its name shows whether the namespace refuses its writes.

With --namespace, only that namespace's Services are checked, unless it is the
controller's own. Checks that you lack the rights for are then skipped, so the edit
role in the namespace is enough.

The exit status is not 0 if a check failed or could not be made.`,
		Example: `  # Check the installation, wherever in the cluster it is
  servicepods doctor

  # Check that it works for one namespace, and that a connection could wake that
  servicepods doctor -n team-a

  # List the fixes
  servicepods doctor -o json | jq -r '.checks[].fix // empty'`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			c, _, err := newAdminClient(kube)
			if err != nil {
				return err
			}
			config, err := adminConfig(kube)
			if err != nil {
				return err
			}
			report, err := doctor.Examine(cmd.Context(), c, config, *kube.Namespace, certs.Diagnose)
			if err != nil {
				return err
			}
			return errors.Join(format.Write(cmd.OutOrStdout(), report), report.Err())
		},
	}
	format = addOutputFlag(cmd, output.JSON, output.YAML)
	return cmd
}

func adminConfig(kube *genericclioptions.ConfigFlags) (*rest.Config, error) {
	config, err := restConfig(kube)
	if err == nil && config.Timeout == 0 {
		config.Timeout = time.Minute
	}
	return config, err
}

// newAdminClient returns a client for single requests of any kind, and its server's address.
func newAdminClient(kube *genericclioptions.ConfigFlags) (client.Client, string, error) {
	config, err := adminConfig(kube)
	if err != nil {
		return nil, "", err
	}
	scheme := runtime.NewScheme()
	if err := errors.Join(clientgoscheme.AddToScheme(scheme), certs.AddToScheme(scheme)); err != nil {
		return nil, "", err
	}
	// Without a logger, a client made after a long wait for input prints a stack trace.
	c, err := client.New(config, client.Options{Scheme: scheme, FieldOwner: marks.FieldManager, Log: klog.Background()})
	return c, config.Host, err
}
