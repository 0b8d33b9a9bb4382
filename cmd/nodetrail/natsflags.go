package main

import (
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/nodetrail/nodetrail/internal/broker"
)

func registerNATS(flags *pflag.FlagSet, o *broker.Options) {
	flags.StringVar(&o.URL, "nats", "", "NATS server `URL`, or several separated by commas")
	flags.StringVar(&o.Creds, "nats-creds", "", "NATS credentials `FILE`")
	flags.StringVar(&o.NKey, "nats-nkey", "", "`FILE` with a NATS nkey seed")
	flags.StringVar(&o.Token, "nats-token", "", "NATS `TOKEN`; safer as NODETRAIL_NATS_TOKEN")
	flags.StringVar(&o.User, "nats-user", "", "NATS user `NAME`")
	flags.StringVar(&o.Password, "nats-password", "", "NATS `PASSWORD`; safer as NODETRAIL_NATS_PASSWORD")
	flags.StringVar(&o.CA, "nats-ca", "", "`FILE` with the certificates that sign the NATS server's")
	flags.StringVar(&o.Cert, "nats-cert", "", "client certificate `FILE`, for mutual TLS")
	flags.StringVar(&o.Key, "nats-key", "", "`FILE` with the client certificate's key")
}

// registerSource adds the flags that say where the trail is: a server, or a data directory.
func registerSource(cmd *cobra.Command, s *broker.Source) {
	registerNATS(cmd.Flags(), &s.Options)
	cmd.Flags().StringVar(&s.Dir, "data", "", "data directory `DIR` of the embedded server (default: the user's)")
	cmd.MarkFlagsMutuallyExclusive("nats", "data")
}
