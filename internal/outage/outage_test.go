package outage

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"
)

func TestAnHourOfRetriesCostsAHandfulOfLines(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		core, logs := observer.New(zap.InfoLevel)
		l, down := New("NATS", zap.New(core)), errors.New("down")
		for range 3600 {
			l.Failed(down)
			l.Succeeded() // Another kind of request still works.
			time.Sleep(time.Second)
		}
		if !errors.Is(l.Err(), down) {
			t.Errorf("during the outage: %v", l.Err())
		}
		time.Sleep(settle)
		l.Succeeded()
		if lines := logs.All(); len(lines) != 5 || lines[4].Message != "NATS is back" || l.Err() != nil {
			t.Errorf("after it: %v, %v", l.Err(), lines)
		}
	})
}
