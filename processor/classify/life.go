package classify

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/nodetrail/nodetrail/schemas"
)

// autoscalerTaint has the Unix time at which Cluster Autoscaler began to remove the node.
const autoscalerTaint = "ToBeDeletedByClusterAutoscaler"

func describeLife(d *schemas.Decision, f facts, at time.Time, previous *schemas.Decision) {
	n := f.node
	d.NodeClaim, d.NodeClaimState = cmp.Or(n.NodeClaim, f.claim.Name), f.claimState()
	var was schemas.State
	ready, ok := condition(n.Conditions, "Ready")
	if ok {
		if d.Ready = ready.Status; d.Ready != "True" && d.Ready != "False" {
			d.Ready = "Unknown"
		}
	}
	if previous != nil {
		was = previous.State
	}
	switch {
	case disrupting(n), f.claimLeaving():
		d.State, d.DisruptionBeganAt = schemas.Disrupting, disruptionBegan(d, f, at, previous)
	case n.Unschedulable:
		d.State = schemas.Cordoned
	case initializing(n), neverReady(n, ready, was):
		d.State = schemas.Starting
	default:
		d.State = schemas.Active
	}
}

func disrupting(n *schemas.Node) bool {
	return !n.DeletedAt.IsZero() ||
		n.Labels["node.kubernetes.io/exclude-from-external-load-balancers"] == "karpenter" ||
		slices.ContainsFunc(n.Taints, isDisruption)
}

func isDisruption(t schemas.Taint) bool {
	switch t.Key {
	case "karpenter.sh/disrupted":
		return t.Effect == "NoSchedule"
	case "karpenter.sh/disruption":
		return t.Value == "disrupting"
	case autoscalerTaint,
		"aws-node-termination-handler/spot-itn",
		"aws-node-termination-handler/rebalance-recommendation",
		"aws-node-termination-handler/scheduled-maintenance",
		"aws-node-termination-handler/asg-lifecycle-termination",
		"cloud.google.com/impending-node-termination",
		"node.kubernetes.io/out-of-service":
		return true
	}
	return false
}

// disruptionBegan is zero if the disruption was already under way when nodetrail first saw it, and nothing says when.
func disruptionBegan(d *schemas.Decision, f facts, at time.Time, previous *schemas.Decision) time.Time {
	continues := previous != nil && previous.State == schemas.Disrupting
	if continues && !previous.DisruptionBeganAt.IsZero() {
		return previous.DisruptionBeganAt
	}
	if stated := statedDisruption(f); !stated.IsZero() {
		return earliest(stated, d.RemovedAt)
	}
	if continues || d.Initial || d.Inferred || d.Change == schemas.Snapshot || d.Change == schemas.Amended {
		return time.Time{}
	}
	return at.UTC()
}

// statedDisruption is the earliest time that the Node or its NodeClaim gives, or zero.
func statedDisruption(f facts) time.Time {
	const year10000 = 253402300800 // JSON cannot hold a later time.
	chosen, _ := condition(f.claim.Conditions, schemas.ConditionDisruptionReason)
	began := earliest(f.deletedAt(), chosen.Since)
	for _, taint := range f.node.Taints {
		if taint.Key != autoscalerTaint {
			continue
		}
		seconds, err := strconv.ParseInt(taint.Value, 10, 64)
		if err == nil && seconds > 0 && seconds < year10000 {
			began = earliest(began, time.Unix(seconds, 0).UTC())
		}
	}
	return began
}

func isUninitialized(t schemas.Taint) bool {
	return t.Key == "node.cloudprovider.kubernetes.io/uninitialized" || t.Key == "node.cluster.x-k8s.io/uninitialized"
}

// initializing reports whether a controller has yet to finish setting the node up.
func initializing(n *schemas.Node) bool {
	return n.Labels["karpenter.sh/registered"] == "true" && n.Labels["karpenter.sh/initialized"] != "true" ||
		slices.ContainsFunc(n.Taints, func(t schemas.Taint) bool { return isUninitialized(t) || t.Key == "karpenter.sh/unregistered" })
}

// neverReady tells a node that is not ready yet from one that has failed. With
// no history to go by, it is one whose condition dates from its registration.
func neverReady(n *schemas.Node, ready schemas.Condition, was schemas.State) bool {
	switch {
	case ready.Status == "True", was == schemas.Active, n.Labels["karpenter.sh/initialized"] == "true":
		return false
	case was == schemas.Starting, ready.Reason == "NodeStatusNeverUpdated":
		return true
	}
	return ready.Status == "False" && !ready.Since.IsZero() && ready.Since.Sub(n.CreatedAt).Abs() < time.Minute
}
