package ingest

import (
	"bytes"
	"context"
	"os"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/nodetrail/nodetrail/internal/task"
)

// pollEvery is how often a file is read. An edit counts once two reads agree, so half a file never does.
const pollEvery = 500 * time.Millisecond

// Reloaded is a value that comes from a file. The zero value is T's zero value, for ever.
type Reloaded[T any] struct {
	// Path is the file to watch for edits, if any.
	Path string
	Load func() (T, error)
}

// latest is the last value that loaded.
type latest[T any] struct {
	Reloaded[T]
	value atomic.Pointer[T]
	// content is what the file held then. It is nil for a pipe, which cannot be read twice.
	content []byte
}

func (r Reloaded[T]) load() (_ *latest[T], err error) {
	l, value := &latest[T]{Reloaded: r}, new(T)
	if info, err := os.Stat(r.Path); err == nil && info.Mode().IsRegular() {
		l.content, _ = os.ReadFile(r.Path) // Load reports a failure.
	}
	if r.Load != nil {
		*value, err = r.Load()
	}
	l.value.Store(value)
	return l, err
}

func (l *latest[T]) get() T { return *l.value.Load() }

// follow loads each edit until ctx ends. One that does not load leaves the last value in force.
func (l *latest[T]) follow(ctx context.Context, log *zap.Logger, changed func()) error {
	if l.content == nil {
		return nil
	}
	log = log.With(zap.String("file", l.Path))
	previous, missing := l.content, false
	for task.Sleep(ctx, pollEvery) == nil {
		content, err := os.ReadFile(l.Path)
		if err != nil {
			if previous == nil && !missing {
				missing = true
				log.Error("cannot read the file; what it last held stays in force", zap.Error(err))
			}
			previous = nil
			continue
		}
		settled := previous != nil && bytes.Equal(content, previous)
		if previous, missing = content, false; !settled || bytes.Equal(content, l.content) {
			continue
		}
		l.content = content
		if value, err := l.Load(); err == nil {
			l.value.Store(&value)
			log.Info("loaded an edit")
			changed()
		} else {
			log.Error("an edit does not load; what the file last held stays in force", zap.Error(err))
		}
	}
	return nil
}
