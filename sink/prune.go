package sink

import (
	"context"
	"time"

	"github.com/nodetrail/nodetrail/internal/trail"
	"github.com/nodetrail/nodetrail/schemas"
)

const pruneEvery = time.Hour

// prune bounds the state stream, which has no age limit because a pool's last
// record must outlive any. Of each pool's records and windows, and of each
// cluster's rules, it deletes those that were superseded before the oldest
// retained decision. A pool that was removed before then goes altogether.
// All pools must have been walked.
func prune(ctx context.Context, t *trail.Trail) error {
	decisions, err := t.Stream(ctx, schemas.StreamDecisions)
	if err != nil || decisions.Config.MaxAge == 0 {
		return err
	}
	return pruneBefore(ctx, t, time.Now().Add(-decisions.Config.MaxAge))
}

func pruneBefore(ctx context.Context, t *trail.Trail, horizon time.Time) error {
	type expired struct {
		count int
		last  trail.Message
	}
	chains := map[string]expired{}
	query := trail.Query{Stream: schemas.StreamState, Subjects: []string{schemas.TypePool.Under(), schemas.TypeWindow.Under(), schemas.TypeRules.Under()}}
	for m, err := range t.Read(ctx, query) {
		if err != nil {
			return err
		}
		if m.StoredAt.After(horizon) {
			break
		}
		filter, removed := "", false
		if rules, err := trail.Decode[schemas.Rules](m); err == nil {
			filter = schemas.TypeRules.Under(rules.Data.Cluster)
		} else if pool, err := trail.Decode[schemas.Pool](m); err == nil {
			filter, removed = m.Subject, pool.Data.Removed
		} else if window, err := trail.Decode[schemas.Window](m); err == nil {
			filter, removed = m.Subject, window.Data.Removed
		} else {
			continue
		}
		chain := expired{count: chains[filter].count + 1, last: m}
		if removed {
			chain.count, chain.last.Seq = chain.count+1, m.Seq+1
		}
		chains[filter] = chain
	}
	for filter, chain := range chains {
		if chain.count > 1 {
			if err := t.Purge(ctx, schemas.StreamState, filter, chain.last.Seq); err != nil {
				return err
			}
		}
	}
	return nil
}
