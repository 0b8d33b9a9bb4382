package trail

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	json "github.com/goccy/go-json" // Twice as fast on records as the library that reads users' files.

	"github.com/nodetrail/nodetrail/schemas"
)

// Message is a message in a stream, which anyone may have written.
type Message struct {
	Subject  string
	Seq      uint64
	StoredAt time.Time
	Data     []byte
}

// Stored is a record and its place in its stream.
type Stored[D schemas.Data] struct {
	*schemas.Record[D]
	Seq uint64
	// StoredAt is the server's clock. It is zero for a record that this process has just appended.
	StoredAt time.Time
}

// AsOrigin identifies s as the record that another is derived from.
func (s *Stored[D]) AsOrigin() schemas.Origin {
	return schemas.Origin{OriginID: s.ID, OriginSeq: s.Seq, OriginTime: s.StoredAt.UTC()}
}

// Encode returns a record as it is stored. Keys are sorted, so equal records are equal bytes.
func Encode[D schemas.Data](record *schemas.Record[D]) ([]byte, error) { return encode(record) }

func encode(v any) ([]byte, error) { return json.MarshalWithOption(v, json.DisableHTMLEscape()) }

// Decode reads a record of D's type. The error is [ErrForeign] or [ErrLaterVersion].
// With ErrLaterVersion the record is returned too, with its envelope and no data.
func Decode[D schemas.Data](m Message) (*Stored[D], error) { return decode[D](m) }

// Borrow is a faster [Decode] for a record that is soon dropped: each of its strings keeps all of m.Data alive.
func Borrow[D schemas.Data](m Message) (*Stored[D], error) {
	return decode[D](m, json.DecodeNoCopyString())
}

func decode[D schemas.Data](m Message, opts ...json.DecodeOptionFunc) (*Stored[D], error) {
	record := new(schemas.Record[D])
	stored := &Stored[D]{Record: record, Seq: m.Seq, StoredAt: m.StoredAt}
	if !utf8.Valid(m.Data) {
		return nil, fmt.Errorf("%w: not UTF-8", ErrForeign)
	}
	err := json.UnmarshalWithOption(m.Data, record, opts...)
	if err == nil {
		err = check(record, m.Subject)
	}
	if err == nil {
		return stored, nil
	}
	var envelope struct {
		ID         string       `json:"id"`
		Type       schemas.Type `json:"type"`
		Time       time.Time    `json:"time"`
		PreviousID string       `json:"previousid"`
	}
	if json.Unmarshal(m.Data, &envelope) == nil && envelope.ID != "" && later(envelope.Type, record.Data.RecordType()) {
		*record = schemas.Record[D]{ID: envelope.ID, Type: envelope.Type, Time: envelope.Time, PreviousID: envelope.PreviousID}
		return stored, ErrLaterVersion
	}
	return nil, fmt.Errorf("%w: %w", ErrForeign, err)
}

// DecodeEntry reads a decision or a window record, whichever the subject holds.
func DecodeEntry(m Message) (schemas.Entry, error) {
	if strings.HasPrefix(m.Subject, decisionPrefix) {
		stored, err := Decode[schemas.Decision](m)
		if err != nil {
			return schemas.Entry{}, err
		}
		return schemas.Entry{Decision: stored.Record}, nil
	}
	stored, err := Decode[schemas.Window](m)
	if err != nil {
		return schemas.Entry{}, err
	}
	return schemas.Entry{Window: stored.Record}, nil
}

var decisionPrefix = schemas.TypeDecision.Subject() + "."

// Skip reports a message that could not be decoded and is passed over.
func (t *Trail) Skip(m Message, err error) { t.opts.Foreign(m, err) }

func check[D schemas.Data](record *schemas.Record[D], subject string) error {
	switch {
	case record.Type != record.Data.RecordType():
		return errors.New("wrong type")
	case record.ID == "" || len(record.ID) > 256:
		return errors.New("no usable id")
	case record.Data.Subject() != subject:
		return errors.New("its data belongs on another subject")
	}
	if o, ok := any(&record.Data).(*schemas.Observation); ok && (o.Object == nil || o.Change == "") {
		return errors.New("no object or change")
	}
	return nil
}

// later reports whether got is a higher version of ours.
func later(got, ours schemas.Type) bool {
	prefix := ours.Subject() + ".v"
	version := func(t schemas.Type) int {
		n, _ := strconv.Atoi(strings.TrimPrefix(string(t), prefix))
		return n
	}
	return strings.HasPrefix(string(got), prefix) && version(got) > version(ours)
}
