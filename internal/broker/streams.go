package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/nodetrail/nodetrail/internal/trail"
	"github.com/nodetrail/nodetrail/schemas"
)

// DefaultRetention is how long a new trail keeps node records.
const DefaultRetention = 30 * 24 * time.Hour

// Limits are the stream settings that flags can ask for. Zero asks for nothing.
type Limits struct {
	Retention time.Duration
	Replicas  int
}

// Streams creates the streams that are missing. It changes an existing one
// only as its Limits ask, and only once, so that it never undoes an operator's edit.
type Streams struct {
	js    jetstream.JetStream
	asked Limits

	mu      sync.Mutex
	applied bool
	seen    Limits // What the streams last had, for recreating one.
}

// NewStreams returns a Streams that is safe for concurrent use.
func NewStreams(js jetstream.JetStream, asked Limits) *Streams {
	return &Streams{js: js, asked: asked}
}

// Ensure makes every stream exist. A missing one takes after the others.
func (s *Streams) Ensure(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()

	existing := map[string]jetstream.StreamConfig{}
	for _, config := range configs(Limits{}) {
		stream, err := s.js.Stream(ctx, config.Name)
		if errors.Is(err, jetstream.ErrStreamNotFound) {
			continue
		}
		if err != nil {
			return fmt.Errorf("look up stream %s: %w", config.Name, err)
		}
		found := stream.CachedInfo().Config
		existing[found.Name], s.seen.Replicas = found, found.Replicas
		if found.Name == schemas.StreamNodes || found.Name == schemas.StreamStatus {
			s.seen.Retention = cmp.Or(found.MaxAge, forever)
		}
	}
	for _, want := range configs(Limits{
		Retention: cmp.Or(s.asked.Retention, s.seen.Retention, DefaultRetention),
		Replicas:  cmp.Or(s.asked.Replicas, s.seen.Replicas, 1),
	}) {
		var err error
		if have, ok := existing[want.Name]; !ok {
			err = s.create(ctx, want)
		} else if !s.applied {
			err = s.update(ctx, have, want)
		}
		if err != nil {
			return fmt.Errorf("set up stream %s: %w", want.Name, err)
		}
	}
	s.applied = true
	return nil
}

func (s *Streams) create(ctx context.Context, want jetstream.StreamConfig) error {
	_, err := s.js.CreateStream(ctx, want)
	if !errors.Is(err, jetstream.ErrStreamNameAlreadyInUse) {
		return err
	}
	// Another role, with other flags, was first.
	stream, err := s.js.Stream(ctx, want.Name)
	if err != nil {
		return err
	}
	return s.update(ctx, stream.CachedInfo().Config, want)
}

func (s *Streams) update(ctx context.Context, have, want jetstream.StreamConfig) error {
	next := have
	if s.asked.Retention != 0 {
		next.MaxAge, next.Duplicates = want.MaxAge, 0 // The server fits the duplicate window to the age.
	}
	if s.asked.Replicas != 0 {
		next.Replicas = want.Replicas
	}
	if next.MaxAge == have.MaxAge && next.Replicas == have.Replicas {
		return nil
	}
	_, err := s.js.UpdateStream(ctx, next)
	return err
}

// forever stands for a stream with no age limit, as zero means "not asked" in Limits.
const forever = -1

// configs lists the streams so that the one whose settings count most comes last.
func configs(l Limits) []jetstream.StreamConfig {
	age := max(l.Retention, 0)
	return []jetstream.StreamConfig{{
		Name:              schemas.StreamStatus,
		Description:       "nodetrail: what the roles last said about themselves",
		Subjects:          []string{trail.StatusSubjects},
		MaxAge:            age,
		MaxMsgsPerSubject: 1,
		Replicas:          l.Replicas,
	}, {
		Name:        schemas.StreamState,
		Description: "nodetrail: pools, windows, rules and cluster names",
		Subjects: []string{
			schemas.TypePool.Under(), schemas.TypeWindow.Under(), schemas.TypeRules.Under(), schemas.TypeCluster.Under(),
		},
		Compression: jetstream.S2Compression,
		AllowDirect: true,
		Replicas:    l.Replicas,
	}, {
		Name:        schemas.StreamDecisions,
		Description: "nodetrail: decisions",
		Subjects:    []string{schemas.TypeDecision.Under()},
		// A record must never outlive its decision, or it would be decided again.
		MaxAge:      age + min(age, time.Hour),
		Compression: jetstream.S2Compression,
		AllowDirect: true,
		Replicas:    l.Replicas,
	}, {
		Name:        schemas.StreamNodes,
		Description: "nodetrail: node records",
		Subjects:    []string{schemas.TypeNode.Under()},
		MaxAge:      age,
		Compression: jetstream.S2Compression,
		Replicas:    l.Replicas,
	}}
}

// Refused reports whether the server turned down a stream's settings, which no retry will mend.
func Refused(err error) bool {
	refusal, ok := errors.AsType[*jetstream.APIError](err)
	if !ok {
		return false
	}
	switch refusal.ErrorCode {
	case 10027, // The account has too many streams.
		10052, // The configuration is invalid.
		10065, // Another stream has one of the subjects.
		10074, // Replicas need a cluster.
		10113: // The account requires a size limit.
		return true
	}
	return false
}
