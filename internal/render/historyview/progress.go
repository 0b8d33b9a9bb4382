package historyview

import (
	"fmt"
	"io"
	"time"

	"github.com/nodetrail/nodetrail/internal/render"
)

// progressEvery is also how long work may take before any progress is shown.
const progressEvery = 400 * time.Millisecond

// Progress keeps one line of a terminal up to date. On anything else it writes nothing.
type Progress struct {
	w     io.Writer
	zone  *time.Location
	last  time.Time
	shown bool
}

// NewProgress starts the clock.
func NewProgress(w io.Writer, zone *time.Location) *Progress {
	if !render.IsTerminal(w) {
		w = io.Discard
	}
	return &Progress{w: w, zone: zone, last: time.Now()}
}

// Show says how many records have been read, and the time of the last.
func (p *Progress) Show(records int, at time.Time) {
	if time.Since(p.last) >= progressEvery {
		p.last, p.shown = time.Now(), true
		_, _ = fmt.Fprintf(p.w, "\r\x1b[Kread %d records, up to %s", records, at.In(p.zone).Format("2006-01-02 15:04 MST"))
	}
}

// Clear takes the line away.
func (p *Progress) Clear() {
	if p.shown {
		p.shown = false
		_, _ = io.WriteString(p.w, "\r\x1b[K")
	}
}

// Before returns w, made to clear the line before each write if it is a terminal too.
func (p *Progress) Before(w io.Writer) io.Writer {
	if !render.IsTerminal(w) {
		return w
	}
	return clearing{p, w}
}

type clearing struct {
	progress *Progress
	w        io.Writer
}

func (c clearing) Write(b []byte) (int, error) {
	c.progress.Clear()
	c.progress.last = time.Now()
	return c.w.Write(b)
}
