package render

import (
	"io"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

var jsonOptions = json.JoinOptions(json.Deterministic(true), jsontext.AllowInvalidUTF8(true))

// JSON writes v as one line of JSON Lines, in one write. The keys of maps are sorted.
func JSON(w io.Writer, v any) error {
	line, err := json.Marshal(v, jsonOptions)
	if err == nil {
		_, err = w.Write(append(line, '\n'))
	}
	return err
}
