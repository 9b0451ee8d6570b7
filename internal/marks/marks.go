package marks

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Marks are what servicepods has written in a Service's metadata.
type Marks struct {
	Finalizer bool
	// Original is the OriginalSelector annotation as stored, which may be unreadable.
	Original    string
	HasOriginal bool
	Restricted  bool
	// Cutoff is the SweepCutoff annotation as stored, or empty.
	Cutoff string
}

// Read returns the marks in a Service's metadata.
func Read(finalizers []string, annotations map[string]string) Marks {
	original, hasOriginal := annotations[OriginalSelector]
	return Marks{
		Finalizer:   slices.Contains(finalizers, Finalizer),
		Original:    original,
		HasOriginal: hasOriginal,
		Restricted:  IsSet(annotations, Restricted),
		Cutoff:      annotations[SweepCutoff],
	}
}

// Patch changes a Service's marks. Its JSON form is the metadata of a strategic
// merge patch, which leaves other controllers' finalizers alone.
type Patch struct {
	// Annotations holds nil for a key to remove.
	Annotations      map[string]*string `json:"annotations,omitempty"`
	AddFinalizers    []string           `json:"finalizers,omitempty"`
	RemoveFinalizers []string           `json:"$deleteFromPrimitiveList/finalizers,omitempty"`
}

// PatchTo returns the smallest Patch that turns m into desired.
func (m Marks) PatchTo(desired Marks) Patch {
	patch := Patch{Annotations: map[string]*string{}}
	switch {
	case desired.Finalizer && !m.Finalizer:
		patch.AddFinalizers = []string{Finalizer}
	case m.Finalizer && !desired.Finalizer:
		patch.RemoveFinalizers = []string{Finalizer}
	}
	has, want := m.annotations(), desired.annotations()
	for key := range has {
		patch.Annotations[key] = nil
	}
	for key, value := range want {
		patch.Annotations[key] = &value
		if stored, ok := has[key]; ok && stored == value {
			delete(patch.Annotations, key)
		}
	}
	return patch
}

// Apply makes the change as the API server would.
func (p Patch) Apply(meta *metav1.ObjectMeta) {
	meta.Finalizers = slices.DeleteFunc(slices.Concat(meta.Finalizers, p.AddFinalizers), func(f string) bool { return slices.Contains(p.RemoveFinalizers, f) })
	for key, value := range p.Annotations {
		if delete(meta.Annotations, key); value != nil {
			metav1.SetMetaDataAnnotation(meta, key, *value)
		}
	}
}

func (m Marks) annotations() map[string]string {
	annotations := map[string]string{}
	if m.HasOriginal {
		annotations[OriginalSelector] = m.Original
	}
	if m.Restricted {
		annotations[Restricted] = "true"
	}
	if m.Cutoff != "" {
		annotations[SweepCutoff] = m.Cutoff
	}
	return annotations
}
