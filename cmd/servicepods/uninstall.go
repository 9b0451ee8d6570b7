package main

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	"k8s.io/cli-runtime/pkg/genericclioptions"

	"servicepods.io/servicepods/certs"
	"servicepods.io/servicepods/internal/cli/uninstall"
	"servicepods.io/servicepods/internal/printable"
)

func newUninstallCommand(kube *genericclioptions.ConfigFlags) *cobra.Command {
	var (
		yes     bool
		dryRun  dryRunFlag
		options = uninstall.Options{RemoveCertificates: certs.Remove}
	)
	cmd := &cobra.Command{
		Use:   "uninstall",
		Short: "Stop servicepods, and remove its marks and pods from the cluster",
		Long: `Unregister admission, stop the controller, delete the pods that it created, and
take its finalizer, annotations and conditions off every Service. Its Lease and
the certificates that cert-manager issued for it go too. Nobody else's pod is
deleted. It works with the controller dead or gone, and can be run again.

Scheduled deletions and scale-downs are called off, and what sleeps is woken.
Workloads that ScaleDown has scaled to zero stay there, and are listed with the
command that brings each back.

Run it before deleting the manifests. helm uninstall runs it for you.

--dry-run lists what would go. It only reads, so it does not find out whether the
writes would be allowed. kubectl's --dry-run=client and =server both mean this.`,
		Example: `  # List what would be removed
  servicepods uninstall --dry-run

  # Remove an installation made with kustomize
  servicepods uninstall && kubectl delete -k config/default --ignore-not-found

  # From a script, keeping the pods that run an image or a PodTemplate
  servicepods uninstall --yes --keep-pods`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 && cmd.Flags().Changed("dry-run") {
				return fmt.Errorf("unexpected argument %s: a value for --dry-run needs an equals sign", printable.Quote(args[0]))
			}
			return cobra.NoArgs(cmd, args)
		},
		RunE: func(cmd *cobra.Command, _ []string) error {
			if !yes && !dryRun.on && !stdinIsTerminal(cmd) {
				return errors.New("there is no terminal to ask for confirmation on: pass --yes to uninstall, or --dry-run to look")
			}
			if options.StopTimeout <= 0 {
				return fmt.Errorf("--timeout=%s is not positive", options.StopTimeout)
			}
			c, server, err := newAdminClient(kube)
			if err != nil {
				return err
			}
			options.Namespace, options.Progress = *kube.Namespace, cmd.OutOrStdout()
			uninstaller, err := uninstall.New(cmd.Context(), c, options)
			if err != nil {
				return err
			}
			if dryRun.on {
				if err := uninstaller.DryRun(cmd.Context()); err != nil {
					return err
				}
				_, err = fmt.Fprintf(cmd.OutOrStdout(), "This was a dry run: the cluster at %s was only read.\n", server)
				return err
			}
			if !yes && !confirm(cmd, uninstallQuestion(uninstaller, server, options.KeepPods)) {
				return errors.New("not confirmed: nothing was changed")
			}
			if err := uninstaller.Run(cmd.Context()); err != nil {
				return err
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), "No Service depends on servicepods any more. Its manifests can be deleted.")
			return err
		},
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "Do not ask for confirmation")
	cmd.Flags().VarPF(&dryRun, "dry-run", "", "List what would be removed, and change nothing").NoOptDefVal = "true"
	cmd.Flags().BoolVar(&options.KeepPods, "keep-pods", false, "Spare the pods made from an image or a PodTemplate")
	cmd.Flags().DurationVar(&options.StopTimeout, "timeout", 2*time.Minute, "How long to wait for the controller to stop")
	return cmd
}

// dryRunFlag is a switch that also takes the values of kubectl's --dry-run. It
// refuses any other, the empty one too: a slip must not start the real run.
type dryRunFlag struct{ on bool }

func (f *dryRunFlag) Set(value string) error {
	switch value {
	case "true", "client", "server":
		f.on = true
	case "false", "none":
		f.on = false
	default:
		return errors.New("give it no value, or one of client, server and none")
	}
	return nil
}

func (f *dryRunFlag) String() string { return strconv.FormatBool(f.on) }

// Type has the help show the flag without a value.
func (*dryRunFlag) Type() string { return "bool" }

// IsBoolFlag has the help leave out its default.
func (*dryRunFlag) IsBoolFlag() bool { return true }

func uninstallQuestion(u *uninstall.Uninstaller, server string, keepPods bool) string {
	target, pods := "what is left of servicepods", "Every pod that it created is deleted."
	if u.Installation != nil {
		target = fmt.Sprintf("servicepods (Deployment %s)", u.Installation)
	}
	if keepPods {
		pods = "Its placeholder pods are deleted."
	}
	return fmt.Sprintf("This removes %s from the cluster at %s.\n%s Go on?", target, server, pods)
}

func stdinIsTerminal(cmd *cobra.Command) bool {
	file, ok := cmd.InOrStdin().(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

func confirm(cmd *cobra.Command, question string) bool {
	cmd.PrintErr(question, " [y/N] ")
	// Ctrl-C ends the context and not the read.
	answer := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(cmd.InOrStdin()).ReadString('\n')
		answer <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case <-cmd.Context().Done():
		return false
	case line := <-answer:
		return line == "y" || line == "yes"
	}
}
