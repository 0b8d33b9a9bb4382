package broker

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/minio/highwayhash"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"
)

// copyStore copies JetStream's folder, and lifts the age limits in the copy: a
// server drops what is too old as it starts, before it can be told otherwise.
// Links would be quicker, but a server that finds a bad record truncates its file in place, even a sealed one.
func copyStore(ctx context.Context, from, to string) error {
	from, to = filepath.Join(from, server.JetStreamStoreDir), filepath.Join(to, server.JetStreamStoreDir)
	if err := os.CopyFS(to, cancellable{os.DirFS(from), ctx}); err != nil {
		return fmt.Errorf("copy the trail to read it: %w; TMPDIR chooses where to", err)
	}
	streams, err := fs.Glob(os.DirFS(to), "*/streams/*/"+server.JetStreamMetaFile)
	for _, meta := range streams {
		if failure := liftAgeLimit(filepath.Join(to, filepath.Dir(meta))); failure != nil {
			err = errors.Join(err, fmt.Errorf("read %s: %w", filepath.Join(from, meta), failure))
		}
	}
	return err
}

// cancellable opens no more files once its context has ended.
type cancellable struct {
	fs.FS
	ctx context.Context //nolint:containedctx // It lives for one call of os.CopyFS, which takes none.
}

func (c cancellable) Open(name string) (fs.File, error) {
	if c.ctx.Err() != nil {
		return nil, context.Cause(c.ctx)
	}
	return c.FS.Open(name)
}

// liftedAge and the limit, in nanoseconds, are the description of a stream in a copy.
const liftedAge = "a copy, without max_age "

// Retention is a stream's age limit, or that of the stream that it is a copy of. It is 0 for none.
func Retention(config jetstream.StreamConfig) time.Duration {
	if digits, copied := strings.CutPrefix(config.Description, liftedAge); copied {
		age, _ := strconv.ParseInt(digits, 10, 64)
		return time.Duration(age)
	}
	return config.MaxAge
}

// liftAgeLimit rewrites a stream's stored configuration, and the checksum that the server wants beside it.
func liftAgeLimit(stream string) error {
	meta, err := os.ReadFile(filepath.Join(stream, server.JetStreamMetaFile))
	if err != nil {
		return err
	}
	var config map[string]jsontext.Value
	if err := json.Unmarshal(meta, &config); err != nil {
		return err
	}
	if age, limited := config["max_age"]; limited {
		config["description"], _ = json.Marshal(liftedAge + string(age)) // A string always encodes.
		delete(config, "max_age")
	}
	if meta, err = json.Marshal(config); err != nil {
		return err
	}
	key := sha256.Sum256([]byte(filepath.Base(stream)))
	sum, err := highwayhash.New64(key[:])
	if err != nil {
		return err
	}
	_, _ = sum.Write(meta) // A hash never fails.
	return errors.Join(
		os.WriteFile(filepath.Join(stream, server.JetStreamMetaFile), meta, 0o600),
		os.WriteFile(filepath.Join(stream, server.JetStreamMetaFileSum), []byte(hex.EncodeToString(sum.Sum(nil))), 0o600),
	)
}
