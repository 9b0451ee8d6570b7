package forecast

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"servicepods.io/servicepods/internal/cli/manifest"
	"servicepods.io/servicepods/internal/labelset"
	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/plan"
	"servicepods.io/servicepods/internal/state"
)

// admitService stores a Service with the marks that the webhook would give it.
func (w *writer) admitService(ctx context.Context, d manifest.Document, old manifest.Object, object *corev1.Service) error {
	var stored *state.Service
	if service, ok := old.(*corev1.Service); ok {
		stored = state.NewService(service)
	} else {
		// Pods with no owner must not seem to be this Service's.
		object.UID = "unassigned"
	}
	requested := state.NewService(object)
	w.named.Insert(object.Name)
	w.warnOfLeftovers(d, requested)
	if !w.seen.Covers(w.namespace) {
		w.ix.Put(requested)
		return nil
	}
	if err := w.guardService(ctx, d, old, object, stored, requested); err != nil {
		return err
	}
	if namespace := w.ix.Namespace(); namespace == nil || !namespace.Choices.OptedOut {
		mayDelete, err := w.may(ctx, "delete")
		if err != nil {
			return err
		}
		asked := requested.Marks
		requested.Marks = plan.Admit(stored, requested, plan.Requester{MayDeletePods: mayDelete})
		w.recordAdmission(stored, requested, asked)
	}
	w.ix.Put(requested)
	return nil
}

// recordAdmission records the marks that are in place before the reconciler plans.
func (w *writer) recordAdmission(stored, admitted *state.Service, asked state.Marks) {
	var before state.Marks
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
	before, after := w.ix.Namespace(), state.NewNamespace(object)
	w.ix.Put(after)
	if !w.seen.Covers(w.namespace) {
		return nil
	}
	if before != nil && before.Choices.OptedOut && !after.Choices.OptedOut {
		if err := w.needs(ctx, d, "delete", "opting the namespace in"); err != nil {
			return err
		}
	}
	return w.guardPolicies(ctx, d, old, object)
}

// guardService follows the chart's ValidatingAdmissionPolicy. An invalid value
// is an error. A missing right is a warning: the guard may be off, and the
// manifest may be for someone else to apply.
func (w *writer) guardService(ctx context.Context, d manifest.Document, old, object manifest.Object, stored, requested *state.Service) error {
	if err := w.guardPolicies(ctx, d, old, object); err != nil {
		return err
	}
	newSource := brings(old, object, marks.Image) || brings(old, object, marks.PodTemplate)
	if _, err := marks.ReadSource(object.GetAnnotations()); err != nil && newSource {
		return err
	}
	if newSource || requested.Source != (marks.Source{}) && stored != nil && stored.Selector != requested.Selector {
		if err := w.needs(ctx, d, "create", "choosing the pod of a Service with "+marks.Image+" or "+marks.PodTemplate); err != nil {
			return err
		}
	}
	if stored != nil && stored.Marks.Restricted && !requested.Marks.Restricted {
		return w.needs(ctx, d, "delete", "removing "+marks.Restricted)
	}
	return nil
}

func (w *writer) guardPolicies(ctx context.Context, d manifest.Document, old, object manifest.Object) error {
	annotations := object.GetAnnotations()
	if _, err := marks.ParseCreationPolicy(annotations[marks.CreationPolicyKey]); err != nil && brings(old, object, marks.CreationPolicyKey) {
		return fmt.Errorf("%s: %w", marks.CreationPolicyKey, err)
	}
	if _, err := marks.ParseDeletionPolicy(annotations[marks.DeletionPolicyKey]); err != nil && brings(old, object, marks.DeletionPolicyKey) {
		return fmt.Errorf("%s: %w", marks.DeletionPolicyKey, err)
	}
	var before marks.DeletionPolicy
	if old != nil {
		before = marks.ReadChoices(nil, old.GetAnnotations()).Deletion
	}
	if after := marks.ReadChoices(nil, annotations).Deletion; after != before && after != marks.Created {
		return w.needs(ctx, d, "delete", "changing "+marks.DeletionPolicyKey)
	}
	return nil
}

// brings reports whether a write sets an annotation to a value that it did not have.
func brings(old, object manifest.Object, key string) bool {
	value, has := object.GetAnnotations()[key]
	if !has || old == nil {
		return has
	}
	before, had := old.GetAnnotations()[key]
	return !had || before != value
}

func (w *writer) needs(ctx context.Context, d manifest.Document, verb, what string) error {
	allowed, err := w.may(ctx, verb)
	if err == nil && !allowed {
		w.reader.Warn("%s: admission would refuse this from you: %s needs the right to %s pods", d.Origin, what, verb)
	}
	return err
}

func (w *writer) may(ctx context.Context, verb string) (bool, error) {
	if allowed, ok := w.rights[verb]; ok {
		return allowed, nil
	}
	allowed, err := w.reader.May(ctx, verb, corev1.ResourcePods, w.namespace)
	if err == nil {
		w.rights[verb] = allowed
	}
	return allowed, err
}
