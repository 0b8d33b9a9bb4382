package browser

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/performance"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/nodetrail/nodetrail/internal/history"
	"github.com/nodetrail/nodetrail/internal/history/sample"
	"github.com/nodetrail/nodetrail/schemas"
)

// busyDay scripts 5,000 nodes in 10 pools with a nightly freeze. A third of them go, and as many come.
func busyDay(t *testing.T) string {
	during := history.Range{Since: night(0, 0), Until: night(24, 0)}
	cluster := watched("big", during.Since)
	for pool := range 10 {
		cluster.Pool(during, fmt.Sprint("pool-", pool), schemas.SourceCluster, schemas.Budget{Nodes: "10%"}, schemas.Budget{Nodes: "0", Schedule: fmt.Sprintf("0 %d * * *", 2*pool), Duration: "15m"})
	}
	for i := range 5000 {
		n, at := sample.Claimed(i, fmt.Sprint("pool-", i%10), "spot", night(-48, 0)), night(0, 5).Add(time.Duration(i)*17*time.Second)
		switch i % 3 {
		case 0:
			cluster.Found(during.Since, n)
		case 1:
			n.CreatedAt = at
			cluster.Add(at, n)
		default:
			cluster.Found(during.Since, n).Choose(at, schemas.DisruptionReasons()[i/500%3])
			n.Drain(at.Add(time.Minute))
			n.Terminate(at.Add(9 * time.Minute))
		}
	}
	return bundle(t, during, cluster)
}

// The wall clock says more about the machine than about the page, so it is only logged. The limits are on
// the work in a frame, which is exact, and on the processor time of the page's thread, which waiting does not add to.
func TestFiveThousandNodesStayFluid(t *testing.T) {
	address := report(t, busyDay(t))
	p := open(t, address)
	info, err := os.Stat(strings.TrimPrefix(address, "file://"))
	p.check(err)
	if t.Logf("the file has %d kB", info.Size()/1000); info.Size() > 1500_000 {
		t.Error("that is too much to attach")
	}
	p.wantText("#shown", "5000 nodes")
	p.wantNodes()
	p.keep("folded")

	_, err = chromedp.Call(p.ctx, performance.Enable, performance.EnableParams{TimeDomain: "threadTicks"})
	p.check(err)
	eval[bool](p, `window.calls = 0, ["fillRect", "fill", "fillText", "stroke"].forEach(name => {
		const draw = CanvasRenderingContext2D.prototype[name];
		CanvasRenderingContext2D.prototype[name] = function (...args) { calls++; draw.apply(this, args); };
	}), true`)
	const zoom = `dispatchEvent(new KeyboardEvent("keydown", {key: i % 8 < 4 ? "+" : "-"}))`
	p.animate("zooming, folded", zoom)
	p.click("#fold")
	p.animate("scrolling", `scrollBy(0, 170)`)
	p.keep("unfolded")
	p.animate("zooming", zoom)
	p.animate("searching", `search.value = "ip-10-0-1".slice(0, 1 + i % 9), search.dispatchEvent(new Event("input"))`)

	p.click("#clear")
	p.click("#fold")
	eval[bool](p, `lanes.focus(), true`)
	p.press(kb.End + kb.Enter)
	p.wantText("#story", "found at first sync")
	if !eval[bool](p, `scrollY > 80000 && document.querySelector(".row:last-child").ariaSelected === "true"`) {
		t.Error("End does not reach the last node")
	}
}

// animate runs a statement in each of 40 frames, with i counting them, and checks what they cost.
func (p *tab) animate(name, statement string) {
	p.Helper()
	const frames = 40
	before := p.threadTime()
	got := eval[struct {
		Calls, Elements int
		Intervals       []float64
	}](p, `(async () => {
		const got = {Calls: 0, Elements: 0, Intervals: []};
		for (let i = 0, last = await new Promise(requestAnimationFrame); i < %d; i++) {
			calls = 0;
			%s;
			const now = await new Promise(requestAnimationFrame);
			got.Intervals.push(now - last), last = now;
			got.Calls = Math.max(got.Calls, calls);
			got.Elements = Math.max(got.Elements, document.getElementsByTagName("*").length);
		}
		return got;
	})()`, frames, statement)
	each := (p.threadTime() - before) / frames
	slices.Sort(got.Intervals)
	p.Logf("%s: %v of processor time a frame, %.1f ms between frames (median), up to %d calls to draw and %d elements",
		name, each.Round(100*time.Microsecond), got.Intervals[frames/2], got.Calls, got.Elements)
	if got.Calls == 0 || got.Calls > 6000 || got.Elements > 1000 || each > 50*time.Millisecond {
		p.Errorf("%s: want some calls but at most 6,000, at most 1,000 elements, and at most 50 ms", name)
	}
}

func (p *tab) threadTime() time.Duration {
	p.Helper()
	result, err := chromedp.Call(p.ctx, performance.GetMetrics, cdp.Empty{})
	p.check(err)
	i := slices.IndexFunc(result.Metrics, func(m *performance.Metric) bool { return m.Name == "ThreadTime" })
	return time.Duration(result.Metrics[i].Value * float64(time.Second))
}
