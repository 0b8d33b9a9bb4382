package trim

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/nodetrail/nodetrail/schemas"
)

const (
	// maxMessage is how much of an Event's message is kept.
	maxMessage = 256
	// recurrence is how much later an Event must come again to be news.
	recurrence = 10 * time.Minute
)

// claimConditions are sorted, as a Node's conditions are.
var claimConditions = []string{schemas.ConditionDisruptionReason, schemas.ConditionDrifted, schemas.ConditionInstanceTerminating}

// NodeClaim returns what a record keeps of a Karpenter NodeClaim, and the name
// of its Node, if it has one yet. A field of the wrong type counts as absent.
func NodeClaim(u *unstructured.Unstructured) (claim *schemas.NodeClaim, node string) {
	claim = &schemas.NodeClaim{
		Name:            shorten(u.GetName(), maxText),
		ResourceVersion: shorten(u.GetResourceVersion(), maxText),
		CreatedAt:       utc(u.GetCreationTimestamp().Time),
		ExpireAfter:     text(u.Object, "spec", "expireAfter"),
		ImageID:         text(u.Object, "status", "imageID"),
	}
	if deleted := u.GetDeletionTimestamp(); deleted != nil {
		claim.DeletedAt = utc(deleted.Time)
	}
	field, _, _ := unstructured.NestedFieldNoCopy(u.Object, "status", "conditions")
	conditions, _ := field.([]any)
	for _, kept := range claimConditions {
		for _, item := range conditions {
			if c, _ := item.(map[string]any); text(c, "type") == kept && text(c, "status") == "True" {
				since, _ := time.Parse(time.RFC3339, text(c, "lastTransitionTime"))
				claim.Conditions = append(claim.Conditions, schemas.Condition{Type: kept, Status: "True", Reason: text(c, "reason"), Since: utc(since)})
				break
			}
		}
	}
	return claim, text(u.Object, "status", "nodeName")
}

func text(object map[string]any, path ...string) string {
	s, _, _ := unstructured.NestedString(object, path...)
	return shorten(s, maxText)
}

var eventReasons = schemas.EventReasons()

// Target is the Node or NodeClaim that an Event is about.
type Target struct {
	Name  string
	Claim bool
	// UID is a Node's, if the Event gives it.
	UID string
}

// Event returns what a record keeps of an Event of either API group, and what
// it is about. Both are zero if the Event is no evidence.
func Event(u *unstructured.Unstructured) (schemas.Event, Target) {
	e := u.Object
	reason := text(e, "reason")
	about := func(field string) string {
		return cmp.Or(text(e, "involvedObject", field), text(e, "regarding", field))
	}
	if !slices.Contains(eventReasons, reason) {
		return schemas.Event{}, Target{}
	}
	target := Target{Name: about("name"), Claim: about("kind") == "NodeClaim"}
	switch uid := about("uid"); {
	case target.Claim:
	case about("kind") != "Node" || strings.Contains(about("apiVersion"), "/"):
		return schemas.Event{}, Target{}
	case uid != target.Name: // Some controllers give the name for the UID.
		target.UID = uid
	}
	at, _ := time.Parse(time.RFC3339, cmp.Or(text(e, "series", "lastObservedTime"), text(e, "lastTimestamp"),
		text(e, "deprecatedLastTimestamp"), text(e, "eventTime"), text(e, "firstTimestamp"), text(e, "metadata", "creationTimestamp")))
	message, _ := e["message"].(string)
	note, _ := e["note"].(string)
	return schemas.Event{
		Reason:   reason,
		Message:  clip(cmp.Or(message, note)),
		Reporter: clip(cmp.Or(text(e, "source", "component"), text(e, "reportingComponent"), text(e, "reportingController"))),
		At:       utc(at.Truncate(time.Second)),
	}, target
}

// clip returns valid UTF-8, so that an Event is equal to itself after it has been stored.
func clip(s string) string {
	if len(s) > maxMessage {
		s = s[:maxMessage] + "…"
	}
	return strings.ToValidUTF8(s, "")
}

// Merge returns what is known once a NodeClaim, which may be nil, and Events
// have been seen too. Nothing is forgotten, as Events expire long before nodes
// do. It does not modify known, and returns known itself if there is no news.
func Merge(known *schemas.Evidence, claim *schemas.NodeClaim, events []schemas.Event) *schemas.Evidence {
	if len(events) == 0 && (claim == nil || known != nil && known.NodeClaim == claim) {
		return known
	}
	var merged schemas.Evidence
	if known != nil {
		merged = schemas.Evidence{NodeClaim: known.NodeClaim, Events: slices.Clone(known.Events)}
	}
	if claim != nil && !older(claim, merged.NodeClaim) {
		merged.NodeClaim = claim
	}
	for _, event := range slices.SortedFunc(slices.Values(events), byTime) {
		i := slices.IndexFunc(merged.Events, func(e schemas.Event) bool { return e.Reason == event.Reason })
		switch {
		case i < 0:
			merged.Events = append(merged.Events, event)
		case recurs(merged.Events[i], event):
			merged.Events[i] = event
		}
	}
	slices.SortFunc(merged.Events, byTime)
	if len(WithEvidence(nil, known, &merged)) == 0 {
		return known
	}
	return &merged
}

// older reports whether a state of a NodeClaim came before the known one, as for an ingest that lags behind another.
func older(claim, known *schemas.NodeClaim) bool {
	if known == nil || known.Name != claim.Name {
		return false
	}
	order, _ := resourceversion.CompareResourceVersion(claim.ResourceVersion, known.ResourceVersion)
	return order < 0 || known.Gone && !known.DeletedAt.IsZero() && known.CreatedAt.Equal(claim.CreatedAt)
}

// SameClaim reports whether two states of a NodeClaim differ in nothing that makes a record.
func SameClaim(a, b *schemas.NodeClaim) bool {
	return len(WithEvidence(nil, &schemas.Evidence{NodeClaim: a}, &schemas.Evidence{NodeClaim: b})) == 0
}

// recurs tells a new occurrence from a controller repeating itself.
func recurs(old, event schemas.Event) bool {
	switch event.Reason {
	case schemas.EventFailedDraining: // It repeats for as long as the node is stuck.
		return false
	case schemas.EventScaleDown, schemas.EventScaleDownFailed: // Whichever came last holds.
		return event.At.After(old.At)
	default:
		return event.At.Sub(old.At) > recurrence
	}
}

func byTime(a, b schemas.Event) int {
	return cmp.Or(a.At.Compare(b.At), cmp.Compare(a.Reason, b.Reason))
}

// WithEvidence adds to a node's changes those between two states of its evidence, either of which may be nil. They stay sorted by field.
func WithEvidence(changes []schemas.FieldChange, before, after *schemas.Evidence) []schemas.FieldChange {
	if before == after {
		return changes
	}
	was, now := cmp.Or(before, &schemas.Evidence{}), cmp.Or(after, &schemas.Evidence{})
	d := diff(changes)
	diffList(&d, "events.", was.Events, now.Events, func(e schemas.Event) (string, string) { return e.Reason, timestamp(e.At) })
	if was.NodeClaim != now.NodeClaim {
		a, b := cmp.Or(was.NodeClaim, &schemas.NodeClaim{}), cmp.Or(now.NodeClaim, &schemas.NodeClaim{})
		d.text("nodeClaim.name", a.Name, b.Name)
		d.text("nodeClaim.deletedAt", timestamp(a.DeletedAt), timestamp(b.DeletedAt))
		d.text("nodeClaim.gone", strconv.FormatBool(a.Gone), strconv.FormatBool(b.Gone))
		d.text("nodeClaim.expireAfter", a.ExpireAfter, b.ExpireAfter)
		d.text("nodeClaim.imageID", a.ImageID, b.ImageID)
		diffList(&d, "nodeClaim.conditions.", a.Conditions, b.Conditions, func(c schemas.Condition) (string, string) { return c.Type, c.Reason })
	}
	slices.SortFunc(d, func(a, b schemas.FieldChange) int { return cmp.Compare(a.Field, b.Field) })
	return d
}
