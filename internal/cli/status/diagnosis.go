package status

import (
	"fmt"
	"io"

	"servicepods.io/servicepods/internal/diagnosis"
	"servicepods.io/servicepods/internal/plan"
	"servicepods.io/servicepods/internal/printable"
	"servicepods.io/servicepods/internal/state"
)

// Diagnosis says why a Service is not serving, and what to run next.
type Diagnosis struct {
	Reason  plan.Reason `json:"reason"`
	Message string      `json:"message"`
	Next    string      `json:"next"`
}

// diagnose fills in what the Serving condition says, given what Backed does.
func (s *Service) diagnose(service *state.Service, d diagnosis.Diagnosis, backed plan.Backing) {
	serving := plan.Serving(d, backed, plan.WithNames)
	if serving == (plan.Backing{}) {
		return
	}
	s.Serving = &serving.Ready
	switch {
	case !serving.Ready:
		s.Diagnosis = &Diagnosis{serving.Reason, printable.Line(serving.Text, textLimit), d.NextCommand(service)}
	case d.Message != "":
		s.Problems = append(s.Problems, d.Message)
	}
}

// writeDiagnoses follows the table. A message and a command are too long for its cells.
func (r Report) writeDiagnoses(w io.Writer) error {
	heading := "\nNot serving:\n"
	for _, s := range r.Services {
		d, name := s.Diagnosis, s.Name
		if d == nil || s.asleep {
			continue
		}
		if r.scope.Namespace == "" {
			name = s.Namespace + "/" + name
		}
		if _, err := fmt.Fprintf(w, "%s  %s: %s: %s\n    %s\n", heading, name, d.Reason, d.Message, d.Next); err != nil {
			return err
		}
		heading = ""
	}
	return nil
}
