package bench

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/nodetrail/nodetrail/internal/e2e/rig"
	"github.com/nodetrail/nodetrail/internal/trail"
	"github.com/nodetrail/nodetrail/schemas"
)

// backlog is a NATS server whose node records wait to be decided.
type backlog struct {
	*testing.T
	server  *rig.NATS
	js      jetstream.JetStream
	changes int
}

func changesFor(nodes int) int { return max(60_000, 2*nodes) }

func newBacklog(t *testing.T, servers int, input string, changes int) backlog {
	b := backlog{T: t, server: rig.StartNATS(t, servers), changes: changes}
	rig.Output(t, "ingest", "--from", input, "--nats", b.server.URL(), "--replicas", strconv.Itoa(servers))
	b.js = rig.Connect(t, b.server.URL())
	return b
}

func (b backlog) decisions() jetstream.Stream {
	return must(b.js.Stream(b.Context(), schemas.StreamDecisions))
}

// drain empties the decisions, and has the processes make them. It returns the
// rate from the first to the last, and the processes' CPU microseconds for each.
func (b backlog) drain(start ...func() *rig.Process) (rate, micros float64) {
	check(b.decisions().Purge(b.Context()))
	for _, name := range []string{trail.Workers, "baseline"} {
		_ = b.js.DeleteConsumer(b.Context(), schemas.StreamNodes, name) // Only one of them exists.
	}
	var processes []*rig.Process
	for _, start := range start {
		processes = append(processes, start())
	}
	await(b.T, "the decisions", func() bool { return b.decisions().CachedInfo().State.Msgs >= uint64(b.changes) })
	var used time.Duration
	for _, p := range processes {
		p.Stop()
		used += cpu(p.Wait())
	}
	state := b.decisions().CachedInfo().State
	if state.Msgs != uint64(b.changes) {
		b.Fatalf("%d decisions for %d records", state.Msgs, b.changes)
	}
	return float64(b.changes) / state.LastTime.Sub(state.FirstTime).Seconds(), float64(used.Microseconds()) / float64(b.changes)
}

func (b backlog) worker() *rig.Process { return rig.Nodetrail(b, "worker", "--nats", b.server.URL()) }

func (b backlog) lastDecision() []byte {
	return must(b.decisions().GetLastMsgForSubject(b.Context(), schemas.TypeDecision.Under())).Data
}

// diskPerChange leaves out each stream's newest block of up to 8 MB, which is compressed only when it is full.
func (b backlog) diskPerChange() (total float64) {
	for _, name := range []string{schemas.StreamNodes, schemas.StreamDecisions} {
		var all, newest float64
		for _, block := range must(filepath.Glob(filepath.Join(b.server.Servers[0].Dir, "jetstream", "*", "streams", name, "msgs", "*.blk"))) {
			content := must(os.ReadFile(block))
			if all += float64(len(content)); !bytes.HasPrefix(content, []byte("cmp")) {
				newest += float64(len(content))
			}
		}
		state := must(b.js.Stream(b.Context(), name)).CachedInfo().State
		total += (all - newest) / (float64(state.Bytes) - newest) * float64(state.Bytes) / float64(state.Msgs)
	}
	return total
}

// bentoConfig does a worker's job for these nodes, without its guarantees, as fast as Bento can.
const bentoConfig = `
http: {enabled: false}
logger: {level: ERROR}
metrics: {none: {}}
input:
  nats_jetstream: {urls: [%[1]q], subject: "nodetrail.node.>", durable: baseline, max_ack_pending: 4096}
pipeline:
  threads: -1
  processors:
    - mapping: |
        let node = this.data.object
        let labels = $node.labels
        let id = $node.providerID.split("/")
        let out = $node.annotations."k8s.io/cluster-autoscaler-enabled" == "false"
        let pool = $labels."eks.amazonaws.com/nodegroup"
        root = this.without("data", "previousid")
        root.id = this.id + "-d"
        root.type = "nodetrail.decision.v1"
        root.originid = this.id
        root.originseq = @nats_sequence_stream
        root.origintime = this.time
        root.data = this.data.without("object").assign({
          "uid": $node.uid, "createdAt": $node.createdAt,
          "verdict": if $out { "unmanaged" } else if $pool != null { "managed" } else { "eligible" },
          "reason": if $out { "OptedOut" } else { "NodeGroup" }, "previousVerdict": "managed", "manager": "eks-node-group", "pool": $pool,
          "providerID": $node.providerID, "provider": $id.index(0), "instance": $id.index(-1),
          "region": $labels."topology.kubernetes.io/region", "zone": $labels."topology.kubernetes.io/zone",
          "instanceType": $labels."node.kubernetes.io/instance-type", "capacityType": $labels."eks.amazonaws.com/capacityType",
          "kubeletVersion": $node.nodeInfo.kubeletVersion, "addresses": $node.addresses, "labels": $labels,
          "ready": $node.conditions.index(-1).status, "state": "active", "previousState": "active"
        })
        meta to = "nodetrail.decision" + @nats_subject.slice(14) + "." + this.data.change
output:
  nats_jetstream: {urls: [%[1]q], subject: "${! @to }", max_in_flight: 256}
`

func TestWorker(t *testing.T) {
	eachSize(t, func(t *testing.T, nodes int) {
		fleet, s := newFleet(nodes), samples{}
		input := fleet.watch(t, changesFor(nodes))
		one := newBacklog(t, 1, input, changesFor(nodes))
		measure := func(b backlog, name string, start ...func() *rig.Process) {
			rate, micros := b.drain(start...)
			s.add(name, rate)
			s.add(name+", CPU", micros)
		}
		relay := func(b backlog) func() *rig.Process {
			decision := string(b.lastDecision())
			return func() *rig.Process { return rig.Start(t, baseline(t, "relay", b.server.URL(), decision)) }
		}
		for round := range *rounds {
			if measure(one, "one worker", one.worker); round == 0 {
				s.add("disk for each change", one.diskPerChange())
				s.add("the raw Node", float64(len(fleet.text(0, 0, 0))))
			}
			ours := len(one.lastDecision())
			measure(one, "bare relay", relay(one))
			if *bento != "" {
				measure(one, "Bento", func() *rig.Process {
					cmd := rig.Command(t, *bento, "-c", rig.WriteFile(t, "bento.yaml", fmt.Sprintf(bentoConfig, one.server.URL())))
					cmd.Env = append(cmd.Env, "GOGC=400")
					return rig.Start(t, cmd)
				})
				if theirs := len(one.lastDecision()); theirs < ours*95/100 || theirs > ours*105/100 {
					t.Fatalf("Bento's decision has %d bytes, and ours %d", theirs, ours)
				}
			}
			measure(one, "four workers", one.worker, one.worker, one.worker, one.worker)
		}
		one.server.Servers[0].Stop()
		three := newBacklog(t, 3, input, one.changes)
		check(os.Remove(input))
		for range *rounds {
			measure(three, "one worker, three replicas", three.worker)
			measure(three, "bare relay, three replicas", relay(three))
		}

		if *bento != "" {
			s.row(t, nodes, "one worker", "Bento", "%.0f/s", "≥ 2")
			s.row(t, nodes, "one worker, CPU", "Bento, CPU", "%.0f µs", "")
		}
		s.row(t, nodes, "one worker", "bare relay", "%.0f/s", "≥ 0.8")
		s.row(t, nodes, "one worker, CPU", "bare relay, CPU", "%.0f µs", "")
		s.row(t, nodes, "four workers", "one worker", "%.0f/s", "≥ 0.6")
		s.row(t, nodes, "four workers, CPU", "one worker, CPU", "%.0f µs", "")
		s.row(t, nodes, "one worker, three replicas", "bare relay, three replicas", "%.0f/s", "≥ 0.6")
		s.row(t, nodes, "one worker, three replicas, CPU", "bare relay, three replicas, CPU", "%.0f µs", "")
		s.row(t, nodes, "disk for each change", "the raw Node", "%.0f B", "≤ 0.05")
	})
}
