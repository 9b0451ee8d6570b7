package status

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"servicepods.io/servicepods/internal/cli/output"
	"servicepods.io/servicepods/internal/cli/snapshot"
	"servicepods.io/servicepods/internal/diagnosis"
	"servicepods.io/servicepods/internal/plan"
)

// WriteText implements output.Result: a row for each namespace that can sleep and for each
// Service, or a page for the one that was named, and then the Ingresses that lead nowhere,
// the pods whose deletion is scheduled, the workloads that are scaled down, and the holders.
func (r Report) WriteText(w io.Writer, wide bool) error {
	if err := r.writeNamespaces(w); err != nil {
		return err
	}
	if err := r.writeServices(w, wide); err != nil {
		return err
	}
	if err := r.writeIngresses(w); err != nil {
		return err
	}
	if err := r.writeScheduled(w, wide); err != nil {
		return err
	}
	if err := r.writeScaledDown(w); err != nil {
		return err
	}
	return r.writeHolders(w)
}

func (r Report) writeServices(w io.Writer, wide bool) error {
	switch {
	case len(r.Services) == 0:
		return nil
	case r.scope.Name != "":
		return r.Services[0].writePage(w, wide, r.Settings.Source == snapshot.Forbidden)
	}
	table := output.NewFitted([]output.Column{{Name: "NAMESPACE", Hidden: r.scope.Namespace != ""}, {Name: "NAME"}, {Name: "STATE"}, {Name: "CAUSE"}}...)
	for _, s := range r.Services {
		cells := []string{s.Namespace, s.Name, string(s.State), s.Cause}
		for _, n := range s.notes() {
			cells = append(cells, n.label+" "+n.text)
		}
		table.Row(cells...)
	}
	if err := table.Write(w); err != nil {
		return err
	}
	if err := r.writeNext(w); err != nil || !wide {
		return err
	}
	return r.writePolicies(w)
}

// note is a finding that follows a Service's cause.
type note struct{ label, text string }

func (s Service) notes() (all []note) {
	if d := s.Diagnosis; d != nil && d.Event != nil && !strings.Contains(s.Cause, d.Event.Message) {
		all = append(all, note{"Event:", d.Event.String()})
	}
	for _, text := range s.describeProbes() {
		all = append(all, note{"Probe:", text})
	}
	for _, problem := range s.Problems {
		all = append(all, note{"Warning:", problem})
	}
	if failures := []plan.Reason{plan.CreateFailed, plan.PodFailing}; slices.Contains(failures, s.Reason) && s.State == State(diagnosis.NoPods) {
		all = append(all, note{"Warning:", s.Message})
	}
	// Enrolling touches no pod, and under settings that are only assumed it may never come.
	if s.Pending != nil && s.Pending.Step != plan.Enroll {
		all = append(all, note{"Pending:", s.Pending.Message})
	}
	return all
}

// next is empty where there is nothing to mend.
func (s Service) next() string {
	if s.Diagnosis == nil || s.State == Asleep || s.State == BeingDeleted {
		return ""
	}
	return s.Diagnosis.Next
}

// writeNext follows the table, where a command could not be wrapped and still be pasted.
func (r Report) writeNext(w io.Writer) error {
	heading, written := "\nNext:\n", sets.New("")
	for _, s := range r.Services {
		if written.Has(s.next()) {
			continue
		}
		if _, err := fmt.Fprintln(w, heading+output.Command(s.next())); err != nil {
			return err
		}
		heading = ""
		written.Insert(s.next())
	}
	return nil
}

func (r Report) writePolicies(w io.Writer) error {
	fmt.Fprintln(w)
	anyDelayed := slices.ContainsFunc(r.Services, func(s Service) bool { return s.delayed })
	table := output.NewTable(w, []output.Column{
		{Name: "NAMESPACE", Hidden: r.scope.Namespace != ""}, {Name: "NAME"}, {Name: "SELECTOR"}, {Name: "PENDING"},
		{Name: "CREATION"}, {Name: "DELETION"}, {Name: "DELAY", Hidden: !anyDelayed},
		{Name: "BACKED"}, {Name: "REASON"}, {Name: "MESSAGE"},
	}...)
	for _, s := range r.Services {
		var step plan.Step
		if s.Pending != nil {
			step = s.Pending.Step
		}
		table.Row(s.Namespace, s.Name, output.OrNone(s.Selector), output.OrNone(step),
			s.Creation.cell(), s.Deletion.cell(), s.Delay.cell(), statusCell(s.Backed), string(s.Reason), s.Message)
	}
	return table.Flush()
}

func (p Policy) cell() string { return fmt.Sprintf("%s (%s)", p.Value, p.From) }

func statusCell(status *bool) string {
	switch {
	case status == nil:
		return "-"
	case *status:
		return "True"
	}
	return "False"
}
