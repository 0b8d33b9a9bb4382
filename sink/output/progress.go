package output

import (
	"slices"
	"sync"
)

// progress turns messages that are finished in any order into a position, before which all are.
type progress struct {
	mu   sync.Mutex
	open []*ticket // In order. The first is not finished.
}

// ticket stands for one message of a cursor.
type ticket struct {
	progress *progress
	seq      uint64
	done     func(upTo uint64)
	finished bool
}

func (p *progress) issue(seq uint64, done func(upTo uint64)) *ticket {
	p.mu.Lock()
	defer p.mu.Unlock()
	t := &ticket{progress: p, seq: seq, done: done}
	p.open = append(p.open, t)
	return t
}

// finish says that items need not come again.
func finish(items ...Item) {
	// Backwards, the position moves once.
	for _, item := range slices.Backward(items) {
		item.ticket.finish()
	}
}

func (t *ticket) finish() {
	p := t.progress
	p.mu.Lock()
	defer p.mu.Unlock()
	t.finished = true
	n := 0
	for n < len(p.open) && p.open[n].finished {
		n++
	}
	if n > 0 {
		t.done(p.open[n-1].seq)
		p.open = p.open[n:]
	}
}
