package processor

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"
	"go.uber.org/goleak"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"
	"golang.org/x/sync/errgroup"

	"github.com/nodetrail/nodetrail/internal/natstest"
	"github.com/nodetrail/nodetrail/internal/trail"
	"github.com/nodetrail/nodetrail/schemas"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const hybrid = "eks-hybrid:///us-east-1/c/mi-0123"

// record appends n records of a node, as ingest would.
func record(ctx context.Context, tr *trail.Trail, node schemas.Node, rules string, n int) error {
	chain := trail.ChainOf[schemas.Observation](tr, "c", node.Name)
	head, err := chain.Head(ctx)
	for ; n > 0 && err == nil; n-- {
		r := schemas.NewRecord(schemas.Observation{Cluster: "c", Node: node.Name, Revision: 1, Change: schemas.Added, RulesVersion: rules, Object: &node}, time.Now())
		if head.Last != nil {
			r.PreviousID, r.Data.Revision, r.Data.Change = head.Last.ID, head.Last.Data.Revision+1, schemas.Updated
		}
		head, err = chain.Append(ctx, head, r)
	}
	return err
}

func recordMany(t *testing.T, tr *trail.Trail, nodes, each int, template schemas.Node) {
	var group errgroup.Group
	group.SetLimit(64)
	for i := range nodes {
		node := template
		node.Name += fmt.Sprint(i)
		group.Go(func() error { return record(t.Context(), tr, node, schemas.BuiltinRules, each) })
	}
	check(t, group.Wait())
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type running struct {
	*Worker
	logs *observer.ObservedLogs
	stop func()
}

func start(t *testing.T, servers natstest.Cluster, n int) (workers []running) {
	for range n {
		core, logs := observer.New(zap.InfoLevel)
		w, tr := New(Options{Log: zap.New(core)}), servers.Trail(t)
		workers = append(workers, running{w, logs, natstest.Go(t, func(stop context.Context) error { return w.Run(stop, tr) })})
	}
	return workers
}

func finish(t *testing.T, tr *trail.Trail, workers []running) {
	check(t, tr.Await(t.Context(), schemas.StreamNodes, trail.Workers))
	for _, w := range workers {
		w.stop()
	}
}

func expectOnceAndInOrder(t *testing.T, tr *trail.Trail, want int) {
	t.Helper()
	decisions, last := natstest.Await[schemas.Decision](t, tr, want), map[string]uint64{}
	for _, d := range decisions {
		if last[d.Data.Node]++; d.Data.Revision != last[d.Data.Node] {
			t.Fatalf("%s has revision %d in place %d", d.Data.Node, d.Data.Revision, last[d.Data.Node])
		}
	}
	if len(decisions) != want {
		t.Errorf("%d decisions, want %d", len(decisions), want)
	}
}

func TestWorkersThatShareNodesDecideOnceAndInOrder(t *testing.T) {
	natstest.OnBoth(t, func(t *testing.T, servers natstest.Cluster) {
		tr, workers := servers.Trail(t), start(t, servers, 4)
		recordMany(t, tr, 10, 40, schemas.Node{Name: "n."})
		finish(t, tr, workers)
		expectOnceAndInOrder(t, tr, 400)
	})
}

func TestFourWorkersLogANodeOnceAcrossARestart(t *testing.T) {
	t.Parallel()
	servers := natstest.StartCluster(t, 1)
	tr := servers.Trail(t)
	var logged []string
	for range 2 {
		workers := start(t, servers, 4)
		recordMany(t, tr, 5, 5, schemas.Node{Name: "hybrid", ProviderID: hybrid})
		recordMany(t, tr, 5, 5, schemas.Node{Name: "opted-out", Annotations: map[string]string{schemas.OptOutAnnotation: "false"}})
		recordMany(t, tr, 5, 5, schemas.Node{Name: "silenced", ProviderID: hybrid, Annotations: map[string]string{schemas.OptOutAnnotation: "false"}})
		finish(t, tr, workers)
		for _, w := range workers {
			for _, line := range w.logs.All() {
				logged = append(logged, fmt.Sprint(line.ContextMap()["node"]))
			}
		}
		// The next workers are handed every record again.
		check(t, servers.Connect(t).DeleteConsumer(t.Context(), schemas.StreamNodes, trail.Workers))
	}
	if slices.Sort(logged); strings.Join(logged, " ") != "hybrid0 hybrid1 hybrid2 hybrid3 hybrid4" {
		t.Errorf("lines about %v", logged)
	}
	expectOnceAndInOrder(t, tr, 150)
}

func TestABurstIsSummedUp(t *testing.T) {
	t.Parallel()
	servers := natstest.StartCluster(t, 1)
	tr, workers := servers.Trail(t), start(t, servers, 1)
	recordMany(t, tr, 3000, 2, schemas.Node{Name: "hybrid", ProviderID: hybrid})
	finish(t, tr, workers)
	expectOnceAndInOrder(t, tr, 6000)

	w, summed := workers[0], int64(0)
	for _, line := range w.logs.FilterMessage("ignoring more nodes").All() {
		summed += line.ContextMap()["HybridNode"].(int64)
	}
	if suppressed := testutil.ToFloat64(w.metrics.suppressed); w.logs.Len() > 30 || summed != 3000-burstLines || suppressed != float64(summed) {
		t.Errorf("%d lines, whose summaries count %d nodes; the metric counts %v", w.logs.Len(), summed, suppressed)
	}
}

func TestARecordIsDecidedByTheRulesThatItNames(t *testing.T) {
	t.Parallel()
	servers := natstest.StartCluster(t, 1)
	tr := servers.Trail(t)
	start(t, servers, 1)
	rules := schemas.Rules{Cluster: "c", Rules: []schemas.Rule{{Provider: "aws", Verdict: schemas.Managed, Manager: "mine"}}}
	node := schemas.Node{Name: "a", ProviderID: "aws:///us-east-1a/i-0123456789abcdef0"}

	// The rules are not stored yet, which holds up only the node that needs them.
	check(t, record(t.Context(), tr, node, rules.Version(), 1))
	check(t, record(t.Context(), tr, node, schemas.BuiltinRules, 1))
	check(t, record(t.Context(), tr, schemas.Node{Name: "b"}, schemas.BuiltinRules, 1))
	natstest.Await[schemas.Decision](t, tr, 1)
	_, err := trail.ChainOf[schemas.Rules](tr, "c", rules.Version()).Append(t.Context(), trail.Head[schemas.Rules]{}, schemas.NewRecord(rules, time.Now()))
	check(t, err)

	var got []string
	for _, d := range natstest.Await[schemas.Decision](t, tr, 3) {
		got = append(got, fmt.Sprint(d.Data.Node, " ", d.Data.Reason))
	}
	if want := []string{"b NoProviderID", "a Rule", "a KnownProvider"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestALaterVersionsRecordGetsADecisionThatSaysSo(t *testing.T) {
	t.Parallel()
	servers := natstest.StartCluster(t, 1)
	tr, js := servers.Trail(t), servers.Connect(t)
	for _, data := range []string{"garbage", `{"id":"x","type":"nodetrail.node.v2","data":"?"}`} {
		_, err := js.Publish(t.Context(), "nodetrail.node.c.a_b", []byte(data))
		check(t, err)
	}
	finish(t, tr, start(t, servers, 1))
	if all := natstest.Records[schemas.Decision](t, tr); len(all) != 1 || all[0].Data.Node != "a.b" || all[0].Data.Reason != schemas.ReasonUnreadableRecord {
		t.Errorf("got %+v", all)
	}
}

func TestDeletedDecisionsAreMadeAgain(t *testing.T) {
	t.Parallel()
	servers := natstest.StartCluster(t, 1)
	tr := servers.Trail(t)
	start(t, servers, 2)
	recordMany(t, tr, 10, 3, schemas.Node{Name: "n"})
	expectOnceAndInOrder(t, tr, 30)
	check(t, tr.Await(t.Context(), schemas.StreamNodes, trail.Workers))
	check(t, servers.Connect(t).DeleteStream(t.Context(), schemas.StreamDecisions))
	expectOnceAndInOrder(t, tr, 30)
}

func TestDecisionsLostAboveTheFloorAreMadeAgain(t *testing.T) {
	t.Parallel()
	servers := natstest.StartCluster(t, 1)
	tr := servers.Trail(t)
	recordMany(t, tr, 3, 1, schemas.Node{Name: "n"})

	// As after a restore: the first record is with a worker that died, and the others are acknowledged.
	queue, err := tr.OpenQueue(t.Context())
	check(t, err)
	stop, cancel := context.WithCancel(t.Context())
	check(t, queue.Run(t.Context(), stop, func(_ context.Context, d trail.Delivery) error {
		if d.Seq == 3 {
			cancel()
		}
		if d.Seq > 1 {
			d.Ack()
		}
		return nil
	}))
	cancel()
	start(t, servers, 1)
	expectOnceAndInOrder(t, tr, 3)
}
