package costly

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/proto/writv1"
)

const patience = 15 * time.Second

func (s *Sender) inputs(ctx context.Context) (_ []input, done func(), err error) {
	asAgent, agentErr := s.dial(s.agent)
	asHost, hostErr := s.dial(s.host)
	plans, closePlans, plansErr := s.plans(ctx)
	done = func() {
		asAgent.Close()
		asHost.Close()
		closePlans()
	}
	grants := []byte(`{"cap_id":"x","cap_token":"x","grants":[` + strings.Repeat("{},", 2_660_000) + `{}]}`)
	emptyGrant, err := writv1.EncodeBinary(&writv1.TicketDeriveRequest{Grants: client.Grants{{}}})
	binaryGrants := bytes.Repeat(emptyGrant, 4_000_000)
	objects := s.check(`{"rows":[` + strings.Repeat(`{"a":1},`, 520_000) + `{}]}`)
	text := s.check(`{"names":["` + strings.Repeat("a", 3_000_000) + `"]}`)
	return []input{
		{"8 MB of empty grants over HTTP", 8, s.post(s.agent, api.TicketDerive.Spec, grants)},
		{"8 MB of empty grants over NATS", 4, request(asAgent, s.agent, api.TicketDerive.Spec, api.JSON, grants)},
		{"8 MB of empty grants in binary", 4, request(asAgent, s.agent, api.TicketDerive.Spec, api.Protobuf, binaryGrants)},
		{"4 MiB of small objects over HTTP", 16, s.post(s.host, api.Verify.Spec, objects)},
		{"4 MiB of small objects over NATS", 8, request(asHost, s.host, api.Verify.Spec, api.JSON, objects)},
		{"3 MB against a pattern", 4, s.post(s.host, api.Verify.Spec, text)},
		{"an unfinished body that the role may not send", 100, s.unfinished(api.TicketIssue.Spec, grants)},
		{"an unfinished body that it may", 100, s.unfinished(api.TicketDerive.Spec, grants)},
		{"500,000 subscriptions", 1, s.subscribe},
		{"32 plans of 1 MB", 1, plans},
	}, done, errors.Join(err, agentErr, hostErr, plansErr)
}

func (s *Sender) check(params string) []byte {
	return fmt.Appendf(nil, `{"cap_id":%q,"cap_token":%q,"agent":%q,"tool":"store","params":%s}`, s.ticket.CapID, s.ticket.CapToken.Reveal(), agent, params)
}

func (s *Sender) dial(token writv1.Token) (*nats.Conn, error) {
	caller, _ := token.Claimed()
	return nats.Connect(s.at.NATSURLs[0], nats.Token(token.Reveal()), nats.CustomInboxPrefix(api.InboxPrefix(caller)), nats.Timeout(patience),
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
}

const noAnswer = "no answer"

func request(conn *nats.Conn, token writv1.Token, op *api.Spec, encoding api.Encoding, body []byte) func(context.Context) string {
	caller, _ := token.Claimed()
	return func(ctx context.Context) string {
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		reply, err := conn.RequestMsgWithContext(ctx, &nats.Msg{Subject: api.OpSubject(caller, op.Name), Header: encoding.Header(), Data: body})
		if err != nil {
			return noAnswer
		}
		return cmp.Or(reply.Header.Get(api.HeaderError), "decided")
	}
}

func (s *Sender) post(token writv1.Token, op *api.Spec, body []byte) func(context.Context) string {
	return func(ctx context.Context) string {
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.at.HTTPURLs[0]+"/v1/"+string(op.Name), bytes.NewReader(body))
		if err != nil {
			return err.Error()
		}
		request.Header.Set("Authorization", "Bearer "+token.Reveal())
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return noAnswer
		}
		defer response.Body.Close()
		_, _ = io.Copy(io.Discard, response.Body)
		return response.Status
	}
}

// unfinished sends all of a body but its last byte, and holds the connection to the end.
func (s *Sender) unfinished(op *api.Spec, body []byte) func(context.Context) string {
	return func(ctx context.Context) string {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", strings.TrimPrefix(s.at.HTTPURLs[0], "http://"))
		if err != nil {
			return noAnswer
		}
		context.AfterFunc(ctx, func() { _ = conn.Close() })
		head := fmt.Appendf(nil, "POST /v1/%s HTTP/1.1\r\nHost: writ\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n\r\n", op.Name, s.agent.Reveal(), len(body)+1)
		go func() { _, _ = (&net.Buffers{head, body}).WriteTo(conn) }()
		if response, err := http.ReadResponse(bufio.NewReader(conn), nil); err == nil {
			defer response.Body.Close()
		}
		<-ctx.Done()
		return noAnswer
	}
}

func (s *Sender) subscribe(ctx context.Context) string {
	conn, err := s.dial(s.agent)
	if err != nil {
		return noAnswer
	}
	defer conn.Close()
	unread := make(chan *nats.Msg)
	for i := 1; i <= 500_000 && err == nil; i++ {
		if _, err = conn.ChanSubscribe(conn.NewInbox(), unread); err == nil && i%1000 == 0 {
			err = cmp.Or(ctx.Err(), conn.FlushTimeout(patience))
		}
	}
	if err = cmp.Or(conn.LastError(), err); err != nil {
		return err.Error()
	}
	return "accepted"
}

// plans has one single-use ticket store as much as it can: derive, ask, revoke and repeat.
func (s *Sender) plans(ctx context.Context) (send func(context.Context) string, done func(), err error) {
	root, err := s.issue(ctx, client.Uses(1), &writv1.Grant{Actions: []writv1.Action{"pay"}, Ask: []writv1.Pattern{"account:*"}})
	if err != nil {
		return nil, func() {}, err
	}
	c, err := client.Connect(s.at.NATSURLs[0], s.agent)
	if err != nil {
		return nil, func() {}, err
	}
	description, asked := strings.Repeat("x", 1_000_000), 0
	return func(ctx context.Context) string {
		child, err := client.Do(ctx, c, api.TicketDerive, &writv1.TicketDeriveRequest{CapID: root.CapID, CapToken: root.CapToken})
		for i := 0; i < api.MaxPendingInThread && err == nil; i++ {
			asked++
			_, err = client.Do(ctx, c, api.ApprovalRequest, &writv1.ApprovalRequestRequest{
				CapID: child.CapID, CapToken: child.CapToken, Uses: 1, Description: description,
				Grants: client.Grants{client.Allow("pay", writv1.Pattern(fmt.Sprint("account:", asked)))},
			})
		}
		if child != nil {
			_, revokeErr := client.Do(ctx, c, api.TicketRevoke, &writv1.TicketRevokeRequest{CapID: child.CapID, CapToken: child.CapToken})
			err = cmp.Or(err, revokeErr)
		}
		if err != nil {
			return string(writv1.AsFailure(err).Code)
		}
		return "accepted"
	}, c.Close, nil
}
