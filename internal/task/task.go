// Package task gives goroutines an owner and a wait.
package task

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"
)

// Func is work that stops when its context ends.
type Func = func(context.Context) error

// While runs main with helpers beside it, and returns when all have stopped.
// The helpers are cancelled when main returns. A helper that fails before that
// cancels the rest, and its error is the result.
func While(ctx context.Context, main Func, helpers ...Func) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	group, running := errgroup.WithContext(ctx)
	for _, helper := range helpers {
		group.Go(func() error {
			if err := helper(running); running.Err() == nil {
				return err
			}
			return nil
		})
	}
	group.Go(func() error {
		err := main(running)
		if err == nil {
			cancel()
		}
		return err
	})
	return group.Wait()
}

// Until runs f, and cancels it when stop ends, which is then no failure.
func Until(ctx, stop context.Context, f Func) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(stop, cancel)()
	if err := f(ctx); stop.Err() == nil {
		return err
	}
	return nil
}

// Grace returns a context that ends the given time after stop does, for finishing work in hand.
func Grace(stop context.Context, period time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(stop))
	release := context.AfterFunc(stop, func() {
		_ = Sleep(ctx, period)
		cancel()
	})
	return ctx, func() {
		release()
		cancel()
	}
}

// Sleep waits for the given time, or fails with the reason that ctx ended first.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(d):
		return nil
	}
}

// Every calls f now and again each interval after it returns, until it fails or ctx ends.
func Every(ctx context.Context, interval time.Duration, f Func) error {
	for {
		if err := f(ctx); err != nil {
			return err
		}
		if err := Sleep(ctx, interval); err != nil {
			return err
		}
	}
}

// Signal wakes one goroutine. Any number of notifications before it looks count as one.
type Signal chan struct{}

// NewSignal returns a Signal that has not been notified.
func NewSignal() Signal { return make(Signal, 1) }

// Notify never blocks.
func (s Signal) Notify() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Wait returns when s is notified or the given time has passed, or fails with the reason that ctx ended first.
func (s Signal) Wait(ctx context.Context, most time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-s:
	case <-time.After(most):
	}
	return nil
}
