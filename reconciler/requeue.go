package reconciler

import (
	"errors"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// requeue is when to reconcile again. The zero value is only when something changes.
type requeue struct {
	wanted bool
	at     time.Time
}

func (q *requeue) noLaterThan(at time.Time) {
	if !q.wanted || at.Before(q.at) {
		*q = requeue{wanted: true, at: at}
	}
}

// after returns what Reconcile does, given how its writes went.
func (q *requeue) after(err error, unfinished bool, now time.Time) (reconcile.Result, error) {
	next := *q
	switch {
	case errors.Is(err, errSuperseded):
		// A real conflict brings a watch event. Requeue anyway, in case the 409 came
		// from a proxy or a webhook.
		next.noLaterThan(now.Add(cacheLag))
	case err != nil:
		return reconcile.Result{}, err
	case unfinished:
		// The next reconcile finds out how long there is to wait.
		next.noLaterThan(now.Add(shortly))
	}
	return next.result(now), nil
}

func (q *requeue) result(now time.Time) reconcile.Result {
	if !q.wanted {
		return reconcile.Result{}
	}
	return reconcile.Result{RequeueAfter: max(q.at.Sub(now), time.Millisecond)}
}
