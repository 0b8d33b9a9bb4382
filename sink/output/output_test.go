package output_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nodetrail/nodetrail/internal/natstest"
	"github.com/nodetrail/nodetrail/internal/trail"
	"github.com/nodetrail/nodetrail/schemas"
	"github.com/nodetrail/nodetrail/sink/output"
)

func newTrail(t *testing.T) *trail.Trail {
	t.Parallel()
	return natstest.StartCluster(t, 1).Trail(t)
}

func start(t *testing.T, tr *trail.Trail, o *output.Output) (stop func()) {
	return natstest.Go(t, func(ctx context.Context) error { return o.Run(ctx, tr) })
}

func await(t *testing.T, tr *trail.Trail, o *output.Output) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 45*time.Second)
	defer cancel()
	if err := o.Await(ctx, tr); err != nil {
		t.Fatalf("output %s is still behind: %v", o.Name(), err)
	}
}

// awaitStatus waits until the only output passes a check.
func awaitStatus(t *testing.T, tr *trail.Trail, check func(output.Status) bool) (s output.Status) {
	t.Helper()
	natstest.Eventually(t, func() error {
		all, err := output.List(t.Context(), tr)
		if len(all) != 1 || !check(all[0]) {
			return errors.Join(err, fmt.Errorf("the outputs are %+v", all))
		}
		s = all[0]
		return nil
	})
	return s
}

func TestStdoutPrintsEachStoredEnvelopeOnceAcrossRuns(t *testing.T) {
	tr := newTrail(t)
	run := func() string {
		var printed bytes.Buffer
		o := output.New("stdout", &output.Stdout{W: &printed, JSON: true}, output.Options{})
		stop := start(t, tr, o)
		await(t, tr, o)
		stop()
		return printed.String()
	}
	for _, node := range []string{"a", "b"} {
		want, _ := trail.Encode(natstest.Decide(t, tr, node, schemas.Added))
		natstest.Decide(t, tr, node, schemas.Snapshot)
		if got := run(); got != string(want)+"\n" {
			t.Errorf("printed %s, want %s", got, want)
		}
	}
}

type brokenPipe struct{}

func (brokenPipe) Write([]byte) (int, error) { return 0, syscall.EPIPE }

func TestWhatCannotBePrintedIsKept(t *testing.T) {
	tr := newTrail(t)
	natstest.Decide(t, tr, "a", schemas.Added)
	if err := output.New("stdout", &output.Stdout{W: brokenPipe{}}, output.Options{}).Run(t.Context(), tr); !errors.Is(err, syscall.EPIPE) {
		t.Fatalf("got %v", err)
	}
	awaitStatus(t, tr, func(s output.Status) bool { return s.Lag == 1 && !s.Running })
}

type collector struct{ natstest.Inbox }

func (c *collector) Deliver(_ context.Context, items []output.Item) error {
	for _, item := range items {
		c.Add(item.Entry)
	}
	return nil
}

func TestTailMergesThePastAndMissesNothingAcrossARestart(t *testing.T) {
	t.Parallel()
	servers := natstest.StartCluster(t, 1)
	tr := servers.Trail(t)
	natstest.Decide(t, tr, "too-old", schemas.Added)
	since := time.Now()
	natstest.Decide(t, tr, "a", schemas.Added)
	natstest.Announce(t, tr, "p", schemas.Started, "0")
	natstest.Decide(t, tr, "a", schemas.Snapshot)
	natstest.Decide(t, tr, "b", schemas.Added)

	var got collector
	natstest.Go(t, func(ctx context.Context) error { return output.Tail(ctx, tr, &got, schemas.Filter{}, since) })
	got.Await(t, 3)
	servers[0].Restart()
	natstest.Decide(t, tr, "c", schemas.Added)
	var order []string
	for _, e := range got.Await(t, 4) {
		order = append(order, e.About())
	}
	if want := "node prod/a, pool prod/p, node prod/b, node prod/c"; strings.Join(order, ", ") != want || got.Repeats() > 0 {
		t.Errorf("got %v with %d repeats, want %s", order, got.Repeats(), want)
	}
}
