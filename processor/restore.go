package processor

import (
	"context"
	"errors"

	"github.com/nodetrail/nodetrail/internal/trail"
	"github.com/nodetrail/nodetrail/schemas"
)

// The queue forgets a record once it is acknowledged. If the decision stream is
// then deleted or restored, only these checks at the start of a session notice.

// lostDecisions reports whether records up to the queue's floor have no decisions any more.
func (d *decider) lostDecisions(ctx context.Context, queue *trail.Queue) (bool, error) {
	stream, err := d.trail.Stream(ctx, schemas.StreamDecisions)
	if err != nil || queue.Floor() == 0 {
		return false, err
	}
	if stream.Created.After(queue.Created()) {
		return true, nil
	}
	const mostForeign = 100
	for seq := queue.Floor(); seq+mostForeign > queue.Floor(); seq-- {
		m, found, err := d.trail.At(ctx, schemas.StreamNodes, seq)
		if !found {
			return false, err
		}
		if record, err := decode(m); err == nil {
			at, err := d.locate(ctx, trail.ChainOf[schemas.Decision](d.trail, record.Data.Cluster, record.Data.Node), record)
			return at.through < record.Seq, err
		}
	}
	return false, nil
}

// recheck decides the records above the queue's floor that had been handed out when it was
// opened. Some of them are acknowledged, and the server does not say which.
func (d *decider) recheck(ctx context.Context, queue *trail.Queue) error {
	if queue.HandedOut() <= queue.Floor() {
		return nil
	}
	last := map[string]trail.Message{}
	for m, err := range d.trail.Read(ctx, trail.Query{Stream: schemas.StreamNodes, After: queue.Floor(), UpTo: queue.HandedOut()}) {
		if err != nil {
			return err
		}
		if _, err := decode(m); err == nil {
			last[m.Subject] = m
		}
	}
	for subject, m := range last {
		record, _ := decode(m)
		if err := d.ensure(ctx, subject, record); err != nil && !errors.Is(err, errRulesMissing) {
			return err
		}
	}
	return nil
}
