package status

import (
	"fmt"
	"io"
	"strconv"

	"servicepods.io/servicepods/internal/cli/output"
)

// writePage shows one Service. assumed means that the user may not read the controller's settings.
func (s Service) writePage(w io.Writer, wide, assumed bool) error {
	fields := output.NewFitted(output.Column{}, output.Column{})
	fields.Row("Name:", s.Name)
	fields.Row("Namespace:", s.Namespace)
	fields.Row("Selector:", output.OrNone(s.Selector))
	fields.Row("State:", string(s.State))
	fields.Row("Cause:", s.Cause)
	for _, n := range s.notes() {
		fields.Row(n.label, n.text)
	}
	if wide {
		s.addPolicies(fields)
	}
	if err := fields.Write(w); err != nil {
		return err
	}
	if err := (Report{Services: []Service{s}}).writeNext(w); err != nil {
		return err
	}
	if err := s.writeEndpoints(w); err != nil {
		return err
	}
	fate := "IF THE SERVICE IS DELETED"
	if assumed {
		fate += " (ASSUMED)"
	}
	if err := s.writePods(w, fate); err != nil {
		return err
	}
	return s.writeWorkloads(w, fate)
}

func (s Service) addPolicies(fields *output.Fitted) {
	fields.Row("Creation policy:", s.Creation.cell())
	fields.Row("Deletion policy:", s.Deletion.cell())
	fields.Row("Deletion delay:", s.Delay.cell())
	if s.source != "" {
		fields.Row("Creates:", s.source)
	}
	if s.Pending != nil {
		fields.Row("Pending step:", string(s.Pending.Step))
	}
	if s.Backed != nil {
		fields.Row("Backed:", statusCell(s.Backed))
	}
	fields.Row("Reason:", fmt.Sprintf("%s: %s", s.Reason, s.Message))
	if s.Serving != nil {
		fields.Row("Serving:", statusCell(s.Serving))
	}
}

func (s Service) writeEndpoints(w io.Writer) error {
	if len(s.Endpoints) == 0 {
		_, err := fmt.Fprintln(w, "\nNo endpoints.")
		return err
	}
	fmt.Fprintln(w)
	table := output.NewFitted([]output.Column{{Name: "ENDPOINT"}, {Name: "PORTS"}, {Name: "READY"}, {Name: "POD"}, {Name: "NODE"}}...)
	for _, e := range s.Endpoints {
		table.Row(e.Address, output.OrNone(e.Ports), strconv.FormatBool(e.Ready), output.OrNone(e.Pod), output.OrNone(e.Node))
	}
	return table.Write(w)
}

func (s Service) writePods(w io.Writer, fate string) error {
	if len(s.Pods) == 0 {
		_, err := fmt.Fprintln(w, "\nNo pods.")
		return err
	}
	fmt.Fprintln(w)
	table := output.NewFitted([]output.Column{{Name: "POD"}, {Name: "STATE"}, {Name: "OWNER"}, {Name: fate}}...)
	for _, pod := range s.Pods {
		table.Row(pod.Name, string(pod.State), output.OrNone(pod.Owner), pod.OnDelete.cell())
	}
	return table.Write(w)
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
