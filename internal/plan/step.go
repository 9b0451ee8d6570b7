package plan

import (
	"cmp"
	"fmt"

	"servicepods.io/servicepods/internal/printable"
)

// Step is a change to a Service's marks.
type Step string

// The steps in a Service's life.
const (
	// Stay changes nothing.
	Stay Step = ""
	// Enroll adds marks that the webhook did not, and removes any that are left over.
	Enroll Step = "Enroll"
	// Advance records that the current selector has been acted on.
	Advance Step = "Advance"
	// Release removes the finalizer from a terminating Service.
	Release Step = "Release"
	// Leave removes the marks of a Service that is left out.
	Leave Step = "Leave"
)

// DescribeStep says what calls for the plan's Step, and nothing for Stay.
func (p Plan) DescribeStep() string {
	switch p.Step {
	case Enroll:
		return "the Service gets the finalizer and records its selector, " + cmp.Or(string(p.Service.Selector), "nothing")
	case Advance:
		return fmt.Sprintf("the selector changes from %s to %s",
			cmp.Or(printable.Line(p.Service.Marks.Original, 512), "nothing"), cmp.Or(string(p.Service.Selector), "nothing"))
	case Release:
		return "the Service goes once its pods are dealt with"
	case Leave:
		return "the marks are removed: " + p.LeftOut.Text
	default:
		return ""
	}
}
