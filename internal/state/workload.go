package state

import (
	"maps"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"servicepods.io/servicepods/internal/labelset"
)

// Workload is the record of a ReplicaSet, a StatefulSet or a DaemonSet.
type Workload struct {
	Kind      Kind
	Namespace string
	Name      string

	// Selector is its own, by which it adopts pods.
	Selector Matcher

	// labels are those of its pod template.
	labels labelset.Set
}

func newWorkload(kind Kind, object metav1.Object, selector *metav1.LabelSelector, template map[string]string) *Workload {
	if kind == KindStatefulSet {
		withName := map[string]string{appsv1.StatefulSetPodNameLabel: object.GetName()}
		maps.Copy(withName, template)
		template = withName
	}
	return &Workload{
		Kind: kind, Namespace: object.GetNamespace(), Name: object.GetName(),
		labels: labelset.From(template), Selector: newMatcher(selector),
	}
}

// workloadSelector is the selector to match pod templates with. A Service for
// one member of a StatefulSet selects on labels that the controller adds and no
// template has, so the member's name is replaced with the set's, which
// newWorkload records under the same key.
func workloadSelector(selector labelset.Set) labelset.Set {
	if !strings.Contains(string(selector), appsv1.StatefulSetPodNameLabel) && !strings.Contains(string(selector), appsv1.PodIndexLabel) {
		return selector
	}
	labels := selector.Map()
	delete(labels, appsv1.PodIndexLabel)
	if member := labels[appsv1.StatefulSetPodNameLabel]; strings.Contains(member, "-") {
		labels[appsv1.StatefulSetPodNameLabel] = member[:strings.LastIndex(member, "-")]
	}
	return labelset.From(labels)
}

// Key implements Record.
func (w *Workload) Key() Key { return Key{w.Kind, w.Namespace, w.Name} }
