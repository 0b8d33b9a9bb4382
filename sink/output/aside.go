package output

import (
	"context"
	"time"

	"github.com/go-json-experiment/json"
	"go.uber.org/zap"

	"github.com/nodetrail/nodetrail/internal/trail"
	"github.com/nodetrail/nodetrail/schemas"
)

// SetAside points to a record that an endpoint refused for good. It is kept as long as records are.
type SetAside struct {
	Output string `json:"output"`
	// ID is the record's.
	ID string `json:"id"`
	// About is the record's node or pool.
	About  string `json:"about"`
	Stream string `json:"stream"`
	Seq    uint64 `json:"seq"`
	// At is when the record was last refused, and Error how.
	At    time.Time `json:"at"`
	Error string    `json:"error"`
}

// StatusKey implements [trail.Status].
func (s SetAside) StatusKey() (string, []string) { return "aside", []string{s.Output, s.ID} }

// resend asks whichever sink holds an output to send a record again.
type resend SetAside

// StatusKey implements [trail.Status].
func (r resend) StatusKey() (string, []string) { return "resend", []string{r.Output, r.ID} }

func resendCursor(output string) *trail.Cursor {
	return &trail.Cursor{Name: consumerPrefix + output, Stream: schemas.StreamStatus, Subject: trail.StatusSubject("resend", output) + ".>"}
}

// setAside stores the refusal before it lets the position pass the items.
func (e *endpoint) setAside(ctx context.Context, t *trail.Trail, items []Item, refusal answer) error {
	for _, item := range items {
		aside := SetAside{
			Output: e.health.Output, ID: item.ID(), About: item.About(), Stream: schemas.StreamDecisions, Seq: item.Seq,
			At: time.Now().UTC(), Error: refusal.Error(),
		}
		if item.Window != nil {
			aside.Stream = schemas.StreamState
		}
		if err := t.Keep(ctx, aside); err != nil {
			return err
		}
	}
	e.meter.setAside.Add(float64(len(items)))
	e.mu.Lock()
	e.answered()
	quiet := time.Since(e.warned) < time.Minute
	if !quiet {
		e.warned = time.Now()
	}
	e.mu.Unlock()
	if !quiet {
		e.log.Warn(`the receiver refused a record, which is set aside; "nodetrail outputs list" shows them all`,
			zap.String("about", items[0].About()), zap.String("id", items[0].ID()), zap.Error(refusal))
	}
	finish(items...)
	return nil
}

// delivered finishes items, which are no longer set aside if they were.
func (e *endpoint) delivered(ctx context.Context, t *trail.Trail, items []Item) error {
	for _, item := range items {
		if item.resent {
			if err := t.Drop(ctx, SetAside{Output: e.health.Output, ID: item.ID()}); err != nil {
				return err
			}
		}
	}
	finish(items...)
	return nil
}

// resending picks the record that a request names, if it is still set aside and still stored.
func resending(t *trail.Trail) picker {
	return func(ctx context.Context, request trail.Message) (Item, bool, error) {
		var aside SetAside
		if err := json.Unmarshal(request.Data, &aside); err != nil {
			t.Skip(request, err)
			return Item{}, false, nil
		}
		kind, key := aside.StatusKey()
		if _, found, err := t.Last(ctx, schemas.StreamStatus, trail.StatusSubject(kind, key...)); !found {
			return Item{}, false, err
		}
		item, found, err := aside.load(ctx, t)
		if !found && err == nil {
			aside.Error = "the record is no longer stored"
			err = t.Keep(ctx, aside)
		}
		return item, found, err
	}
}

func (s SetAside) load(ctx context.Context, t *trail.Trail) (item Item, found bool, err error) {
	if s.Stream != schemas.StreamDecisions && s.Stream != schemas.StreamState {
		return item, false, nil
	}
	if item.Message, found, err = t.At(ctx, s.Stream, s.Seq); !found {
		return item, false, err
	}
	item.Entry, err = trail.DecodeEntry(item.Message)
	item.resent = true
	// In a stream that has been recreated, another record has the sequence.
	return item, err == nil && item.ID() == s.ID, nil
}
