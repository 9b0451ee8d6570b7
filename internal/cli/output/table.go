package output

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/liggitt/tabwriter"
	"k8s.io/cli-runtime/pkg/printers"

	"servicepods.io/servicepods/internal/printable"
)

const cellLimit = 2048

// Column heads a column of a Table or a Fitted.
type Column struct {
	Name string
	// Hidden leaves the column, and its cell in each row, out. A Fitted always shows its last one.
	Hidden bool
}

// Table aligns columns as kubectl does. Whatever a cell holds, it is printed as
// plain text on one line.
type Table struct {
	writer  *tabwriter.Writer
	columns []Column
}

// NewTable starts a table. With no names in its columns, it has no heading.
func NewTable(w io.Writer, columns ...Column) *Table {
	t := &Table{writer: printers.GetNewTabWriter(w), columns: columns}
	if columns[0].Name != "" {
		t.Row(names(columns)...)
	}
	return t
}

func names(columns []Column) []string {
	all := make([]string, len(columns))
	for i, column := range columns {
		all[i] = column.Name
	}
	return all
}

// Row adds a row, which has a cell for every column, hidden or not.
func (t *Table) Row(cells ...string) {
	var shown []string
	for i, cell := range cells {
		if !t.columns[i].Hidden {
			shown = append(shown, printable.Line(cell, cellLimit))
		}
	}
	fmt.Fprintln(t.writer, strings.Join(shown, "\t"))
}

// Flush prints the rows so far. Later ones keep to the same widths, or wider.
func (t *Table) Flush() error { return t.writer.Flush() }

// OrNone returns the text, or kubectl's word for an empty cell.
func OrNone[S ~string](text S) string { return cmp.Or(string(text), "<none>") }
