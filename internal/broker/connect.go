// Package broker provides the NATS server that the roles talk to: it connects
// to one or embeds one, and creates the streams.
package broker

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/mod/semver"

	"github.com/nodetrail/nodetrail/internal/task"
)

// minVersion is the first server that checks an append against a wildcard's last sequence.
const minVersion = "v2.11"

// Options say how to reach a NATS server.
type Options struct {
	// URL is one address, or several separated by commas.
	URL string
	// Wait is how long to keep trying a server that does not answer.
	Wait time.Duration

	Creds    string // A credentials file.
	NKey     string // A file with an nkey seed.
	Token    string
	User     string
	Password string
	CA       string // A file with the certificates that sign the server's.
	Cert     string // With Key, a client certificate.
	Key      string
}

// Connect returns a connection to a server that can hold the trail. Once made,
// it reconnects for ever. No error holds a secret.
func Connect(ctx context.Context, o Options, name string) (jetstream.JetStream, error) {
	address, err := Redact(o.URL)
	if err != nil {
		return nil, err
	}
	credentials, err := o.credentials()
	if err != nil {
		return nil, err
	}
	for deadline := time.Now().Add(o.Wait); ; {
		js, err := connect(ctx, o.URL, name, credentials...)
		if err == nil {
			return js, nil
		}
		if !unreachable(err) || time.Now().After(deadline) {
			return nil, explain(address, err)
		}
		if err := task.Sleep(ctx, 250*time.Millisecond); err != nil {
			return nil, err
		}
	}
}

func connect(ctx context.Context, url, name string, opts ...nats.Option) (jetstream.JetStream, error) {
	conn, err := nats.Connect(url, append(opts,
		nats.Name(name),
		nats.MaxReconnects(-1),
		nats.ReconnectWait(500*time.Millisecond),
		nats.IgnoreAuthErrorAbort(),
		// Nothing may be sent after its caller has given up on it.
		nats.ReconnectBufSize(-1),
		nats.PingInterval(5*time.Second),
		// Failures reach the callers whose requests they fail; the default handler prints them.
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}),
	)...)
	if err != nil {
		return nil, err
	}
	js, err := jetstream.New(conn)
	if err == nil {
		err = verify(ctx, js)
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return js, nil
}

type tooOldError string

func (v tooOldError) Error() string { return "version " + string(v) }

func verify(ctx context.Context, js jetstream.JetStream) error {
	conn := js.Conn()
	if version := conn.ConnectedServerVersion(); semver.Compare(semver.MajorMinor("v"+version), minVersion) < 0 {
		return tooOldError(version)
	}
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	_, err := js.AccountInfo(ctx)
	switch {
	case errors.Is(conn.LastError(), nats.ErrPermissionViolation):
		return conn.LastError()
	case errors.Is(err, jetstream.ErrJetStreamNotEnabled), errors.Is(err, jetstream.ErrJetStreamNotEnabledForAccount):
		if enabled, _ := conn.ConnectedServerJetStream(); !enabled || errors.Is(err, jetstream.ErrJetStreamNotEnabledForAccount) {
			return err
		}
	}
	// Any other failure is a cluster that has no leader yet, which the roles wait out.
	return nil
}

// unreachable includes a proxy or load balancer with nothing behind it, which accepts and then hangs up or hangs.
func unreachable(err error) bool {
	if op, ok := errors.AsType[*net.OpError](err); ok && !errors.Is(err, nats.ErrTLS) {
		return op.Op == "dial" || op.Op == "read" || op.Op == "write"
	}
	return errors.Is(err, io.EOF) || errors.Is(err, nats.ErrNoServers) || errors.As(err, new(*net.DNSError))
}

func explain(address string, err error) error {
	text := strings.ToLower(err.Error())
	switch {
	case unreachable(err):
		return fmt.Errorf("cannot reach NATS at %s: check --nats and that the server is up, or use \"nodetrail run\", which embeds one (%w)", address, err)
	case errors.As(err, new(tooOldError)):
		return fmt.Errorf("NATS at %s is %w: upgrade it to %s or later, as older servers cannot keep records in order", address, err, minVersion[1:])
	case errors.Is(err, jetstream.ErrJetStreamNotEnabledForAccount):
		return fmt.Errorf("this account on NATS at %s has no JetStream: set \"jetstream: enabled\" in the account", address)
	case errors.Is(err, jetstream.ErrJetStreamNotEnabled):
		return fmt.Errorf("NATS at %s has no JetStream: start it with -js, or add a jetstream block to its configuration", address)
	case errors.Is(err, nats.ErrPermissionViolation):
		return fmt.Errorf("this user may not use JetStream on NATS at %s: let it publish to $JS.>, nodetrail.> and nodetrail-status.> (%w)", address, err)
	case errors.Is(err, nats.ErrAuthorization), strings.Contains(text, "authorization"):
		return fmt.Errorf("NATS at %s refused the credentials: check --nats-creds, --nats-nkey, --nats-token, or --nats-user and --nats-password", address)
	case strings.Contains(text, "tls"), strings.Contains(text, "secure connection"):
		return fmt.Errorf("TLS with NATS at %s failed: check --nats-ca, --nats-cert and --nats-key (%w)", address, err)
	default:
		return fmt.Errorf("connect to NATS at %s: %w; check that --nats names its client port", address, err)
	}
}

func (o Options) credentials() ([]nats.Option, error) {
	var opts []nats.Option
	for _, file := range []string{o.Creds, o.NKey, o.CA, o.Cert, o.Key} {
		// The name is left out: people paste a seed where its file belongs.
		if _, err := os.Stat(file); file != "" && err != nil {
			return nil, fmt.Errorf("--nats-creds, --nats-nkey, --nats-ca, --nats-cert and --nats-key each take the path of a file: %w", errors.Unwrap(err))
		}
	}
	if o.Creds != "" {
		opts = append(opts, nats.UserCredentials(o.Creds))
	}
	if o.NKey != "" {
		opt, err := nats.NkeyOptionFromSeed(o.NKey)
		if err != nil {
			return nil, fmt.Errorf("--nats-nkey: %w", err)
		}
		opts = append(opts, opt)
	}
	if o.Token != "" {
		opts = append(opts, nats.Token(o.Token))
	}
	if o.User != "" {
		opts = append(opts, nats.UserInfo(o.User, o.Password))
	}
	if o.CA != "" {
		opts = append(opts, nats.RootCAs(o.CA))
	}
	if o.Cert != "" {
		opts = append(opts, nats.ClientCert(o.Cert, o.Key))
	}
	return opts, nil
}

// Redact returns server addresses without the credentials that they may hold.
func Redact(addresses string) (string, error) {
	var safe []string
	for address := range strings.SplitSeq(addresses, ",") {
		// After a comma, credentials with no scheme may be the second half of a token.
		cut := len(safe) > 0 && strings.Contains(address, "@") && !strings.Contains(address, "://")
		if address = strings.TrimSpace(address); !strings.Contains(address, "://") {
			address = "nats://" + address
		}
		u, err := url.Parse(strings.TrimSuffix(address, "/"))
		// An unescaped "/", "?", "#" or "," in a password moves part of it out of the user info.
		if cut || err != nil || u.Host == "" || strings.Contains(u.Path+u.RawQuery+u.Fragment, "@") {
			return "", errors.New("--nats is not an address like nats://host:4222; a password with special characters belongs in --nats-password")
		}
		safe = append(safe, u.Scheme+"://"+u.Host)
	}
	return strings.Join(safe, ","), nil
}
