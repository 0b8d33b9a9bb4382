package natstest

import (
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/nodetrail/nodetrail/schemas"
)

// Inbox collects what a receiver or subscriber got, and checks the Delivered guarantee. The zero value is ready.
type Inbox struct {
	mu       sync.Mutex
	first    []schemas.Entry
	seen     map[string]bool
	repeats  int
	revision map[string]uint64
	disorder error
}

// Add notes one delivery.
func (in *Inbox) Add(e schemas.Entry) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.seen == nil {
		in.seen, in.revision = map[string]bool{}, map[string]uint64{}
	}
	if in.seen[e.ID()] {
		in.repeats++
		return
	}
	in.seen[e.ID()], in.first = true, append(in.first, e)
	if e.Decision != nil {
		if last, now := in.revision[e.About()], e.Decision.Data.Revision; now <= last {
			in.disorder = fmt.Errorf("%s: revision %d first came after %d", e.About(), now, last)
		}
		in.revision[e.About()] = e.Decision.Data.Revision
	}
}

// Len counts the different records so far.
func (in *Inbox) Len() int {
	in.mu.Lock()
	defer in.mu.Unlock()
	return len(in.first)
}

// Repeats counts the deliveries that were not a record's first.
func (in *Inbox) Repeats() int {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.repeats
}

// Await waits for exactly n different records, which must have first come in order for each node, and returns them.
func (in *Inbox) Await(t testing.TB, n int) []schemas.Entry {
	t.Helper()
	Eventually(t, func() error {
		if got := in.Len(); got < n {
			return fmt.Errorf("%d records have come, want %d", got, n)
		}
		return nil
	})
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.disorder != nil {
		t.Fatal(in.disorder)
	}
	if len(in.first) > n {
		t.Fatalf("%d records have come, want %d; the last is about %s", len(in.first), n, in.first[len(in.first)-1].About())
	}
	return slices.Clone(in.first)
}
