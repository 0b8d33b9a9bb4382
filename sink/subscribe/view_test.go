package subscribe_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/nodetrail/nodetrail/internal/natstest"
	"github.com/nodetrail/nodetrail/internal/trail"
	"github.com/nodetrail/nodetrail/schemas"
	"github.com/nodetrail/nodetrail/sink/subscribe"
)

// narrate runs a view, and returns a function that checks its next calls.
func narrate(t *testing.T, conn *nats.Conn, filter schemas.Filter) (expect func(...string)) {
	calls := make(chan string, 100)
	describe := func(p subscribe.Pool) string {
		return fmt.Sprintf("%s %d/%d of %d %v", p.Window.Data.Pool, p.Remaining[schemas.Drifted], p.Allowed[schemas.Drifted], p.Total, p.Disrupting)
	}
	start(t, subscribe.View{
		Filter: filter, Log: quiet,
		OnSync: func(_ context.Context, nodes []*subscribe.Decision, pools []subscribe.Pool) error {
			text := "sync"
			for _, d := range nodes {
				text += " " + d.Data.Node
			}
			for _, p := range pools {
				text += ", " + describe(p)
			}
			calls <- text
			return nil
		},
		OnNode: func(_ context.Context, d *subscribe.Decision, inView bool) error {
			calls <- fmt.Sprint(d.Data.Node, " ", d.Data.Change, " ", inView)
			return nil
		},
		OnPool: func(_ context.Context, p subscribe.Pool) error { calls <- describe(p); return nil },
	}, conn)
	return func(want ...string) {
		t.Helper()
		for _, want := range want {
			select {
			case got := <-calls:
				if got != want {
					t.Fatalf("got %q, want %q", got, want)
				}
			case <-time.After(45 * time.Second):
				t.Fatalf("got nothing, want %q", want)
			}
		}
	}
}

func disrupting(d *schemas.Decision) { d.State = schemas.Disrupting }

func TestAViewShowsTheFleetAndThenEachChange(t *testing.T) {
	t.Parallel()
	servers := natstest.StartCluster(t, 1)
	tr := servers.Trail(t)
	for _, node := range []string{"c", "b", "a", "gone"} {
		natstest.Decide(t, tr, node, schemas.Added)
	}
	natstest.Decide(t, tr, "gone", schemas.Removed)
	natstest.Announce(t, tr, "spot-a", schemas.Changed, "50%")

	js := servers.Connect(t)
	expect := narrate(t, js.Conn(), schemas.Filter{States: []schemas.State{schemas.Active}})
	expect("sync a b c, spot-a 2/2 of 3 []")

	natstest.Decide(t, tr, "a", schemas.Snapshot)
	natstest.Decide(t, tr, "b", schemas.Updated, disrupting)
	expect("b updated false", "spot-a 1/2 of 3 [b]")
	natstest.Decide(t, tr, "b", schemas.Removed, disrupting)
	expect("spot-a 1/1 of 2 []")

	servers[0].Restart()
	natstest.Announce(t, tr, "spot-a", schemas.Started, "0")
	expect("spot-a 0/0 of 2 []")
	natstest.Decide(t, tr, "a", schemas.Updated)
	expect("a updated true")

	if err := js.DeleteStream(t.Context(), schemas.StreamDecisions); err != nil {
		t.Fatal(err)
	}
	tr = servers.Trail(t)
	expect("sync, spot-a 0/0 of 0 []")
	natstest.Decide(t, tr, "new", schemas.Added)
	expect("new added true", "spot-a 0/0 of 1 []")
}

func TestAViewThatStartsDuringChangesMissesNone(t *testing.T) {
	t.Parallel()
	natstest.OnBoth(t, func(t *testing.T, servers natstest.Cluster) {
		missesNone(t, servers.Trail(t), servers.Connect(t).Conn())
	})
}

// missesNone checks that each node's revisions go on from the sync one by one, while they are being written.
func missesNone(t *testing.T, tr *trail.Trail, conn *nats.Conn) {
	const nodes, updates = 40, 30
	natstest.Churn(t, tr, nodes, 1)
	written := make(chan struct{})
	go func() {
		defer close(written)
		natstest.Churn(t, tr, nodes, updates-1)
	}()
	defer func() { <-written }()

	errAll := errors.New("all have come")
	revision, left := map[string]uint64{}, uint64(nodes*updates)
	note := func(d *subscribe.Decision) error {
		left -= d.Data.Revision - revision[d.Data.Node]
		if revision[d.Data.Node] = d.Data.Revision; left == 0 {
			return errAll
		}
		return nil
	}
	ctx, cancel := context.WithTimeout(t.Context(), 45*time.Second)
	defer cancel()
	err := subscribe.View{
		Log: quiet,
		OnSync: func(_ context.Context, current []*subscribe.Decision, _ []subscribe.Pool) (err error) {
			if len(current) != nodes {
				return fmt.Errorf("the sync has %d nodes, want %d", len(current), nodes)
			}
			for _, d := range current {
				err = note(d)
			}
			return err
		},
		OnNode: func(_ context.Context, d *subscribe.Decision, _ bool) error {
			if d.Data.Revision != revision[d.Data.Node]+1 {
				return fmt.Errorf("%s went from revision %d to %d", d.Data.Node, revision[d.Data.Node], d.Data.Revision)
			}
			return note(d)
		},
	}.Run(ctx, conn)
	if !errors.Is(err, errAll) {
		t.Errorf("with %d records to come: %v", left, err)
	}
}
