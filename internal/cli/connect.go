package cli

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/writ/writ/internal/server/stack"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/proto/writv1"
)

// connect reaches the server that the settings name; a local one over HTTP, which takes the largest bundles.
// The caller closes the client.
func (a *app) connect() (*client.Client, error) {
	return a.connectTo(func(local stack.Address) string { return local.HTTP })
}

// connectTo is connect with a choice of the local server's address.
func (a *app) connectTo(pick func(stack.Address) string) (*client.Client, error) {
	given, err := a.expandFlag("token", a.token)
	if err != nil {
		return nil, err
	}
	a.token = given // Standard input can be read only once.
	url, token := a.server, writv1.Token(given)
	anyScope := url == "" && token == "" && a.scope == ""
	if url == "" {
		local, admin, err := awaitLocal(a.data)
		if errors.Is(err, stack.ErrNotRunning) {
			return nil, writv1.Unavailable.Errorf(`no writ is running on %s: start one with "writ up", or name another with --data or --server`, a.data)
		}
		if err != nil {
			return nil, err
		}
		url = pick(local)
		if token == "" {
			token = admin
		}
	}
	if token == "" {
		return nil, usagef("--server needs a credential: set WRIT_TOKEN, or give --token @FILE")
	}
	config, err := a.tlsConfig()
	if err != nil {
		return nil, err
	}
	dial := func(scope writv1.Scope) (*client.Client, error) {
		return client.Connect(url, token, client.WithScope(scope), client.WithTLS(config))
	}
	if anyScope {
		return a.connectLocally(dial)
	}
	return dial(writv1.Scope(a.scope))
}

// startPatience lets a command follow "writ up &" at once, as it does in a script or a pasted example.
const startPatience = 2 * time.Second

// awaitLocal is stack.Find for a server that may still be starting.
func awaitLocal(data string) (stack.Address, writv1.Token, error) {
	for deadline := time.Now().Add(startPatience); ; time.Sleep(50 * time.Millisecond) {
		address, token, err := stack.Find(data)
		if !errors.Is(err, stack.ErrNotRunning) || time.Now().After(deadline) {
			return address, token, err
		}
	}
}

// tlsConfig is nil if no TLS setting was given.
func (a *app) tlsConfig() (*tls.Config, error) {
	if a.tlsCA == "" && a.tlsCert == "" && a.tlsKey == "" {
		return nil, nil
	}
	config := &tls.Config{}
	if a.tlsCA != "" {
		text, err := os.ReadFile(a.tlsCA)
		if err != nil {
			return nil, fmt.Errorf("--tls-ca: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(text) {
			return nil, fmt.Errorf("--tls-ca: %s holds no PEM certificate", a.tlsCA)
		}
	}
	if a.tlsCert != "" || a.tlsKey != "" {
		pair, err := tls.LoadX509KeyPair(a.tlsCert, a.tlsKey)
		if err != nil {
			return nil, fmt.Errorf("--tls-cert and --tls-key: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

// logPatience bounds the wait of catchUp. In an incident a log that is behind is better than none.
const logPatience = 5 * time.Second

// connectToLog is connect for a command that reads the audit log.
func (a *app) connectToLog(ctx context.Context) (*client.Client, error) {
	c, err := a.connect()
	if err == nil {
		a.catchUp(ctx, c)
	}
	return c, err
}

// catchUp waits for the events that are on their way to the log, so that a command sees what the one before it did.
// Any other failure is left for the command's own request to report.
func (a *app) catchUp(ctx context.Context, c *client.Client) {
	brief, cancel := context.WithTimeout(ctx, logPatience)
	defer cancel()
	_, err := client.Do(brief, c, api.AuditRead, &writv1.AuditReadRequest{Current: true, FromIndex: 1 << 53}) // Past the end: nothing is read.
	if passing(err) && errors.Is(brief.Err(), context.DeadlineExceeded) {
		fmt.Fprintln(a.stderr, "writ: the audit log is behind, so the latest events may be missing")
	}
}

func readsLog(op *api.Spec, request proto.Message) bool {
	explain, _ := request.(*writv1.PolicyExplainRequest)
	return explain.GetDecisionID() != "" || slices.Contains([]*api.Spec{api.AuditCheckpoint.Spec, api.AuditProve.Spec, api.AuditRecords.Spec, api.AuditStats.Spec}, op)
}

// send connects, calls one operation and disconnects.
func (a *app) send(ctx context.Context, op *api.Spec, request proto.Message) (proto.Message, error) {
	c, err := a.connect()
	if err != nil {
		return nil, err
	}
	defer c.Close()
	if readsLog(op, request) {
		a.catchUp(ctx, c)
	}
	return c.Send(ctx, op, request)
}

// call is send with the operation's own types.
func call[Req, Rep proto.Message](ctx context.Context, a *app, op api.Op[Req, Rep], request Req) (Rep, error) {
	reply, err := a.send(ctx, op.Spec, request)
	typed, _ := reply.(Rep)
	return typed, err
}

// passing reports whether the same request may succeed later.
func passing(err error) bool {
	return errors.Is(err, writv1.Unavailable) || errors.Is(err, writv1.Overloaded)
}
