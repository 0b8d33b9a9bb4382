package processor

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

type metrics struct {
	decisions        *prometheus.CounterVec
	suppressed, gaps prometheus.Counter
	lag              prometheus.Gauge
}

func newMetrics(registry prometheus.Registerer) *metrics {
	factory := promauto.With(registry)
	return &metrics{
		decisions: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "nodetrail_worker_decisions_total", Help: "Decisions that this worker stored.",
		}, []string{"verdict", "reason"}),
		suppressed: factory.NewCounter(prometheus.CounterOpts{
			Name: "nodetrail_worker_suppressed_log_lines_total", Help: "Warnings about nodes that went into a summary.",
		}),
		gaps: factory.NewCounter(prometheus.CounterOpts{
			Name: "nodetrail_worker_lost_records_total", Help: "Node records that expired or were deleted with no decision stored.",
		}),
		lag: factory.NewGauge(prometheus.GaugeOpts{
			Name: "nodetrail_worker_lag", Help: "Node records that wait for a decision, from any worker.",
		}),
	}
}
