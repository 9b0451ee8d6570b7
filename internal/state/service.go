package state

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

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
	// Owner is its controller, or else any other owner. Controlled says which.
	Owner      Owner
	Controlled bool
	// OwnerPods names the pods among its owners.
	OwnerPods []string
	// Global means that it says that it has backends in other clusters too.
	Global       bool
	ExternalName bool
	Headless     bool
	// PublishesUnready is spec.publishNotReadyAddresses.
	PublishesUnready bool
	// IPv4 and IPv6 are its IP families. A manifest may have neither.
	IPv4, IPv6 bool
	// Routing names a setting under which one more endpoint would change where its traffic goes, or is empty.
	Routing string

	// Selector is empty if the Service selects nothing, as an ExternalName does.
	Selector labelset.Set
	Ports    []Port

	Marks   marks.Marks
	Choices marks.Choices
	Source  marks.Source
	// These two are read only while original-selector differs from the selector.
	// SelectorChanged is the latest time at which that can have come about, or zero
	// if nothing tells, as when the selector was removed.
	SelectorChanged time.Time
	// StaleOriginal means that a client brought the annotation along, as an edited export
	// does where no webhook corrects it, and that we have never acted on the Service.
	StaleOriginal bool

	// Backed and Serving are the stored conditions, or nil.
	Backed, Serving *metav1.Condition
	// Swept and Yielded are the messages of the stored conditions of those names, or empty.
	Swept, Yielded string
}

// globalAnnotations are Cilium's, in its present and its former spelling.
var globalAnnotations = []string{"service.cilium.io/global", "io.cilium/global-service"}

// NewService returns the record of a Service.
func NewService(s *corev1.Service) *Service {
	record := &Service{
		Namespace:       s.Namespace,
		Name:            s.Name,
		UID:             s.UID,
		ResourceVersion: s.ResourceVersion,
		Created:         s.CreationTimestamp.Time,
		Marks:           marks.Read(s.Finalizers, s.Annotations),
		Choices:         marks.ReadChoices(marks.OnService, s.Labels, s.Annotations),
	}
	if s.DeletionTimestamp != nil {
		record.Deleted = s.DeletionTimestamp.Time
		record.Orphaning = slices.Contains(s.Finalizers, metav1.FinalizerOrphanDependents)
	}
	record.Owner, record.Controlled = ownerOf(s), metav1.GetControllerOfNoCopy(s) != nil
	for _, owner := range s.OwnerReferences {
		if owner.Kind == string(KindPod) {
			record.OwnerPods = append(record.OwnerPods, owner.Name)
		}
	}
	record.Global = slices.ContainsFunc(globalAnnotations, func(key string) bool { return marks.SameValue(s.Annotations[key], "true") })
	record.ExternalName = s.Spec.Type == corev1.ServiceTypeExternalName
	record.Headless = s.Spec.ClusterIP == corev1.ClusterIPNone
	record.PublishesUnready = s.Spec.PublishNotReadyAddresses
	record.Routing = routing(s)
	record.IPv4, record.IPv6 = slices.Contains(s.Spec.IPFamilies, corev1.IPv4Protocol), slices.Contains(s.Spec.IPFamilies, corev1.IPv6Protocol)
	if !record.ExternalName {
		record.Selector = labelset.From(s.Spec.Selector)
	}
	for _, p := range s.Spec.Ports {
		record.Ports = append(record.Ports, newPort(p))
	}

	record.Backed = meta.FindStatusCondition(s.Status.Conditions, marks.Backed).DeepCopy()
	record.Serving = meta.FindStatusCondition(s.Status.Conditions, marks.Serving).DeepCopy()
	if swept := meta.FindStatusCondition(s.Status.Conditions, marks.Swept); swept != nil {
		record.Swept = swept.Message
	}
	if yielded := meta.FindStatusCondition(s.Status.Conditions, marks.Yielded); yielded != nil {
		record.Yielded = yielded.Message
	}

	if record.Marks.HasOriginal && record.Marks.Original != string(record.Selector) {
		changed := selectorField
		if record.ExternalName {
			changed = typeField
		}
		record.SelectorChanged = writtenBy(s, changed)
		// A create drops the status, so no copy has our condition.
		record.StaleOriginal = record.Backed == nil && othersOwn(s, originalField)
	}

	var err error
	if record.Source, err = marks.ReadSource(s.Annotations); err != nil {
		record.Choices.Creation = marks.Never
		record.Choices.Problems = append(record.Choices.Problems, fmt.Sprintf("%v; using creation policy %s", err, marks.Never))
	}
	return record
}

func routing(s *corev1.Service) string {
	// The older annotation wins, and any value but this one turns hints on in some release.
	hints := cmp.Or(s.Annotations[corev1.DeprecatedAnnotationTopologyAwareHints], s.Annotations[corev1.AnnotationTopologyMode])
	switch {
	case s.Spec.SessionAffinity == corev1.ServiceAffinityClientIP:
		return "session affinity"
	case s.Spec.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal,
		ptr.Deref(s.Spec.InternalTrafficPolicy, "") == corev1.ServiceInternalTrafficPolicyLocal:
		return "a Local traffic policy"
	case s.Spec.TrafficDistribution != nil, hints != "" && !strings.EqualFold(hints, "disabled"):
		return "topology hints"
	}
	return ""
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

// OldSelector returns the selector that original-selector names, or "" if that is the
// current one. An annotation that cannot be read selects nothing.
func (s *Service) OldSelector() labelset.Set {
	if s.Marks.Original == string(s.Selector) {
		return ""
	}
	if old, _ := labelset.Parse(s.Marks.Original); old != s.Selector {
		return old
	}
	return ""
}

// AsWritten returns the record that an admitted write would leave, with any change
// of selector as if after every pod was created. It is for previews. Stored is nil on a create.
func (s *Service) AsWritten(stored *Service, admitted marks.Marks) *Service {
	written := *s
	written.Marks = admitted
	if stored != nil {
		written.SelectorChanged, written.StaleOriginal = stored.SelectorChanged, stored.StaleOriginal
	}
	if stored != nil && stored.Selector != s.Selector {
		written.SelectorChanged = farFuture
	}
	return &written
}

// AsDeleted returns the record that deleting the Service would leave, as if
// after every pod was created. It is for previews.
func (s *Service) AsDeleted(orphan bool) *Service {
	deleted := *s
	if !s.Terminating() {
		deleted.Deleted = farFuture
	}
	deleted.Orphaning = orphan
	return &deleted
}

// SameButForStatus reports whether two versions of a Service differ only in Backed and Serving.
func (s *Service) SameButForStatus(other *Service) bool {
	same := *s
	same.ResourceVersion, same.Backed, same.Serving = other.ResourceVersion, other.Backed, other.Serving
	return reflect.DeepEqual(&same, other)
}

// CompareAge orders Services from the oldest. One that is only proposed has no
// creation time, and comes last.
func CompareAge(a, b *Service) int {
	created := func(s *Service) time.Time { return cmp.Or(s.Created, farFuture) }
	return cmp.Or(created(a).Compare(created(b)), cmp.Compare(a.Name, b.Name))
}

var farFuture = time.Date(9999, time.January, 1, 0, 0, 0, 0, time.UTC)

// Reference is for an event. The recorder merges those about one version.
func (s *Service) Reference() *corev1.ObjectReference {
	return &corev1.ObjectReference{
		APIVersion: "v1", Kind: string(KindService), Namespace: s.Namespace, Name: s.Name, UID: s.UID, ResourceVersion: s.ResourceVersion,
	}
}

// Key implements Record.
func (s *Service) Key() Key { return Key{KindService, s.Namespace, s.Name} }
