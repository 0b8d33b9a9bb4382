package output

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/nodetrail/nodetrail/internal/trail"
	"github.com/nodetrail/nodetrail/schemas"
)

const (
	defaultConcurrency = 32
	defaultGiveUpAfter = 15 * time.Minute
	// spareLanes is how many nodes can be waiting to retry before they take from the others' concurrency.
	spareLanes = 32
)

// Webhook posts each record as a structured CloudEvent: one at a time for each
// node or pool, and for many of them at once.
type Webhook struct {
	Endpoint
	// Secrets each sign every request, by the Standard Webhooks convention. A second one is for rotating the first.
	Secrets []string
	// Concurrency is the most requests in flight. The default is 32.
	Concurrency int
	// GiveUpAfter is how long a node's records may get status 500, from a receiver
	// that has accepted others since, before they are set aside. The default is 15 minutes.
	GiveUpAfter time.Duration
}

// NewWebhook returns an output that posts to a webhook.
func NewWebhook(name string, w Webhook, opts Options) (*Output, error) {
	o := newOutput(name, opts)
	w.Concurrency, w.GiveUpAfter = cmp.Or(w.Concurrency, defaultConcurrency), cmp.Or(w.GiveUpAfter, defaultGiveUpAfter)
	if err := o.connect(w.Endpoint, w.Concurrency); err != nil {
		return nil, err
	}
	hook := &webhook{Webhook: w, endpoint: o.endpoint}
	for _, secret := range w.Secrets {
		signer, err := standardwebhooks.NewWebhook(secret)
		if err != nil {
			return nil, fmt.Errorf(`output %s: a secret must be "whsec_" and base64; make one with: echo "whsec_$(openssl rand -base64 32)"`, name)
		}
		hook.signers = append(hook.signers, signer)
	}
	o.courier = func(stop context.Context, t *trail.Trail) courier {
		return &webhookCourier{webhook: hook, stop: stop, trail: t, lanes: trail.NewLanes[Item]()}
	}
	return o, nil
}

type webhook struct {
	Webhook
	endpoint *endpoint
	signers  []*standardwebhooks.Webhook
	// crashing has a *crash for each node or pool whose records keep getting status 500.
	crashing sync.Map
}

type webhookCourier struct {
	*webhook
	stop  context.Context
	trail *trail.Trail
	lanes *trail.Lanes[Item] // Bounded by what the cursors let be unfinished.
}

func (c *webhookCourier) take(_ context.Context, items []Item) error {
	for _, item := range items {
		c.lanes.Push(item.About(), item)
	}
	return nil
}

func (c *webhookCourier) run(ctx context.Context) error {
	return c.lanes.Run(ctx, c.Concurrency+spareLanes, func(ctx context.Context, item Item) error {
		about, gaveUp := item.About(), false
		err := c.endpoint.send(ctx, c.stop, c.trail, request{
			about:   about,
			body:    item.Data,
			prepare: func(header http.Header) { c.sign(header, item) },
			hopeless: func(a answer) bool {
				gaveUp = c.crashes(about, a)
				return gaveUp
			},
		}, item)
		if err == nil && !gaveUp {
			c.crashing.Delete(about)
		}
		return err
	})
}

// crashes tells a record that breaks the receiver, which would hold up the
// output for ever, from a receiver that is broken for all records, which loses none.
func (w *webhook) crashes(about string, a answer) bool {
	if a.status != http.StatusInternalServerError {
		w.crashing.Delete(about)
		return false
	}
	held, _ := w.crashing.LoadOrStore(about, &crash{first: time.Now()})
	c := held.(*crash) // Only the node's lane uses it.
	// The clock starts at a failure that follows another's success, so the end of a long outage does not count.
	if c.proven.IsZero() && w.endpoint.acceptedSince(c.first) {
		c.proven = time.Now()
	}
	if c.proven.IsZero() || time.Since(c.proven) < w.GiveUpAfter {
		return false
	}
	// A receiver that accepted some records on its way down has failed every node that came since.
	for _, other := range w.crashing.Range {
		if !w.endpoint.acceptedSince(other.(*crash).first) {
			return false
		}
	}
	return true
}

// crash is a run of status 500 for one node or pool.
type crash struct {
	first time.Time
	// proven is the first of them that came after the receiver had accepted a later request.
	proven time.Time
}

func (w *webhook) sign(header http.Header, item Item) {
	id, now := schemas.Token(item.ID()), time.Now() // An ID of ours is its own token, and any other is then fit for a header.
	header.Set("Content-Type", schemas.ContentType+"; charset=utf-8")
	header.Set(standardwebhooks.HeaderWebhookID, id)
	header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	if len(w.signers) == 0 {
		return
	}
	signatures := make([]string, len(w.signers))
	for i, signer := range w.signers {
		signatures[i], _ = signer.Sign(id, now, item.Data) // An HMAC cannot fail.
	}
	header.Set(standardwebhooks.HeaderWebhookSignature, strings.Join(signatures, " "))
}
