package reconciler

import (
	"time"

	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// The model is in a package of its own, since it has its own types for a Service,
// a pod and so on. These stand for what Setup wires up.

type Reconciler = reconciler

var NewReconciler = newReconciler

const FewServices = fewServices

func (r *reconciler) Inherit(enqueue func(reconcile.Request)) { r.inherit(enqueue, enqueue) }

func (r *reconciler) GrantTurns(now time.Time) []reconcile.Request { return r.pacer.grant(now) }

func (r *reconciler) OwesTurns() bool { return !r.pacer.waiting.isEmpty() }
