// Release builds servicepods' image and release files, and renders the
// kustomize manifests. The targets in hack/release.mk are its interface.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
)

// A release is one version of a checkout, and the programs that package it.
type release struct {
	root          string
	version       string
	image         string
	platforms     string
	helm          string
	kubectl       string
	kustomization string
}

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "release:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	var r release
	flags := flag.NewFlagSet("release", flag.ExitOnError)
	flags.StringVar(&r.root, "root", ".", "the checkout")
	flags.StringVar(&r.version, "version", "", "the version to stamp")
	flags.StringVar(&r.image, "image", "", "the image's name")
	flags.StringVar(&r.platforms, "platforms", "", "OS/ARCH pairs, separated by commas or spaces")
	flags.StringVar(&r.helm, "helm", "helm", "the helm program")
	flags.StringVar(&r.kubectl, "kubectl", "kubectl", "the kubectl program")
	flags.StringVar(&r.kustomization, "kustomization", "config/default", "the manifests to render")
	if err := flags.Parse(args); err != nil {
		return err
	}
	step, ok := map[string]func(context.Context) error{
		"image":  r.writeImage,
		"push":   r.pushImage,
		"dist":   r.writeDist,
		"render": r.printManifests,
	}[flags.Arg(0)]
	if !ok || flags.NArg() != 1 || r.version == "" {
		return errors.New("usage: release -version VERSION [flags] image|push|dist|render")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	return step(ctx)
}

// command prepares a program to run in the checkout, on our terminal.
func (r release) command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = r.root, os.Stdout, os.Stderr
	return cmd
}

func execute(cmd *exec.Cmd) error {
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%s %s: %w", filepath.Base(cmd.Args[0]), strings.Join(cmd.Args[1:], " "), err)
	}
	return nil
}

func output(cmd *exec.Cmd) (string, error) {
	var out strings.Builder
	cmd.Stdout = &out
	err := execute(cmd)
	return out.String(), err
}

// emptyDir makes dir, and drops what an earlier run left in it.
func emptyDir(dir string) error {
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	return os.MkdirAll(dir, 0o755)
}
