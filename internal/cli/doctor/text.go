package doctor

import (
	"io"

	"servicepods.io/servicepods/internal/cli/output"
)

// WriteText implements output.Result.
func (r Report) WriteText(w io.Writer, _ bool) error {
	table := output.NewTable(w, []output.Column{{Name: "CHECK"}, {Name: "STATUS"}, {Name: "DETAIL"}}...)
	for _, result := range r.Checks {
		table.Row(result.Check, string(result.Status), result.Message)
		if result.Fix != "" {
			table.Row("", "", "Fix: "+result.Fix)
		}
	}
	return table.Flush()
}
