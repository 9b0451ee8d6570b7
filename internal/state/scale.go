package state

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"servicepods.io/servicepods/internal/labelset"
	"servicepods.io/servicepods/internal/marks"
)

// Scale is what it takes to scale a workload. Only a Deployment or a StatefulSet
// that has no controller and is not being deleted has one.
type Scale struct {
	UID             types.UID
	ResourceVersion string
	Replicas        int32
	// Template holds the labels of its pod template, and none that a controller adds.
	Template labelset.Set
	// WakeReplicas is what a connection scales it to. WakeProblem says why the
	// annotation is not followed, if it is invalid.
	WakeReplicas int32
	WakeProblem  string
}

func newScale(object metav1.Object, replicas *int32, template *metav1.ObjectMeta) *Scale {
	if metav1.GetControllerOfNoCopy(object) != nil || object.GetDeletionTimestamp() != nil {
		return nil
	}
	scale := &Scale{
		UID: object.GetUID(), ResourceVersion: object.GetResourceVersion(),
		Replicas: ptr.Deref(replicas, 1), Template: labelset.From(template.Labels),
	}
	var err error
	if scale.WakeReplicas, err = marks.ReadWakeReplicas(object.GetAnnotations()); err != nil {
		scale.WakeProblem = err.Error()
	}
	return scale
}

// unversioned returns the workload without what each write to it changes.
func (w *Workload) unversioned() *Workload {
	if w.Scale == nil {
		return w
	}
	workload, scale := *w, *w.Scale
	scale.ResourceVersion, workload.Scale = "", &scale
	return &workload
}
