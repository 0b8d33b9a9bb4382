package trail_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/nodetrail/nodetrail/internal/natstest"
	"github.com/nodetrail/nodetrail/internal/trail"
	"github.com/nodetrail/nodetrail/schemas"
)

func decision(node string, revision uint64) *schemas.Record[schemas.Decision] {
	// The subject's last token varies, which is what the wildcard is for.
	change := []schemas.Change{schemas.Added, schemas.Updated, schemas.Removed}[revision%3]
	return schemas.NewRecord(schemas.Decision{Cluster: "c", Node: node, Revision: revision, Change: change}, noon)
}

func TestRacingWritersKeepEachChainWhole(t *testing.T) {
	natstest.OnBoth(t, func(t *testing.T, servers natstest.Cluster) {
		const writers, nodes, appends = 3, 4, 15
		var group sync.WaitGroup
		for range writers {
			tr := servers.Trail(t)
			for n := range nodes {
				group.Go(func() {
					node := fmt.Sprint("n.", n)
					for range appends {
						_, err := trail.ChainOf[schemas.Decision](tr, "c", node).Update(t.Context(), func(head trail.Head[schemas.Decision]) (*schemas.Record[schemas.Decision], error) {
							if head.Last == nil {
								return decision(node, 1), nil
							}
							return decision(node, head.Last.Data.Revision+1), nil
						})
						if err != nil {
							t.Error(err)
						}
					}
				})
			}
		}
		group.Wait()
		last, stored := map[string]uint64{}, natstest.Records[schemas.Decision](t, servers.Trail(t))
		for _, d := range stored {
			if last[d.Data.Node]++; d.Data.Revision != last[d.Data.Node] {
				t.Fatalf("%s has revision %d in place %d", d.Data.Node, d.Data.Revision, last[d.Data.Node])
			}
		}
		if len(stored) != writers*nodes*appends {
			t.Errorf("%d records, want %d", len(stored), writers*nodes*appends)
		}
	})
}

func TestHeadLooksPastForeignMessages(t *testing.T) {
	servers := natstest.StartCluster(t, 1)
	chain := trail.ChainOf[schemas.Decision](servers.Trail(t), "c", "n")
	first, err := chain.Append(t.Context(), trail.Head[schemas.Decision]{}, decision("n", 1))
	if err != nil {
		t.Fatal(err)
	}
	if _, err := servers.Connect(t).Publish(t.Context(), "nodetrail.decision.c.n.junk", []byte("junk")); err != nil {
		t.Fatal(err)
	}
	if _, err := chain.Append(t.Context(), first, decision("n", 2)); !errors.Is(err, trail.ErrMoved) {
		t.Errorf("append on a stale head: %v", err)
	}
	head, err := chain.Head(t.Context())
	if err != nil || head.Seq != 2 || head.Last.ID != first.Last.ID {
		t.Fatalf("head %+v, %v", head, err)
	}
	huge := decision("n", 2)
	huge.Data.Pool = strings.Repeat("x", 1<<20)
	if _, err := chain.Append(t.Context(), head, huge); !errors.Is(err, trail.ErrTooLarge) {
		t.Errorf("append of more than the server takes: %v", err)
	}
	if _, err := chain.Append(t.Context(), head, decision("n", 2)); err != nil {
		t.Error(err)
	}
}

func TestSuperviseStartsAfreshWhenSequencesMayBeReused(t *testing.T) {
	servers := natstest.StartCluster(t, 1)
	tr, sessions := servers.Trail(t), make(chan struct{})
	natstest.Go(t, func(stop context.Context) error {
		return tr.Supervise(stop, func(ctx context.Context) error {
			select {
			case sessions <- struct{}{}:
			case <-stop.Done():
			}
			select {
			case <-ctx.Done():
				return ctx.Err()
			case <-stop.Done():
				return nil
			}
		})
	})
	<-sessions
	if err := servers.Connect(t).DeleteStream(t.Context(), schemas.StreamNodes); err != nil {
		t.Fatal(err)
	}
	<-sessions
	if _, err := tr.Stream(t.Context(), schemas.StreamNodes); err != nil {
		t.Errorf("the stream is not back: %v", err)
	}
	servers[0].Restart()
	<-sessions
}

func TestADeniedAppendSaysWhatToAllow(t *testing.T) {
	t.Parallel()
	js := natstest.Cluster{natstest.Start(t, func(o *server.Options) {
		o.Users, o.NoAuthUser = []*server.User{{Username: "u", Permissions: &server.Permissions{Publish: &server.SubjectPermission{Allow: []string{"$JS.>"}}}}}, "u"
	})}.Connect(t)
	if err := trail.New(js, trail.Options{}).Put(t.Context(), trail.Presence{}); err == nil || !strings.Contains(err.Error(), "let this user publish to") {
		t.Errorf("got %v", err)
	}
}
