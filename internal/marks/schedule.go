package marks

import (
	"encoding/json"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"servicepods.io/servicepods/internal/labelset"
)

// Schedule is the value of DeleteAfter: when a pod is to be deleted, and what
// must still be true of it then. Its JSON form is stored on pods.
type Schedule struct {
	Time time.Time `json:"time"`
	// Service is the name of the one that retired Selector. It may be gone.
	Service  string       `json:"service"`
	Selector labelset.Set `json:"selector"`
	// Pod makes a copy or a restore of the pod inert, since that has another UID.
	Pod   types.UID `json:"podUID"`
	Owner types.UID `json:"ownerUID,omitempty"`
	// NamespacePolicy is the deletion policy that the namespace had, by annotation or flag.
	NamespacePolicy DeletionPolicy `json:"namespacePolicy"`
}

// ReadSchedule returns nil if the pod has no annotation that can be read and names its UID.
func ReadSchedule(annotations map[string]string, pod types.UID) *Schedule {
	text, annotated := annotations[DeleteAfter]
	if !annotated {
		return nil
	}
	var s Schedule
	if json.Unmarshal([]byte(text), &s) != nil || s.Pod == "" || s.Pod != pod || s.Time.IsZero() {
		return nil
	}
	selector, err := labelset.Parse(string(s.Selector))
	if err != nil || len(validation.IsDNS1123Label(s.Service)) > 0 {
		return nil
	}
	s.Selector = selector
	return &s
}

// String returns the annotation's value.
func (s Schedule) String() string {
	text, _ := json.Marshal(s) // It fails only past the year 9999, and no delay is that long.
	return string(text)
}
