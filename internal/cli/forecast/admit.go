package forecast

import (
	"cmp"
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"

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

	namespace := cmp.Or(w.ix.Namespace(), &state.Namespace{})
	write := guard.ServiceWrite(oldService, object, namespace, w.seen.InForce())
	asked := requested.Marks
	if !write.NamespaceOptedOut {
		mayDelete, err := w.may(ctx, guard.RightToDeletePods)
		if err != nil {
			return err
		}
		requested = requested.AsWritten(stored, plan.Admit(stored, requested, plan.Requester{MayDeletePods: mayDelete}))
		write.New.Marks = requested.Marks
	}
	if err := w.guard(ctx, d.Origin, guard.Services, write); err != nil {
		return err
	}
	if !write.NamespaceOptedOut {
		w.recordAdmission(stored, requested, asked)
	}
	w.ix.Put(requested)
	return nil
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
	w.ix.Put(state.NewNamespace(object))
	if !w.seen.InForce().Covers(w.namespace) {
		return nil
	}
	return w.guard(ctx, d.Origin, guard.Namespaces, guard.NamespaceWrite(oldNamespace, object, w.seen.InForce()))
}

func (w *writer) admitDeletion(ctx context.Context, deleted *state.Service) error {
	w.ix.Put(deleted)
	if !w.seen.InForce().Covers(w.namespace) {
		return nil
	}
	namespace := cmp.Or(w.ix.Namespace(), &state.Namespace{})
	return w.guard(ctx, "Service "+deleted.Name, guard.Orphaning, guard.ServiceDeletion(deleted, namespace, w.seen.InForce()))
}

// guard returns an invalid value as an error. Any other refusal is a warning:
// the guard may be off, and the manifest may be for someone else to apply.
func (w *writer) guard(ctx context.Context, subject string, rules guard.Policy, write guard.Write) error {
	// Checked as if from someone with no rights, so that the API server is asked
	// only about those that the write needs.
	violations := rules.Check(write)
	for _, violation := range violations {
		if violation.Kind == guard.InvalidValue {
			return errors.New(violation.Text)
		}
	}
	for _, violation := range violations {
		if violation.Kind == guard.MissingRight {
			allowed, err := w.may(ctx, violation.Right)
			if err != nil {
				return err
			}
			if allowed {
				continue
			}
		}
		w.reader.Warn("%s: admission would refuse this from you: %s", subject, violation.Text)
	}
	return nil
}

func (w *writer) may(ctx context.Context, right guard.Right) (bool, error) {
	if allowed, ok := w.rights[right.String()]; ok {
		return allowed, nil
	}
	allowed, err := w.reader.MayAll(ctx, right.Attributes(w.namespace)...)
	if err == nil {
		w.rights[right.String()] = allowed
	}
	return allowed, err
}
