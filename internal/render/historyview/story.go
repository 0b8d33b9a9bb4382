package historyview

import (
	"cmp"
	"strings"
	"time"

	"github.com/nodetrail/nodetrail/internal/history"
	"github.com/nodetrail/nodetrail/internal/render"
	"github.com/nodetrail/nodetrail/schemas"
	"github.com/nodetrail/nodetrail/sink/budget"
)

// namesakes is how many of the other nodes of one name are listed.
const namesakes = 5

// Fact is one line about a life. One without a name goes on from the one before. The text is not yet [render.Safe].
type Fact struct{ Name, Text string }

// Facts words what became of a node, with times in the view's zone. It writes nothing.
func (v View) Facts(s *history.Life, now time.Time) (facts []Fact) {
	d := s.Last
	field := func(name, text string) {
		if text != "" {
			facts = append(facts, Fact{name, text})
		}
	}
	field("Node", d.Node+" in "+d.Cluster)
	field("Machine", strings.Join(strings.Fields(strings.Join([]string{d.Instance, d.CapacityType, d.InstanceType, d.Zone}, " ")), " "))
	field("Verdict", classification(d))
	field("Joined", v.time(s.Joined()))
	switch {
	case s.Removed.IsZero():
		field("State", describeState(d, now))
	case d.Inferred:
		field("Left", "before "+v.time(s.Removed)+", when ingest found it gone")
	default:
		field("Left", v.time(s.Removed)+", after "+between(s.Joined(), s.Removed))
	}
	switch {
	case d.CauseBasis != "":
		field("Cause", string(d.Cause)+" ("+string(d.CauseBasis)+")")
	case !s.Removed.IsZero():
		field("Cause", "Unknown: no NodeClaim, Event or taint says why; the cloud's log or the audit log may")
	case s.Budget != nil:
		field("Cause", "not known yet")
	}
	for _, evidence := range d.Evidence {
		field("", "  "+evidence)
	}
	if j := s.Budget; j != nil {
		if !j.At.IsZero() && (d.State == schemas.Disrupting || j.Reason != "") {
			field("Began", v.time(j.At))
		}
		field("Budget", DescribeOutcome(j.Outcome)+": "+j.Why)
		for _, b := range j.Budgets {
			field("", "  in force: "+budget.Describe(b))
		}
	}
	return facts
}

// Story writes one life: what became of the node, and then each step.
func (v View) Story(s history.Story, now time.Time) {
	d := s.Last
	for _, fact := range v.Facts(s.Life, now) {
		v.line("%-9s%s", fact.Name, fact.Text)
	}
	v.line("")
	var rows [][]string
	for _, step := range s.Steps {
		rows = append(rows, []string{d.Cluster, v.time(step.Time), string(step.Data.Change), render.DescribeChange(step)})
	}
	v.Clusters = false
	v.table([]string{"TIME", "CHANGE", "WHAT"}, rows)
	if n := len(s.Namesakes); n > 0 {
		v.line("The name was also held by %s; --at picks one:", render.Count(n, "other node"))
		for _, other := range s.Namesakes[max(n-namesakes, 0):] {
			v.line("  --at %s  %s", other.Joined().Add(time.Second-1).In(v.Zone).Format(time.RFC3339), cmp.Or(other.Last.Instance, other.Last.UID))
		}
	}
}

func describeState(d *schemas.Decision, now time.Time) string {
	text := string(d.State)
	if !d.DisruptionBeganAt.IsZero() {
		text += " for " + between(d.DisruptionBeganAt, now)
	}
	if d.Ready != "True" {
		text += ", not ready"
	}
	return text
}

// Story is a life's line of JSON: its last decision, with the cause as last amended, and more.
type Story struct {
	schemas.Decision
	JoinedAt  time.Time          `json:"joinedAt"`
	Budget    *history.Judgement `json:"budget,omitzero"`
	Steps     []step             `json:"steps"`
	Namesakes []namesake         `json:"namesakes,omitempty"`
	Notes     []history.Note     `json:"notes,omitempty"`
}

type step struct {
	Time     time.Time             `json:"time"`
	Revision uint64                `json:"revision"`
	Change   schemas.Change        `json:"change"`
	State    schemas.State         `json:"state,omitempty"`
	Cause    schemas.Cause         `json:"cause,omitempty"`
	Changes  []schemas.FieldChange `json:"changes,omitempty"`
	Inferred bool                  `json:"inferred,omitzero"`
}

type namesake struct {
	UID       string    `json:"uid"`
	Instance  string    `json:"instance,omitempty"`
	JoinedAt  time.Time `json:"joinedAt"`
	RemovedAt time.Time `json:"removedAt,omitzero"`
}

// NewStory returns a life's line of JSON.
func NewStory(s history.Story) Story {
	out := Story{Decision: *s.Last, JoinedAt: s.Joined(), Budget: s.Budget, Notes: s.Notes}
	out.RemovedAt = s.Removed
	for _, record := range s.Steps {
		d := &record.Data
		out.Steps = append(out.Steps, step{record.Time, d.Revision, d.Change, d.State, d.Cause, d.Changes, d.Inferred})
	}
	for _, other := range s.Namesakes {
		out.Namesakes = append(out.Namesakes, namesake{other.Last.UID, other.Last.Instance, other.Joined(), other.Removed})
	}
	return out
}
