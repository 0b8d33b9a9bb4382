package ingest

import (
	"context"

	"github.com/nodetrail/nodetrail/internal/trail"
	"github.com/nodetrail/nodetrail/schemas"
)

// findOrphans queues the removal of each node that only its decisions remember.
// There are such nodes when the node stream was deleted or restored.
func (r *recorder) findOrphans(ctx context.Context) error {
	cluster := r.opts.Cluster
	if r.opts.Source.claim().Source != schemas.SourceCluster {
		return nil
	}
	decided, err := r.trail.Subjects(ctx, schemas.StreamDecisions, schemas.TypeDecision.Under(cluster))
	if err != nil || len(decided) == 0 {
		return err
	}
	recorded, err := r.trail.Subjects(ctx, schemas.StreamNodes, schemas.TypeNode.Under(cluster))
	if err != nil {
		return err
	}
	orphans := map[string]bool{}
	for subject := range decided {
		if token := schemas.Names(subject)[1]; recorded[schemas.TypeNode.Subject(cluster, token)] == 0 {
			orphans[token] = true
		}
	}
	for token := range orphans {
		head, err := trail.ChainOf[schemas.Decision](r.trail, cluster, token).Head(ctx)
		if err != nil {
			return err
		}
		if head.Last == nil || head.Last.Data.Change.Gone() {
			continue
		}
		d := head.Last.Data
		live, _, err := r.opts.Source.resolve(ctx, sighting{name: d.Node}, true)
		if err != nil {
			return err
		}
		if live.node == nil {
			r.view.queue.Push(d.Node, sighting{name: d.Node, deleted: true, at: now(), node: &schemas.Node{
				Name: d.Node, UID: d.UID, CreatedAt: d.CreatedAt, Labels: d.Labels, ProviderID: d.ProviderID,
				Addresses: d.Addresses, Info: schemas.NodeInfo{KubeletVersion: d.KubeletVersion},
			}})
		}
	}
	return nil
}
