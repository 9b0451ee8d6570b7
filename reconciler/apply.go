package reconciler

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"servicepods.io/servicepods/internal/plan"
	"servicepods.io/servicepods/internal/state"
)

// passTime is how long one confirmation is acted on. What is left then waits for the
// next pass, which reads again, and lets other namespaces have the worker in between.
const passTime = time.Second

// apply runs the jobs, a few at a time. It leaves behind any whose request hangs, so that
// holds up neither the worker nor the namespace's other Services.
func (r *reconciler) apply(ctx context.Context, ns *namespace, jobs []*job) {
	if len(jobs) == 0 {
		return
	}
	deadline := r.clock.Now().Add(passTime)
	waiting, stop := context.WithTimeout(ctx, passTime)
	defer stop()
	var started []state.Key
	var podRefused atomic.Bool
	for i, j := range jobs {
		if i > 0 && r.clock.Now().After(deadline) || !ns.agenda.start(waiting, j.key) {
			ns.agenda.putBack(j.item, r.clock.Now())
			continue
		}
		started = append(started, j.key)
		// Each Service's first refusal is announced, and one for all the scheduled pods.
		refused := &atomic.Bool{}
		if j.key.Kind == state.KindPod {
			refused = &podRefused
		}
		r.spawn(func() {
			ns.agenda.finish(j.key, r.run(contextFor(ctx, j.key), *j, deadline, refused), r.clock.Now())
			r.enqueue(ns.name)
		})
		if j.backlog {
			// Nobody waits for it, and a first install has every worker writing to the API server.
			ns.agenda.awaitEnd(waiting, started)
		}
	}
	ns.agenda.awaitEnd(waiting, started)
}

// run makes a job's writes in order. A crash after any of them is safe: the marks, which
// say what is left to do, change only once every write that holds them up is accepted.
func (r *reconciler) run(ctx context.Context, j job, deadline time.Time, refused *atomic.Bool) (outcomes []outcome) {
	markHeld, service := false, j.Service
	for _, a := range j.due.Where(plan.Action.IsWrite) {
		if a.HoldsUpMark() && len(outcomes) > 0 && r.clock.Now().After(deadline) {
			markHeld = true
			continue
		}
		if a.Verb == plan.Mark && markHeld {
			continue
		}
		if service != nil {
			a.Service = service // at the version that the job's own writes have left
		}

		written, err := r.write(ctx, j, a)
		o := outcome{action: a, result: accepted}
		switch {
		case errors.Is(err, errIgnored):
			o.result = ignored
		case errors.Is(err, errSuperseded), apierrors.IsConflict(err):
			o.result = superseded
		case apierrors.IsNotFound(err) && (a.Target != plan.Target{} || a.Verb == plan.Unjoin):
			// It is gone, which serves as well.
		case err != nil:
			o.result, o.refusal = failed, r.report.refused(ctx, j, a, err, !a.HoldsUpMark() || !refused.Swap(true))
		default:
			r.report.done(ctx, j, a)
			service = cmp.Or(written, service)
		}
		outcomes = append(outcomes, o)
		markHeld = markHeld || a.HoldsUpMark() && o.result != accepted
		if a.Verb == plan.Mark && o.result == superseded {
			break // The rest was planned for the same version.
		}
	}
	return outcomes
}
