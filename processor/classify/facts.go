package classify

import (
	"slices"
	"time"

	"github.com/nodetrail/nodetrail/schemas"
)

// facts is a Node with its evidence. What is not known is the zero value.
type facts struct {
	node   *schemas.Node
	claim  schemas.NodeClaim
	events []schemas.Event
}

func factsOf(o *schemas.Observation) facts {
	f := facts{node: o.Object}
	if o.Evidence != nil {
		f.events = o.Evidence.Events
		if o.Evidence.NodeClaim != nil {
			f.claim = *o.Evidence.NodeClaim
		}
	}
	return f
}

func (f facts) claimState() schemas.NodeClaimState {
	switch {
	case f.claim.Name == "":
		return ""
	case f.claim.Gone:
		return schemas.ClaimGone
	case f.claimHas(schemas.ConditionInstanceTerminating):
		return schemas.ClaimTerminating
	case !f.claim.DeletedAt.IsZero():
		return schemas.ClaimDeleting
	case f.claimHas(schemas.ConditionDisruptionReason):
		return schemas.ClaimDisrupting
	default:
		return schemas.ClaimActive
	}
}

// claimLeaving reports whether the NodeClaim is taking its node with it. One
// that is gone does so no longer: a Node that outlives it is an orphan.
func (f facts) claimLeaving() bool {
	state := f.claimState()
	return state == schemas.ClaimDisrupting || state == schemas.ClaimDeleting || state == schemas.ClaimTerminating
}

func (f facts) claimHas(conditionType string) bool {
	_, ok := condition(f.claim.Conditions, conditionType)
	return ok
}

// deletedAt is when deletion was first requested, of the Node or of its NodeClaim, or zero.
func (f facts) deletedAt() time.Time { return earliest(f.node.DeletedAt, f.claim.DeletedAt) }

func (f facts) event(reason string) (schemas.Event, bool) {
	return find(f.events, func(e schemas.Event) bool { return e.Reason == reason })
}

func (f facts) tainted(key string) bool {
	return slices.ContainsFunc(f.node.Taints, func(t schemas.Taint) bool { return t.Key == key })
}

func condition(conditions []schemas.Condition, conditionType string) (schemas.Condition, bool) {
	return find(conditions, func(c schemas.Condition) bool { return c.Type == conditionType })
}

func find[T any](list []T, match func(T) bool) (found T, ok bool) {
	if i := slices.IndexFunc(list, match); i >= 0 {
		return list[i], true
	}
	return found, false
}

// earliest ignores a zero time.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
