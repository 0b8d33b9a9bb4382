package history

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nodetrail/nodetrail/schemas"
	"github.com/nodetrail/nodetrail/sink/budget"
)

// countLag is how long after a disruption began the pool may be counted for it.
const countLag = time.Minute

// Outcome says how a disruption stands with its pool's budgets.
type Outcome string

// The outcomes.
const (
	// Allowed means that the budgets had room for it.
	Allowed Outcome = "allowed"
	// Broken means that it began in a freeze, or with the budget used up.
	Broken Outcome = "broken"
	// NotApplicable means that no budget governs it.
	NotApplicable Outcome = "notApplicable"
	// Unknown means that the records cannot tell.
	Unknown Outcome = "unknown"
)

// Judgement compares a disruption with the budgets in force when it began.
type Judgement struct {
	Outcome Outcome `json:"outcome"`
	// Why says the same for people. It holds no times, so it needs no zone.
	Why string `json:"why"`
	// At is the instant that was judged. It is zero if nothing says when the disruption began.
	At   time.Time `json:"at,omitzero"`
	Pool string    `json:"pool,omitempty"`
	// Advisory is set for a file's pool, which nothing enforces.
	Advisory bool `json:"advisory,omitzero"`
	// Reason is the disruption reason under which budgets limit the cause, if they do.
	Reason schemas.DisruptionReason `json:"reason,omitempty"`
	// Frozen is set if that reason was at zero, or for a cause without one, if any was.
	Frozen bool `json:"frozen,omitzero"`
	// Budgets are those in force: for the reason, if there is one.
	Budgets []schemas.Budget `json:"budgets,omitempty"`
	// Usage is the pool's count at the time, if the outcome turns on it.
	Usage *Usage `json:"usage,omitzero"`
}

// Usage is how much of a budget was used when a disruption began.
type Usage struct {
	// Total counts the nodes that a percentage is taken of.
	Total int `json:"total"`
	// Allowed is how many of them could be disrupted at once.
	Allowed int `json:"allowed"`
	// Others counts the other nodes that were disrupting or not ready.
	Others int `json:"others"`
}

// onset is the record in which a disruption was first seen, and the pool's count then.
type onset struct {
	// seen is zero if the disruption was found, not seen to begin.
	seen time.Time
	// usage is nil if the pool was not counted.
	usage *Usage
}

// poolOf names the pool whose budgets govern a node. A rule may have given the decision another than its NodePool.
func poolOf(d *schemas.Decision) key {
	return key{d.Cluster, cmp.Or(d.Labels["karpenter.sh/nodepool"], d.Pool)}
}

// began is when a life's disruption began, or zero.
func (l *Life) began() time.Time {
	stated := l.Last.DisruptionBeganAt
	// Kubernetes cuts its times to the second, which may put them on the wrong side of an edit.
	if stated.IsZero() || !l.onset.seen.IsZero() && l.onset.seen.Sub(stated) < time.Second {
		return l.onset.seen
	}
	return stated
}

func (h *History) judge(l *Life) *Judgement {
	pool := poolOf(l.Last)
	revisions := h.budgets[pool]
	j := &Judgement{At: l.began(), Pool: pool.name}
	reason, limited := l.Last.Cause.DisruptionReason()
	byKarpenter := limited && l.Last.Cause != schemas.CauseScaleDown
	mystery := cmp.Or(l.Last.Cause, schemas.CauseUnknown) == schemas.CauseUnknown
	revision := revisions.at(j.At)
	if revision != nil && !j.At.IsZero() {
		j.describe(revision, reason)
	}
	switch {
	case !limited && !mystery:
		return j.is(NotApplicable, "%s bypasses budgets%s", cmp.Or(bypasses[l.Last.Cause], string(l.Last.Cause)), when(j.Frozen, ", so the freeze in force did not stop it"))
	case pool.name == "" && !byKarpenter:
		return j.is(NotApplicable, "the node is in no pool")
	case len(revisions) == 0 && l.Last.Manager != "karpenter" && !byKarpenter:
		return j.is(NotApplicable, "pool %s has no budgets", pool.name)
	case mystery:
		return j.is(Unknown, "the cause is unknown, and only some causes are subject to budgets%s", when(j.Frozen, "; a freeze was in force"))
	case j.At.IsZero():
		return j.is(Unknown, "nothing says when the disruption began")
	case revision == nil && revisions.after(j.At) > 0:
		return j.is(NotApplicable, "pool %s had been removed", pool.name)
	case revision == nil:
		return j.is(Unknown, "no budgets of pool %s were on record at the time", pool.name)
	case !byKarpenter && !j.Advisory:
		return j.is(NotApplicable, "a NodePool's budgets do not bind Cluster Autoscaler")
	case h.editedUnseen(pool, j.At):
		return j.is(Unknown, "the budgets were edited while ingest was not watching, before or after the disruption began")
	}
	return j.count(revision.status(j.At).Limits[reason], l.onset)
}

var bypasses = map[schemas.Cause]string{
	schemas.CauseExpired:          "expiry",
	schemas.CauseSpotInterruption: "a spot interruption",
	schemas.CauseInterruption:     "an interruption",
	schemas.CauseUnhealthy:        "the removal of a failed node",
	schemas.CauseInstanceGone:     "the loss of a machine",
}

// describe fills in what the budgets said. The reason is empty for a cause that they do not limit.
func (j *Judgement) describe(r *revision, reason schemas.DisruptionReason) {
	status := r.status(j.At)
	j.Reason, j.Advisory = reason, r.Source == schemas.SourceFile
	j.Frozen = slices.Contains(status.Blocked, reason) || reason == "" && len(status.Blocked) > 0
	for _, i := range status.Active {
		if b := r.Budgets[i]; reason == "" || b.Reasons == nil || slices.Contains(b.Reasons, reason) {
			j.Budgets = append(j.Budgets, b)
		}
	}
}

// count judges a disruption that the given limits govern.
func (j *Judgement) count(limits []string, o onset) *Judgement {
	advisory := when(j.Advisory, " (advisory: nothing enforces this pool's budgets)")
	switch {
	case j.Frozen && len(j.Budgets) == 0:
		return j.is(Broken, "pool %s had an invalid budget, which allows no disruption%s", j.Pool, advisory)
	case j.Frozen:
		return j.is(Broken, "pool %s was in a freeze, which allowed 0 nodes for %s%s", j.Pool, j.Reason, advisory)
	case len(limits) == 0:
		return j.is(Allowed, "no budget of pool %s limited %s", j.Pool, j.Reason)
	case o.usage == nil || o.seen.IsZero() || o.seen.Sub(j.At) > countLag:
		return j.is(Unknown, "no freeze was in force, but the records do not show how much of the budget (%s) was in use", strings.Join(limits, ", "))
	}
	u := *o.usage
	u.Allowed, _ = budget.Allowed(limits, u.Total)
	j.Usage = &u
	outcome := Allowed
	if u.Others >= u.Allowed {
		outcome = Broken
	}
	return j.is(outcome, "pool %s allowed %d of its %d nodes at once for %s, and %d %s already disrupting or not ready%s",
		j.Pool, u.Allowed, u.Total, j.Reason, u.Others, cmp.Or(when(u.Others == 1, "other was"), "others were"), advisory)
}

// editedUnseen reports whether t lies in a gap at whose end a pool's budgets were found changed.
func (h *History) editedUnseen(pool key, t time.Time) bool {
	revisions, coverage := h.budgets[pool], h.coverage(pool.cluster)
	next := revisions.after(t)
	return next < len(revisions) && coverage.Source != schemas.SourceFile && slices.ContainsFunc(coverage.gaps(Range{t, t}), func(gap Range) bool {
		return !gap.Until.IsZero() && revisions[next].since.Sub(gap.Until) < countLag
	})
}

func (j *Judgement) is(outcome Outcome, format string, args ...any) *Judgement {
	j.Outcome, j.Why = outcome, fmt.Sprintf(format, args...)
	return j
}

func when(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}
