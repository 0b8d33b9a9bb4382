package bench

import (
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nodetrail/nodetrail/internal/broker"
	"github.com/nodetrail/nodetrail/internal/e2e/rig"
	"github.com/nodetrail/nodetrail/internal/trail"
	"github.com/nodetrail/nodetrail/schemas"
)

// store is a server with some of a [past].
type store struct {
	*rig.NATSServer
	url string
}

// newStore returns a stopped server that has all but the node records and decisions.
func newStore(t *testing.T, since, until time.Time) store {
	nats := rig.StartNATS(t, 1)
	s, js := store{nats.Servers[0], nats.URL()}, rig.Connect(t, nats.URL())
	check(broker.NewStreams(js, broker.Limits{}).Ensure(t.Context()))
	publish := func(subject string, record []byte) { must(js.Publish(t.Context(), subject, record)) }
	cluster := schemas.Cluster{Cluster: pastCluster, Source: schemas.SourceCluster, UID: "bench", Synced: true}
	publish(cluster.Subject(), must(trail.Encode(schemas.NewRecord(cluster, since))))
	for i := range 12 {
		pool := schemas.Pool{Cluster: pastCluster, Pool: "general-" + strconv.Itoa(i), Source: schemas.SourceFile, Budgets: []schemas.Budget{{Nodes: "10%"}}}
		publish(pool.Subject(), must(trail.Encode(schemas.NewRecord(pool, since))))
	}
	check(trail.New(js, trail.Options{}).Put(t.Context(), trail.Span{Cluster: pastCluster, From: since, Until: until}))
	js.Conn().Close()
	s.Stop()
	return s
}

// index has the server read the blocks that were written for it, and leaves it stopped.
func (s store) index(t *testing.T, decisions uint64) {
	s.Start(t)
	if got := must(rig.Trail(t, s.url).Stream(t.Context(), schemas.StreamDecisions)).State.Msgs; got != decisions {
		t.Fatalf("the server found %d of %d decisions: has its file format changed?\n%s", got, decisions, s.Stderr())
	}
	s.Stop()
}

// TestHistory asks the same of 30 days, and of only their last three. With 5,000 nodes there are a million
// changes, and larger fleets have no more. Each command finds a server that has just started, with nothing cached.
func TestHistory(t *testing.T) {
	eachSize(t, func(t *testing.T, nodes int) {
		now := time.Now().UTC().Truncate(time.Second)
		began, cut, interval := now.Add(-30*day), now.Add(-3*day), 30*day/time.Duration(min(200*nodes, 1_000_000))
		p := newPast(nodes)
		month, days := newStore(t, began, now), newStore(t, began, now)
		p.also(month.Dir)
		p.sync(began)
		p.live(began, cut, interval)
		older := p.seq
		p.also(days.Dir)
		p.live(cut, now, interval)
		p.records.close()
		p.decisions.close()
		month.index(t, p.seq)
		days.index(t, p.seq-older)
		t.Logf("made %d decisions in %s", p.seq, time.Since(now).Round(time.Second))

		s := samples{}
		run := func(name string, cmd *exec.Cmd) string {
			began := time.Now()
			answer := rig.Start(t, cmd).Succeed()
			s.add(name, time.Since(began).Seconds())
			return answer
		}
		ask := func(name string, from store, args ...string) string {
			from.Start(t)
			defer from.Stop()
			return run(name, nodetrail(t, append(args, "--nats", from.url)...))
		}
		same := func(what, a, b string) {
			if a != b {
				t.Fatalf("%s: the answers differ (%d and %d bytes)", what, len(a), len(b))
			}
		}
		ago := func(d time.Duration) string { return now.Add(-d).Format(time.RFC3339) }
		fleetAt := func(d time.Duration) []string { return []string{"fleet", "--at", ago(d), "-o", "json"} }
		report := []string{"report", "--since", ago(day + time.Hour), "--until", ago(time.Hour), "-"}
		for range *rounds {
			fleet := ask("fleet --at", month, fleetAt(time.Hour)...)
			same("fleet", fleet, ask("fleet --at, 3 days stored", days, fleetAt(time.Hour)...))
			for _, answer := range []string{fleet, ask("fleet --at 15 days ago", month, fleetAt(15*day)...)} {
				if got := strings.Count(answer, `"verdict":`); got != nodes {
					t.Fatalf("fleet lists %d nodes of %d", got, nodes)
				}
			}
			same("fleet --data", fleet, run("fleet --at --data", nodetrail(t, append(fleetAt(time.Hour), "--data", month.Dir)...)))
			same("fleet --data", fleet, run("fleet --at --data, 3 days stored", nodetrail(t, append(fleetAt(time.Hour), "--data", days.Dir)...)))
			same("report", ask("report", month, report...), ask("report, 3 days stored", days, report...))
			ask("explain, a node of 30 days", month, "explain", p.steady())
			ask("explain, the last node to leave", month, "explain", p.left)
		}
		s.row(t, nodes, "fleet --at", "fleet --at, 3 days stored", "%.2f s", "≤ 1.5")
		s.row(t, nodes, "fleet --at 15 days ago", "fleet --at, 3 days stored", "%.2f s", "≤ 1.5")
		s.row(t, nodes, "fleet --at --data", "fleet --at --data, 3 days stored", "%.2f s", "≤ 1.5")
		s.row(t, nodes, "report", "report, 3 days stored", "%.2f s", "≤ 1.5")
		s.row(t, nodes, "explain, a node of 30 days", "fleet --at", "%.2f s", "≤ 1")
		s.row(t, nodes, "explain, the last node to leave", "fleet --at", "%.2f s", "≤ 1")
	})
}
