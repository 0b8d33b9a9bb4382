package schemas

import "time"

// Evidence is what ingest has learnt about a node from objects other than the Node.
type Evidence struct {
	// NodeClaim is the last known state of the node's Karpenter NodeClaim.
	NodeClaim *NodeClaim `json:"nodeClaim,omitzero"`
	// Events are the Events that bear on the node's removal, oldest first: the latest for each of a fixed set of reasons.
	Events []Event `json:"events,omitempty"`
}

// NodeClaim is the part of a Karpenter NodeClaim that says why its node leaves, and whether it counts against a budget.
type NodeClaim struct {
	// Name is metadata.name.
	Name string `json:"name"`
	// ResourceVersion is metadata.resourceVersion.
	ResourceVersion string `json:"resourceVersion,omitempty"`
	// CreatedAt is metadata.creationTimestamp.
	CreatedAt time.Time `json:"createdAt,omitzero"`
	// DeletedAt is metadata.deletionTimestamp: when deletion was requested.
	DeletedAt time.Time `json:"deletedAt,omitzero"`
	// Gone is set once the NodeClaim no longer exists.
	Gone bool `json:"gone,omitzero"`
	// ExpireAfter is spec.expireAfter: a duration, or "Never".
	ExpireAfter string `json:"expireAfter,omitempty"`
	// ImageID is status.imageID.
	ImageID string `json:"imageID,omitempty"`
	// Conditions are those of DisruptionReason, Drifted and InstanceTerminating that are true.
	Conditions []Condition `json:"conditions,omitempty"`
}

// The conditions that a [NodeClaim] keeps.
const (
	// ConditionDisruptionReason has as its reason the one for which Karpenter is disrupting the node.
	ConditionDisruptionReason = "DisruptionReason"
	// ConditionDrifted has as its reason what has drifted, such as AMIDrift.
	ConditionDrifted = "Drifted"
	// ConditionInstanceTerminating means that the cloud has been told to delete the machine.
	ConditionInstanceTerminating = "InstanceTerminating"
)

// Event is a Kubernetes Event about a Node or its NodeClaim.
type Event struct {
	// Reason is the Event's reason, such as "SpotInterrupted".
	Reason string `json:"reason"`
	// Message is the start of the Event's message.
	Message string `json:"message,omitempty"`
	// Reporter is the controller that wrote it.
	Reporter string `json:"reporter,omitempty"`
	// At is when it happened, by the reporter's clock.
	At time.Time `json:"at,omitzero"`
}

// The reasons of the Events that are kept as evidence.
const (
	// EventDisruptionTerminating is Karpenter deleting a node that it chose. The message has the disruption reason.
	EventDisruptionTerminating = "DisruptionTerminating"
	// EventSpotInterrupted is Karpenter passing on a spot interruption warning.
	EventSpotInterrupted = "SpotInterrupted"
	// EventSpotInterruption is the AWS Node Termination Handler doing the same.
	EventSpotInterruption = "SpotInterruption"
	// EventInstanceStopping is Karpenter passing on that the machine is stopping.
	EventInstanceStopping = "InstanceStopping"
	// EventInstanceTerminating is Karpenter passing on that the machine is terminating, even at its own request.
	EventInstanceTerminating = "InstanceTerminating"
	// EventInstanceUnhealthy is Karpenter passing on scheduled maintenance or a failed health check.
	EventInstanceUnhealthy = "InstanceUnhealthy"
	// EventTerminatingOnInterruption is Karpenter deleting a node because of any of those.
	EventTerminatingOnInterruption = "TerminatingOnInterruption"
	// EventScaleDown is Cluster Autoscaler removing a node.
	EventScaleDown = "ScaleDown"
	// EventScaleDownFailed is Cluster Autoscaler giving that up.
	EventScaleDownFailed = "ScaleDownFailed"
	// EventDeletingNode is the cloud controller deleting a Node that has no machine.
	EventDeletingNode = "DeletingNode"
	// EventFailedDraining is Karpenter waiting for pods that it cannot evict.
	EventFailedDraining = "FailedDraining"
)

// EventReasons lists the reasons of the Events that are kept as evidence.
func EventReasons() []string {
	return []string{
		EventDisruptionTerminating, EventSpotInterrupted, EventSpotInterruption, EventInstanceStopping, EventInstanceTerminating,
		EventInstanceUnhealthy, EventTerminatingOnInterruption, EventScaleDown, EventScaleDownFailed, EventDeletingNode, EventFailedDraining,
	}
}

// NodeClaimState is how far a NodeClaim is on its way out. Karpenter counts its budgets by it.
type NodeClaimState string

// The states of a NodeClaim, in the order in which it passes through them.
const (
	// ClaimActive is in its pool's total, and uses the budget only while its node is not ready.
	ClaimActive NodeClaimState = "active"
	// ClaimDisrupting has been chosen for disruption. It is in the total and uses the budget.
	ClaimDisrupting NodeClaimState = "disrupting"
	// ClaimDeleting has a deletion timestamp. It is in the total and uses the budget.
	ClaimDeleting NodeClaimState = "deleting"
	// ClaimTerminating has the InstanceTerminating condition. It counts for nothing.
	ClaimTerminating NodeClaimState = "terminating"
	// ClaimGone no longer exists. Its node counts for nothing.
	ClaimGone NodeClaimState = "gone"
)
