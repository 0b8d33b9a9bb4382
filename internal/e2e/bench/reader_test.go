package bench

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nodetrail/nodetrail/internal/e2e/rig"
)

// lines counts what a process prints, and keeps none of it.
type lines struct{ atomic.Int64 }

func (l *lines) Write(p []byte) (int, error) {
	l.Add(int64(bytes.Count(p, []byte{'\n'})))
	return len(p), nil
}

// timeLines runs a program to its end, checks that it printed the given number of lines, and returns the seconds.
func timeLines(t *testing.T, want int, cmd *exec.Cmd) float64 {
	printed := new(lines)
	cmd.Stdout = printed
	took := seconds(func() *rig.Process { return rig.Start(t, cmd) })
	if want >= 0 && printed.Load() != int64(want) {
		t.Fatalf("%s printed %d lines, want %d", cmd, printed.Load(), want)
	}
	return took
}

func nodetrail(t *testing.T, args ...string) *exec.Cmd { return rig.Command(t, rig.Binary(t), args...) }

// TestReaders gives the records that each reader takes in a second, from its start to its end,
// and what each record costs it and the server together.
func TestReaders(t *testing.T) {
	eachSize(t, func(t *testing.T, nodes int) {
		changes, s := changesFor(nodes), samples{}
		b := newBacklog(t, 1, newFleet(nodes).watch(t, changes), changes)
		b.drain(b.worker)
		url, server := b.server.URL(), b.server.Servers[0]
		measure := func(name string, records, printed int, cmd *exec.Cmd) {
			before := server.CPU()
			s.add(name, float64(records)/timeLines(t, printed, cmd))
			s.add(name+", CPU", float64((server.CPU()-before+cpu(cmd.ProcessState)).Microseconds())/float64(records))
		}
		for round := range *rounds {
			measure("ordered consumer", changes, changes, baseline(t, "consumer", url, strconv.Itoa(changes)))
			measure("replay -o json", changes, changes, nodetrail(t, "replay", "--nats", url, "-o", "json"))
			// A bundle has each change's node record as well as its decision.
			bundle := filepath.Join(t.TempDir(), "bundle")
			measure("export", 2*changes, -1, nodetrail(t, "export", "--nats", url, bundle))
			timeLines(t, changes, nodetrail(t, "replay", "--bundle", bundle, "-o", "json"))
			measure("Go client", changes, 0, baseline(t, "client", url, strconv.Itoa(changes)))

			var received atomic.Int64
			receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
				must(io.Copy(io.Discard, r.Body))
				received.Add(1)
			}))
			config := rig.WriteFile(t, "config.yaml", fmt.Sprintf("outputs: [{name: hook%d, since: oldest, webhook: %q}]", round, receiver.URL))
			before, began := server.CPU(), time.Now()
			sink := rig.Nodetrail(t, "sink", "--nats", url, "--quiet", "--config", config)
			await(t, "the webhook", func() bool { return received.Load() >= int64(changes) })
			s.add("webhook", float64(changes)/time.Since(began).Seconds())
			sink.Stop()
			s.add("webhook, CPU", float64((server.CPU()-before+cpu(sink.Wait())).Microseconds())/float64(changes))
			receiver.Close()
		}
		for _, name := range []string{"replay -o json", "export", "Go client"} {
			s.row(t, nodes, name, "ordered consumer", "%.0f/s", "≥ 0.5")
			s.row(t, nodes, name+", CPU", "ordered consumer, CPU", "%.0f µs", "")
		}
		s.row(t, nodes, "webhook", "", "%.0f/s", "")
		s.row(t, nodes, "webhook, CPU", "", "%.0f µs", "")
	})
}
