// Package uninstall takes servicepods out of a cluster, so that deleting its
// manifests afterwards strands no Service. Every step can be repeated, and none
// needs the controller.
package uninstall

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/internal/installation"
)

// Options are the user's choices.
type Options struct {
	// Namespace is where the controller is expected. Empty means anywhere.
	Namespace string
	// KeepPods spares the pods made from an image or a PodTemplate.
	KeepPods bool
	// StopTimeout bounds the wait for the controller to stop.
	StopTimeout time.Duration
	// Progress gets a line for each step, and more during a long one.
	Progress io.Writer
	// RemoveCertificates is certs.Remove, which this package may not import.
	RemoveCertificates func(context.Context, client.Client, *installation.Installation) error
}

// Uninstaller removes one installation, or what is left of one.
type Uninstaller struct {
	// Installation is nil if the controller's Deployment is gone.
	Installation *installation.Installation

	client  client.Client
	options Options
	// lookalikes have the controller's labels, and no other sign of being ours.
	lookalikes installation.Names
}

// New finds the installation, and changes nothing.
func New(ctx context.Context, c client.Client, options Options) (*Uninstaller, error) {
	found, err := installation.Find(ctx, c, options.Namespace)
	// Marks are cluster-wide, so a controller in another namespace matters too.
	if installation.IsNotInstalled(err) && options.Namespace != "" {
		found, err = installation.Find(ctx, c, "")
	}
	u := &Uninstaller{Installation: found, client: c, options: options}
	absent, isAbsent := errors.AsType[*installation.NotInstalledError](err)
	unconfirmed, isUnconfirmed := errors.AsType[*installation.UnconfirmedError](err)
	switch {
	case isAbsent:
		u.options.Namespace, u.lookalikes = cmp.Or(options.Namespace, absent.Registered), absent.Lookalikes
	case isUnconfirmed && options.Namespace == "":
		return nil, fmt.Errorf("%w. Name the controller's namespace with --namespace", err)
	case isUnconfirmed:
		u.lookalikes = unconfirmed.Candidates
	case err != nil:
		return nil, err
	case options.Namespace == "":
		u.options.Namespace = found.Namespace
	case options.Namespace != found.Namespace:
		return nil, fmt.Errorf("servicepods is installed in namespace %q, not %q", found.Namespace, options.Namespace)
	}
	return u, nil
}

// Run uninstalls. DryRun has the same steps.
func (u *Uninstaller) Run(ctx context.Context) error {
	u.reportLookalikes()
	if err := u.deleteAdmission(ctx, webhookKind); err != nil {
		return err
	}
	if err := u.stopController(ctx); err != nil {
		return err
	}
	// The policies outlive the reconciler. Without them it would delete pods
	// for anyone who can write a Service.
	if err := u.deleteAdmission(ctx, policyKinds...); err != nil {
		return err
	}
	// Nothing else can wake what sleeps by now, so a pod that cannot be deleted must not prevent it.
	if err := errors.Join(u.cleanUp(ctx), u.leaveWorkloads(ctx)); err != nil || u.Installation == nil {
		return err
	}
	return u.options.RemoveCertificates(ctx, u.client, u.Installation)
}

func (u *Uninstaller) reportLookalikes() {
	if len(u.lookalikes) > 0 {
		u.report("Left alone: Deployment %s. Only labels say that it is ours; if it is, uninstall with its --namespace", u.lookalikes)
	}
}

func (u *Uninstaller) report(format string, args ...any) {
	_, _ = fmt.Fprintf(u.options.Progress, format+"\n", args...)
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
