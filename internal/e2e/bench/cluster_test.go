package bench

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/nodetrail/nodetrail/internal/e2e/rig"
	"github.com/nodetrail/nodetrail/schemas"
)

const listFallback = "KUBE_FEATURE_WatchListClient=false"

func stored(js jetstream.JetStream, stream string) uint64 {
	if s, err := js.Stream(context.Background(), stream); err == nil {
		return s.CachedInfo().State.Msgs
	}
	return 0
}

func TestCluster(t *testing.T) {
	eachSize(t, func(t *testing.T, nodes int) {
		cluster, fleet, s := rig.StartKube(t), newFleet(nodes), samples{}
		var group errgroup.Group
		group.SetLimit(8)
		for i := range nodes {
			group.Go(func() error {
				_, err := cluster.Core.Nodes().Create(t.Context(), fleet.node(i), metav1.CreateOptions{})
				return err
			})
		}
		check(group.Wait())

		for round := range *rounds {
			for suffix, env := range map[string][]string{"": nil, ", LIST": {listFallback}} {
				plain := baseline(t, "informer", cluster.Kubeconfig)
				plain.Env = append(plain.Env, env...)
				began, p := time.Now(), rig.Start(t, plain)
				await(t, "the informer", func() bool { return p.Stdout() != "" })
				s.add("informer's sync"+suffix, time.Since(began).Seconds())
				s.add("informer's memory"+suffix, megabytes(p.PeakRSS()))
				p.Kill()
				t.Run(fmt.Sprint("turn", round, suffix), func(t *testing.T) { coldStart(t, cluster, nodes, env, s, suffix) })
			}
		}
		for _, suffix := range []string{"", ", LIST"} {
			s.row(t, nodes, "ingest's memory"+suffix, "informer's memory"+suffix, "%.0f MB", "≤ 0.5")
			s.row(t, nodes, "ingest's memory on restart"+suffix, "informer's memory"+suffix, "%.0f MB", "")
			s.row(t, nodes, "cold start"+suffix, "informer's sync"+suffix, "%.2f s", "≤ 3")
		}
		s.row(t, nodes, "worker's memory", "", "%.0f MB", "")

		steady(t, cluster, nodes, s)
		s.row(t, nodes, "run's cold start, on its defaults", "informer's sync", "%.2f s", "")
		s.row(t, nodes, "p50 from API write to subscriber", "p50 to an informer", "%.1f ms", "")
		s.row(t, nodes, "p99 from API write to subscriber", "p99 to an informer", "%.1f ms", "≤ 10 ms more")
		for _, role := range []string{"ingest", "worker", "sink"} {
			s.row(t, nodes, "idle "+role+", share of a core", "", "%.2f %%", "")
		}
	})
}

// coldStart times ingest and a worker on an empty server, and checks that a restart writes nothing.
func coldStart(t *testing.T, cluster *rig.Kube, nodes int, env []string, s samples, suffix string) {
	url := rig.StartNATS(t, 1).URL()
	js := rig.Connect(t, url)
	start := func() *rig.Process {
		cmd := nodetrail(t, "ingest", "--nats", url, "--kubeconfig", cluster.Kubeconfig)
		cmd.Env = append(cmd.Env, env...)
		return rig.Start(t, cmd)
	}
	inSync := func(p *rig.Process) float64 {
		await(t, "ingest", func() bool { return strings.Contains(p.Stderr(), "in sync") })
		defer p.Stop()
		return megabytes(p.PeakRSS())
	}
	began := time.Now()
	worker, ingest := rig.Nodetrail(t, "worker", "--nats", url), start()
	await(t, "the decisions", func() bool { return stored(js, schemas.StreamDecisions) >= uint64(nodes) })
	s.add("cold start"+suffix, time.Since(began).Seconds())
	s.add("worker's memory", megabytes(worker.PeakRSS()))
	s.add("ingest's memory"+suffix, inSync(ingest))
	s.add("ingest's memory on restart"+suffix, inSync(start()))
	if records := stored(js, schemas.StreamNodes); records != uint64(nodes) {
		t.Fatalf("%d records for %d nodes, after a restart", records, nodes)
	}
}

// steady relabels 200 nodes a second, and notes when an informer and a subscriber each hear of it.
func steady(t *testing.T, cluster *rig.Kube, nodes int, s samples) {
	began, run := time.Now(), rig.Nodetrail(t, "run", "--kubeconfig", cluster.Kubeconfig, "--listen", "127.0.0.1:0")
	await(t, "run", func() bool { return strings.Contains(run.Stdout(), "Watching") })
	s.add("run's cold start, on its defaults", time.Since(began).Seconds())
	run.Stop()

	url := rig.StartNATS(t, 1).URL()
	js, roles := rig.Connect(t, url), map[string]*rig.Process{
		"ingest": rig.Nodetrail(t, "ingest", "--nats", url, "--kubeconfig", cluster.Kubeconfig),
		"worker": rig.Nodetrail(t, "worker", "--nats", url),
		"sink":   rig.Nodetrail(t, "sink", "--nats", url, "--quiet", "--metrics-addr", "127.0.0.1:0"),
	}
	await(t, "the decisions", func() bool { return stored(js, schemas.StreamDecisions) >= uint64(nodes) })

	const perSecond, changes = 200, 3000
	var mu sync.Mutex
	delays := samples{}
	heard := func(who string, labels map[string]string) {
		if sent, err := strconv.ParseInt(labels["sent"], 10, 64); err == nil {
			delay := time.Since(time.Unix(0, sent))
			mu.Lock()
			defer mu.Unlock()
			delays.add(who, delay.Seconds()*1000)
		}
	}
	watchNodes(t.Context(), cluster.Client, cache.ResourceEventHandlerFuncs{UpdateFunc: func(_, node any) { heard("to an informer", node.(*corev1.Node).Labels) }})
	subscriber := must(js.OrderedConsumer(t.Context(), schemas.StreamDecisions, jetstream.OrderedConsumerConfig{DeliverPolicy: jetstream.DeliverNewPolicy}))
	defer must(subscriber.Consume(func(m jetstream.Msg) {
		var record schemas.Record[schemas.Decision]
		check(json.Unmarshal(m.Data(), &record))
		heard("from API write to subscriber", record.Data.Labels)
	})).Stop()

	const idle = 20 * time.Second
	before := map[string]time.Duration{}
	<-time.After(idle / 4)
	for role, p := range roles {
		before[role] = p.CPU()
	}
	<-time.After(idle)
	for role, p := range roles {
		s.add("idle "+role+", share of a core", 100*float64(p.CPU()-before[role])/float64(idle))
	}

	var writers errgroup.Group
	writers.SetLimit(8)
	pace := rate.NewLimiter(perSecond, 1)
	for i := range changes {
		check(pace.Wait(t.Context()))
		writers.Go(func() error {
			patch := fmt.Appendf(nil, `{"metadata": {"labels": {"sent": "%d"}}}`, time.Now().UnixNano())
			_, err := cluster.Core.Nodes().Patch(t.Context(), nodeName(i%nodes), "application/merge-patch+json", patch, metav1.PatchOptions{})
			return err
		})
	}
	check(writers.Wait())
	await(t, "the changes", func() bool {
		mu.Lock()
		defer mu.Unlock()
		return len(delays["to an informer"])+len(delays["from API write to subscriber"]) == 2*changes
	})
	for who, all := range delays {
		s.add("p50 "+who, quantile(all, 0.5))
		s.add("p99 "+who, quantile(all, 0.99))
	}
}
