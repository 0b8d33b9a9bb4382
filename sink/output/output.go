// Package output delivers decisions and window records to the sink's
// destinations: standard output, webhooks and chat.
//
// Each [Output] has its own durable position, so one that is down holds up no
// other. Any number of sinks may run the same output; one at a time delivers.
// Each record comes at least once, and first in order for its node or pool.
package output

import (
	"context"
	"sync"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/nodetrail/nodetrail/internal/trail"
	"github.com/nodetrail/nodetrail/schemas"
)

// consumerPrefix and an output's name make the name of its consumer in each stream.
const consumerPrefix = "output-"

// Item is a record on its way to a destination.
type Item struct {
	schemas.Entry
	// Message has the record's bytes, as they are stored.
	trail.Message
}

// Destination is where an output's records go.
type Destination interface {
	// Deliver returns nil when the items, which are all decisions or all window
	// records, need not come again. An error stops the output. Calls do not overlap.
	Deliver(ctx context.Context, items []Item) error
}

// Options are an [Output]'s optional parts.
type Options struct {
	// Filter selects the records. Snapshots are never delivered.
	Filter schemas.Filter
	// Since is the stored time at which an output that has never run starts.
	// The zero time is the oldest record.
	Since   time.Time
	Log     *zap.Logger
	Metrics *Metrics
}

// Output is a destination and its position.
type Output struct {
	name        string
	opts        Options
	meter       meter
	cursors     []*trail.Cursor
	destination Destination
	delivering  sync.Mutex
}

// New returns an output. Its name identifies its position, and may hold letters, digits, "-" and "_".
func New(name string, destination Destination, opts Options) *Output {
	if opts.Log == nil {
		opts.Log = zap.NewNop()
	}
	if opts.Metrics == nil {
		opts.Metrics = NewMetrics(nil)
	}
	o := &Output{name: name, opts: opts, meter: opts.Metrics.of(name), destination: destination}
	for _, t := range []schemas.Type{schemas.TypeDecision, schemas.TypeWindow} {
		o.cursors = append(o.cursors, &trail.Cursor{Name: consumerPrefix + name, Stream: t.Stream(), Subject: t.Under(), Since: opts.Since})
	}
	return o
}

// Run delivers until stop ends or the destination fails for good. It waits out any trouble with NATS.
func (o *Output) Run(stop context.Context, t *trail.Trail) error {
	return t.Supervise(stop, func(ctx context.Context) error {
		group, ctx := errgroup.WithContext(ctx)
		for _, cursor := range o.cursors {
			group.Go(func() error {
				return cursor.Run(ctx, stop, t, func(ctx context.Context, batch []trail.Message) error {
					return o.deliver(ctx, o.selected(t, batch))
				})
			})
		}
		return group.Wait()
	})
}

// Await blocks until all that is now stored has been delivered, by this sink or another.
func (o *Output) Await(ctx context.Context, t *trail.Trail) error {
	for _, cursor := range o.cursors {
		if err := t.Await(ctx, cursor.Stream, cursor.Name); err != nil {
			return err
		}
	}
	return nil
}

func (o *Output) selected(t *trail.Trail, batch []trail.Message) []Item {
	items := make([]Item, 0, len(batch))
	for _, m := range batch {
		switch entry, err := trail.DecodeEntry(m); {
		case err != nil:
			t.Skip(m, err)
		case entry.Decision != nil && entry.Decision.Data.Change == schemas.Snapshot:
		case o.opts.Filter.Match(entry):
			items = append(items, Item{entry, m})
		}
	}
	return items
}

func (o *Output) deliver(ctx context.Context, items []Item) error {
	if len(items) == 0 {
		return nil
	}
	o.delivering.Lock()
	defer o.delivering.Unlock()
	if err := o.destination.Deliver(ctx, items); err != nil {
		o.meter.failures.Inc()
		return err
	}
	o.meter.delivered.Add(float64(len(items)))
	return nil
}
