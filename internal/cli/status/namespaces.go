package status

import (
	"fmt"
	"io"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"servicepods.io/servicepods/internal/cli/output"
	"servicepods.io/servicepods/internal/plan"
	"servicepods.io/servicepods/internal/printable"
)

// Namespace is how one that can sleep stands.
type Namespace struct {
	Name  string          `json:"name"`
	State plan.SleepState `json:"state"`
	// Since is when it last went to sleep or was woken.
	Since time.Time `json:"since,omitzero"`
	// Message says what last woke it, keeps it awake, or keeps it from waking.
	Message string `json:"message,omitempty"`
}

func newNamespace(name string, s plan.SleepStatus) Namespace {
	return Namespace{Name: name, State: s.State, Since: s.Since.Truncate(time.Second), Message: printable.Line(s.Detail, textLimit)}
}

func (r Report) writeNamespaces(w io.Writer) error {
	if len(r.Namespaces) == 0 || r.scope.Name != "" {
		return nil
	}
	table := output.NewFitted([]output.Column{{Name: "NAMESPACE"}, {Name: "STATE"}, {Name: "FOR"}, {Name: "DETAIL"}}...)
	for _, n := range r.Namespaces {
		age := "-"
		if !n.Since.IsZero() {
			age = duration.HumanDuration(max(time.Since(n.Since), 0))
		}
		table.Row(n.Name, string(n.State), age, n.Message)
	}
	if err := table.Write(w); err != nil {
		return err
	}
	_, err := fmt.Fprintln(w)
	return err
}
