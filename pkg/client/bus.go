package client

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"google.golang.org/protobuf/proto"

	"github.com/writ/writ/internal/platform/pack"
	"github.com/writ/writ/internal/platform/traceparent"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/proto/writv1"
)

// bus is the NATS transport.
type bus struct {
	conn   *nats.Conn
	caller writv1.Caller
	packs  *pack.Sender
}

func dialBus(url string, token tokenSource, caller writv1.Caller, s settings) (*bus, error) {
	proof := nats.TokenHandler(func() string { return token().Reveal() })
	if token().IsJWT() {
		if caller.Role == "" || !writv1.ValidName(caller.Name) {
			return nil, writv1.InvalidRequest.Errorf("on the bus, a JWT needs its credential's role and name: give client.As, or use HTTP")
		}
		proof = nats.UserInfoHandler(func() (string, string) { return caller.Subject(), token().Reveal() })
	}
	options := []nats.Option{
		nats.Name("writ " + string(caller.LogName())), proof, nats.CustomInboxPrefix(api.InboxPrefix(caller)),
		nats.Timeout(5 * time.Second), nats.PingInterval(5 * time.Second),
		// The bus also refuses a good token while the issuer is down, so a refusal is no reason to give up.
		nats.MaxReconnects(-1), nats.ReconnectWait(250 * time.Millisecond), nats.IgnoreAuthErrorAbort(),
		// A buffered tool call would run long after its caller had been told that it failed.
		nats.ReconnectBufSize(-1),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			if !refusedToken(err) { // Requests report that, and every attempt to reconnect repeats it.
				s.log.Warn("writ: bus error", "error", err)
			}
		}),
	}
	if s.tls != nil {
		options = append(options, nats.Secure(s.tls))
	}
	conn, err := nats.Connect(url, options...)
	if err != nil {
		return nil, notConnected(err)
	}
	b := &bus{conn: conn, caller: caller}
	b.packs = pack.NewSender(func(message *nats.Msg) ([]byte, error) { return b.ask(context.Background(), 0, message) })
	return b, nil
}

func refusedToken(err error) bool {
	return errors.Is(err, nats.ErrAuthorization) || errors.Is(err, nats.ErrAuthExpired) || errors.Is(err, nats.ErrAuthRevoked)
}

func notConnected(cause error) error {
	switch {
	case refusedToken(cause):
		return writv1.Unauthenticated.Errorf("the bus refused the token: it is unknown, expired or revoked, or the issuer is down")
	case cause == nil:
		return writv1.Unavailable.Errorf("not connected to the bus")
	}
	return writv1.Unavailable.Errorf("not connected to the bus: %v", cause)
}

func (b *bus) exchange(ctx context.Context, op *api.Spec, request, reply proto.Message) error {
	request, err := b.uploadParts(ctx, request)
	if err != nil {
		return err
	}
	body, err := encode(api.Protobuf, request, api.MaxMessageBytes)
	if err != nil {
		return err
	}
	if subject := api.OpSubject(b.caller, op.Name); pack.Fits(ctx, op, body) {
		body, err = b.packs.Request(ctx, subject, api.Protobuf, body)
	} else {
		body, err = b.ask(ctx, op.Patience, &nats.Msg{Subject: subject, Data: body, Header: api.Protobuf.Header()})
	}
	if err != nil {
		return err
	}
	return api.Protobuf.DecodeReply(body, reply)
}

// ask gives the body of an operation's reply, or its failure.
func (b *bus) ask(ctx context.Context, patience time.Duration, message *nats.Msg) ([]byte, error) {
	ctx, cancel := patient(ctx, patience)
	defer cancel()
	answer, err := b.request(ctx, message)
	switch {
	case err != nil:
		return nil, err
	case answer.Header.Get(api.HeaderError) != "":
		return nil, api.DecodeFailure(answer.Data)
	}
	return answer.Data, nil
}

func (b *bus) request(ctx context.Context, message *nats.Msg) (answer *nats.Msg, err error) {
	message.Header = traceparent.Add(ctx, message.Header)
	err = b.send(ctx, func() (err error) {
		answer, err = b.conn.RequestMsgWithContext(ctx, message)
		return err
	})
	return answer, err
}

// reconnectGrace is how long a message waits for a lost connection to come back.
const reconnectGrace = 3 * time.Second

// send repeats publish only while it is certain that nothing left this process.
func (b *bus) send(ctx context.Context, publish func() error) error {
	for start := time.Now(); ; {
		switch err := publish(); {
		case errors.Is(err, nats.ErrMaxPayload):
			return writv1.TooLarge.Errorf("a message on the bus holds %d bytes", b.conn.MaxPayload())
		case !errors.Is(err, nats.ErrReconnectBufExceeded):
			return err
		case time.Since(start) > reconnectGrace:
			return notConnected(b.conn.LastError())
		case !sleep(ctx, 20*time.Millisecond):
			return ctx.Err()
		}
	}
}

// subscribe returns once the server has taken or refused the subscription.
func (b *bus) subscribe(subject, queue string, handler nats.MsgHandler) (*nats.Subscription, error) {
	sub, err := b.conn.QueueSubscribe(subject, queue, handler)
	if err != nil {
		return nil, notConnected(err)
	}
	if err = b.conn.Flush(); err != nil {
		err = notConnected(err)
	} else if last := b.conn.LastError(); errors.Is(last, nats.ErrPermissionViolation) && strings.Contains(last.Error(), strconv.Quote(subject)) {
		// A refusal has no reply of its own, but it arrives before the answer to the flush.
		err = writv1.Forbidden.Errorf("the credential %s may not subscribe to %s", b.caller.LogName(), subject)
	}
	if err != nil {
		_ = sub.Unsubscribe() // It fails only if the connection is closed.
		return nil, err
	}
	return sub, nil
}

func (b *bus) close() { b.conn.Close() }

// onBus gives the NATS transport for what HTTP does not offer.
func (c *Client) onBus(what string) (*bus, error) {
	b, ok := c.transport.(*bus)
	if !ok {
		return nil, writv1.InvalidRequest.Errorf("%s needs the bus: connect with a NATS URL", what)
	}
	return b, nil
}

// NATS is the client's connection, for following the audit stream with JetStream. Over HTTP it is nil.
func (c *Client) NATS() *nats.Conn {
	if b, ok := c.transport.(*bus); ok {
		return b.conn
	}
	return nil
}
