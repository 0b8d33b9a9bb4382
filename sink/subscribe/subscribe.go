// Package subscribe is the Go client for services that act on nodetrail's records.
//
// A [Subscription] is durable: it gets every decision and window record at
// least once, across restarts. A [View] is live: it gets the current nodes and
// budgets, and then every change. Both use the caller's connection, wait out any
// outage, and work through a read-only account.
//
// Connect with nats.MaxReconnects(-1): by default a connection gives up after
// two minutes, and Run then fails with [nats.ErrConnectionClosed].
package subscribe

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/nodetrail/nodetrail/internal/trail"
	"github.com/nodetrail/nodetrail/schemas"
)

type (
	// Decision is a decision record: what happened to a node, and its state afterwards.
	Decision = schemas.Record[schemas.Decision]
	// Window is a window record: a transition of a pool's budgets, and the limits afterwards.
	Window = schemas.Record[schemas.Window]
)

// supervise runs session, again after each interruption, until ctx ends or the connection is closed.
func supervise(ctx context.Context, conn *nats.Conn, log *slog.Logger, session func(ctx, stop context.Context, t *trail.Trail) error) error {
	stop, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	log = cmp.Or(log, slog.Default())
	t, err := open(conn, trail.Options{
		Observer: &observer{conn: conn, log: log, closed: cancel},
		Foreign: func(m trail.Message, err error) {
			log.Warn("nodetrail: skipping a message", "subject", m.Subject, "sequence", m.Seq, "error", err)
		},
	})
	if err != nil {
		return err
	}
	err = t.Supervise(stop, func(ctx context.Context) error { return session(ctx, stop, t) })
	if ctx.Err() != nil {
		return nil // Asked to stop, and what was not handled comes again.
	}
	return cmp.Or(context.Cause(stop), err)
}

func open(conn *nats.Conn, opts trail.Options) (*trail.Trail, error) {
	js, err := jetstream.New(conn)
	if err != nil {
		return nil, err
	}
	opts.Streams = []string{schemas.StreamDecisions, schemas.StreamState}
	return trail.New(js, opts), nil
}

// observer logs an outage once a minute, and ends the run if it can never end.
type observer struct {
	conn   *nats.Conn
	log    *slog.Logger
	closed context.CancelCauseFunc

	mu     sync.Mutex
	logged time.Time
}

func (o *observer) Failed(err error) {
	if o.conn.IsClosed() {
		o.closed(nats.ErrConnectionClosed)
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if time.Since(o.logged) > time.Minute {
		o.logged = time.Now()
		o.log.Warn("nodetrail: cannot read the trail; retrying until it is there", "error", err)
	}
}

func (*observer) Succeeded() {}
