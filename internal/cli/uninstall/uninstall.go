// Package uninstall takes servicepods out of a cluster, so that deleting its
// manifests afterwards strands no Service. Every step can be repeated, and none
// needs the controller.
package uninstall

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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
}

// Uninstaller removes one installation, or what is left of one.
type Uninstaller struct {
	// Installation is nil if the controller's Deployment is gone.
	Installation *installation.Installation

	client  client.Client
	options Options
}

// New finds the installation, and changes nothing.
func New(ctx context.Context, c client.Client, options Options) (*Uninstaller, error) {
	// A tenant's Deployment with our labels must not stand in the way of a named
	// namespace. But marks are cluster-wide, so failing that, a controller anywhere matters.
	found, err := installation.Find(ctx, c, options.Namespace)
	if errors.Is(err, installation.ErrNotInstalled) && options.Namespace != "" {
		found, err = installation.Find(ctx, c, "")
	}
	switch {
	case errors.Is(err, installation.ErrNotInstalled):
	case err != nil:
		return nil, err
	case options.Namespace == "":
		options.Namespace = found.Namespace
	case options.Namespace != found.Namespace:
		return nil, fmt.Errorf("servicepods is installed in namespace %q, not %q", found.Namespace, options.Namespace)
	}
	return &Uninstaller{Installation: found, client: c, options: options}, nil
}

// Run uninstalls.
func (u *Uninstaller) Run(ctx context.Context) error {
	if err := u.deleteAdmission(ctx, "MutatingWebhookConfiguration"); err != nil {
		return err
	}
	if err := u.stopController(ctx); err != nil {
		return err
	}
	// The policies outlive the reconciler. Without them it would delete pods
	// for anyone who can write a Service.
	if err := u.deleteAdmission(ctx,
		"ValidatingAdmissionPolicyBinding", "ValidatingAdmissionPolicy",
		"MutatingAdmissionPolicyBinding", "MutatingAdmissionPolicy",
	); err != nil {
		return err
	}
	return u.sweep(ctx)
}

func (u *Uninstaller) deleteAdmission(ctx context.Context, kinds ...string) error {
	for _, kind := range kinds {
		var list metav1.PartialObjectMetadataList
		list.SetGroupVersionKind(admissionv1.SchemeGroupVersion.WithKind(kind + "List"))
		err := u.client.List(ctx, &list, installation.Labels())
		if meta.IsNoMatchError(err) {
			continue // Before Kubernetes 1.36 there are no mutating policies.
		}
		if err != nil {
			return fmt.Errorf("looking for our %s: %w", kind, err)
		}
		for _, object := range list.Items {
			object.SetGroupVersionKind(admissionv1.SchemeGroupVersion.WithKind(kind))
			if err := u.client.Delete(ctx, &object); client.IgnoreNotFound(err) != nil {
				return fmt.Errorf("deleting %s %s: %w", kind, object.Name, err)
			}
			u.report("Deleted %s %s", kind, object.Name)
		}
	}
	return nil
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
