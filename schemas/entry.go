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
