package state

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"servicepods.io/servicepods/internal/labelset"
	"servicepods.io/servicepods/internal/marks"
)

// Service is the record of a Service.
type Service struct {
	Namespace       string
	Name            string
	UID             types.UID
	ResourceVersion string
	Created         time.Time
	// Deleted is the deletionTimestamp, or zero.
	Deleted time.Time
	// Orphaning means that it was deleted with --cascade=orphan.
	Orphaning bool
	// Controller is its controller owner, if it has one.
	Controller Owner

	// Selector is empty if the Service selects nothing, as an ExternalName does.
	Selector labelset.Set
	Ports    []Port

	Marks   Marks
	Choices marks.Choices
	Source  marks.Source
	// Backed is the stored condition, or nil.
	Backed *metav1.Condition
}

// Marks are what servicepods has written in a Service's metadata.
type Marks struct {
	Finalizer bool
	// Original is the annotation as stored, which may be unreadable.
	Original    string
	HasOriginal bool
	Restricted  bool
}

// Port is a Service port, with the API server's defaults applied.
type Port struct {
	Protocol corev1.Protocol
	Port     int32
	Target   intstr.IntOrString
}

// NewService returns the record of a Service.
func NewService(s *corev1.Service) *Service {
	record := &Service{
		Namespace:       s.Namespace,
		Name:            s.Name,
		UID:             s.UID,
		ResourceVersion: s.ResourceVersion,
		Created:         s.CreationTimestamp.Time,
		Choices:         marks.ReadChoices(s.Labels, s.Annotations),
	}
	if s.DeletionTimestamp != nil {
		record.Deleted = s.DeletionTimestamp.Time
		record.Orphaning = slices.Contains(s.Finalizers, metav1.FinalizerOrphanDependents)
	}
	if controller := metav1.GetControllerOfNoCopy(s); controller != nil {
		record.Controller = newOwner(controller)
	}
	if s.Spec.Type != corev1.ServiceTypeExternalName {
		record.Selector = labelset.From(s.Spec.Selector)
	}
	for _, p := range s.Spec.Ports {
		port := Port{Protocol: cmp.Or(p.Protocol, corev1.ProtocolTCP), Port: p.Port, Target: p.TargetPort}
		if port.Target.IntVal == 0 && port.Target.StrVal == "" {
			port.Target = intstr.FromInt32(p.Port)
		}
		record.Ports = append(record.Ports, port)
	}

	record.Marks.Finalizer = slices.Contains(s.Finalizers, marks.Finalizer)
	record.Marks.Original, record.Marks.HasOriginal = s.Annotations[marks.OriginalSelector]
	record.Marks.Restricted = marks.IsSet(s.Annotations, marks.Restricted)
	if backed := meta.FindStatusCondition(s.Status.Conditions, marks.Backed); backed != nil {
		record.Backed = backed.DeepCopy()
	}

	var err error
	if record.Source, err = marks.ReadSource(s.Annotations); err != nil {
		record.Choices.Creation = marks.Never
		record.Choices.Problems = append(record.Choices.Problems, fmt.Sprintf("%v; using creation policy %s", err, marks.Never))
	}
	return record
}

// Terminating reports whether the Service has been deleted.
func (s *Service) Terminating() bool { return !s.Deleted.IsZero() }

// AwaitsCleanup reports whether the marks show a deletion or a selector change
// that has not been acted on.
func (s *Service) AwaitsCleanup() bool {
	if s.Terminating() {
		return s.Marks.Finalizer
	}
	return s.Marks.HasOriginal && s.Marks.Original != string(s.Selector)
}

// AsDeleted returns the record that deleting the Service would leave, as if
// after every pod was created. It is for previews.
func (s *Service) AsDeleted(orphan bool) *Service {
	deleted := *s
	if !s.Terminating() {
		deleted.Deleted = time.Date(9999, time.January, 1, 0, 0, 0, 0, time.UTC)
	}
	deleted.Orphaning = orphan
	return &deleted
}

// Key implements Record.
func (s *Service) Key() Key { return Key{KindService, s.Namespace, s.Name} }

func (s *Service) link(ix *Index) {
	ix.servicesByPod.add(s.Selector, s)
	ix.servicesByWorkload.add(workloadSelector(s.Selector), s)
	ix.servicesBySelector.add(s.Selector, s)
	if s.Source.Template != "" {
		ix.servicesByTemplate.add(s.Source.Template, s)
	}
}

func (s *Service) unlink(ix *Index) {
	ix.servicesByPod.remove(s.Selector, s)
	ix.servicesByWorkload.remove(workloadSelector(s.Selector), s)
	ix.servicesBySelector.remove(s.Selector, s)
	ix.servicesByTemplate.remove(s.Source.Template, s)
}

func (s *Service) concerns(*Index) iter.Seq[string] { return slices.Values([]string{s.Name}) }

func names(services iter.Seq[*Service]) iter.Seq[string] {
	return func(yield func(string) bool) {
		for service := range services {
			if !yield(service.Name) {
				return
			}
		}
	}
}
