// Package natstest runs real NATS servers inside a test, on loopback.
package natstest

import (
	"fmt"
	"math/rand/v2"
	"net"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/nodetrail/nodetrail/internal/broker"
	"github.com/nodetrail/nodetrail/internal/trail"
	"github.com/nodetrail/nodetrail/schemas"
)

// patience is how long a test waits for anything, with room for a busy machine and the race detector.
const patience = 45 * time.Second

// Server is one server, which keeps its port and store across restarts.
type Server struct {
	*server.Server
	t    testing.TB
	opts *server.Options
}

// Start starts a server, after edits to its options. It stops when the test ends.
func Start(t testing.TB, edits ...func(*server.Options)) *Server {
	t.Helper()
	opts := &server.Options{Host: "127.0.0.1", Port: FreePort(t), JetStream: true, StoreDir: t.TempDir(), NoSigs: true, NoLog: true}
	for _, edit := range edits {
		edit(opts)
	}
	s := &Server{t: t, opts: opts}
	s.Restart()
	t.Cleanup(s.Stop)
	return s
}

// Stop stops the server and waits for it.
func (s *Server) Stop() {
	if s.Server != nil {
		s.Shutdown()
		s.WaitForShutdown()
	}
}

// Restart starts the server, stopping it first if it is running.
func (s *Server) Restart() {
	s.t.Helper()
	s.Stop()
	var err error
	if s.Server, err = server.NewServer(s.opts.Clone()); err != nil {
		s.t.Fatal(err)
	}
	go s.Start()
	if !s.ReadyForConnections(patience) {
		s.t.Fatal("the NATS server did not start")
	}
}

// Cluster is one server, or three that form a JetStream cluster.
type Cluster []*Server

// StartCluster starts one or three servers, and waits until they can hold streams.
func StartCluster(t testing.TB, size int) Cluster {
	t.Helper()
	if size == 1 {
		return Cluster{Start(t)}
	}
	ports, routes := make([]int, size), make([]*url.URL, size)
	for i := range ports {
		ports[i] = FreePort(t)
		routes[i] = &url.URL{Scheme: "nats", Host: fmt.Sprintf("127.0.0.1:%d", ports[i])}
	}
	var c Cluster
	for i, port := range ports {
		c = append(c, Start(t, func(o *server.Options) {
			o.ServerName, o.Routes = fmt.Sprintf("n%d", i), routes
			o.Cluster = server.ClusterOpts{Name: "test", Host: "127.0.0.1", Port: port}
		}))
	}
	Eventually(t, func() error {
		for _, s := range c {
			if len(s.JetStreamClusterPeers()) == size {
				return nil
			}
		}
		return fmt.Errorf("no leader knows %d peers", size)
	})
	return c
}

// OnBoth runs a test on one server and on three, which treat racing appends differently.
func OnBoth(t *testing.T, test func(*testing.T, Cluster)) {
	t.Helper()
	for _, size := range []int{1, 3} {
		t.Run(fmt.Sprintf("replicas=%d", size), func(t *testing.T) {
			t.Parallel()
			test(t, StartCluster(t, size))
		})
	}
}

// URL lists the servers' addresses.
func (c Cluster) URL() string {
	urls := make([]string, len(c))
	for i, s := range c {
		urls[i] = fmt.Sprintf("nats://127.0.0.1:%d", s.opts.Port)
	}
	return strings.Join(urls, ",")
}

// Connect returns a new connection, which is closed when the test ends.
func (c Cluster) Connect(t testing.TB) jetstream.JetStream {
	t.Helper()
	js, err := broker.Connect(t.Context(), broker.Options{URL: c.URL(), Wait: patience}, t.Name())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(js.Conn().Close)
	return js
}

// Trail returns a trail on a new connection, with its streams created.
func (c Cluster) Trail(t testing.TB) *trail.Trail {
	t.Helper()
	js := c.Connect(t)
	streams := broker.NewStreams(js, broker.Limits{Replicas: len(c)})
	Eventually(t, func() error { return streams.Ensure(t.Context()) })
	return trail.New(js, trail.Options{Prepare: streams.Ensure})
}

// Records reads all stored records of one type, in stream order.
func Records[D schemas.Data](t testing.TB, tr *trail.Trail) []*trail.Stored[D] {
	t.Helper()
	var (
		data    D
		records []*trail.Stored[D]
	)
	query := trail.Query{Stream: data.RecordType().Stream(), Subjects: []string{data.RecordType().Under()}}
	Eventually(t, func() error {
		records = nil
		for m, err := range tr.Read(t.Context(), query) {
			if err != nil {
				return err
			}
			if record, err := trail.Decode[D](m); err == nil {
				records = append(records, record)
			}
		}
		return nil
	})
	return records
}

// Await waits until at least n records of one type are stored, and returns them all.
func Await[D schemas.Data](t testing.TB, tr *trail.Trail, n int) (records []*trail.Stored[D]) {
	t.Helper()
	Eventually(t, func() error {
		if records = Records[D](t, tr); len(records) < n {
			return fmt.Errorf("%d records of %T, want %d", len(records), *new(D), n)
		}
		return nil
	})
	return records
}

// Eventually polls until check passes, and otherwise fails the test with its last error.
func Eventually(t testing.TB, check func() error) {
	t.Helper()
	deadline := time.Now().Add(patience)
	for pause := time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("after %s: %v", patience, err)
		}
		<-time.After(pause)
	}
}

// Ports come in turn from below the range of outgoing connections, any of which could
// otherwise take one before its server binds it, or while that restarts.
const firstPort, portRange = 10_000, 22_000

var (
	portOffset = rand.IntN(portRange)
	portsUsed  atomic.Int64
)

// FreePort returns a loopback port that was free a moment ago.
func FreePort(t testing.TB) int {
	t.Helper()
	for range 100 {
		port := firstPort + (portOffset+int(portsUsed.Add(1)))%portRange
		if listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port)); err == nil {
			listener.Close()
			return port
		}
	}
	t.Fatal("no free port")
	return 0
}
