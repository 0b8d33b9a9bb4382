package schemas

import (
	"fmt"
	"slices"
	"strings"
)

// Filter selects entries. An entry must meet every condition that is set, and
// meets a list by having any of its values. The zero Filter selects everything.
//
// A window record has no node, verdict, state, change or labels, so a condition
// on one of those leaves windows out, unless Types asks for them by name.
type Filter struct {
	// Types holds [TypeDecision], [TypeWindow] or both.
	Types    []Type
	Clusters []string
	Pools    []string

	Nodes    []string
	Verdicts []Verdict
	States   []State
	Changes  []Change
	// Labels reports whether a node with these labels is wanted.
	Labels func(labels map[string]string) bool
}

// Match reports whether the filter selects e.
func (f Filter) Match(e Entry) bool {
	if e.Decision == nil {
		w := &e.Window.Data
		return f.Admits(TypeWindow) && among(f.Clusters, w.Cluster) && among(f.Pools, w.Pool)
	}
	d := &e.Decision.Data
	return f.Admits(TypeDecision) && among(f.Clusters, d.Cluster) && among(f.Pools, d.Pool) &&
		among(f.Nodes, d.Node) && among(f.Verdicts, d.Verdict) && among(f.States, d.State) && among(f.Changes, d.Change) &&
		(f.Labels == nil || f.Labels(d.Labels))
}

// MatchNews is Match for those who follow changes: it leaves out snapshots, unless Changes asks for them.
func (f Filter) MatchNews(e Entry) bool {
	return (e.Decision == nil || e.Decision.Data.Change != Snapshot || len(f.Changes) > 0) && f.Match(e)
}

// Admits reports whether any record of a type can match.
func (f Filter) Admits(t Type) bool {
	if len(f.Types) > 0 {
		return slices.Contains(f.Types, t)
	}
	return t == TypeDecision || (f.Labels == nil && len(f.Nodes)+len(f.Verdicts)+len(f.States)+len(f.Changes) == 0)
}

// Validate refuses a value that no record has, which would silently select nothing.
func (f Filter) Validate() error {
	for _, err := range []error{
		known("type", f.Types, TypeDecision, TypeWindow),
		known("verdict", f.Verdicts, Verdicts()...),
		known("state", f.States, Starting, Active, Cordoned, Disrupting),
		known("change", f.Changes, Added, Updated, Removed, Amended, Snapshot),
	} {
		if err != nil {
			return err
		}
	}
	return nil
}

func among[T comparable](wanted []T, value T) bool {
	return len(wanted) == 0 || slices.Contains(wanted, value)
}

func known[T ~string](noun string, values []T, all ...T) error {
	for _, value := range values {
		if !slices.Contains(all, value) {
			names := make([]string, len(all))
			for i, name := range all {
				names[i] = string(name)
			}
			last := len(names) - 1
			return fmt.Errorf("unknown %s %q: use %s or %s", noun, value, strings.Join(names[:last], ", "), names[last])
		}
	}
	return nil
}
