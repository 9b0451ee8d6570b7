package forecast

import (
	"cmp"
	"context"
	"errors"
	"slices"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/internal/cli/manifest"
	"servicepods.io/servicepods/internal/guard"
	"servicepods.io/servicepods/internal/labelset"
	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/plan"
	"servicepods.io/servicepods/internal/state"
)

// admitService stores a Service with the marks that the webhook would give it.
func (w *writer) admitService(ctx context.Context, d manifest.Document, old manifest.Object, object *corev1.Service) error {
	var stored *state.Service
	oldService, exists := old.(*corev1.Service)
	if exists {
		stored = state.NewService(oldService)
	} else {
		// Pods with no owner must not seem to be this Service's.
		object.UID = "unassigned"
	}
	requested := state.NewService(object)
	w.named.Insert(object.Name)
	w.warnOfLeftovers(d, requested)
	if !w.seen.InForce().Covers(w.namespace) {
		w.ix.Put(requested)
		return nil
	}

	namespace, err := w.namespaceObject(ctx)
	if err != nil {
		return err
	}
	if !state.NewNamespace(namespace).IsOutByLabel(w.seen.InForce().OptIn) {
		mayDelete, err := w.may(ctx, authorizationv1.ResourceAttributes{Namespace: w.namespace, Verb: "delete", Resource: "pods"})
		if err != nil {
			return err
		}
		asked := requested.Marks
		requested = requested.AsWritten(stored, plan.Admit(stored, requested, plan.Requester{MayDeletePods: mayDelete}))
		asked.PatchTo(requested.Marks).Apply(&object.ObjectMeta)
		w.recordAdmission(stored, requested, asked)
	}
	w.ix.Put(requested)
	refusals, err := w.guard.Service(ctx, oldService, object, namespace, w.may)
	return cmp.Or(err, w.report(d.Origin, refusals))
}

// recordAdmission records the marks that are in place before the reconciler plans.
func (w *writer) recordAdmission(stored, admitted *state.Service, asked marks.Marks) {
	var before marks.Marks
	if stored != nil {
		before = stored.Marks
	}
	if admitted.Marks.Finalizer && !before.Finalizer && !admitted.Choices.OptedOut {
		w.record(admitted.Name, Action{Verb: Verb(plan.Enroll), Message: plan.Plan{Service: admitted, Step: plan.Enroll}.DescribeStep()})
	}
	if admitted.Marks.Restricted && !before.Restricted {
		cause := "the manifest says so"
		if !asked.Restricted {
			cause = "you may not delete pods in the namespace"
		}
		if !asked.Restricted && stored != nil {
			w.reader.Warn("you may not delete pods in namespace %s. Applied by someone who may, this change could delete more: ask with --as", w.namespace)
		}
		w.record(admitted.Name, Action{Verb: Restrict, Reason: plan.Restricted, Message: "the Service deletes only the pods created for it: " + cause})
	}
}

// warnOfLeftovers is for a selector that Helm or a server-side apply has set.
// Those would remove a key that the manifest drops, and kubectl apply does not.
func (w *writer) warnOfLeftovers(d manifest.Document, merged *state.Service) {
	written, _ := d.Object.(*corev1.Service)
	extra := merged.Selector.Map()
	for key := range written.Spec.Selector {
		delete(extra, key)
	}
	if len(extra) > 0 {
		w.reader.Warn("%s: kubectl apply leaves %s in the selector. Helm may remove it: to plan for that, give each such key the value null",
			d.Origin, labelset.From(extra))
	}
}

func (w *writer) admitNamespace(ctx context.Context, d manifest.Document, old manifest.Object, object *corev1.Namespace) error {
	oldNamespace, _ := old.(*corev1.Namespace)
	w.home = object
	w.ix.Put(state.NewNamespace(object))
	if !w.seen.InForce().Covers(w.namespace) {
		return nil
	}
	refusals, err := w.guard.Namespace(ctx, oldNamespace, object, w.may)
	return cmp.Or(err, w.report(d.Origin, refusals))
}

func (w *writer) admitDeletion(ctx context.Context, deleted *state.Service) error {
	w.ix.Put(deleted)
	if !deleted.Orphaning || !w.seen.InForce().Covers(w.namespace) {
		return nil
	}
	namespace, err := w.namespaceObject(ctx)
	if err != nil {
		return err
	}
	// The policy reads only the marks.
	var stored corev1.Service
	marks.Marks{}.PatchTo(deleted.Marks).Apply(&stored.ObjectMeta)
	refusals, err := w.guard.Deletion(ctx, &stored, &metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationOrphan)}, namespace, w.may)
	return cmp.Or(err, w.report("Service "+deleted.Name, refusals))
}

// namespaceObject returns the whole Namespace, whose annotations the guard reads as they were
// written. Where the snapshot has none to read, it has only the labels that were assumed.
func (w *writer) namespaceObject(ctx context.Context) (*corev1.Namespace, error) {
	if w.home != nil {
		return w.home, nil
	}
	w.home = &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: w.namespace}}
	switch record := w.ix.Namespace(); {
	case record == nil:
	case record.UID == "":
		w.home.Labels = map[string]string{marks.Enabled: "true"}
	default:
		return w.home, w.reader.Client.Get(ctx, client.ObjectKey{Name: w.namespace}, w.home)
	}
	return w.home, nil
}

// report returns an invalid value as an error. Any other refusal is a warning:
// the guard may be off, and the manifest may be for someone else to apply.
func (w *writer) report(subject string, refusals []guard.Refusal) error {
	if i := slices.IndexFunc(refusals, func(r guard.Refusal) bool { return r.Invalid }); i >= 0 {
		return errors.New(refusals[i].Text)
	}
	for _, refusal := range refusals {
		w.reader.Warn("%s: admission would refuse this from you: %s", subject, refusal.Text)
	}
	return nil
}

func (w *writer) may(ctx context.Context, request authorizationv1.ResourceAttributes) (bool, error) {
	if allowed, ok := w.rights[request]; ok {
		return allowed, nil
	}
	allowed, err := w.reader.May(ctx, request)
	if err == nil {
		w.rights[request] = allowed
	}
	return allowed, err
}
