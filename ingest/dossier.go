package ingest

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nodetrail/nodetrail/ingest/trim"
	"github.com/nodetrail/nodetrail/schemas"
)

const (
	// amendFor is how long after a removal evidence still amends it. Events last as long, by default.
	amendFor = time.Hour
	// mostFiled bounds the objects with Events, and the removals, that are remembered beyond one for each node.
	mostFiled = 20_000
)

// claimAccess says what the absence of a NodeClaim means.
type claimAccess int

const (
	// claimsUnknown means nothing: they have not been listed, or come from a file.
	claimsUnknown claimAccess = iota
	// claimsListed means that it no longer exists.
	claimsListed
	// claimsUnreadable means that what was known of it may no longer be true.
	claimsUnreadable
)

// clues are what a dossier held on one node at one time.
type clues struct {
	claim  *schemas.NodeClaim
	access claimAccess
	events []schemas.Event
}

// onto returns a node's evidence with the clues added. It is known itself if they hold no news.
func (c clues) onto(known *schemas.Evidence) *schemas.Evidence {
	claim := c.claim
	if claim == nil && known != nil && known.NodeClaim != nil && !known.NodeClaim.Gone {
		switch last := *known.NodeClaim; {
		case c.access == claimsListed:
			last.Gone, claim = true, &last
		case c.access == claimsUnreadable && last.DeletedAt.IsZero():
			// Budgets are better counted from the Node than from a NodeClaim that will never change.
			known = &schemas.Evidence{Events: known.Events}
		}
	}
	return trim.Merge(known, claim, c.events)
}

// dossier files NodeClaims and Events until their node is seen, and remembers removals
// until no more evidence can come. The three watches have no order between them.
type dossier struct {
	access claimAccess
	claims map[string]*filedClaim
	// claimOf and nodeOf link nodes and NodeClaims by name, as either of the two has said.
	claimOf, nodeOf map[string]string
	events          map[trim.Target]*filedEvents
	// departed holds, by node name and UID, the last record of each recent removal.
	departed map[string]map[string]*nodeRecord
}

type filedClaim struct {
	*schemas.NodeClaim
	at time.Time
}

type filedEvents struct {
	*schemas.Evidence
	at time.Time
}

func newDossier() *dossier {
	return &dossier{
		claims: map[string]*filedClaim{}, claimOf: map[string]string{}, nodeOf: map[string]string{},
		events: map[trim.Target]*filedEvents{}, departed: map[string]map[string]*nodeRecord{},
	}
}

// fileClaim returns the name of the NodeClaim's node, if that is known and the NodeClaim has changed.
func (d *dossier) fileClaim(claim *schemas.NodeClaim, node string, at time.Time) string {
	linked := node == "" || d.nodeOf[claim.Name] == node
	if held := d.claims[claim.Name]; linked && held != nil && trim.SameClaim(held.NodeClaim, claim) {
		return ""
	}
	if d.claims[claim.Name] = (&filedClaim{claim, at}); !linked {
		d.claimOf[node], d.nodeOf[claim.Name] = claim.Name, node
	}
	return d.nodeOf[claim.Name]
}

// fileEvent returns the name of the node that the Event is about, if that is known and the Event is news.
func (d *dossier) fileEvent(about trim.Target, event schemas.Event, at time.Time) string {
	held := cmp.Or(d.events[about], &filedEvents{})
	merged := trim.Merge(held.Evidence, nil, []schemas.Event{event})
	if merged == held.Evidence || held.Evidence == nil && len(d.events) >= mostFiled+len(d.claims) {
		return ""
	}
	if d.events[about] = (&filedEvents{merged, at}); about.Claim {
		return d.nodeOf[about.Name]
	}
	return about.Name
}

// link notes a node's own word on its NodeClaim.
func (d *dossier) link(n *schemas.Node) {
	if n.NodeClaim != "" {
		d.nodeOf[n.NodeClaim] = n.Name
	}
}

// on returns the clues on a node. until is when a newer node may have taken its name, or zero.
func (d *dossier) on(n *schemas.Node, until time.Time) clues {
	c := clues{access: d.access}
	its := func(at time.Time) bool { return at.IsZero() || !at.Before(n.CreatedAt) }
	claimName := n.NodeClaim
	if held := d.claims[cmp.Or(claimName, d.claimOf[n.Name])]; held != nil {
		if claimName != "" || its(held.DeletedAt) && (until.IsZero() || !held.CreatedAt.After(until)) {
			c.claim, claimName = held.NodeClaim, held.Name
		}
	}
	if len(d.events) == 0 {
		return c
	}
	for _, about := range []trim.Target{{Name: n.Name, UID: n.UID}, {Name: claimName, Claim: true}, {Name: n.Name}} {
		if held := d.events[about]; held != nil {
			for _, event := range held.Events {
				if about.UID != "" || about.Claim || its(event.At) && (until.IsZero() || event.At.Before(until)) {
					c.events = append(c.events, event)
				}
			}
		}
	}
	return c
}

func removedAt(removal *nodeRecord) time.Time { return cmp.Or(removal.Data.RemovedAt, removal.Time) }

// depart remembers a removal or its amendment, and reports whether it is recent enough for that.
func (d *dossier) depart(removal *nodeRecord, at time.Time) bool {
	n := removal.Data.Object
	if at.Sub(removedAt(removal)) > amendFor || len(d.departed) >= mostFiled && d.departed[n.Name] == nil {
		return false
	}
	if d.departed[n.Name] == nil {
		d.departed[n.Name] = map[string]*nodeRecord{}
	}
	if held := d.departed[n.Name][n.UID]; held == nil || held.Data.Revision < removal.Data.Revision {
		d.departed[n.Name][n.UID] = removal
	}
	d.link(n)
	return true
}

// prune forgets what no node, living or recently removed, has a use for.
func (d *dossier) prune(living map[string]*schemas.Node, at time.Time) {
	old := func(since time.Time) bool { return at.Sub(since) > amendFor }
	for name, removals := range d.departed {
		if maps.DeleteFunc(removals, func(_ string, removal *nodeRecord) bool { return old(removedAt(removal)) }); len(removals) == 0 {
			delete(d.departed, name)
		}
	}
	unused := func(node string) bool { return living[node] == nil && d.departed[node] == nil }
	maps.DeleteFunc(d.claims, func(name string, c *filedClaim) bool {
		return c.Gone && old(c.at) && (unused(d.nodeOf[name]) || living[d.nodeOf[name]] != nil && living[d.nodeOf[name]].CreatedAt.After(c.at))
	})
	maps.DeleteFunc(d.events, func(about trim.Target, e *filedEvents) bool {
		if about.Claim {
			return old(e.at) && unused(d.nodeOf[about.Name])
		}
		n := living[about.Name]
		return old(e.at) && (n == nil || about.UID != "" && about.UID != n.UID)
	})
	maps.DeleteFunc(d.nodeOf, func(claim, node string) bool {
		return d.claims[claim] == nil && d.departed[node] == nil && (living[node] == nil || living[node].NodeClaim != claim)
	})
	maps.DeleteFunc(d.claimOf, func(_, claim string) bool { return d.claims[claim] == nil })
}

// amends returns the changes that clues make to a removal's evidence, or nil if none bears on its cause.
// A NodeClaim that follows its node out of the cluster is no news.
func amends(removal *nodeRecord, c clues) (*schemas.Evidence, []schemas.FieldChange) {
	known := removal.Data.Evidence
	c.access = claimsUnknown
	evidence := c.onto(known)
	changes := trim.WithEvidence(nil, known, evidence)
	bears := slices.ContainsFunc(changes, func(change schemas.FieldChange) bool {
		switch change.Field {
		case "nodeClaim.name", "nodeClaim.conditions." + schemas.ConditionDisruptionReason:
			return change.After != nil
		case "nodeClaim.deletedAt":
			return change.After != nil && !evidence.NodeClaim.Gone && !evidence.NodeClaim.DeletedAt.After(removedAt(removal))
		case "events." + schemas.EventInstanceTerminating, "events." + schemas.EventInstanceStopping:
			return removal.Data.Object.DeletedAt.IsZero() // Otherwise it is the cloud's echo.
		}
		return strings.HasPrefix(change.Field, "events.")
	})
	if !bears {
		return nil, nil
	}
	return evidence, changes
}
