package broker

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/nats-io/nats.go/jetstream"
	"go.uber.org/zap"
)

// Source says where a command that only reads finds the trail.
type Source struct {
	// Options name a server. If they name none, the trail is in Dir.
	Options
	// Dir is a data directory, in use or not. It defaults to [DefaultDir].
	Dir string
}

// Open connects to the source's trail. The caller must call release.
func (s Source) Open(ctx context.Context, name string) (js jetstream.JetStream, release func(), err error) {
	if s.URL != "" {
		if js, err = Connect(ctx, s.Options, name); err != nil {
			return nil, nil, err
		}
		return js, js.Conn().Close, nil
	}
	if s.Dir == "" {
		if s.Dir, err = DefaultDir(); err != nil {
			return nil, nil, err
		}
	}
	if _, err := os.Stat(filepath.Join(s.Dir, "jetstream")); err != nil {
		return nil, nil, fmt.Errorf("no trail in %s: start one with \"nodetrail run\", or pass --nats URL or --data DIR (%w)", s.Dir, errors.Unwrap(err))
	}
	server, err := Embed(EmbeddedOptions{Dir: s.Dir, Log: zap.NewNop()})
	if errors.Is(err, ErrLocked) {
		url, _ := os.ReadFile(filepath.Join(s.Dir, urlFile))
		if len(url) == 0 {
			return nil, nil, fmt.Errorf("%s is %w, which has no port open: try again when it has finished", s.Dir, ErrLocked)
		}
		return Source{Options: Options{URL: string(url)}}.Open(ctx, name)
	}
	if err != nil {
		return nil, nil, err
	}
	if js, err = server.Connect(ctx, name); err != nil {
		server.Close()
		return nil, nil, err
	}
	return js, func() {
		js.Conn().Close()
		server.Close()
	}, nil
}
