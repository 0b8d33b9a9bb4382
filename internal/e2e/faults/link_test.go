package faults

import (
	"io"
	"net"
	"strings"
	"sync"
	"testing"

	"github.com/nodetrail/nodetrail/internal/e2e/rig"
)

// link is one role's way to the NATS servers. While it is cut it passes
// nothing and closes nothing, and afterwards it passes what was held up.
type link struct {
	url string
	mu  sync.Mutex
	// whole is closed while the link is not cut.
	whole chan struct{}
}

func newLink(t *testing.T, n *rig.NATS) *link {
	l := &link{whole: make(chan struct{})}
	close(l.whole)
	var urls []string
	for _, server := range n.Servers {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { listener.Close() })
		go l.serve(listener, server.Address)
		urls = append(urls, "nats://"+listener.Addr().String())
	}
	l.url = strings.Join(urls, ",")
	return l
}

func (l *link) serve(listener net.Listener, address string) {
	for {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		server, err := net.Dial("tcp", address)
		if err != nil {
			client.Close()
			continue
		}
		for _, ends := range [][2]net.Conn{{client, server}, {server, client}} {
			go func() {
				_, _ = io.Copy(gate{ends[0], l}, ends[1])
				ends[0].Close()
			}()
		}
	}
}

type gate struct {
	to   io.Writer
	link *link
}

func (g gate) Write(p []byte) (int, error) {
	g.link.mu.Lock()
	whole := g.link.whole
	g.link.mu.Unlock()
	<-whole
	return g.to.Write(p)
}

func (l *link) cut() (mend func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	whole := make(chan struct{})
	l.whole = whole
	return func() { close(whole) }
}
