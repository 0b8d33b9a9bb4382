package trail_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/nodetrail/nodetrail/internal/trail"
)

func TestAStuckKeyHoldsUpOnlyItself(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lanes, stuck, handled := trail.NewLanes[string](), make(chan error), make(chan string, 10)
		for _, item := range []string{"a1", "a2", "b1", "b2"} {
			lanes.Push(item[:1], item)
		}
		drain := func() (items []string) {
			for synctest.Wait(); len(handled) > 0; {
				items = append(items, <-handled)
			}
			return items
		}
		run := func() {
			_ = lanes.Run(t.Context(), 2, func(_ context.Context, item string) error {
				if item == "a1" {
					if err := <-stuck; err != nil {
						return err
					}
				}
				handled <- item
				return nil
			})
		}
		go run()
		if got := drain(); !slices.Equal(got, []string{"b1", "b2"}) {
			t.Errorf("while a1 is stuck: %v", got)
		}
		stuck <- errors.New("failed")
		synctest.Wait()
		go run()
		stuck <- nil
		if got := drain(); !slices.Equal(got, []string{"a1", "a2"}) || lanes.Len() != 0 {
			t.Errorf("after a1 failed once: %v, with %d left", got, lanes.Len())
		}
	})
}
