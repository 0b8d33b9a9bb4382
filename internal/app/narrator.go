package app

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/nodetrail/nodetrail/ingest"
	"github.com/nodetrail/nodetrail/internal/fleet"
	"github.com/nodetrail/nodetrail/internal/render"
	"github.com/nodetrail/nodetrail/schemas"
	"github.com/nodetrail/nodetrail/sink"
	"github.com/nodetrail/nodetrail/sink/output"
)

// initialLines is how many of a first sync's nodes are shown before the rest are only counted.
const initialLines = 40

// narrator is standard output for a person who runs all the roles.
type narrator struct {
	mu      sync.Mutex
	stdout  *output.Stdout
	initial int
}

// Deliver implements [output.Destination].
func (n *narrator) Deliver(ctx context.Context, items []output.Item) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.stdout.Deliver(ctx, slices.DeleteFunc(slices.Clone(items), func(item output.Item) bool {
		if item.Decision == nil || !item.Decision.Data.Initial {
			return false
		}
		n.initial++
		return n.initial > initialLines
	}))
}

// sumUp says how the trail came to match the source: to a person on standard output, otherwise in the log.
func (a *app) sumUp(ctx context.Context, sync ingest.Sync) {
	cluster, file := a.Ingest.Cluster, a.file()
	if file != nil && file.Outdated() > 0 {
		a.Log.Warn("skipped states that are older than what the trail already holds for their nodes", zap.Int("states", file.Outdated()))
	}
	current := fleet.NewLean()
	if a.narrator == nil {
		message := "in sync, and watching"
		if file != nil {
			message = "the input is recorded"
		}
		a.Log.Info(message, zap.String("cluster", cluster), zap.Int("nodes", sync.Nodes), zap.Int("resumed", sync.Resumed), zap.Int("changes", sync.Changes))
		return
	}
	if _, err := sink.ReadFleet(ctx, a.roles[0].trail, current, cluster); err != nil {
		return // The roles report the outage.
	}

	n := a.narrator
	n.mu.Lock()
	defer n.mu.Unlock()
	var b strings.Builder
	if hidden := n.initial - initialLines; hidden > 0 {
		fmt.Fprintf(&b, "… and %d more; \"nodetrail classify\" lists them all.\n", hidden)
		n.initial = initialLines
	}
	fleetNow := render.Count(current.Len(), "node") + verdicts(current)
	switch {
	case file != nil:
		fmt.Fprintf(&b, "\nRecorded %s from %s, which leaves %s.\n", render.Count(sync.Changes, "change"), render.Safe(file.Name), fleetNow)
	case sync.First:
		fmt.Fprintf(&b, "\nFirst sync of cluster %s: %s.\n", cluster, fleetNow)
	default:
		fmt.Fprintf(&b, "\nResumed cluster %s with %s in the trail, and found %s since. It now has %s.\n",
			cluster, render.Count(sync.Resumed, "node"), render.Count(sync.Changes, "change"), fleetNow)
	}
	if pools := current.Pools(); len(pools) > 0 {
		b.WriteString("\nBudgets in force, as disruptions left of those allowed:\n")
		writePools(&b, pools, n.stdout.Lines.Zone)
	}
	if file == nil {
		b.WriteString("\nWatching for changes; Ctrl-C stops.")
		if server := a.bus.embedded; server != nil {
			fmt.Fprintf(&b, " The trail is in %s", render.Safe(a.Embedded.Dir))
			if server.URL() != "" {
				fmt.Fprintf(&b, ", and served at %s", server.URL())
			}
			b.WriteString(".")
		}
		b.WriteString("\n")
	}
	_, _ = io.WriteString(n.stdout.W, b.String()) // The next record reports a failure.
}

func verdicts(f *fleet.Fleet) string {
	var parts []string
	counts := f.Verdicts()
	for _, verdict := range schemas.Verdicts() {
		if counts[verdict] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[verdict], verdict))
		}
	}
	if len(parts) == 0 {
		return ""
	}
	return " (" + strings.Join(parts, ", ") + ")"
}

func writePools(w io.Writer, pools []fleet.Pool, zone *time.Location) {
	table := render.NewTable(w, "POOL", "SOURCE", "NODES", "DRIFTED", "EMPTY", "UNDERUTILIZED", "NEXT EDGE")
	for _, pool := range pools {
		window := &pool.Window.Data
		row := []string{window.Pool, string(window.Source), fmt.Sprint(pool.Total)}
		for _, reason := range schemas.DisruptionReasons() {
			allowed, limited := pool.Allowed(reason)
			remaining, _ := pool.Remaining(reason)
			switch {
			case !limited:
				row = append(row, "unlimited")
			case window.Transition == schemas.Invalid:
				row = append(row, "invalid")
			case slices.Contains(window.Blocked, reason):
				row = append(row, "blocked")
			default:
				row = append(row, fmt.Sprintf("%d of %d", remaining, allowed))
			}
		}
		next := ""
		if !window.Next.IsZero() {
			next = window.Next.In(zone).Format("Mon 2006-01-02 15:04 MST")
		}
		table.Row(append(row, next)...)
	}
	_ = table.Flush()
}
