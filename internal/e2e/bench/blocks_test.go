package bench

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"hash"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/minio/highwayhash"
	"github.com/nats-io/nats-server/v2/server"
)

// blockSize is where a server starts a new file, in a stream with no limit of size.
const blockSize = 8 << 20

// blocks writes a stream's files for a stopped server, which checks and indexes them when it
// starts. Readers seek by the time of storing, and no client can store a message in the past.
type blocks struct {
	stream string
	// queue takes the calls of add and also, so that each stream is encoded on a processor of its own.
	queue  chan func()
	writer sync.WaitGroup

	// stores are the data directories that get the messages.
	stores []string
	seq    uint64
	index  int
	block  []byte
	sum    hash.Hash64
}

func newBlocks(stream string) *blocks {
	b := &blocks{stream: stream, queue: make(chan func(), 1024)}
	b.writer.Go(func() {
		for work := range b.queue {
			work()
		}
	})
	return b
}

func (b *blocks) folder(store string) string {
	return filepath.Join(store, server.JetStreamStoreDir, server.DEFAULT_GLOBAL_ACCOUNT, "streams", b.stream, "msgs")
}

// also gives a store with an empty stream the messages from now on.
func (b *blocks) also(store string) {
	b.seal(server.S2Compression)
	check(os.RemoveAll(b.folder(store)))
	check(os.Mkdir(b.folder(store), 0o700))
	b.stores = append(b.stores, store)
}

func (b *blocks) add(stored time.Time, subject, header string, data []byte) {
	const framing, hasHeader = 4 + 8 + 8 + 2 + 4 + 8, 1 << 31
	size := framing + len(subject) + len(header) + len(data)
	if len(b.block)+size > blockSize {
		b.seal(server.S2Compression)
	}
	if b.block == nil {
		b.index++
		key := sha256.Sum256(fmt.Appendf(nil, "%s-%d", b.stream, b.index))
		b.block, b.sum = make([]byte, 0, blockSize), must(highwayhash.New64(key[:]))
	}
	b.seq++
	b.sum.Reset()
	summed := func(field []byte) {
		b.block = append(b.block, field...)
		must(b.sum.Write(field))
	}
	order := binary.LittleEndian
	b.block = order.AppendUint32(b.block, uint32(size)|hasHeader)
	summed(order.AppendUint64(order.AppendUint64(nil, b.seq), uint64(stored.UnixNano())))
	b.block = order.AppendUint16(b.block, uint16(len(subject)))
	summed([]byte(subject))
	b.block = order.AppendUint32(b.block, uint32(len(header)))
	summed([]byte(header))
	summed(data)
	b.block = b.sum.Sum(b.block)
}

func (b *blocks) seal(compression server.StoreCompression) {
	block := b.block
	if b.block = nil; block == nil {
		return
	}
	if compression != server.NoCompression {
		info := server.CompressionInfo{Algorithm: compression, OriginalSize: uint64(len(block))}
		block = append(info.MarshalMetadata(), must(compression.Compress(block))...)
	}
	for _, store := range b.stores {
		check(os.WriteFile(filepath.Join(b.folder(store), fmt.Sprintf("%d.blk", b.index)), block, 0o600))
	}
}

// close leaves the last block as a server does, open for more.
func (b *blocks) close() {
	close(b.queue)
	b.writer.Wait()
	b.seal(server.NoCompression)
}
