package plan

import (
	"time"

	"servicepods.io/servicepods/internal/labelset"
	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/state"
)

// Target is a pod or a workload. At most one field is set. But for Name, its methods
// need a workload to have a Scale.
type Target struct {
	Pod      *state.Pod
	Workload *state.Workload
}

// Name is for messages: "web-1" or "Deployment web".
func (t Target) Name() string {
	if t.Pod != nil {
		return t.Pod.Name
	}
	return t.Workload.String()
}

// StoredSchedule returns nil unless a deletion or a scale-down is pending.
func (t Target) StoredSchedule() *marks.Schedule {
	if t.Pod != nil {
		return t.Pod.Schedule
	}
	return t.Workload.Scale.Schedule
}

// labels are a pod's own, or those of a workload's template.
func (t Target) labels() labelset.Set {
	if t.Pod != nil {
		return t.Pod.Labels
	}
	return t.Workload.Scale.Template
}

func (t Target) created() time.Time {
	if t.Pod != nil {
		return t.Pod.Created.Time()
	}
	return t.Workload.Scale.Created
}

// removal is the verb that takes the target away.
func (t Target) removal() Verb {
	if t.Pod != nil {
		return Delete
	}
	return ScaleDown
}
