package trail_test

import (
	"errors"
	"testing"
	"time"

	"github.com/nodetrail/nodetrail/internal/trail"
	"github.com/nodetrail/nodetrail/schemas"
)

var noon = time.Date(2027, 1, 2, 12, 0, 0, 0, time.UTC)

const nodeRecord = `{"id":"a","type":"nodetrail.node.v1","future":1,"data":{"cluster":"c","node":"n.1","change":"added","object":{"name":"n.1"}}}`

func TestDecode(t *testing.T) {
	for _, c := range []struct {
		name, subject, data string
		want                error
	}{
		{"unknown fields are tolerated", "nodetrail.node.c.n_1", nodeRecord, nil},
		{"a record on another node's subject is foreign", "nodetrail.node.c.m", nodeRecord, trail.ErrForeign},
		{"text is foreign", "nodetrail.node.c.n", "hello", trail.ErrForeign},
		{"a record with no object is foreign", "nodetrail.node.c.n", `{"id":"a","type":"nodetrail.node.v1","data":{"cluster":"c","node":"n","change":"added"}}`, trail.ErrForeign},
		{"a later version is told apart, whatever its data", "nodetrail.node.c.n", `{"id":"a","type":"nodetrail.node.v2","data":[1]}`, trail.ErrLaterVersion},
	} {
		if _, err := trail.Decode[schemas.Observation](trail.Message{Subject: c.subject, Data: []byte(c.data)}); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v", c.name, err)
		}
	}
}

// FuzzDecode checks that whatever decodes can be stored again, and then reads the same.
func FuzzDecode(f *testing.F) {
	f.Add([]byte(nodeRecord))
	f.Fuzz(func(t *testing.T, data []byte) {
		m := trail.Message{Subject: "nodetrail.node.c.n_1", Data: data}
		var encoded [2]string
		for i := range encoded {
			record, err := trail.Decode[schemas.Observation](m)
			if err != nil && i == 0 {
				return
			}
			if err == nil {
				m.Data, err = trail.Encode(record.Record)
			}
			if encoded[i] = string(m.Data); err != nil {
				t.Fatal(err)
			}
		}
		if encoded[0] != encoded[1] {
			t.Errorf("%s became %s", encoded[0], encoded[1])
		}
	})
}
