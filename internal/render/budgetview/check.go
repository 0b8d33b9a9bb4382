package budgetview

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/nodetrail/nodetrail/internal/render"
	"github.com/nodetrail/nodetrail/schemas"
	"github.com/nodetrail/nodetrail/sink/budget"
)

// Check says whether a pool has a freeze within some time.
type Check struct {
	Pool   string `json:"pool"`
	Frozen bool   `json:"frozen"`
	// The freeze is the first in that time, if there is one.
	budget.Freeze `json:",inline"`
	// Error says why the pool is invalid.
	Error string `json:"error,omitempty"`

	asked        []schemas.DisruptionReason
	budgets      []schemas.Budget
	since, until time.Time
}

// NewCheck looks for a freeze of any of the reasons that is in force at since, or starts before until.
func NewCheck(pool schemas.Pool, reasons []schemas.DisruptionReason, since, until time.Time) Check {
	compiled := budget.Compile(pool.Budgets)
	c := Check{Pool: pool.Pool, Error: invalid(compiled), asked: reasons, budgets: pool.Budgets, since: since, until: until}
	c.Freeze, c.Frozen = compiled.FirstFreeze(reasons, since, until)
	return c
}

// Write writes one line.
func (c Check) Write(w io.Writer, zone *time.Location) error {
	_, err := fmt.Fprintln(w, render.Safe(c.Pool+": "+c.describe(zone)))
	return err
}

func (c Check) describe(zone *time.Location) string {
	if c.Error != "" {
		return "frozen, as an invalid budget blocks all disruption; " + c.Error
	}
	if !c.Frozen {
		text := "no freeze"
		if len(c.asked) < len(schemas.DisruptionReasons()) {
			text += " of " + budget.Join(c.asked, "or")
		}
		if c.until.After(c.since) {
			return fmt.Sprintf("%s from %s to %s", text, showTime(c.since, zone), showTime(c.until, zone))
		}
		return text + " at " + showTime(c.since, zone)
	}
	text := "frozen"
	if c.Start.After(c.since) {
		text += " from " + showLater(c.Start, c.since, zone)
	}
	if c.End.IsZero() {
		text += " with no end in sight"
	} else {
		text += " until " + showLater(c.End, c.since, zone)
	}
	parts := []string{text}
	for _, i := range c.Budgets {
		parts = append(parts, fmt.Sprintf("budget %d is %s", i, budget.Describe(c.budgets[i])))
	}
	return strings.Join(parts, "; ")
}
