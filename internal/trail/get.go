package trail

import (
	"context"
	"fmt"
	"strconv"
	"time"

	json "github.com/goccy/go-json"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

type getRequest struct {
	Seq      uint64    `json:"seq,omitzero"`
	LastFor  string    `json:"last_by_subj,omitempty"`
	NextFor  string    `json:"next_by_subj,omitempty"`
	Since    time.Time `json:"start_time,omitzero"`
	Batch    int       `json:"batch,omitzero"`
	MaxBytes int       `json:"max_bytes,omitzero"`
}

// At reads the message at a sequence, from the stream's leader.
func (t *Trail) At(ctx context.Context, stream string, seq uint64) (m Message, found bool, err error) {
	if seq == 0 {
		return Message{}, false, nil
	}
	return t.get(ctx, stream, getRequest{Seq: seq})
}

// Last reads the last message that matches subject, from the stream's leader.
func (t *Trail) Last(ctx context.Context, stream, subject string) (m Message, found bool, err error) {
	return t.get(ctx, stream, getRequest{LastFor: subject})
}

// Next reads the first message after a sequence that matches subject, from the stream's leader.
func (t *Trail) Next(ctx context.Context, stream, subject string, after uint64) (m Message, found bool, err error) {
	return t.get(ctx, stream, getRequest{Seq: after + 1, NextFor: subject})
}

// NextSince reads the first message stored at or after a time that matches subject, from the stream's leader.
func (t *Trail) NextSince(ctx context.Context, stream, subject string, since time.Time) (m Message, found bool, err error) {
	return t.get(ctx, stream, getRequest{Since: since, NextFor: subject})
}

// get asks the stream's leader until it answers. nats.go has no call for this:
// on a stream that allows direct gets, it always asks any replica.
func (t *Trail) get(ctx context.Context, stream string, request getRequest) (Message, bool, error) {
	body, err := json.Marshal(request)
	if err != nil {
		return Message{}, false, err
	}
	msg := &nats.Msg{Subject: jetstream.DefaultAPIPrefix + "STREAM.MSG.GET." + stream, Data: body}
	for pace := new(pacer); ; {
		var response struct {
			Error   *jetstream.APIError `json:"error"`
			Message struct {
				Subject  string    `json:"subject"`
				Seq      uint64    `json:"seq"`
				StoredAt time.Time `json:"time"`
				Data     []byte    `json:"data"`
			} `json:"message"`
		}
		reply, err := t.request(ctx, msg)
		if err == nil {
			err = json.Unmarshal(reply.Data, &response)
		}
		switch {
		case err != nil:
		case response.Error == nil:
			return Message(response.Message), true, nil
		case response.Error.ErrorCode == jetstream.JSErrCodeMessageNotFound:
			return Message{}, false, nil
		default:
			err = response.Error
		}
		if err := t.retry(ctx, pace, fmt.Errorf("read from %s: %w", stream, err)); err != nil {
			return Message{}, false, err
		}
	}
}

// getDirect asks any replica, once, for the last message that matches subject.
func (t *Trail) getDirect(ctx context.Context, stream, subject string) (Message, bool) {
	reply, err := t.request(ctx, &nats.Msg{Subject: jetstream.DefaultAPIPrefix + "DIRECT.GET." + stream + "." + subject})
	if err != nil {
		return Message{}, false
	}
	seq, err := strconv.ParseUint(reply.Header.Get(jetstream.SequenceHeader), 10, 64)
	return Message{Subject: reply.Header.Get(jetstream.SubjectHeader), Seq: seq, Data: reply.Data}, err == nil
}
