package trail

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/nodetrail/nodetrail/internal/task"
)

const (
	// cursorWindow is how many messages a holder may have in hand.
	cursorWindow = 2048
	cursorBatch  = 512
	holderGroup  = "holder"
	// holderTTL is how long a holder that died keeps the others waiting.
	holderTTL = 2 * pullExpiry
)

// Cursor is a durable position in one stream. Any number of processes may run
// the same cursor; the server picks one at a time to hold it.
//
// Each message is handled at least once, and never before all earlier ones have
// been. That does not rest on the holder being alone: whoever finds that others
// were sent messages first reads those again, from the last acknowledged one.
type Cursor struct {
	// Name is the durable consumer's name.
	Name    string
	Stream  string
	Subject string
	// Since is the stored time at which a new cursor starts. The zero time is the start of the stream.
	Since time.Time

	mu     sync.Mutex
	stream *jetstream.StreamInfo // The stream that done is a sequence of.
	done   uint64                // All up to here is handled.
}

// Run passes batches of messages to handle, which retries in place for as long
// as it wants. A batch is acknowledged when handle returns nil; an error ends
// Run. When stop ends, Run returns after the batch in hand.
func (c *Cursor) Run(ctx, stop context.Context, t *Trail, handle func(context.Context, []Message) error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	consumer, err := c.open(ctx, t)
	if err != nil {
		return err
	}
	h := holder{cursor: c, trail: t, consumer: consumer, handle: handle, inbox: make(chan turn, 2*cursorWindow)}
	defer h.release(ctx)
	return task.While(ctx, func(ctx context.Context) error { return h.work(ctx, stop) }, h.receive)
}

func (c *Cursor) open(ctx context.Context, t *Trail) (jetstream.Consumer, error) {
	stream, err := t.Stream(ctx, c.Stream)
	if err != nil {
		return nil, err
	}
	remembered := c.done
	if c.stream == nil || replaced(c.stream, stream) != nil || remembered > stream.State.LastSeq {
		remembered = 0
	}
	consumer, err := t.durable(ctx, c.Stream, c.Name, func() (jetstream.ConsumerConfig, error) {
		// A consumer that was deleted under us goes on from where we were.
		after, err := remembered, error(nil)
		if after == 0 {
			after, err = c.start(ctx, t, stream)
		}
		return jetstream.ConsumerConfig{
			FilterSubject:  c.Subject,
			DeliverPolicy:  jetstream.DeliverByStartSequencePolicy,
			OptStartSeq:    after + 1,
			AckPolicy:      jetstream.AckAllPolicy,
			AckWait:        ackWait,
			MaxAckPending:  cursorWindow,
			PriorityPolicy: jetstream.PriorityPolicyPinned,
			PriorityGroups: []string{holderGroup},
			PinnedTTL:      holderTTL,
		}, err
	})
	if err != nil {
		return nil, err
	}
	// Only the server's word counts from here: the stream may be a restored one.
	c.stream, c.done = stream, floor(consumer.CachedInfo())
	return consumer, nil
}

// start returns the sequence before the first message of a new cursor.
func (c *Cursor) start(ctx context.Context, t *Trail, stream *jetstream.StreamInfo) (uint64, error) {
	if c.Since.IsZero() {
		return 0, nil
	}
	for m, err := range t.Read(ctx, Query{Stream: c.Stream, Subjects: []string{c.Subject}, Since: c.Since}) {
		if err != nil {
			return 0, err
		}
		return m.Seq - 1, nil
	}
	return stream.State.LastSeq, nil
}

func floor(info *jetstream.ConsumerInfo) uint64 {
	return max(info.AckFloor.Stream, max(info.Config.OptStartSeq, 1)-1)
}

// holder is one Run of a cursor.
type holder struct {
	cursor   *Cursor
	trail    *Trail
	consumer jetstream.Consumer
	handle   func(context.Context, []Message) error
	inbox    chan turn
	last     atomic.Pointer[Delivery]
}

// turn is a delivery, and whether the one before it went elsewhere.
type turn struct {
	Delivery
	afterGap bool
}

// receive keeps pulling while a batch is being handled, which keeps the cursor held.
func (h *holder) receive(ctx context.Context) error {
	info := h.consumer.CachedInfo()
	var expected uint64
	if info.NumAckPending == 0 {
		expected = info.Delivered.Consumer + 1
	}
	return pull(ctx, context.Background(), h.consumer, func(d Delivery) error {
		h.last.Store(&d)
		select {
		case h.inbox <- turn{Delivery: d, afterGap: d.meta.Sequence.Consumer != expected}:
			expected = d.meta.Sequence.Consumer + 1
		default: // Full of repeats, during a long retry. Dropping one makes a gap, which is safe.
		}
		return nil
	}, jetstream.PullMaxMessages(cursorWindow), jetstream.PullPriorityGroup(holderGroup))
}

func (h *holder) work(ctx, stop context.Context) error {
	for stop.Err() == nil {
		select {
		case <-stop.Done():
		case <-ctx.Done():
			return context.Cause(ctx)
		case first := <-h.inbox:
			turns := []turn{first}
			for len(h.inbox) > 0 && len(turns) < cursorBatch {
				turns = append(turns, <-h.inbox)
			}
			if err := h.take(ctx, turns); err != nil {
				return err
			}
		}
	}
	return nil
}

// take handles what is new among turns, and acknowledges them.
func (h *holder) take(ctx context.Context, turns []turn) error {
	for _, t := range turns {
		if t.afterGap {
			if err := h.catchUp(ctx); err != nil {
				return err
			}
			break
		}
	}
	batch := make([]Message, 0, len(turns))
	newest, seen := turns[0], h.cursor.done
	for _, t := range turns {
		if t.Seq > seen {
			batch, seen = append(batch, t.Message), t.Seq
		}
		if t.Seq > newest.Seq {
			newest = t
		}
	}
	if err := h.flush(ctx, batch); err != nil {
		return err
	}
	newest.Ack()
	return nil
}

// catchUp handles all that was sent to any holder and not acknowledged.
func (h *holder) catchUp(ctx context.Context) error {
	c := h.cursor
	info, err := h.trail.Consumer(ctx, c.Stream, c.Name)
	if err != nil {
		return err
	}
	if c.done = max(c.done, floor(info)); c.done >= info.Delivered.Stream {
		return nil
	}
	var batch []Message
	for m, err := range h.trail.Read(ctx, Query{Stream: c.Stream, Subjects: []string{c.Subject}, After: c.done, UpTo: info.Delivered.Stream}) {
		if err != nil {
			return err
		}
		if batch = append(batch, m); len(batch) == cursorBatch {
			if err := h.flush(ctx, batch); err != nil {
				return err
			}
			batch = nil
		}
	}
	return h.flush(ctx, batch)
}

func (h *holder) flush(ctx context.Context, batch []Message) error {
	if len(batch) == 0 {
		return nil
	}
	if err := h.handle(ctx, batch); err != nil {
		return err
	}
	h.cursor.done = batch[len(batch)-1].Seq
	return nil
}

// release lets another holder take over now, not after holderTTL and ackWait.
func (h *holder) release(ctx context.Context) {
	last := h.last.Load()
	if last == nil || !h.trail.conn.IsConnected() {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	if stream, err := h.trail.js.Stream(ctx, h.cursor.Stream); err == nil {
		_ = stream.UnpinConsumer(ctx, h.cursor.Name, holderGroup)
	}
	if last.Seq > h.cursor.done {
		last.Postpone(0)
	}
}
