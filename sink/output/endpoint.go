package output

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"
	"go.uber.org/zap"

	"github.com/nodetrail/nodetrail/internal/outage"
	"github.com/nodetrail/nodetrail/internal/task"
	"github.com/nodetrail/nodetrail/internal/trail"
)

const (
	defaultTimeout = 10 * time.Second
	firstRetry     = 200 * time.Millisecond
	slowestRetry   = 30 * time.Second
	// shortestOutage is how long all requests must have failed for a success to cut the others' waits short.
	shortestOutage = time.Second
	// longestPause bounds what Retry-After can ask for.
	longestPause = time.Hour
	// An error quotes this much of a response, and this much is read so that the connection can be used again.
	quotedBody, drainedBody = 200, 64 << 10
)

// Endpoint is an HTTP receiver.
type Endpoint struct {
	// URL may hold a secret, so only its host is ever shown.
	URL string
	// Header is added to each request.
	Header http.Header
	// Timeout bounds one request. The default is 10 seconds.
	Timeout time.Duration
}

// CheckURL refuses an address that could never be posted to. The error does not repeat it.
func CheckURL(address string) error {
	if u, err := url.Parse(address); err != nil || u.Hostname() == "" || (u.Scheme != "http" && u.Scheme != "https") {
		return errors.New("the URL must be like https://host/path")
	}
	return nil
}

// endpoint posts to an [Endpoint], and follows its health. It outlives sessions.
type endpoint struct {
	Endpoint
	client *http.Client
	slots  chan struct{} // One for each request in flight.
	meter  meter
	log    *zap.Logger
	outage *outage.Log
	news   task.Signal // Notified when health changes.

	mu        sync.Mutex
	health    health
	tried     bool      // This process has made an attempt, so its health means something.
	notBefore time.Time // From Retry-After.
	warned    time.Time // When a refusal was last logged.
	// accepted is when the latest request that succeeded was sent.
	accepted time.Time
	// back is closed, and replaced, when an outage ends.
	back chan struct{}
}

func (o *Output) connect(to Endpoint, concurrency int) error {
	if err := CheckURL(to.URL); err != nil {
		return fmt.Errorf("output %s: %w", o.name, err)
	}
	u, _ := url.Parse(to.URL)
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConns, transport.MaxIdleConnsPerHost = concurrency, concurrency
	o.endpoint = &endpoint{
		Endpoint: to,
		client: &http.Client{
			Transport: transport,
			Timeout:   cmp.Or(to.Timeout, defaultTimeout),
			// Following one would turn the POST into a GET, or send the headers' secrets elsewhere.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
		slots:  make(chan struct{}, concurrency),
		meter:  o.meter,
		log:    o.opts.Log.With(zap.String("output", o.name)),
		outage: outage.New("output "+o.name, o.opts.Log),
		news:   task.NewSignal(),
		back:   make(chan struct{}),
		health: health{Output: o.name, Host: u.Host},
	}
	return nil
}

// answer is a response that is not a success.
type answer struct {
	status int
	body   string
}

func (a answer) Error() string {
	text := strings.TrimSpace(strconv.Itoa(a.status) + " " + http.StatusText(a.status))
	if a.status/100 == 3 {
		return text + ": redirects are not followed, so give the final URL"
	}
	return strings.TrimSuffix(text+": "+a.body, ": ")
}

// refused reports whether the receiver will never take this request. The other
// client errors are about the address, the credentials or the moment, and would
// set every record aside during one bad deployment.
func (a answer) refused() bool {
	switch a.status {
	case http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound, http.StatusMethodNotAllowed,
		http.StatusProxyAuthRequired, http.StatusRequestTimeout, http.StatusGone, http.StatusMisdirectedRequest,
		http.StatusTooEarly, http.StatusTooManyRequests:
		return false
	}
	return a.status/100 == 4
}

// request is what to post.
type request struct {
	about string // For errors.
	body  []byte
	// prepare sets the headers of one attempt.
	prepare func(http.Header)
	// hopeless, if set, says whether a failure that is worth retrying has been retried enough.
	hopeless func(answer) bool
}

// send posts until the receiver accepts or refuses, and then finishes the items.
// It fails only when ctx ends, when stop ends during a wait, or with trouble in NATS.
func (e *endpoint) send(ctx, stop context.Context, t *trail.Trail, r request, items ...Item) error {
	pace := backoff.NewExponentialBackOff()
	pace.InitialInterval, pace.Multiplier, pace.MaxInterval = firstRetry, 2, slowestRetry
	for delay := time.Duration(0); ; delay = pace.NextBackOff() {
		if err := e.acquire(ctx, stop, delay); err != nil {
			return err
		}
		sent := time.Now()
		err := e.post(ctx, r)
		<-e.slots
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err == nil {
			e.succeeded(sent, len(items))
			return e.delivered(ctx, t, items)
		}
		e.meter.failures.Inc()
		if a, ok := errors.AsType[answer](err); ok && (a.refused() || (r.hopeless != nil && r.hopeless(a))) {
			return e.setAside(ctx, t, items, a)
		}
		e.failed(fmt.Errorf("%s: %w", r.about, err))
	}
}

// acquire waits for delay or the end of an outage, and then for a free slot and for any Retry-After.
func (e *endpoint) acquire(ctx, stop context.Context, delay time.Duration) error {
	for {
		if delay > 0 {
			e.mu.Lock()
			back := e.back
			e.mu.Unlock()
			select {
			case <-time.After(delay):
			case <-back:
			case <-stop.Done():
				return errStopped
			case <-ctx.Done():
				return context.Cause(ctx)
			}
		}
		select {
		case e.slots <- struct{}{}:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		e.mu.Lock()
		delay = time.Until(e.notBefore)
		e.mu.Unlock()
		if delay <= 0 {
			return nil
		}
		<-e.slots
	}
}

func (e *endpoint) post(ctx context.Context, r request) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, e.URL, bytes.NewReader(r.body))
	if err != nil {
		return errors.Unwrap(err)
	}
	req.Header.Set("User-Agent", "nodetrail")
	maps.Copy(req.Header, e.Header)
	r.prepare(req.Header)
	response, err := e.client.Do(req)
	if failure, ok := errors.AsType[*url.Error](err); ok { // It quotes the URL.
		if failure.Timeout() {
			return fmt.Errorf("no answer within %s", e.client.Timeout)
		}
		return failure.Err
	}
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(response.Body, drainedBody)) // The status is the answer.
	if response.StatusCode/100 == 2 {
		return nil
	}
	if pause := retryAfter(response.Header.Get("Retry-After"), time.Now()); pause > 0 {
		e.mu.Lock()
		e.notBefore = time.Now().Add(max(pause, time.Until(e.notBefore)))
		e.mu.Unlock()
	}
	return answer{response.StatusCode, e.quote(body)}
}

// quote returns the start of a response, without the URL's path, which error pages like to repeat.
func (e *endpoint) quote(body []byte) string {
	text := string(body)
	if u, _ := url.Parse(e.URL); len(u.Path) > 1 {
		text = strings.NewReplacer(u.RequestURI(), "/…", u.Path, "/…").Replace(text)
	}
	return strings.ToValidUTF8(strings.Join(strings.Fields(text[:min(len(text), quotedBody)]), " "), "")
}

// retryAfter reads the header's two forms. One that does not parse asks for nothing.
func retryAfter(header string, now time.Time) time.Duration {
	if seconds, err := strconv.ParseUint(header, 10, 64); err == nil {
		return time.Duration(min(seconds, uint64(longestPause.Seconds()))) * time.Second
	}
	if at, err := http.ParseTime(header); err == nil {
		return min(max(at.Sub(now), 0), longestPause)
	}
	return 0
}

// acceptedSince reports whether a request that was sent after the given time has succeeded.
func (e *endpoint) acceptedSince(t time.Time) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.accepted.After(t)
}
