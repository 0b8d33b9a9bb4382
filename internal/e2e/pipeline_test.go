package e2e

import (
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/nodetrail/nodetrail/internal/e2e/rig"
	"github.com/nodetrail/nodetrail/internal/natstest"
)

// listener is a plain NATS subscriber, which knows nothing of nodetrail's Go types.
type listener struct {
	mu     sync.Mutex
	byNode map[string][]string
	edges  []string
}

func listen(t *testing.T, url string) *listener {
	l, conn := &listener{byNode: map[string][]string{}}, rig.Connect(t, url).Conn()
	_, err := conn.Subscribe("nodetrail.>", func(m *nats.Msg) {
		var record struct {
			Type string
			Data struct {
				Node, Change, Verdict, Reason, Pool, Transition string
				Revision                                        int
				Initial, Inferred                               bool
				At                                              time.Time
			}
		}
		if err := json.Unmarshal(m.Data, &record); err != nil {
			t.Errorf("%s: %v", m.Subject, err)
		}
		l.mu.Lock()
		defer l.mu.Unlock()
		switch d := record.Data; record.Type {
		case "nodetrail.decision.v1":
			line := fmt.Sprintf("%d %s %s/%s", d.Revision, d.Change, d.Verdict, d.Reason)
			if d.Initial {
				line += " initial"
			}
			if d.Inferred {
				line += " inferred"
			}
			// A subscriber that is no consumer also hears the appends that lose a race.
			if !slices.Contains(l.byNode[d.Node], line) {
				l.byNode[d.Node] = append(l.byNode[d.Node], line)
			}
		case "nodetrail.window.v1":
			if d.Transition != "changed" && time.Since(d.At) > time.Second {
				t.Errorf("the edge at %s came %s late", d.At, time.Since(d.At))
			}
			l.edges = append(l.edges, d.Pool+" "+d.Transition)
		}
	})
	if err != nil || conn.Flush() != nil {
		t.Fatal(err)
	}
	return l
}

func (l *listener) expect(t *testing.T, want map[string][]string) {
	t.Helper()
	natstest.Eventually(t, func() error {
		l.mu.Lock()
		defer l.mu.Unlock()
		if fmt.Sprint(l.byNode) != fmt.Sprint(want) {
			return fmt.Errorf("decisions:\n got %v\nwant %v", l.byNode, want)
		}
		return nil
	})
}

func TestPipeline(t *testing.T) {
	t.Parallel()
	testPipeline(t, rig.Binary(t))
}

// TestGoInstall installs the committed source as users do, through git and from outside the checkout.
func TestGoInstall(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	run := func(env []string, name string, args ...string) string {
		cmd := exec.Command(name, args...)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), env...)
		output, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v\n%s", cmd, err, output)
		}
		return strings.TrimSpace(string(output))
	}
	commit := run(nil, "git", "-C", rig.Root(), "rev-parse", "HEAD")
	run(nil, "git", "init", "--quiet", "--bare", "--initial-branch=main", "origin")
	run(nil, "git", "-C", "origin", "fetch", "--quiet", "--update-shallow", rig.Root(), "HEAD:main")
	run([]string{
		"GOBIN=" + dir, "GOPRIVATE=github.com/nodetrail", "GIT_ALLOW_PROTOCOL=file", "GIT_CONFIG_COUNT=1",
		"GIT_CONFIG_KEY_0=url." + (&url.URL{Scheme: "file", Path: filepath.Join(dir, "origin")}).String() + ".insteadOf",
		"GIT_CONFIG_VALUE_0=https://github.com/nodetrail/nodetrail",
	}, "go", "install", "github.com/nodetrail/nodetrail/cmd/nodetrail@"+commit)
	testPipeline(t, filepath.Join(dir, "nodetrail"))
}

func testPipeline(t *testing.T, binary string) {
	cluster, server := rig.StartKube(t), rig.StartNATS(t, 1)
	heard := listen(t, server.URL())
	start := func(args ...string) *rig.Process {
		return rig.Start(t, rig.Command(t, binary, append(args, "--nats", server.URL())...))
	}
	// This budget has an edge at every minute.
	budgets := rig.WriteFile(t, "budgets.yaml", rig.NodePool("general",
		`[{nodes: "0", schedule: "*/2 * * * *", duration: 1m, timeZone: Asia/Kathmandu}]`))
	startIngest := func() *rig.Process {
		p := start("ingest", "--kubeconfig", cluster.Kubeconfig, "--budgets", budgets)
		p.Await("in sync, and watching")
		return p
	}

	cluster.CreateNode(rig.Node("old", rig.AWS(1)))
	sink, workers := start("sink", "-o", "json"), []*rig.Process{start("worker"), start("worker")}
	ingest := startIngest()

	cluster.CreateNode(rig.Node("ip-10-0-0-1.ec2.internal", rig.AWS(2), "karpenter.sh/nodepool", "general"))
	cluster.CreateNode(rig.Node("hybrid", "eks-hybrid:///us-east-1/test/mi-0123456789abcdef0"))
	cluster.CreateNode(rig.Node("odd", "nonesuch://what"))
	cluster.CreateNode(rig.Node("broken", "aws://"))
	cluster.CreateNode(rig.Node("late", ""))
	for i := range 5 {
		cluster.Heartbeat("old", time.Now().Add(time.Duration(i)*time.Minute))
		cluster.Heartbeat("hybrid", time.Now().Add(time.Duration(i)*time.Minute))
	}
	cluster.PatchNode("old", `{"metadata": {"annotations": {"kubectl.kubernetes.io/last-applied-configuration": "{}"}}}`)
	cluster.PatchNode("old", `{"metadata": {"annotations": {"k8s.io/cluster-autoscaler-enabled": "false"}}}`)
	cluster.PatchNode("late", fmt.Sprintf(`{"spec": {"providerID": %q}}`, rig.AWS(3)))
	cluster.DeleteNode("ip-10-0-0-1.ec2.internal")
	want := map[string][]string{
		"old":                      {"1 added eligible/KnownProvider initial", "2 updated unmanaged/OptedOut"},
		"ip-10-0-0-1.ec2.internal": {"1 added managed/Karpenter", "2 removed managed/Karpenter"},
		"hybrid":                   {"1 added ignored/HybridNode"},
		"odd":                      {"1 added ignored/UnrecognizedProviderID"},
		"broken":                   {"1 added ignored/MalformedProviderID"},
		"late":                     {"1 added ignored/NoProviderID", "2 updated eligible/KnownProvider"},
	}
	heard.expect(t, want)

	// A restart writes only what happened meanwhile.
	ingest.Stop()
	cluster.DeleteNode("odd")
	cluster.DeleteNode("broken")
	cluster.CreateNode(rig.Node("broken", rig.AWS(4)))
	ingest = startIngest()
	want["odd"] = append(want["odd"], "2 removed ignored/UnrecognizedProviderID inferred")
	want["broken"] = append(want["broken"], "2 removed ignored/MalformedProviderID inferred", "3 added eligible/KnownProvider inferred")
	heard.expect(t, want)

	for deadline := time.Now().Add(70 * time.Second); !strings.Contains(sink.Stdout(), `"budget":0`); <-time.After(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("no window edge within a minute")
		}
	}
	for _, p := range append(workers, ingest, sink) {
		p.Stop()
	}
	heard.expect(t, want)
	if edges := heard.edges; len(edges) < 2 || edges[0] != "general changed" || (edges[1] != "general started" && edges[1] != "general ended") {
		t.Errorf("window records: %v", edges)
	}
	if got := strings.Count(sink.Stdout(), "nodetrail.decision.v1"); got != 12 {
		t.Errorf("the sink printed %d decisions, want 12", got)
	}
	if log := workers[0].Stderr() + workers[1].Stderr(); strings.Count(log, "\n") != 4 {
		t.Errorf("want one line for each of the four nodes that became ignored:\n%s", log)
	}
}
