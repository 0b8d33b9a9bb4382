package natstest

import (
	"context"
	"sync"
	"testing"

	"github.com/nodetrail/nodetrail/internal/task"
)

// Go runs f until stop is called or the test ends. Stop waits for f, and fails the test if f failed.
func Go(t testing.TB, f task.Func) (stop func()) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(t.Context()))
	done := make(chan error, 1)
	go func() { done <- f(ctx) }()
	stop = sync.OnceFunc(func() {
		cancel()
		if err := <-done; err != nil {
			t.Errorf("stopped with: %v", err)
		}
	})
	t.Cleanup(stop)
	return stop
}
