package reconciler

import (
	"cmp"
	"context"
	"errors"
	"time"

	"servicepods.io/servicepods/internal/listwatch"
	"servicepods.io/servicepods/internal/plan"
	"servicepods.io/servicepods/internal/state"
)

// fewServices is how many Services a namespace may have for each sweep to list
// them. Deleting all of them would otherwise read the square of their number.
const fewServices = 20

// errNoCheckpoint means that the cache could not be shown to be current.
var errNoCheckpoint = errors.New("the cache did not reach a checkpoint")

// sweepBesideLiveServices plans the sweep of live pods with all the Services that
// exist now, and checks that the Service itself is as it was judged.
func (r *reconciler) sweepBesideLiveServices(ctx context.Context, due writes, pods *state.Index) (writes, error) {
	var many bool
	r.cluster.View(due.service.Namespace, func(ix *state.Index) { many = ix.Count(state.KindService) > fewServices })
	if many {
		var err error
		due, err = r.sweepAtCheckpoint(ctx, due, pods)
		if !errors.Is(err, errNoCheckpoint) {
			return due, err
		}
	}

	services := &state.Index{}
	if _, err := listwatch.Services(r.client, due.service.Namespace).List(ctx, "", services.Put); err != nil {
		return due, err
	}
	if live := services.Service(due.service.Name); live == nil || live.ResourceVersion != due.service.ResourceVersion {
		return due, errSuperseded
	}
	due.sweep, due.confirmedAt = r.planner.Sweep(pods, services, due.service), r.clock.Now()
	return due, nil
}

// sweepAtCheckpoint makes the cache as good as a list. It writes the Service's
// condition, and waits for that version to arrive. A watch delivers in order, so
// the cache then holds every write to a Service that came before ours.
func (r *reconciler) sweepAtCheckpoint(ctx context.Context, due writes, pods *state.Index) (writes, error) {
	before := due.service
	conditions := plan.StoredConditions(before)
	conditions.Backed = due.backed.AtCheckpoint(before)
	written, err := r.patchConditions(ctx, before, conditions)
	switch {
	case errors.Is(err, errSuperseded):
		return due, err
	case err != nil, written.ResourceVersion == before.ResourceVersion:
		return due, errNoCheckpoint
	}
	due.checkpointed, due.confirmedAt = true, r.clock.Now()
	if !written.SameButForStatus(before) {
		return due, errSuperseded // admission changed more than we did
	}
	due.service = written

	for pause := time.Millisecond; pause < confirmedFor; pause *= 2 {
		r.clock.Sleep(pause)
		var version string
		r.cluster.View(written.Namespace, func(ix *state.Index) {
			version = cmp.Or(ix.Service(written.Name), &state.Service{}).ResourceVersion
			if version == written.ResourceVersion {
				due.sweep = r.planner.Sweep(pods, ix, written)
			}
		})
		switch version {
		case written.ResourceVersion:
			return due, nil
		case before.ResourceVersion:
		default:
			return due, errSuperseded
		}
	}
	return due, errNoCheckpoint
}
