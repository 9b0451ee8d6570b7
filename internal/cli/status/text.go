package status

import (
	"fmt"
	"io"
	"slices"
	"strconv"

	"servicepods.io/servicepods/internal/cli/output"
	"servicepods.io/servicepods/internal/plan"
)

// WriteText implements output.Result: a row for each namespace that can sleep and for each
// Service, or a page for the
// one that was named, and then the pods whose deletion is scheduled, the workloads
// that are scaled down, and the holders.
func (r Report) WriteText(w io.Writer, wide bool) error {
	if err := r.writeNamespaces(w); err != nil {
		return err
	}
	if err := r.writeServices(w, wide); err != nil {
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
		return r.Services[0].writePage(w)
	}
	anyDelayed := slices.ContainsFunc(r.Services, func(s Service) bool { return s.delayed })
	table := output.NewTable(w, []output.Column{
		{Name: "NAMESPACE", Hidden: r.scope.Namespace != ""}, {Name: "NAME"}, {Name: "SELECTOR"}, {Name: "PENDING"},
		{Name: "CREATION"}, {Name: "DELETION"}, {Name: "DELAY", Hidden: !anyDelayed},
		{Name: "BACKED"}, {Name: "REASON"}, {Name: "MESSAGE", Hidden: !wide},
	}...)
	for _, s := range r.Services {
		var step plan.Step
		if s.Pending != nil {
			step = s.Pending.Step
		}
		table.Row(s.Namespace, s.Name, output.OrNone(s.Selector), output.OrNone(step),
			s.Creation.cell(wide), s.Deletion.cell(wide), s.Delay.cell(wide), statusCell(s.Backed), string(s.Reason), s.Message)
	}
	if err := table.Flush(); err != nil {
		return err
	}
	return r.writeDiagnoses(w)
}

func (p Policy) cell(withOrigin bool) string {
	if withOrigin || p.From == plan.FromRestriction || p.From == plan.FromOwner || p.From == plan.FromDoubt {
		return fmt.Sprintf("%s (%s)", p.Value, p.From)
	}
	return p.Value
}

func statusCell(status *bool) string {
	switch {
	case status == nil:
		return "-"
	case *status:
		return "True"
	}
	return "False"
}

func (s Service) writePage(w io.Writer) error {
	pending := ""
	if s.Pending != nil {
		pending = fmt.Sprintf("%s: %s", s.Pending.Step, s.Pending.Message)
	}
	fields := output.NewTable(w, output.Column{}, output.Column{})
	fields.Row("Name:", s.Name)
	fields.Row("Namespace:", s.Namespace)
	fields.Row("Selector:", output.OrNone(s.Selector))
	fields.Row("Pending:", output.OrNone(pending))
	fields.Row("Creation policy:", s.Creation.cell(true))
	fields.Row("Deletion policy:", s.Deletion.cell(true))
	fields.Row("Deletion delay:", s.Delay.cell(true))
	if s.source != "" {
		fields.Row("Creates:", s.source)
	}
	if s.Backed != nil {
		fields.Row("Backed:", statusCell(s.Backed))
	}
	fields.Row("Reason:", fmt.Sprintf("%s: %s", s.Reason, s.Message))
	if s.Serving != nil {
		fields.Row("Serving:", statusCell(s.Serving))
	}
	if d := s.Diagnosis; d != nil {
		fields.Row("Diagnosis:", fmt.Sprintf("%s: %s", d.Reason, d.Message))
		fields.Row("Next:", d.Next)
	}
	for _, problem := range s.Problems {
		fields.Row("Problem:", problem)
	}
	if err := fields.Flush(); err != nil {
		return err
	}
	if err := s.writeEndpoints(w); err != nil {
		return err
	}
	if err := s.writePods(w); err != nil {
		return err
	}
	return s.writeWorkloads(w)
}

func (s Service) writeEndpoints(w io.Writer) error {
	if len(s.Endpoints) == 0 {
		_, err := fmt.Fprintln(w, "\nNo endpoints.")
		return err
	}
	fmt.Fprintln(w)
	table := output.NewTable(w, []output.Column{{Name: "ENDPOINT"}, {Name: "PORTS"}, {Name: "READY"}, {Name: "POD"}, {Name: "NODE"}}...)
	for _, e := range s.Endpoints {
		table.Row(e.Address, output.OrNone(e.Ports), strconv.FormatBool(e.Ready), output.OrNone(e.Pod), output.OrNone(e.Node))
	}
	return table.Flush()
}

func (s Service) writePods(w io.Writer) error {
	if len(s.Pods) == 0 {
		_, err := fmt.Fprintln(w, "\nNo pods.")
		return err
	}
	fmt.Fprintln(w)
	table := output.NewTable(w, []output.Column{{Name: "POD"}, {Name: "STATE"}, {Name: "OWNER"}, {Name: "IF THE SERVICE IS DELETED"}}...)
	for _, pod := range s.Pods {
		table.Row(pod.Name, string(pod.State), output.OrNone(pod.Owner), pod.OnDelete.cell())
	}
	return table.Flush()
}

func (f *Fate) cell() string {
	switch {
	case f == nil:
		return "not affected"
	case f.Delay != "":
		return "deleted after " + f.Delay
	case f.Deleted:
		return "deleted"
	}
	return "kept: " + f.Message
}
