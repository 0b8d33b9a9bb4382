package ingest

import (
	"context"
	"errors"

	"github.com/nodetrail/nodetrail/internal/trail"
	"github.com/nodetrail/nodetrail/schemas"
)

// amend appends an amendment to a removal, if there is still news for it.
func (r *recorder) amend(ctx context.Context, s sighting) error {
	wrote := false
	head, err := trail.ChainOf[schemas.Observation](r.trail, r.opts.Cluster, s.name).Update(ctx, func(head nodeHead) (*nodeRecord, error) {
		last, removal := head.Record(), r.view.removal(s.name, *s.amend)
		if wrote = false; removal == nil || last == nil {
			return nil, nil
		}
		if last.Data.Change.Gone() && last.Data.Object.UID == *s.amend {
			removal = last // Another ingest may have amended it.
		}
		evidence, changes := amends(removal, r.view.lastClues(removal.Data.Object))
		if wrote = evidence != nil; !wrote {
			return nil, nil
		}
		return r.stepper().follow(last, s.at, schemas.Observation{
			Node: s.name, Change: schemas.Amended, Changes: changes, Inferred: removal.Data.Inferred, Object: removal.Data.Object,
			Evidence: evidence, RemovedAt: removedAt(removal), NameReused: living(last) != nil || last.Data.NameReused,
		}), nil
	})
	if errors.Is(err, trail.ErrTooLarge) {
		return nil // The removal itself only just fitted.
	} else if err != nil {
		return err
	}
	if wrote {
		r.metrics.records.WithLabelValues(string(schemas.Amended)).Inc()
	}
	if head, err = r.takeUp(ctx, head); err == nil {
		r.heads.put(s.name, head, nil)
	}
	return err
}

// takeUp does what a stored head leaves to do, whoever wrote it, and returns the head after that.
//
// A removal becomes open to amendments. An amendment that hides a newer node of
// its name is followed by a snapshot of that one, so that a chain's head says
// whether the name is in use even if ingest died between the two.
func (r *recorder) takeUp(ctx context.Context, head nodeHead) (nodeHead, error) {
	last := head.Record()
	if r.view.depart(last); last == nil || !last.Data.NameReused {
		return head, nil
	}
	var successor *nodeRecord
	for m, err := range r.trail.Read(ctx, trail.Query{Stream: schemas.StreamNodes, Subjects: []string{last.Data.Subject()}, UpTo: head.Seq}) {
		if err != nil {
			return head, err
		}
		if stored, err := trail.Decode[schemas.Observation](m); err == nil && stored.Data.Change != schemas.Amended {
			successor = stored.Record
		}
	}
	if living(successor) == nil {
		return head, nil
	}
	chain := trail.ChainOf[schemas.Observation](r.trail, r.opts.Cluster, last.Data.Node)
	head, err := chain.Append(ctx, head, r.stepper().follow(last, last.Time, schemas.Observation{
		Node: last.Data.Node, Change: schemas.Snapshot, Object: successor.Data.Object, Evidence: successor.Data.Evidence,
	}))
	if errors.Is(err, trail.ErrMoved) {
		return chain.Head(ctx)
	}
	return head, err
}
