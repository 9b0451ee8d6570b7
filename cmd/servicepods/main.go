// Command servicepods ties a Service's pods to the Service.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// After the first signal, a second one ends the process at once.
	context.AfterFunc(ctx, stop)
	cmd, err := newRootCommand(filepath.Base(os.Args[0]), os.Args[1:]).ExecuteContextC(ctx)
	if err == nil {
		return
	}
	exit := exitError{code: 1, err: err}
	// To a caller of plan, 1 means "changes". A command line that names no
	// command may have been meant for it.
	if cmd.Name() == "plan" || !cmd.HasParent() {
		exit.code = 2
	}
	errors.As(err, &exit) // An exitError brings its own code.
	if exit.err != nil {
		fmt.Fprintln(os.Stderr, "error:", exit.err)
	}
	os.Exit(exit.code)
}

// exitError ends the process with a code of its own, and silently if err is nil.
type exitError struct {
	code int
	err  error
}

func (e exitError) Error() string { return fmt.Sprintf("exit status %d: %v", e.code, e.err) }

func newRootCommand(program string, args []string) *cobra.Command {
	root := &cobra.Command{
		Use:   "servicepods",
		Short: "Tie a Service's pods to the Service",
		Long: `servicepods gives a Service with nothing behind it a pod, and deletes a
Service's pods when its selector changes or it is deleted.`,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w\nSee '%s --help'", err, cmd.CommandPath())
	})
	addGroup(root, "Look at a cluster:", withKubectlFlags(newPlanCommand), withKubectlFlags(newStatusCommand))
	addGroup(root, "Stop and start a namespace:", withKubectlFlags(newSleepCommand), withKubectlFlags(newWakeCommand))
	addGroup(root, "Manage the installation:", withKubectlFlags(newDoctorCommand), withKubectlFlags(newUninstallCommand))
	addGroup(root, "Run in a pod:", newRunCommand(), newPlaceholderCommand(), newHolderCommand())
	root.AddCommand(newVersionCommand())

	// kubectl runs a plugin's completions through a program of this name.
	if strings.HasPrefix(program, "kubectl_complete-") {
		args = append([]string{cobra.ShellCompRequestCmd}, args...)
	}
	if strings.HasPrefix(program, "kubectl") {
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl servicepods"}
		for _, cmd := range root.Commands() {
			cmd.Example = strings.ReplaceAll(cmd.Example, " servicepods "+cmd.Name(), " "+cmd.CommandPath())
		}
	}
	root.SetArgs(args)
	return root
}

func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, cmd := range commands {
		cmd.GroupID = title
	}
	root.AddCommand(commands...)
}
