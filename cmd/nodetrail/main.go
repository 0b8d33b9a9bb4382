// Command nodetrail records every meaningful change to every Kubernetes Node on
// NATS JetStream, decides who manages each node, and announces
// disruption-budget windows.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	_ "time/tzdata" // Budgets name any zone, whatever the host has installed.

	"github.com/nodetrail/nodetrail/internal/render"
)

// errReported makes a command exit 1 when it has already said why.
var errReported = errors.New("failure already reported")

// usageError is a wrong command line, which exits 2.
type usageError struct{ error }

func usagef(format string, args ...any) error {
	return usageError{fmt.Errorf(format, args...)}
}

func main() {
	os.Exit(execute())
}

func execute() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // A second signal ends the process at once.

	cmd, err := newRoot().ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	if !errors.Is(err, errReported) {
		report(cmd, err)
	}
	if errors.As(err, new(usageError)) {
		cmd.PrintErrf("Run '%s --help' for usage.\n", cmd.CommandPath())
		return 2
	}
	return 1
}

// report prints err on standard error, as one line.
func report(cmd interface{ PrintErrln(...any) }, err error) {
	cmd.PrintErrln("nodetrail:", render.Safe(err.Error()))
}
