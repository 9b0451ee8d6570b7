package reconciler

import (
	"context"
	"errors"
	"fmt"
	"reflect"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"servicepods.io/servicepods/internal/listwatch"
	"servicepods.io/servicepods/internal/plan"
	"servicepods.io/servicepods/internal/state"
)

// confirm checks against the API server each write that cannot be undone, and
// returns the writes with the sweep as the live objects call for it. An ordinary
// reconcile reads nothing.
func (r *reconciler) confirm(ctx context.Context, due writes) (writes, error) {
	reads := r.planner.ReadsBefore(due.namespace, due.step, due.withdraw)
	if reads.Service {
		if err := r.confirmService(ctx, due.service); err != nil {
			return due, err
		}
	}
	if reads.Namespace {
		if err := r.confirmNamespace(ctx, due.namespace); err != nil {
			return due, err
		}
	}
	due.confirmedAt = r.clock.Now()
	if len(due.sweep.Selectors) == 0 {
		return due, nil
	}

	confirmed, err := r.confirmSweep(ctx, due)
	if err != nil {
		return confirmed, err
	}
	// Our own pods that an orphaning spares were judged from the cache.
	for _, verdict := range due.sweep.Spare {
		if !verdict.Pod.ForeignTo(due.service.Name) {
			confirmed.sweep.Spare = append(confirmed.sweep.Spare, verdict)
		}
	}
	if until, held := confirmed.sweep.HeldUntil(confirmed.service, r.clock.Now()); held {
		confirmed.sweep, confirmed.deletionsHeld = plan.Sweep{}, true
		confirmed.requeue.noLaterThan(until)
	}
	return confirmed, nil
}

// confirmSweep plans the sweep again from consistent reads. It lists pods even if
// the cache shows none, since a pod that the cache has not seen would outlive the
// marks. Services come last: the preconditions on a deletion cover changes to
// the pod, but nothing covers a Service that appears after this read.
func (r *reconciler) confirmSweep(ctx context.Context, due writes) (writes, error) {
	live := &state.Index{}
	live.Put(due.namespace)
	for _, selector := range due.sweep.Selectors {
		if _, err := listwatch.Pods(r.client, due.service.Namespace).List(ctx, string(selector), live.Put); err != nil {
			return due, err
		}
	}
	if due.sweep.Scales {
		if err := r.listWorkloads(ctx, due.service, live); err != nil {
			return due, err
		}
	}
	due.sweep = r.planner.Sweep(live, &state.Index{}, due.service)
	// Where workloads are scaled, the Namespace's policy matters even if there is no pod.
	if len(due.sweep.Doomed())+len(due.sweep.Spare) == 0 && !r.planner.Settings.Workloads.Scale {
		return due, nil
	}
	err := r.confirmNamespace(ctx, due.namespace)
	if err != nil || !due.sweep.TakesAway() {
		return due, err
	}

	// Other Services can only spare more pods, so they are read only if some would go.
	return r.sweepBesideLiveServices(ctx, due, live)
}

// listWorkloads adds the workloads, and all the pods of those that would be scaled
// down. No request can select by a template's labels, and the cache may still show
// at zero a workload that has just been restored.
func (r *reconciler) listWorkloads(ctx context.Context, service *state.Service, live *state.Index) error {
	for _, kind := range []listwatch.Resource{listwatch.Deployments(r.apps, service.Namespace), listwatch.StatefulSets(r.apps, service.Namespace)} {
		if _, err := kind.List(ctx, "", live.Put); err != nil {
			return err
		}
	}
	for _, one := range r.planner.Sweep(live, &state.Index{}, service).Workloads.GivenUp() {
		if err := r.listPodsOf(ctx, one.Workload, live); err != nil {
			return err
		}
	}
	return nil
}

func (r *reconciler) listPodsOf(ctx context.Context, workload *state.Workload, live *state.Index) error {
	_, err := listwatch.Pods(r.client, workload.Namespace).List(ctx, workload.PodSelector(), live.Put)
	return err
}

func (r *reconciler) confirmService(ctx context.Context, cached *state.Service) error {
	live, err := r.client.Services(cached.Namespace).Get(ctx, cached.Name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err), err == nil && live.ResourceVersion != cached.ResourceVersion:
		return errSuperseded
	case err != nil:
		return fmt.Errorf("reading the Service: %w", err)
	}
	return nil
}

func (r *reconciler) confirmNamespace(ctx context.Context, cached *state.Namespace) error {
	live, err := r.client.Namespaces().Get(ctx, cached.Name, metav1.GetOptions{})
	if err != nil {
		return fmt.Errorf("reading the Namespace: %w", err)
	}
	if now := state.NewNamespace(live); now.Joined != cached.Joined || !reflect.DeepEqual(now.Choices, cached.Choices) {
		return errors.New("the Namespace has changed, and the cache has yet to see it")
	}
	return nil
}
