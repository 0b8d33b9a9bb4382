package output

import (
	"context"
	"time"

	"github.com/nodetrail/nodetrail/internal/task"
	"github.com/nodetrail/nodetrail/internal/trail"
)

// health is what the sink that last tried an endpoint says about it.
type health struct {
	Output string `json:"output"`
	Host   string `json:"host"`
	// FailingSince is set from a failure until the next success.
	FailingSince time.Time `json:"failingSince,omitzero"`
	LastError    string    `json:"lastError,omitempty"`
	LastErrorAt  time.Time `json:"lastErrorAt,omitzero"`
}

// StatusKey implements [trail.Status].
func (h health) StatusKey() (string, []string) { return "output", []string{h.Output} }

func (e *endpoint) succeeded(sent time.Time, records int) {
	e.meter.delivered.Add(float64(records))
	e.outage.Succeeded()
	e.mu.Lock()
	defer e.mu.Unlock()
	if sent.After(e.accepted) {
		e.accepted = sent
	}
	if since := e.health.FailingSince; !since.IsZero() && time.Since(since) > shortestOutage {
		close(e.back)
		e.back = make(chan struct{})
	}
	e.answered()
}

// answered notes that the receiver is up. The caller holds mu.
func (e *endpoint) answered() {
	if !e.tried || !e.health.FailingSince.IsZero() {
		e.tried, e.health.FailingSince = true, time.Time{}
		e.news.Notify()
	}
}

func (e *endpoint) failed(err error) {
	e.outage.Failed(err)
	e.mu.Lock()
	defer e.mu.Unlock()
	e.tried, e.health.LastError, e.health.LastErrorAt = true, err.Error(), time.Now().UTC()
	if e.health.FailingSince.IsZero() {
		e.health.FailingSince = e.health.LastErrorAt
	}
	e.news.Notify()
}

// report stores the endpoint's health when it changes, at most once a second.
// A sink that stands by makes no attempts, and so says nothing.
func (e *endpoint) report(ctx context.Context, t *trail.Trail) error {
	defer e.client.CloseIdleConnections()
	put := func(ctx context.Context) {
		e.mu.Lock()
		h := e.health
		e.mu.Unlock()
		if t.Put(ctx, h) != nil {
			e.news.Notify()
		}
	}
	for ctx.Err() == nil {
		select {
		case <-e.news:
			put(ctx)
			_ = task.Sleep(ctx, time.Second)
		case <-ctx.Done():
		}
	}
	select {
	case <-e.news: // The last word, or a sink that stops just after recovering would stay failing.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		put(ctx)
	default:
	}
	return nil
}
