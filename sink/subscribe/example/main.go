// Command example prints each node as it begins to leave, as a service that drains a load balancer would.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/nats-io/nats.go"

	"github.com/nodetrail/nodetrail/schemas"
	"github.com/nodetrail/nodetrail/sink/subscribe"
)

func main() {
	conn, err := nats.Connect(os.Getenv("NATS_URL"), nats.MaxReconnects(-1))
	if err != nil {
		log.Fatal(err)
	}
	log.Fatal(subscribe.Subscription{
		Name:   "example",
		Filter: schemas.Filter{States: []schemas.State{schemas.Disrupting}},
		OnDecision: func(_ context.Context, d *subscribe.Decision) error {
			_, err := fmt.Println("drain", d.Data.Node, d.Data.Addresses)
			return err // nil acknowledges the record; an error has it tried again.
		},
	}.Run(context.Background(), conn))
}
