package guard

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"servicepods.io/servicepods/internal/labelset"
	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/settings"
	"servicepods.io/servicepods/internal/state"
)

// Write is a request as the guard sees it: after mutating
// admission, and for a write to the status, with the stored spec.
type Write struct {
	Create bool
	// Old is the zero value on a create.
	Old, New Object
	// NamespaceOptedOut is about the namespace of a Service. One that has yet to
	// join counts as opted out.
	NamespaceOptedOut bool
	// Joins means that the write gives an existing Namespace the label which --opt-in asks for.
	Joins bool
	// InheritedDelay applies to an object that has no deletion delay of its own.
	InheritedDelay marks.Delay
	// InheritedPolicies are the same for the policies, by the key of their annotation.
	InheritedPolicies map[string]string
}

// Object is what the guard reads of a Service or a Namespace.
type Object struct {
	OptedOut bool
	Delay    marks.Delay
	// Annotations supplies the values that users choose, as they were written.
	Annotations map[string]string

	// The rest is zero for a Namespace. The rules read the marks from Marks alone,
	// so setting it to the result of plan.Admit has the effect of the webhook.
	Marks           marks.Marks
	Selector        labelset.Set
	Terminating     bool
	OrphanFinalizer bool
}

// ServiceWrite describes a write for Services. Stored is nil on a create.
func ServiceWrite(stored, requested *corev1.Service, namespace *state.Namespace, s *settings.Settings) Write {
	write := Write{
		Create: stored == nil, New: guardedService(requested),
		NamespaceOptedOut: namespace.IsOutByLabel(s.OptIn), InheritedDelay: namespace.Choices.Delay,
		InheritedPolicies: inheritedPolicies(namespace.Choices, s),
	}
	if !write.InheritedDelay.Set {
		write.InheritedDelay = marks.Delay{Duration: s.DeletionDelay}
	}
	if stored != nil {
		write.Old = guardedService(stored)
	}
	return write
}

// ServiceDeletion describes a deletion for Orphaning, by the record that it
// would leave: see Service.AsDeleted.
func ServiceDeletion(deleted *state.Service, namespace *state.Namespace, s *settings.Settings) Write {
	return Write{New: Object{Marks: deleted.Marks, OrphanFinalizer: deleted.Orphaning}, NamespaceOptedOut: namespace.IsOutByLabel(s.OptIn)}
}

// NamespaceWrite describes a write for Namespaces. Stored is nil on a create.
func NamespaceWrite(stored, requested *corev1.Namespace, s *settings.Settings) Write {
	write := Write{
		Create: stored == nil, New: guardedNamespace(requested),
		InheritedDelay: marks.Delay{Duration: s.DeletionDelay}, InheritedPolicies: inheritedPolicies(marks.Choices{}, s),
	}
	if state.NewNamespace(requested).Choices.SleepAfter > 0 {
		write.InheritedPolicies[marks.CreationPolicyKey] = string(marks.OnDemand)
	}
	if stored != nil {
		write.Old = guardedNamespace(stored)
		write.Joins = s.OptIn && !state.NewNamespace(stored).Joined && state.NewNamespace(requested).Joined
	}
	return write
}

func inheritedPolicies(namespace marks.Choices, s *settings.Settings) map[string]string {
	return map[string]string{
		marks.CreationPolicyKey: string(cmp.Or(namespace.Creation, s.CreationPolicy)),
		marks.DeletionPolicyKey: string(cmp.Or(namespace.Deletion, s.DeletionPolicy)),
	}
}

func guardedService(service *corev1.Service) Object {
	record := state.NewService(service)
	return Object{
		OptedOut:        record.Choices.OptedOut,
		Delay:           record.Choices.Delay,
		Annotations:     service.Annotations,
		Marks:           record.Marks,
		Selector:        record.Selector,
		Terminating:     record.Terminating(),
		OrphanFinalizer: slices.Contains(service.Finalizers, metav1.FinalizerOrphanDependents),
	}
}

func guardedNamespace(namespace *corev1.Namespace) Object {
	choices := state.NewNamespace(namespace).Choices
	return Object{OptedOut: choices.OptedOut, Delay: choices.Delay, Annotations: namespace.Annotations}
}

func (o Object) has(annotation string) bool {
	_, ok := o.Annotations[annotation]
	return ok
}

// brings reports whether the write gives an annotation a value that it did not have.
func (w Write) brings(annotation string) bool {
	return w.New.has(annotation) && (!w.Old.has(annotation) || w.Old.Annotations[annotation] != w.New.Annotations[annotation])
}

func (w Write) changesSelector() bool { return w.Old.Selector != w.New.Selector }

func (w Write) optsIn() bool { return w.Old.OptedOut && !w.New.OptedOut }
