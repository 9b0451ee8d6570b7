package marks

import (
	"encoding/json"
	"fmt"
	"time"

	"servicepods.io/servicepods/internal/printable"
)

// ShortestSleepAfter leaves the proxies time to see the holder come and go. The guard has it too.
const ShortestSleepAfter = 10 * time.Second

// ParseSleepAfter takes the same form as a deletion delay.
func ParseSleepAfter(value string) (time.Duration, error) {
	if period, err := ParseDelay(value); err == nil && period >= ShortestSleepAfter {
		return period, nil
	}
	return 0, fmt.Errorf("%s is not a duration of %s or more, such as 30m or 2h", printable.Quote(value), ShortestSleepAfter)
}

// Sleep is the value of Asleep, and then of Woken. Its JSON form is stored on workloads.
type Sleep struct {
	// Since is the same on all that went to sleep together.
	Since time.Time `json:"since"`
	// Replicas is the count to restore. A CronJob has none, and is resumed.
	Replicas int32 `json:"replicas,omitempty"`
	// Ended is when the wake began, and Cause why.
	Ended time.Time `json:"ended,omitzero"`
	Cause string    `json:"cause,omitempty"`
}

// longestCause bounds what a visitor, or whoever may annotate, can have shown to others.
const longestCause = 256

// ReadSleep returns nil if there is no such annotation. One that cannot be read still
// says that the workload sleeps, and so is woken to one replica.
func ReadSleep(annotations map[string]string, key string) *Sleep {
	text, annotated := annotations[key]
	if !annotated {
		return nil
	}
	var s Sleep
	if json.Unmarshal([]byte(text), &s) != nil {
		return &Sleep{}
	}
	s.Since, s.Ended, s.Replicas, s.Cause = s.Since.UTC(), s.Ended.UTC(), max(s.Replicas, 0), printable.Line(s.Cause, longestCause)
	return &s
}

// String returns the annotation's value.
func (s Sleep) String() string {
	text, _ := json.Marshal(s) // It fails only past the year 9999.
	return string(text)
}

// Visit is the value of LastVisit.
type Visit struct {
	Time  time.Time `json:"time"`
	Cause string    `json:"cause"`
}

// ReadVisit returns the zero Visit if the annotation is absent or cannot be read.
func ReadVisit(annotations map[string]string) Visit {
	var v Visit
	if json.Unmarshal([]byte(annotations[LastVisit]), &v) != nil {
		return Visit{}
	}
	return Visit{v.Time.UTC(), printable.Line(v.Cause, longestCause)}
}

// String returns the annotation's value.
func (v Visit) String() string {
	text, _ := json.Marshal(v) // It fails only past the year 9999.
	return string(text)
}
