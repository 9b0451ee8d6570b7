package uninstall

import (
	"context"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/internal/installation"
	"servicepods.io/servicepods/internal/printable"
)

const stopPollInterval = 500 * time.Millisecond

// stopController returns once no reconciler runs. One that did would put the
// marks back, and act on Services that have lost theirs.
func (u *Uninstaller) stopController(ctx context.Context) error {
	if u.Installation != nil {
		deployment := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: u.Installation.Namespace, Name: u.Installation.Name}}
		patch := client.RawPatch(types.MergePatchType, []byte(`{"spec":{"replicas":0}}`))
		err := u.client.SubResource("scale").Patch(ctx, deployment, patch, client.WithSubResourceBody(&autoscalingv1.Scale{}))
		if client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("scaling down Deployment %s: %w", u.Installation, err)
		}
		u.report("Scaled Deployment %s to 0", u.Installation)
	}

	// With no namespace to look in, a pod that has our labels may be anyone's.
	if u.options.Namespace == "" {
		return nil
	}
	lease := leaseWatch{key: u.leaseKey()}
	deadline := time.Now().Add(u.options.StopTimeout)
	reported := ""
	for {
		running, err := u.stillRunning(ctx, &lease)
		switch {
		case err != nil:
			return fmt.Errorf("waiting for the controller to stop: %w", err)
		case running == "":
			return lease.remove(ctx, u.client)
		case time.Now().After(deadline):
			return fmt.Errorf("the controller did not stop within %s: %s. If something scales it back up "+
				"(Argo CD, Flux) or it runs outside the cluster, stop that, and uninstall again", u.options.StopTimeout, running)
		case running != reported:
			reported = running
			u.report("Waiting for the controller to stop: %s", running)
		}
		if err := pause(ctx, stopPollInterval); err != nil {
			return err
		}
	}
}

func (u *Uninstaller) leaseKey() client.ObjectKey {
	return client.ObjectKey{Namespace: u.options.Namespace, Name: installation.LeaseName}
}

// stillRunning returns the sign of a live reconciler, if there is one.
func (u *Uninstaller) stillRunning(ctx context.Context, lease *leaseWatch) (string, error) {
	holder, err := lease.holder(ctx, u.client)
	if err != nil {
		return "", err
	}
	var pods corev1.PodList
	if err := u.client.List(ctx, &pods, installation.ControllerLabels(), client.InNamespace(u.options.Namespace)); err != nil {
		return "", err
	}
	for _, pod := range pods.Items {
		finished := pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
		// A pod on a lost node never goes. Once its grace period is over, the
		// Lease tells whether it is still at work.
		overdue := pod.DeletionTimestamp != nil && time.Now().After(pod.DeletionTimestamp.Time)
		if !finished && !overdue {
			return fmt.Sprintf("pod %s/%s is still there", pod.Namespace, pod.Name), nil
		}
	}
	if holder != "" {
		return fmt.Sprintf("Lease %s is held by %s", lease.key, printable.Quote(holder)), nil
	}
	return "", nil
}

// leaseWatch decides that a Lease has lapsed the way a candidate does: by seeing
// it stay unchanged for its duration, which needs no agreement between clocks.
type leaseWatch struct {
	key     client.ObjectKey
	version string
	since   time.Time
}

func (w *leaseWatch) holder(ctx context.Context, c client.Reader) (string, error) {
	var lease coordinationv1.Lease
	if err := c.Get(ctx, w.key, &lease); err != nil {
		return "", client.IgnoreNotFound(err)
	}
	if lease.ResourceVersion != w.version {
		w.version, w.since = lease.ResourceVersion, time.Now()
	}
	if time.Since(w.since) > time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0))*time.Second {
		return "", nil
	}
	return ptr.Deref(lease.Spec.HolderIdentity, ""), nil
}

func (w *leaseWatch) remove(ctx context.Context, c client.Writer) error {
	if w.version == "" {
		return nil
	}
	lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: w.key.Namespace, Name: w.key.Name}}
	err := c.Delete(ctx, lease, client.Preconditions{ResourceVersion: &w.version})
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("deleting Lease %s: %w", w.key, err)
	}
	return nil
}
