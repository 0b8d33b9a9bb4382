package render

import (
	"cmp"
	"io"
	"strings"
	"text/tabwriter"
)

// Table aligns rows under a header. It holds them until Flush.
type Table struct {
	w *tabwriter.Writer
}

// NewTable starts a table with the given column names.
func NewTable(w io.Writer, columns ...string) *Table {
	t := &Table{w: tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)}
	t.Row(columns...)
	return t
}

// Row adds a row. Cells are made [Safe], and an empty one shows as "-".
func (t *Table) Row(cells ...string) {
	safe := make([]string, len(cells))
	for i, cell := range cells {
		safe[i] = cmp.Or(Safe(cell), "-")
	}
	_, _ = io.WriteString(t.w, strings.Join(safe, "\t")+"\n") // Buffered: Flush reports a failure.
}

// Flush writes the table.
func (t *Table) Flush() error { return t.w.Flush() }
