package ingest

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/nodetrail/nodetrail/internal/trail"
	"github.com/nodetrail/nodetrail/schemas"
)

type nodeHead = trail.Head[schemas.Observation]

// heads caches the heads of a cluster's living nodes, for one session.
type heads struct {
	trail   *trail.Trail
	cluster string
	// read is the sequence up to which the stream has been read.
	read uint64
	// retention is the stream's age limit at the last refresh. Anyone may change it.
	retention atomic.Int64
	// viewed returns the view's state of a node, if it has one.
	viewed func(name string) *schemas.Node
	// found is given each head that refresh reads, and returns the one to keep.
	found func(context.Context, nodeHead) (nodeHead, error)

	mu     sync.Mutex
	byName map[string]nodeHead
	// tooLarge holds the states that the server refused, so that each is tried once.
	tooLarge map[string]*schemas.Node
}

func newHeads(t *trail.Trail, cluster string, viewed func(string) *schemas.Node, found func(context.Context, nodeHead) (nodeHead, error)) *heads {
	return &heads{trail: t, cluster: cluster, viewed: viewed, found: found, byName: map[string]nodeHead{}, tooLarge: map[string]*schemas.Node{}}
}

func (h *heads) get(name string) nodeHead {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.byName[name]
}

// put caches a head that nobody else holds. If the view's state of the node is
// the same as the head's, the two then share it.
func (h *heads) put(name string, head nodeHead, viewed *schemas.Node) {
	if stored := living(head.Record()); stored != nil {
		record := *head.Last.Record
		record.Data.Changes = nil
		if same(stored, viewed, nil) && !older(viewed, stored) {
			record.Data.Object = viewed
		}
		head.Last = &trail.Stored[schemas.Observation]{Record: &record, Seq: head.Last.Seq}
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if living(head.Record()) == nil {
		delete(h.byName, name)
	} else {
		h.byName[name] = head
	}
	if h.tooLarge[name] != viewed {
		delete(h.tooLarge, name)
	}
}

func (h *heads) names() []string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Collect(maps.Keys(h.byName))
}

// refuse notes a state that is too large, and reports whether it is the node's first.
func (h *heads) refuse(node *schemas.Node) (first bool) {
	if node == nil {
		return false
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	first = h.tooLarge[node.Name] == nil
	h.tooLarge[node.Name] = node
	return first
}

func (h *heads) refused(node *schemas.Node) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.tooLarge[node.Name] == node
}

// refresh takes in what has been stored, by anyone, and what has expired since the last call.
func (h *heads) refresh(ctx context.Context) error {
	stream, err := h.trail.Stream(ctx, schemas.StreamNodes)
	if err != nil {
		return err
	}
	h.retention.Store(int64(stream.Config.MaxAge))
	ours := map[uint64]bool{}
	h.mu.Lock()
	for name, head := range h.byName {
		if head.Seq > h.read {
			ours[head.Seq] = true
		}
		if head.Last.Seq < stream.State.FirstSeq {
			delete(h.byName, name)
		}
	}
	h.mu.Unlock()
	if uint64(len(ours)) == stream.State.LastSeq-h.read {
		h.read = stream.State.LastSeq
		return nil
	}

	query := trail.Query{Stream: schemas.StreamNodes, Subjects: []string{schemas.TypeNode.Subject(h.cluster) + ".*"}, After: h.read, Heads: h.read == 0}
	for m, err := range h.trail.Read(ctx, query) {
		if err != nil {
			return err
		}
		if ours[m.Seq] {
			continue
		}
		head := nodeHead{Seq: m.Seq}
		if head.Last, err = trail.Decode[schemas.Observation](m); err != nil {
			if head, err = trail.ChainOf[schemas.Observation](h.trail, schemas.Names(m.Subject)...).Head(ctx); err != nil {
				return err
			}
		}
		if head, err = h.found(ctx, head); err != nil {
			return err
		}
		// An append that is under way may be overwritten with an older head, which the next refresh mends.
		if head.Last != nil && h.get(head.Last.Data.Node).Seq < head.Seq {
			h.put(head.Last.Data.Node, head, h.viewed(head.Last.Data.Node))
		}
	}
	h.read = stream.State.LastSeq
	return nil
}
