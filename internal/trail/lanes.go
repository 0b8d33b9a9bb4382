package trail

import (
	"context"
	"sync"

	"golang.org/x/sync/errgroup"
)

// Lanes is a queue that keeps one write in flight for each chain and many
// chains at once: the items of one key are handled one at a time, in order, and
// a key that is stuck holds up no other. Callers bound it, with [Lanes.Len] or [Lanes.Wait].
type Lanes[T any] struct {
	mu      sync.Mutex
	work    sync.Cond // Signalled when a key becomes ready.
	shrunk  sync.Cond // Signalled when an item is done.
	queues  map[string][]T
	ready   []string // The keys that have items and no handler.
	waiting int
}

// NewLanes returns an empty queue.
func NewLanes[T any]() *Lanes[T] {
	l := &Lanes[T]{queues: map[string][]T{}}
	l.work.L, l.shrunk.L = &l.mu, &l.mu
	return l
}

// Push adds an item behind the others of its key. It never blocks.
func (l *Lanes[T]) Push(key string, item T) {
	l.mu.Lock()
	defer l.mu.Unlock()
	queue, known := l.queues[key]
	l.queues[key] = append(queue, item)
	l.waiting++
	if !known {
		l.ready = append(l.ready, key)
		l.work.Signal()
	}
}

// Len counts the items that are not done, those being handled included.
func (l *Lanes[T]) Len() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.waiting
}

// Wait blocks until at most n items are not done.
func (l *Lanes[T]) Wait(ctx context.Context, n int) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.waiting <= n {
		return nil
	}
	defer l.wakeOn(ctx, &l.shrunk)()
	for l.waiting > n {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		l.shrunk.Wait()
	}
	return nil
}

// Run handles up to width keys at once, until ctx ends or handle fails. An item
// that failed stays at the front of its key, for the next Run.
func (l *Lanes[T]) Run(ctx context.Context, width int, handle func(context.Context, T) error) error {
	group, ctx := errgroup.WithContext(ctx)
	defer l.wakeOn(ctx, &l.work)()
	for range width {
		group.Go(func() error {
			for {
				key, item, ok := l.take(ctx)
				if !ok {
					return context.Cause(ctx)
				}
				err := handle(ctx, item)
				l.release(key, err)
				if err != nil {
					return err
				}
			}
		})
	}
	return group.Wait()
}

func (l *Lanes[T]) take(ctx context.Context) (key string, item T, ok bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for ctx.Err() == nil {
		if len(l.ready) > 0 {
			key, l.ready = l.ready[0], l.ready[1:]
			return key, l.queues[key][0], true
		}
		l.work.Wait()
	}
	return "", item, false
}

func (l *Lanes[T]) release(key string, failure error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	queue := l.queues[key]
	if failure == nil {
		clear(queue[:1])
		queue = queue[1:]
		l.waiting--
		l.shrunk.Broadcast()
	}
	if len(queue) == 0 {
		delete(l.queues, key)
		return
	}
	l.queues[key] = queue
	l.ready = append(l.ready, key)
}

func (l *Lanes[T]) wakeOn(ctx context.Context, cond *sync.Cond) (stop func() bool) {
	return context.AfterFunc(ctx, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		cond.Broadcast()
	})
}
