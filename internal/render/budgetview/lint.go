package budgetview

import (
	"bufio"
	"fmt"
	"io"

	"github.com/nodetrail/nodetrail/internal/render"
	"github.com/nodetrail/nodetrail/sink/budget"
)

// Finding is one thing that is wrong with one of a pool's budgets.
type Finding struct {
	Pool           string `json:"pool"`
	budget.Finding `json:",inline"`
}

// Errors counts the findings that are errors.
func Errors(findings []Finding) (n int) {
	for _, f := range findings {
		if f.Severity == budget.Error {
			n++
		}
	}
	return n
}

// WriteFindings writes the findings in the given number of pools, and their totals.
func WriteFindings(w io.Writer, findings []Finding, pools int) error {
	b := bufio.NewWriter(w)
	for _, f := range findings {
		fmt.Fprintf(b, "%s: pool %s, budget %d: %s\n  %s\n\n", f.Severity, render.Safe(f.Pool), f.Budget, f.Name, render.Safe(f.Message))
	}
	errors := Errors(findings)
	fmt.Fprintf(b, "%s and %s in %s.\n", render.Count(errors, "error"), render.Count(len(findings)-errors, "warning"), render.Count(pools, "pool"))
	return b.Flush()
}
