package marks

import (
	"encoding/json"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"servicepods.io/servicepods/internal/labelset"
)

// Schedule is the value of DeleteAfter: when a pod is to be deleted or a workload
// scaled to zero, and what must still be true of it then. Its JSON form is stored on them.
type Schedule struct {
	Time time.Time `json:"time"`
	// Service is the name of the one that retired Selector. It may be gone.
	Service  string       `json:"service"`
	Selector labelset.Set `json:"selector"`
	// Pod or Workload makes a copy or a restore of the object inert, since that has another UID.
	Pod      types.UID `json:"podUID,omitempty"`
	Workload types.UID `json:"workloadUID,omitempty"`
	Owner    types.UID `json:"ownerUID,omitempty"`
	// NamespacePolicy is the deletion policy that the namespace had, by annotation or flag.
	NamespacePolicy DeletionPolicy `json:"namespacePolicy"`
	// Policy is the one that was in force for the Service. 0.2.0 did not store it.
	Policy DeletionPolicy `json:"policy,omitempty"`
	// Undelayed means that the deletion delay was 0. Such a Schedule only lasts until
	// the Service has recorded its selector change.
	Undelayed bool `json:"undelayed,omitempty"`
}

// ReadSchedule returns nil if the pod has no annotation that can be read and names its UID.
func ReadSchedule(annotations map[string]string, pod types.UID) *Schedule {
	if s := readSchedule(annotations); s != nil && pod != "" && s.Pod == pod {
		return s
	}
	return nil
}

// ReadWorkloadSchedule is ReadSchedule for a workload.
func ReadWorkloadSchedule(annotations map[string]string, workload types.UID) *Schedule {
	if s := readSchedule(annotations); s != nil && workload != "" && s.Workload == workload {
		return s
	}
	return nil
}

func readSchedule(annotations map[string]string) *Schedule {
	text, annotated := annotations[DeleteAfter]
	if !annotated {
		return nil
	}
	var s Schedule
	if json.Unmarshal([]byte(text), &s) != nil || s.Time.IsZero() {
		return nil
	}
	selector, err := labelset.Parse(string(s.Selector))
	if err != nil || len(validation.IsDNS1123Label(s.Service)) > 0 {
		return nil
	}
	s.Selector = selector
	return &s
}

// IsUnderAll reports whether the policy All gave the pod up. No other gives up one that has an owner.
func (s Schedule) IsUnderAll() bool { return s.Policy == All || s.Owner != "" }

// String returns the annotation's value.
func (s Schedule) String() string {
	text, _ := json.Marshal(s) // It fails only past the year 9999, and no delay is that long.
	return string(text)
}
