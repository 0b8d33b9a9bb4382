package sink

import (
	"math"
	"time"

	"github.com/nodetrail/nodetrail/internal/trail"
	"github.com/nodetrail/nodetrail/schemas"
	"github.com/nodetrail/nodetrail/sink/budget"
)

type windowRecord = schemas.Record[schemas.Window]

// changeOf returns the window record that announces a pool record. The budgets
// take effect when that was stored, but never before the last window record.
func changeOf(pool *trail.Stored[schemas.Pool], last *windowRecord) *windowRecord {
	p := pool.Data
	w := schemas.Window{
		Cluster: p.Cluster, Pool: p.Pool, Source: p.Source, Budgets: p.Budgets, Removed: p.Removed,
		Transition: schemas.Changed, At: pool.StoredAt.UTC(),
	}
	if last != nil && last.Data.At.After(w.At) {
		w.At = last.Data.At
	}
	compiled := budget.Compile(p.Budgets)
	if problem := compiled.Invalid(); problem != nil {
		w.Transition, w.Budget, w.Reason, w.Message = schemas.Invalid, &problem.Budget, problem.Reason, problem.Message
	}
	return describe(w, compiled, pool.AsOrigin())
}

// edgeAfter returns the window record that follows last if the budgets stay as they are, or nil.
// Edges of one instant come in the order of their budgets, and each has the limits after them all.
func edgeAfter(last *windowRecord) *windowRecord {
	w, after := last.Data, math.MaxInt
	if w.Budget != nil && (w.Transition == schemas.Started || w.Transition == schemas.Ended) {
		after = *w.Budget
	}
	compiled := budget.Compile(w.Budgets)
	edge, found := compiled.NextEdge(w.At, after)
	if !found {
		return nil
	}
	w.Transition, w.At, w.Budget = edge.Transition, edge.At, &edge.Budget
	return describe(w, compiled, last.Origin)
}

func describe(w schemas.Window, compiled *budget.Pool, origin schemas.Origin) *windowRecord {
	status := compiled.At(w.At)
	w.Active, w.Limits, w.Blocked, w.BlockedUntil, w.Next = status.Active, status.Limits, status.Blocked, status.BlockedUntil, status.Next
	return schemas.NewWindow(w, origin)
}

// nextWindow returns the record that follows last, given the first pool record
// after last's own, if there is one. It is not due before its At, unless it
// comes before that pool record or announces it.
func nextWindow(last *windowRecord, pool *trail.Stored[schemas.Pool], now time.Time) (next *windowRecord, due bool) {
	if last != nil {
		next = edgeAfter(last)
	}
	if pool != nil && (next == nil || !next.Data.At.Before(pool.StoredAt)) {
		return changeOf(pool, last), true
	}
	return next, next != nil && (pool != nil || !next.Data.At.After(now))
}
