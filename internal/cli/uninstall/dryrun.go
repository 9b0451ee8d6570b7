package uninstall

import (
	"context"
	"fmt"
	"slices"
	"strings"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// DryRun reports what Run would do to the cluster as it is now, in Run's order,
// and only reads. It must be able to read the pods and Services. Of the
// installation's own objects, it names those that the user may not read, and goes on.
func (u *Uninstaller) DryRun(ctx context.Context) error {
	// First, so that a failure here leaves no list that could pass for a whole one.
	found, err := u.findLeftovers(ctx)
	if err != nil {
		return err
	}
	workloads, err := u.findWorkloads(ctx)
	if err != nil {
		return err
	}
	u.reportLookalikes()
	l := &listing{uninstaller: u}
	if err := l.admission(ctx, webhookKind); err != nil {
		return err
	}
	if err := l.controller(ctx); err != nil {
		return err
	}
	if err := l.admission(ctx, policyKinds...); err != nil {
		return err
	}
	l.leftovers(found)
	l.workloads(workloads)
	if u.Installation != nil {
		if err := u.options.RemoveCertificates(ctx, listingClient{client.NewDryRunClient(u.client), l}, u.Installation); err != nil {
			return err
		}
	}
	switch {
	case len(l.unread) > 0:
		u.report("The list may be incomplete. You may not read: %s", strings.Join(l.unread, ", "))
	case l.changes == 0:
		u.report("There is nothing to remove.")
	}
	return nil
}

// listing is the output of one dry run.
type listing struct {
	uninstaller *Uninstaller
	changes     int
	// unread names the kinds and objects that the user may not read.
	unread []string
}

func (l *listing) would(format string, args ...any) {
	l.changes++
	l.uninstaller.report("Would "+format, args...)
}

func (l *listing) admission(ctx context.Context, kinds ...string) error {
	for _, kind := range kinds {
		objects, err := l.uninstaller.findAdmission(ctx, kind)
		if apierrors.IsForbidden(err) {
			l.unread = append(l.unread, kind)
		} else if err != nil {
			return err
		}
		for _, object := range objects {
			l.would("delete %s %s", kind, object.Name)
		}
	}
	return nil
}

func (l *listing) controller(ctx context.Context) error {
	u := l.uninstaller
	if u.Installation != nil && ptr.Deref(u.Installation.Spec.Replicas, 1) > 0 {
		l.would("scale Deployment %s to 0", u.Installation)
	}
	if u.options.Namespace == "" {
		return nil
	}
	switch err := u.client.Get(ctx, u.leaseKey(), &coordinationv1.Lease{}); {
	case err == nil:
		l.would("delete Lease %s", u.leaseKey())
	case apierrors.IsForbidden(err):
		l.unread = append(l.unread, "Lease "+u.leaseKey().String())
	case !apierrors.IsNotFound(err):
		return fmt.Errorf("reading Lease %s: %w", u.leaseKey(), err)
	}
	return nil
}

func (l *listing) leftovers(found leftovers) {
	for _, pod := range found.pods {
		if pod.Holder() != nil {
			l.would("delete pod %s/%s, a holder, and with it its EndpointSlices", pod.Namespace, pod.Name)
		} else {
			l.would("delete pod %s/%s", pod.Namespace, pod.Name)
		}
	}
	going := sets.New[types.UID]()
	for _, service := range found.services {
		l.would("unmark Service %s: %s", service.key, strings.Join(slices.Concat(service.marks, service.conditions), ", "))
		if service.goes {
			going.Insert(service.uid)
			l.would("let the deletion of Service %s complete", service.key)
		}
	}
	for _, pod := range found.kept {
		if going.Has(pod.Owner.UID()) {
			l.would("leave pod %s/%s to the garbage collector, which deletes it with its Service", pod.Namespace, pod.Name)
		} else {
			l.uninstaller.report("Would keep pod %s/%s", pod.Namespace, pod.Name)
		}
	}
	for _, key := range found.scheduled {
		l.would("cancel the scheduled deletion of pod %s", key)
	}
}

// listingClient lists deletions in place of making them, so that
// RemoveCertificates decides in a dry run just as it does in a real one.
type listingClient struct {
	client.Client
	listing *listing
}

// Get passes over an object that the user may not read: read-only roles seldom cover Secrets.
func (c listingClient) Get(ctx context.Context, key client.ObjectKey, object client.Object, opts ...client.GetOption) error {
	err := c.Client.Get(ctx, key, object, opts...)
	if !apierrors.IsForbidden(err) {
		return err
	}
	kind, err := c.GroupVersionKindFor(object)
	if err != nil {
		return err
	}
	c.listing.unread = append(c.listing.unread, kind.Kind+" "+key.String())
	return apierrors.NewNotFound(schema.GroupResource{}, key.Name)
}

func (c listingClient) Delete(_ context.Context, object client.Object, _ ...client.DeleteOption) error {
	kind, err := c.GroupVersionKindFor(object)
	if err != nil {
		return err
	}
	c.listing.would("delete %s %s", kind.Kind, client.ObjectKeyFromObject(object))
	return nil
}
