package reconciler

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"servicepods.io/servicepods/internal/listwatch"
	"servicepods.io/servicepods/internal/plan"
	"servicepods.io/servicepods/internal/state"
)

// confirm checks against the API server each part of a plan that cannot be
// undone, and returns the sweep to carry out. An ordinary pass reads nothing.
func (r *reconciler) confirm(ctx context.Context, seen observation) (plan.Sweep, error) {
	// A user's program must outlive an orphaning that the cache has not seen. Even
	// a terminating Service can be deleted again, with another cascade.
	runsProgram := slices.ContainsFunc(seen.Withdraw, func(v plan.Verdict) bool { return !v.Pod.Placeholder })
	if runsProgram {
		if err := r.confirmService(ctx, seen.Service); err != nil {
			return plan.Sweep{}, err
		}
	}
	// Leaving drops the old selector and the restriction, which no enrollment
	// could bring back if the namespace has in fact opted in again.
	if seen.namespace.Choices.OptedOut && (runsProgram || seen.Step == plan.Leave) {
		if err := r.confirmNamespace(ctx, seen.namespace); err != nil {
			return plan.Sweep{}, err
		}
	}
	if len(seen.Sweep.Selectors) == 0 {
		return seen.Sweep, nil
	}

	sweep, err := r.liveSweep(ctx, seen)
	for _, verdict := range seen.Sweep.Spare {
		if !verdict.Pod.ForeignTo(seen.Service.Name) {
			sweep.Spare = append(sweep.Spare, verdict)
		}
	}
	return sweep, err
}

// liveSweep plans the sweep again from consistent reads. It lists pods even if
// the cache shows none, since a pod that it has not seen would outlive the
// marks. Services come last: the preconditions on a deletion cover changes to
// the pod, but nothing covers a Service that appears after this read.
func (r *reconciler) liveSweep(ctx context.Context, seen observation) (plan.Sweep, error) {
	service, ix := seen.Service, &state.Index{}
	ix.Put(seen.namespace)
	for _, selector := range seen.Sweep.Selectors {
		if _, err := listwatch.Pods(r.client, service.Namespace).List(ctx, string(selector), ix.Put); err != nil {
			return plan.Sweep{}, err
		}
	}
	sweep := r.planner.Sweep(ix, service)
	if len(sweep.Delete)+len(sweep.Spare) == 0 {
		return sweep, nil
	}
	if err := r.confirmNamespace(ctx, seen.namespace); err != nil || len(sweep.Delete) == 0 {
		return sweep, err
	}

	if _, err := listwatch.Services(r.client, service.Namespace).List(ctx, "", ix.Put); err != nil {
		return plan.Sweep{}, err
	}
	if current := ix.Service(service.Name); current == nil || current.ResourceVersion != service.ResourceVersion {
		return plan.Sweep{}, errSuperseded
	}
	return r.planner.Sweep(ix, service), nil
}

func (r *reconciler) confirmService(ctx context.Context, cached *state.Service) error {
	current, err := r.client.CoreV1().Services(cached.Namespace).Get(ctx, cached.Name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err), err == nil && current.ResourceVersion != cached.ResourceVersion:
		return errSuperseded
	case err != nil:
		return fmt.Errorf("reading the Service: %w", err)
	}
	return nil
}

func (r *reconciler) confirmNamespace(ctx context.Context, cached *state.Namespace) error {
	current, err := r.client.CoreV1().Namespaces().Get(ctx, cached.Name, metav1.GetOptions{})
	if err != nil {
		return fmt.Errorf("reading the Namespace: %w", err)
	}
	if !reflect.DeepEqual(state.NewNamespace(current).Choices, cached.Choices) {
		return errors.New("the Namespace has changed, and the cache has yet to see it")
	}
	return nil
}
