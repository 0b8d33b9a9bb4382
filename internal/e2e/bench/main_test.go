package bench

import (
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/nodetrail/nodetrail/internal/e2e/rig"
)

var (
	sizes  = flag.String("nodes", "50,5000,50000", "fleet sizes")
	rounds = flag.Int("rounds", 3, "turns of each side; the median counts")
	seed   = flag.Uint64("seed", rand.Uint64N(1<<32), "seed of the fleets")
	bento  = flag.String("bento", "", "path of a Bento binary; without one its row is left out")
)

// baselineVar makes the test binary run a baseline, so that it too is a process of its own.
const baselineVar = "BENCH_BASELINE"

var results = tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)

func TestMain(m *testing.M) {
	if name := os.Getenv(baselineVar); name != "" {
		if err := baselines[name](os.Args[1:]); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	flag.Parse()
	fmt.Fprintf(results, "\nSeed %d, medians of %d.\nWHAT\tNODES\tNODETRAIL\tBASELINE\t\tRATIO\tTARGET\n", *seed, *rounds)
	status := m.Run()
	results.Flush()
	os.Exit(status)
}

func baseline(t *testing.T, name string, args ...string) *exec.Cmd {
	cmd := rig.Command(t, os.Args[0], args...)
	cmd.Env = append(cmd.Env, baselineVar+"="+name)
	return cmd
}

func eachSize(t *testing.T, f func(t *testing.T, nodes int)) {
	rig.Binary(t) // Building it is no part of any time.
	for text := range strings.SplitSeq(*sizes, ",") {
		t.Run(text, func(t *testing.T) { f(t, must(strconv.Atoi(text))) })
	}
}

// samples holds what each turn measured, by name.
type samples map[string][]float64

func (s samples) add(name string, value float64) { s[name] = append(s[name], value) }

func (s samples) median(name string) float64 { return quantile(s[name], 0.5) }

func quantile(values []float64, q float64) float64 {
	return slices.Sorted(slices.Values(values))[int(q*float64(len(values)))]
}

// row reports two medians and their ratio. The unit is a format for one value. With no baseline it reports one.
func (s samples) row(t *testing.T, nodes int, ours, baseline, unit, target string) {
	line := fmt.Sprintf("%s\t%d\t"+unit+"\t\t\t\t%s\n", ours, nodes, s.median(ours), target)
	if baseline != "" {
		line = fmt.Sprintf("%s\t%d\t"+unit+"\t"+unit+"\t%s\t%.3g\t%s\n", ours, nodes, s.median(ours), s.median(baseline), baseline, s.median(ours)/s.median(baseline), cmp.Or(target, "-"))
	}
	t.Log(line)
	fmt.Fprint(results, line)
}

// seconds times a process from its start to its successful end.
func seconds(start func() *rig.Process) float64 {
	began := time.Now()
	start().Succeed()
	return time.Since(began).Seconds()
}

func cpu(state *os.ProcessState) time.Duration { return state.UserTime() + state.SystemTime() }

func megabytes(bytes int64) float64 { return float64(bytes) / (1 << 20) }

// await polls, more often than a measurement can tell, for at most ten minutes.
func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	for began := time.Now(); !done(); <-time.After(max(2*time.Millisecond, time.Since(began)/100)) {
		if time.Since(began) > 10*time.Minute {
			t.Fatal("still waiting for " + what)
		}
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}
