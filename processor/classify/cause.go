package classify

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nodetrail/nodetrail/schemas"
)

// skew is how far apart the whole-second times of two controllers may be for one instant.
const skew = time.Second

// A clue is one fact that points to a cause.
type clue struct {
	cause schemas.Cause
	basis schemas.Basis
	text  string
}

// describeCause gives the cause of a node that is leaving or has left. The
// first clue decides; the others, agreeing or not, are still evidence.
// at is the time of the record, or of the removal that it amends.
func describeCause(d *schemas.Decision, f facts, at time.Time) {
	if !d.Change.Gone() && d.State != schemas.Disrupting {
		return
	}
	deleted := f.deletedAt()
	if d.Change.Gone() {
		deleted = cmp.Or(deleted, at)
	}
	// Controllers choose only nodes that are not yet leaving, so their choice came before anything else.
	clues := slices.Concat(f.chosenByKarpenter(), f.scaledDown(), f.expired(deleted), f.interrupted(d.CapacityType), f.unhealthy(deleted))
	clues = append(clues, f.eventClues(schemas.CauseInstanceGone, schemas.EventDeletingNode)...)
	switch {
	case len(clues) > 0:
		d.Cause, d.CauseBasis = clues[0].cause, clues[0].basis
	case d.Change.Gone():
		d.Cause = schemas.CauseUnknown
	}
	for _, c := range clues {
		d.Evidence = append(d.Evidence, c.text)
	}
	if stuck, ok := f.event(schemas.EventFailedDraining); ok {
		d.Evidence = append(d.Evidence, describeEvent(stuck))
	}
}

// disruptionWords are what Karpenter has called each cause, in lower case, in its conditions and Events.
var disruptionWords = []struct {
	word  string
	cause schemas.Cause
}{
	{"drift", schemas.CauseDrifted},
	{"empt", schemas.CauseEmpty},
	{"underutilized", schemas.CauseUnderutilized},
	{"consolidation", schemas.CauseUnderutilized},
	{"expir", schemas.CauseExpired},
}

func (f facts) chosenByKarpenter() (clues []clue) {
	add := func(said, text string) {
		said = strings.ToLower(said)
		for _, w := range disruptionWords {
			if strings.Contains(said, w.word) {
				clues = append(clues, clue{w.cause, schemas.Stated, text})
				return
			}
		}
	}
	if chosen, ok := condition(f.claim.Conditions, schemas.ConditionDisruptionReason); ok {
		text := fmt.Sprintf("NodeClaim %s has the condition DisruptionReason: %s", f.claim.Name, chosen.Reason)
		if drift, ok := condition(f.claim.Conditions, schemas.ConditionDrifted); ok && chosen.Reason == string(schemas.Drifted) && drift.Reason != "" {
			text += " (" + drift.Reason + ")"
		}
		add(chosen.Reason, text)
	}
	if event, ok := f.event(schemas.EventDisruptionTerminating); ok {
		add(event.Message, describeEvent(event))
	}
	return clues
}

func (f facts) scaledDown() []clue {
	clues := f.taintClues(schemas.CauseScaleDown, autoscalerTaint)
	event, _ := f.event(schemas.EventScaleDown)
	if failure, failed := f.event(schemas.EventScaleDownFailed); failed && !failure.At.Before(event.At) {
		return clues
	}
	return append(clues, f.eventClues(schemas.CauseScaleDown, schemas.EventScaleDown)...)
}

// expired must infer: Karpenter deletes an expired NodeClaim without a word.
func (f facts) expired(deleted time.Time) []clue {
	lifetime, err := time.ParseDuration(f.claim.ExpireAfter)
	due := f.claim.CreatedAt.Add(lifetime)
	if err != nil || f.claim.CreatedAt.IsZero() || deleted.Before(due.Add(-skew)) {
		return nil
	}
	for _, reason := range []string{schemas.EventSpotInterrupted, schemas.EventTerminatingOnInterruption} {
		if event, ok := f.event(reason); ok && !event.At.After(deleted.Add(skew)) {
			return nil
		}
	}
	text := fmt.Sprintf("NodeClaim %s reached its expireAfter of %s at %s", f.claim.Name, f.claim.ExpireAfter, timestamp(due))
	if requested := f.deletedAt(); !requested.IsZero() {
		text += ", and deletion was requested at " + timestamp(requested)
	}
	return []clue{{schemas.CauseExpired, schemas.Inferred, text}}
}

func (f facts) interrupted(capacityType string) []clue {
	const handler = "aws-node-termination-handler/"
	notice := schemas.CauseInterruption
	if capacityType == "spot" {
		notice = schemas.CauseSpotInterruption
	}
	clues := slices.Concat(
		f.eventClues(schemas.CauseSpotInterruption, schemas.EventSpotInterrupted, schemas.EventSpotInterruption),
		f.taintClues(schemas.CauseSpotInterruption, handler+"spot-itn", handler+"rebalance-recommendation"),
		f.taintClues(notice, "cloud.google.com/impending-node-termination"),
		f.taintClues(schemas.CauseInterruption, handler+"scheduled-maintenance", handler+"asg-lifecycle-termination"),
		f.eventClues(schemas.CauseInterruption, schemas.EventInstanceUnhealthy, schemas.EventTerminatingOnInterruption),
	)
	// The cloud also announces the terminations that Karpenter asks for, which are no cause.
	for _, reason := range []string{schemas.EventInstanceStopping, schemas.EventInstanceTerminating} {
		if event, _ := f.event(reason); f.deletedAt().IsZero() || !event.At.After(f.deletedAt().Add(skew)) {
			clues = append(clues, f.eventClues(schemas.CauseInterruption, reason)...)
		}
	}
	return clues
}

// repairAfter is how long Karpenter's node repair lets each condition be other than true.
var repairAfter = map[string]time.Duration{
	"Ready":                    30 * time.Minute,
	"ContainerRuntimeReady":    30 * time.Minute,
	"KernelReady":              30 * time.Minute,
	"NetworkingReady":          30 * time.Minute,
	"StorageReady":             30 * time.Minute,
	"AcceleratedHardwareReady": 10 * time.Minute,
}

func (f facts) unhealthy(deleted time.Time) []clue {
	clues := f.taintClues(schemas.CauseUnhealthy, "node.kubernetes.io/out-of-service")
	if f.node.NodeClaim == "" && f.claim.Name == "" {
		return clues
	}
	for _, c := range f.node.Conditions {
		if limit, ok := repairAfter[c.Type]; ok && c.Status != "True" && !c.Since.IsZero() && deleted.Sub(c.Since) >= limit-skew {
			clues = append(clues, clue{schemas.CauseUnhealthy, schemas.Inferred,
				fmt.Sprintf("the condition %s had been %s since %s, long enough for Karpenter's node repair", c.Type, c.Status, timestamp(c.Since))})
		}
	}
	return clues
}

func (f facts) eventClues(cause schemas.Cause, reasons ...string) (clues []clue) {
	for _, reason := range reasons {
		if event, ok := f.event(reason); ok {
			clues = append(clues, clue{cause, schemas.Stated, describeEvent(event)})
		}
	}
	return clues
}

func (f facts) taintClues(cause schemas.Cause, keys ...string) (clues []clue) {
	for _, key := range keys {
		if f.tainted(key) {
			clues = append(clues, clue{cause, schemas.Stated, "the Node has the taint " + key})
		}
	}
	return clues
}

func describeEvent(e schemas.Event) string {
	text := "Event " + e.Reason
	if e.Reporter != "" {
		text += " from " + e.Reporter
	}
	if e.Message != "" {
		text += ": " + e.Message
	}
	return text
}

func timestamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }
