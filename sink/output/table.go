package output

import (
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/nodetrail/nodetrail/internal/render"
)

// shownAside is how many of one output's set-aside records a table lists.
const shownAside = 20

// WriteTables shows outputs for people: a row for each, and then the records that they set aside.
func WriteTables(w io.Writer, outputs []Status, zone *time.Location) error {
	stamp := func(t time.Time) string { return t.In(zone).Format("2006-01-02 15:04:05 MST") }
	table, asides := render.NewTable(w, "OUTPUT", "HOST", "STATE", "LAG", "SET ASIDE", "LAST ERROR"), 0
	for _, s := range outputs {
		state, lastError := "running", ""
		if !s.Running {
			state = "stopped"
		} else if !s.FailingSince.IsZero() {
			state = "failing since " + stamp(s.FailingSince)
		}
		if s.LastError != "" {
			lastError = stamp(s.LastErrorAt) + " " + s.LastError
		}
		table.Row(s.Name, s.Host, state, strconv.FormatUint(s.Lag, 10), strconv.Itoa(len(s.SetAside)), lastError)
		asides += len(s.SetAside)
	}
	if err := table.Flush(); err != nil || asides == 0 {
		return err
	}
	if _, err := fmt.Fprintln(w, "\nSet aside; \"nodetrail outputs resend OUTPUT\" sends them again:"); err != nil {
		return err
	}
	table = render.NewTable(w, "OUTPUT", "ID", "ABOUT", "REFUSED AT", "ANSWER")
	for _, s := range outputs {
		for _, a := range s.SetAside[:min(len(s.SetAside), shownAside)] {
			table.Row(s.Name, a.ID, a.About, stamp(a.At), a.Error)
		}
		if more := len(s.SetAside) - shownAside; more > 0 {
			table.Row(s.Name, fmt.Sprintf("%d more in -o json", more), "", "", "")
		}
	}
	return table.Flush()
}
