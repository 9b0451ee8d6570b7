package status

import (
	"fmt"
	"io"
	"time"

	"servicepods.io/servicepods/internal/cli/output"
	"servicepods.io/servicepods/internal/labelset"
	"servicepods.io/servicepods/internal/plan"
)

// ScheduledPod is a pod that will be deleted once its deletion delay is over.
type ScheduledPod struct {
	Namespace   string    `json:"namespace"`
	Pod         string    `json:"pod"`
	DeleteAfter time.Time `json:"deleteAfter"`
	// Service gave up Selector, and may be gone.
	Service  string       `json:"service"`
	Selector labelset.Set `json:"selector"`
}

func newScheduledPod(pending plan.Action) ScheduledPod {
	pod, schedule := pending.Pod, pending.Pod.Schedule
	return ScheduledPod{Namespace: pod.Namespace, Pod: pod.Name, DeleteAfter: schedule.Time.UTC(), Service: schedule.Service, Selector: schedule.Selector}
}

func (r Report) writeScheduled(w io.Writer, wide bool) error {
	if len(r.Scheduled) == 0 {
		return nil
	}
	if len(r.Services)+len(r.Ingresses) > 0 {
		fmt.Fprintln(w)
	}
	columns := []output.Column{{Name: "NAMESPACE", Hidden: r.scope.Namespace != ""}, {Name: "SCHEDULED POD"}, {Name: "DELETE AFTER"}, {Name: "SERVICE"}}
	if wide {
		columns = append(columns, output.Column{Name: "RETIRED SELECTOR"})
	}
	table := output.NewFitted(columns...)
	for _, s := range r.Scheduled {
		cells := []string{s.Namespace, s.Pod, s.DeleteAfter.Format(time.RFC3339), s.Service, string(s.Selector)}
		table.Row(cells[:len(columns)]...)
	}
	return table.Write(w)
}
