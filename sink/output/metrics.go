package output

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// Metrics are shared by a sink's outputs. Their one label is the output's name.
type Metrics struct {
	delivered, failures *prometheus.CounterVec
}

// NewMetrics registers the metrics, unless registerer is nil.
func NewMetrics(registerer prometheus.Registerer) *Metrics {
	factory, labels := promauto.With(registerer), []string{"output"}
	counter := func(name, help string) *prometheus.CounterVec {
		return factory.NewCounterVec(prometheus.CounterOpts{Name: "nodetrail_output_" + name, Help: help}, labels)
	}
	return &Metrics{
		delivered: counter("delivered_total", "Records that the destination accepted from this sink."),
		failures:  counter("failures_total", "Attempts to deliver that failed."),
	}
}

// meter is one output's metrics.
type meter struct {
	delivered, failures prometheus.Counter
}

func (m *Metrics) of(name string) meter {
	return meter{delivered: m.delivered.WithLabelValues(name), failures: m.failures.WithLabelValues(name)}
}
