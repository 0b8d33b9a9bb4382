package subscribe_test

import (
	"context"
	"errors"
	"log/slog"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/nodetrail/nodetrail/internal/natstest"
	"github.com/nodetrail/nodetrail/schemas"
	"github.com/nodetrail/nodetrail/sink/subscribe"
)

var (
	oldest = time.Unix(0, 0)
	quiet  = slog.New(slog.DiscardHandler)
)

// into returns a subscription to everything since the oldest record.
func into(in *natstest.Inbox) subscribe.Subscription {
	return subscribe.Subscription{
		Name: "example", Since: oldest, Log: quiet,
		OnDecision: func(_ context.Context, d *subscribe.Decision) error { in.Add(schemas.Entry{Decision: d}); return nil },
		OnWindow:   func(_ context.Context, w *subscribe.Window) error { in.Add(schemas.Entry{Window: w}); return nil },
	}
}

type runner interface {
	Run(context.Context, *nats.Conn) error
}

func start(t *testing.T, r runner, conn *nats.Conn) (stop func()) {
	return natstest.Go(t, func(ctx context.Context) error { return r.Run(ctx, conn) })
}

func TestASubscriptionGoesOnFromWhereItStopped(t *testing.T) {
	t.Parallel()
	natstest.OnBoth(t, func(t *testing.T, servers natstest.Cluster) {
		tr, conn := servers.Trail(t), servers.Connect(t).Conn()
		var in natstest.Inbox
		natstest.Churn(t, tr, 10, 5)
		natstest.Announce(t, tr, "a", schemas.Started, "0")
		stop := start(t, into(&in), conn)
		in.Await(t, 51)
		stop()

		natstest.Churn(t, tr, 10, 5)
		start(t, into(&in), conn)
		if in.Await(t, 101); in.Repeats() > 0 {
			t.Errorf("%d records came twice after an orderly stop", in.Repeats())
		}
	})
}

func TestANewSubscriptionStartsNowAndGetsWhatItsFilterSelects(t *testing.T) {
	t.Parallel()
	servers := natstest.StartCluster(t, 1)
	tr, conn := servers.Trail(t), servers.Connect(t).Conn()
	team := func(d *schemas.Decision) { d.Labels["team"] = "web" }
	natstest.Decide(t, tr, "history", schemas.Added, team)

	var in natstest.Inbox
	s := into(&in)
	s.Since, s.Filter.Labels = time.Time{}, func(labels map[string]string) bool { return labels["team"] == "web" }
	if err := s.Create(t.Context(), conn); err != nil {
		t.Fatal(err)
	}
	natstest.Decide(t, tr, "other-team", schemas.Added)
	natstest.Decide(t, tr, "history", schemas.Snapshot, team)
	if _, err := servers.Connect(t).Publish(t.Context(), "nodetrail.decision.prod.junk.added", []byte("{")); err != nil {
		t.Fatal(err)
	}
	wanted := natstest.Decide(t, tr, "wanted", schemas.Added, team)
	start(t, s, conn)
	if got := in.Await(t, 1)[0]; got.ID() != wanted.ID {
		t.Errorf("got %s, want only node wanted", got.About())
	}
	natstest.Announce(t, tr, "a", schemas.Started, "0")
	in.Await(t, 2)
}

func TestARecordComesAgainUntilItsHandlerReturnsNil(t *testing.T) {
	t.Parallel()
	servers := natstest.StartCluster(t, 1)
	tr, conn := servers.Trail(t), servers.Connect(t).Conn()
	natstest.Churn(t, tr, 1, 3)

	var (
		in       natstest.Inbox
		failures atomic.Int32
	)
	s := into(&in)
	accept := s.OnDecision
	s.OnDecision = func(ctx context.Context, d *subscribe.Decision) error {
		if d.Data.Revision == 2 {
			failures.Add(1)
			return errors.New("not now")
		}
		return accept(ctx, d)
	}
	stop := start(t, s, conn)
	natstest.Eventually(t, func() error {
		if failures.Load() < 3 {
			return errors.New("not retried")
		}
		return nil
	})
	stop()
	in.Await(t, 1)

	start(t, into(&in), conn)
	if in.Await(t, 3); in.Repeats() > 0 {
		t.Error("the record before the failure came again")
	}
}

func TestASubscriptionOutlivesTheServer(t *testing.T) {
	t.Parallel()
	servers := natstest.StartCluster(t, 1)
	tr := servers.Trail(t)
	var in natstest.Inbox
	start(t, into(&in), servers.Connect(t).Conn())
	natstest.Churn(t, tr, 5, 2)
	in.Await(t, 10)
	servers[0].Restart()
	natstest.Churn(t, tr, 5, 2)
	in.Await(t, 20)
}

func TestRunEndsWhenTheConnectionIsClosed(t *testing.T) {
	t.Parallel()
	servers := natstest.StartCluster(t, 1)
	natstest.Churn(t, servers.Trail(t), 1, 1)
	conn := servers.Connect(t).Conn()
	s := subscribe.Subscription{Name: "a", Since: oldest, Log: quiet, OnDecision: func(context.Context, *subscribe.Decision) error {
		conn.Close()
		return nil
	}}
	if err := s.Run(t.Context(), conn); !errors.Is(err, nats.ErrConnectionClosed) {
		t.Errorf("got %v", err)
	}
}

func TestMistakesAreRefusedBeforeAnythingIsCreated(t *testing.T) {
	var in natstest.Inbox
	with := func(edit func(*subscribe.Subscription)) runner {
		s := into(&in)
		edit(&s)
		return s
	}
	for want, r := range map[string]runner{
		`the name "a.b" must be`:  with(func(s *subscribe.Subscription) { s.Name = "a.b" }),
		`the name "" must be`:     with(func(s *subscribe.Subscription) { s.Name = "" }),
		`unknown state "leaving"`: with(func(s *subscribe.Subscription) { s.Filter.States = []schemas.State{"leaving"} }),
		"would get nothing":       with(func(s *subscribe.Subscription) { s.OnWindow, s.Filter.Types = nil, []schemas.Type{schemas.TypeWindow} }),
		"a filter on changes":     subscribe.View{Filter: schemas.Filter{Changes: []schemas.Change{schemas.Added}}},
	} {
		if err := r.Run(t.Context(), nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestTheClientLinksNeitherKubernetesNorAServer(t *testing.T) {
	t.Parallel()
	out, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "./example").Output()
	if err != nil || !strings.Contains(string(out), "nats.go/jetstream") {
		t.Fatal(err, string(out))
	}
	for _, heavy := range []string{"k8s.io", "nats-server", "prometheus", "uber.org"} {
		if strings.Contains(string(out), heavy) {
			t.Errorf("the example links %s", heavy)
		}
	}
}
