package broker_test

import (
	"crypto/sha256"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"go.uber.org/zap"

	"github.com/nodetrail/nodetrail/internal/broker"
	"github.com/nodetrail/nodetrail/schemas"
)

func fingerprint(t *testing.T, dir string) map[string][sha256.Size]byte {
	files := map[string][sha256.Size]byte{}
	if err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			var data []byte
			data, err = os.ReadFile(path)
			files[path] = sha256.Sum256(data)
		}
		return err
	}); err != nil {
		t.Fatal(err)
	}
	return files
}

func TestReadingADataDirectoryChangesNothing(t *testing.T) {
	const retention = 2 * time.Second
	dir, temporary := t.TempDir(), t.TempDir()
	t.Setenv("TMPDIR", temporary)
	ok := func(_ any, err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	start := func() *broker.Embedded {
		server, err := broker.Embed(broker.EmbeddedOptions{Dir: dir, Listen: "127.0.0.1:0", Log: zap.NewNop()})
		ok(nil, err)
		return server
	}
	read := func() (js jetstream.JetStream, release func()) {
		js, release, err := broker.Source{Dir: dir}.Open(t.Context(), "test")
		ok(nil, err)
		return js, release
	}

	server := start()
	js, release := read() // It finds the running server.
	ok(nil, broker.NewStreams(js, broker.Limits{Retention: retention}).Ensure(t.Context()))
	ok(js.Publish(t.Context(), "nodetrail.node.prod.a", nil))
	release()
	server.Close()
	before := fingerprint(t, dir)
	<-time.After(retention) // The message must be old enough to expire.

	t.Cleanup(func() {
		if entries, _ := os.ReadDir(temporary); len(entries) > 0 {
			t.Errorf("%d copies are left", len(entries))
		}
	})
	// Two readers at once, and neither keeps a server from starting.
	for range 2 {
		js, release := read()
		stream, err := js.Stream(t.Context(), schemas.StreamNodes)
		if ok(nil, err); stream.CachedInfo().State.Msgs != 1 {
			t.Error("the message expired")
		}
		t.Cleanup(release)
	}
	if !maps.Equal(before, fingerprint(t, dir)) {
		t.Error("the directory changed")
	}
	start().Close()
}
