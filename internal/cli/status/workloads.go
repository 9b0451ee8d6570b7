package status

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"time"

	"servicepods.io/servicepods/internal/cli/output"
	"servicepods.io/servicepods/internal/plan"
	"servicepods.io/servicepods/internal/state"
)

// ScaledDown is a workload that we have scaled to zero, or will once its deletion delay is over.
type ScaledDown struct {
	Namespace string `json:"namespace"`
	Workload  string `json:"workload"`
	// Replicas is the count that comes back when a Service selects it.
	Replicas int32 `json:"replicas"`
	// DeleteAfter and Service, which gave it up and may be gone, are set during the delay.
	DeleteAfter time.Time `json:"deleteAfter,omitzero"`
	Service     string    `json:"service,omitempty"`
}

// Workload is what deleting a Service would do to a workload that it selects.
type Workload struct {
	Name       string `json:"name"`
	ScaledDown bool   `json:"scaledDown"`
	// Delay is set if it is scaled down only that long after the Service is deleted.
	Delay   string      `json:"delay,omitempty"`
	Reason  plan.Reason `json:"reason"`
	Message string      `json:"message"`
}

// scaledDown lists a namespace's. inScope is asked about the Service that gave each
// up, whose name is empty once the delay is over, and about those that select it.
func scaledDown(ix *state.Index, pending plan.Actions, inScope func(state.Key) bool) []ScaledDown {
	var all []ScaledDown
	add := func(w *state.Workload, shown ScaledDown) {
		selector := ix.FirstServiceSelecting(w.Scale.Template, func(s *state.Service) bool { return inScope(s.Key()) })
		if selector != nil || inScope(state.Key{Kind: state.KindService, Namespace: w.Namespace, Name: shown.Service}) {
			shown.Namespace, shown.Workload = w.Namespace, w.ForKubectl()
			all = append(all, shown)
		}
	}
	for _, one := range pending {
		add(one.Workload, ScaledDown{Replicas: one.Workload.Count(), DeleteAfter: one.Workload.Scale.Schedule.Time.UTC(), Service: one.For})
	}
	for w := range ix.MarkedWorkloads() {
		if w.IsScaledDown() {
			add(w, ScaledDown{Replicas: w.Scale.Former})
		}
	}
	slices.SortFunc(all, func(a, b ScaledDown) int { return cmp.Compare(a.Workload, b.Workload) })
	return all
}

// workloads lists a Service's, given the actions of its deletion.
func workloads(deletion plan.Actions) []Workload {
	var all []Workload
	for _, a := range deletion.OnWorkloads() {
		all = append(all, Workload{Name: a.Workload.ForKubectl(), ScaledDown: a.Verb != plan.Keep, Delay: delayOf(a), Reason: a.Reason, Message: a.Text})
	}
	return all
}

func (s Service) writeWorkloads(w io.Writer, fate string) error {
	if len(s.Workloads) == 0 {
		return nil
	}
	fmt.Fprintln(w)
	table := output.NewFitted([]output.Column{{Name: "WORKLOAD"}, {Name: fate}}...)
	for _, workload := range s.Workloads {
		switch {
		case workload.Delay != "":
			table.Row(workload.Name, "scaled to zero after "+workload.Delay)
		case workload.ScaledDown:
			table.Row(workload.Name, "scaled to zero")
		default:
			table.Row(workload.Name, "not scaled: "+workload.Message)
		}
	}
	return table.Write(w)
}

func (r Report) writeScaledDown(w io.Writer) error {
	if len(r.ScaledDown) == 0 {
		return nil
	}
	if len(r.Services)+len(r.Ingresses)+len(r.Scheduled) > 0 {
		fmt.Fprintln(w)
	}
	table := output.NewFitted([]output.Column{
		{Name: "NAMESPACE", Hidden: r.scope.Namespace != ""}, {Name: "WORKLOAD"}, {Name: "SCALED TO ZERO"}, {Name: "COMES BACK TO"},
	}...)
	for _, s := range r.ScaledDown {
		when := "already"
		if !s.DeleteAfter.IsZero() {
			when = "at " + s.DeleteAfter.Format(time.RFC3339)
		}
		table.Row(s.Namespace, s.Workload, when, strconv.Itoa(int(s.Replicas)))
	}
	return table.Write(w)
}
