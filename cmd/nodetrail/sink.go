package main

import (
	"github.com/spf13/cobra"

	"github.com/nodetrail/nodetrail/internal/app"
	"github.com/nodetrail/nodetrail/internal/render"
)

func newSink() *cobra.Command {
	var (
		role roleFlags
		sink sinkFlags
	)
	cmd := &cobra.Command{
		Use:   "sink",
		Short: "Announce budget windows, and emit them and the decisions",
		Long: `Append each pool's budget-window transitions as they fall due, and print them
and the decisions. Sinks share one position, so each record is printed by one of
them, and a restart goes on where they stopped. To only watch, use "nodetrail tail".`,
		Example: "  nodetrail sink --nats nats://127.0.0.1:4222 -o json",
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := role.prepare(cmd); err != nil {
				return err
			}
			role.Sink = sink.options(cmd)
			return role.run(cmd)
		},
	}
	role.register(cmd)
	sink.register(cmd)
	return cmd
}

// sinkFlags are the flags of sink, which run has too.
type sinkFlags struct {
	format format
	zone   zoneFlag
	quiet  bool
}

func (f *sinkFlags) register(cmd *cobra.Command) {
	f.format.register(cmd.Flags())
	f.zone.register(cmd.Flags())
	cmd.Flags().BoolVar(&f.quiet, "quiet", false, "print no records")
}

func (f *sinkFlags) options(cmd *cobra.Command) *app.SinkOptions {
	o := &app.SinkOptions{JSON: f.format == formatJSON, Lines: render.Lines{Zone: f.zone.location()}}
	if !f.quiet {
		o.Stdout = cmd.OutOrStdout()
	}
	return o
}
