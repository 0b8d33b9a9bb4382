package output

import (
	"bytes"
	"context"
	"fmt"
	"io"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/nodetrail/nodetrail/internal/render"
)

// Stdout is the [Destination] that prints each record on a line.
type Stdout struct {
	W io.Writer
	// JSON prints each record as it is stored, in place of Lines.
	JSON  bool
	Lines render.Lines

	buffer []byte
}

// Deliver implements [Destination], with one write.
func (s *Stdout) Deliver(_ context.Context, items []Item) error {
	s.buffer = s.buffer[:0]
	for _, item := range items {
		if s.JSON {
			s.buffer = append(s.buffer, oneLine(item.Data)...)
		} else {
			s.buffer = append(s.buffer, s.Lines.Line(item.Entry)...)
		}
		s.buffer = append(s.buffer, '\n')
	}
	if _, err := s.W.Write(s.buffer); err != nil {
		return fmt.Errorf("print records: %w", err)
	}
	return nil
}

// oneLine compacts a record that another writer stored with line breaks.
func oneLine(record []byte) []byte {
	if bytes.IndexByte(record, '\n') < 0 {
		return record
	}
	value := jsontext.Value(bytes.Clone(record))
	_ = value.Compact() // It has been decoded, so it is valid.
	return value
}
