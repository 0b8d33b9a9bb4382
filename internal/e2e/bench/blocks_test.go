package bench

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"hash"
	"os"
	"path/filepath"
	"time"

	"github.com/minio/highwayhash"
	"github.com/nats-io/nats-server/v2/server"
	"golang.org/x/sync/errgroup"
)

// blockSize is where a server starts a new file, in a stream with no limit of size.
const blockSize = 8 << 20

// blocks writes a stream's files for a stopped server, which checks and indexes them when it
// starts. Readers seek by the time of storing, and no client can store a message in the past.
type blocks struct {
	stream string
	// stores are the data directories that get the messages.
	stores []string

	seq     uint64
	index   int
	block   []byte
	sum     hash.Hash64
	sealing errgroup.Group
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

// add returns the message's sequence.
func (b *blocks) add(stored time.Time, subject, header string, data []byte) uint64 {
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
	return b.seq
}

func (b *blocks) seal(compression server.StoreCompression) {
	block, stores, name := b.block, b.stores, fmt.Sprintf("%d.blk", b.index)
	if b.block = nil; block == nil {
		return
	}
	b.sealing.Go(func() error {
		if compression != server.NoCompression {
			info := server.CompressionInfo{Algorithm: compression, OriginalSize: uint64(len(block))}
			block = append(info.MarshalMetadata(), must(compression.Compress(block))...)
		}
		for _, store := range stores {
			if err := os.WriteFile(filepath.Join(b.folder(store), name), block, 0o600); err != nil {
				return err
			}
		}
		return nil
	})
}

// close leaves the last block as a server does, open for more.
func (b *blocks) close() {
	b.seal(server.NoCompression)
	check(b.sealing.Wait())
}
