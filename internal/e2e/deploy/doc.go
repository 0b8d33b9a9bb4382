// Package deploy has only tests: of the chart, its alerts and dashboard, and the
// archives. They need helm, promtool and wget on PATH; "make chart-test" runs them.
package deploy
