package schemas

import "time"

// Entry is a record that outputs and subscribers get: exactly one field is set.
type Entry struct {
	Decision *Record[Decision]
	Window   *Record[Window]
}

// Time is the record's time.
func (e Entry) Time() time.Time {
	if e.Decision != nil {
		return e.Decision.Time
	}
	return e.Window.Time
}

// ID is the record's ID.
func (e Entry) ID() string {
	if e.Decision != nil {
		return e.Decision.ID
	}
	return e.Window.ID
}

// About names what the record describes, as "node CLUSTER/NAME" or "pool CLUSTER/NAME".
// The records that share it are in order.
func (e Entry) About() string {
	if e.Decision != nil {
		return "node " + e.Decision.Data.Cluster + "/" + e.Decision.Data.Node
	}
	return "pool " + e.Window.Data.Cluster + "/" + e.Window.Data.Pool
}
