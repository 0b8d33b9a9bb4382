package trail

import (
	"context"
	"errors"
	"iter"
	"math"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	readBatch = 1024
	// readRestarts is how often in a row a read may lose its consumer.
	readRestarts = 3
)

// Query selects messages of one stream.
type Query struct {
	Stream   string
	Subjects []string
	// After starts the read after this sequence.
	After uint64
	// Since starts the read at this stored time, if After is zero.
	Since time.Time
	// Heads skips to the last message of each subject. Earlier ones may still
	// come if the read has to resume, always before the last.
	Heads bool
	// UpTo ends the read at this sequence. The default is the stream's last when the
	// read begins, or with Heads its last when the read has caught up.
	UpTo uint64
	// Follow makes the read endless.
	Follow bool
	// Sparse says that the one subject's messages are probably few and far apart, as one
	// node's are. It changes only how they are found, and goes with neither Heads nor Follow.
	Sparse bool
}

// next asks for the query's first message, if it has one subject.
func (q Query) next() getRequest {
	if q.After == 0 && !q.Since.IsZero() {
		return getRequest{Since: q.Since, NextFor: q.Subjects[0]}
	}
	return getRequest{Seq: q.After + 1, NextFor: q.Subjects[0]}
}

// Read yields the selected messages in stream order, each once. An error ends
// it, and is the context's or [ErrInterrupted].
func (t *Trail) Read(ctx context.Context, q Query) iter.Seq2[Message, error] {
	return func(yield func(Message, error) bool) {
		if err := t.read(ctx, q, func(m Message) bool { return yield(m, nil) }); err != nil {
			yield(Message{}, err)
		}
	}
}

func (t *Trail) read(ctx context.Context, q Query, yield func(Message) bool) error {
	info, err := t.Stream(ctx, q.Stream)
	if err != nil {
		return err
	}
	if q.UpTo == 0 {
		// A subject's head may be newer than that by the time it is read, and the one before it is then skipped.
		if q.UpTo = info.State.LastSeq; q.Heads && q.UpTo > 0 {
			q.UpTo = math.MaxUint64
		}
	}
	if !q.Follow && q.After >= q.UpTo {
		return nil
	}
	if q.Sparse {
		if messages, ok, err := t.gather(ctx, q, info); err != nil {
			return err
		} else if ok {
			slices.Values(messages)(yield)
			return nil
		}
	}
	for failures, pace := 0, new(pacer); ; failures++ {
		before := q.After
		err := t.readOnce(ctx, &q, yield)
		if q.After > before {
			failures = 0
		}
		if err == nil || failures == readRestarts {
			return err
		}
		if err := pace.wait(ctx); err != nil {
			return err
		}
		// The cursor means nothing in a stream that has been replaced.
		if now, err := t.Stream(ctx, q.Stream); err != nil {
			return err
		} else if err := replaced(info, now); err != nil {
			return err
		}
	}
}

// readOnce reads through one short-lived consumer, advancing q.After.
func (t *Trail) readOnce(ctx context.Context, q *Query, yield func(Message) bool) error {
	consumer, err := t.createReader(ctx, q)
	if errors.Is(err, nats.ErrNoResponders) && len(q.Subjects) == 1 {
		return t.scan(ctx, q, yield)
	}
	if err != nil {
		return interrupted("read "+q.Stream, err)
	}
	defer t.deleteReader(ctx, consumer.CachedInfo())

	var received uint64
	pending := consumer.CachedInfo().NumPending
	for q.Follow || pending > 0 {
		size, wait := int(min(pending, readBatch)), time.Second
		if q.Follow {
			size, wait = readBatch, requestTimeout
		}
		got := 0
		for msg, err := range fetch(ctx, consumer, size, wait) {
			if err != nil {
				return interrupted("read "+q.Stream, err)
			}
			if received++; msg.meta.Sequence.Consumer != received {
				return interrupted("read "+q.Stream, errSkipped)
			}
			if !q.Follow && msg.Seq > q.UpTo {
				return nil
			}
			got, pending, q.After = got+1, msg.meta.NumPending, msg.Seq
			if !yield(msg.Message) || (!q.Follow && msg.Seq == q.UpTo) {
				return nil
			}
		}
		if got == size && pending > 0 {
			continue
		}
		// A short batch is the end, messages that expired, or messages lost on the way.
		info, err := consumerInfo(ctx, consumer)
		if err != nil {
			return err
		}
		if info.Delivered.Consumer != received {
			return interrupted("read "+q.Stream, errSkipped)
		}
		pending = info.NumPending
	}
	return nil
}

var errSkipped = errors.New("a message was lost on the way")

func (t *Trail) createReader(ctx context.Context, q *Query) (jetstream.Consumer, error) {
	config := jetstream.ConsumerConfig{
		FilterSubjects:    q.Subjects,
		AckPolicy:         jetstream.AckNonePolicy,
		InactiveThreshold: time.Minute,
		MemoryStorage:     true,
		Replicas:          1,
	}
	switch {
	case q.After > 0:
		config.DeliverPolicy, config.OptStartSeq = jetstream.DeliverByStartSequencePolicy, q.After+1
	case q.Heads:
		config.DeliverPolicy = jetstream.DeliverLastPerSubjectPolicy
	case !q.Since.IsZero():
		config.DeliverPolicy, config.OptStartTime = jetstream.DeliverByStartTimePolicy, &q.Since
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return t.js.CreateConsumer(ctx, q.Stream, config)
}

// deleteReader is a courtesy: the server also deletes an inactive consumer.
func (t *Trail) deleteReader(ctx context.Context, info *jetstream.ConsumerInfo) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	_ = t.js.DeleteConsumer(ctx, info.Stream, info.Name)
}

// fetch yields up to size messages as they arrive, for at most wait.
func fetch(ctx context.Context, consumer jetstream.Consumer, size int, wait time.Duration) iter.Seq2[Delivery, error] {
	return func(yield func(Delivery, error) bool) {
		batch, err := consumer.Fetch(size, jetstream.FetchMaxWait(wait))
		for err == nil {
			select {
			case <-ctx.Done():
				err = context.Cause(ctx)
			case msg, ok := <-batch.Messages():
				if !ok {
					if err = batch.Error(); err == nil {
						return
					}
					break
				}
				var d Delivery
				if d, err = newDelivery(msg); err == nil && !yield(d, nil) {
					return
				}
			}
		}
		yield(Delivery{}, err)
	}
}
