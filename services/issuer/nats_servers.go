package issuer

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"

	"github.com/writ/writ/internal/platform/bus"
	"github.com/writ/writ/proto/writv1"
)

// connection names a client of a NATS server. A server gets a new id each time it starts.
type connection struct {
	server string
	client uint64
}

// connectionPage is a server's answer to CONNZ.
type connectionPage struct {
	Data struct {
		Server      string            `json:"server_id"`
		Total       int               `json:"total"`
		Offset      int               `json:"offset"`
		Connections []connectionState `json:"connections"`
	} `json:"data"`
}

type connectionState struct {
	Client       uint64              `json:"cid"`
	Credential   writv1.CredentialID `json:"authorized_user"`
	LastActivity time.Time           `json:"last_activity"`
	PendingBytes int                 `json:"pending_bytes"`
}

// natsServers asks NATS servers about their clients, from the system account.
type natsServers struct{ system *nats.Conn }

// The states in which CONNZ looks for a connection.
const (
	stateOpen   = 0
	stateClosed = 1
)

// describe gives nil for a connection that is not in that state, or whose server has left the cluster.
func (n natsServers) describe(ctx context.Context, c connection, state int) (*connectionState, error) {
	reply, err := n.system.RequestWithContext(ctx, "$SYS.REQ.SERVER."+c.server+".CONNZ", fmt.Appendf(nil, `{"cid":%d,"state":%d}`, c.client, state))
	if errors.Is(err, nats.ErrNoResponders) {
		return nil, nil
	}
	var page connectionPage
	if err == nil {
		err = json.Unmarshal(reply.Data, &page)
	}
	if err != nil || len(page.Data.Connections) == 0 {
		return nil, err
	}
	return &page.Data.Connections[0], nil
}

// kick returns nil once the server has marked the connection closed, does not have it, or has left the cluster.
func (n natsServers) kick(ctx context.Context, c connection) error {
	ctx, cancel := context.WithTimeout(ctx, bus.Timeout)
	defer cancel()
	_, err := n.system.RequestWithContext(ctx, "$SYS.REQ.SERVER."+c.server+".KICK", fmt.Appendf(nil, `{"cid":%d}`, c.client))
	if errors.Is(err, nats.ErrNoResponders) {
		return nil
	}
	return err
}

// writeDeadline is a little more than NATS's default for how long it tries to write to a client.
const writeDeadline = 11 * time.Second

// disconnect is kick, and also waits until nothing more is read from the connection. A server goes on reading from
// a closed connection until it has written what it holds for it, which a client can put off by not reading.
func (n natsServers) disconnect(ctx context.Context, c connection) error {
	open, err := n.describe(ctx, c, stateOpen)
	if err == nil {
		err = n.kick(ctx, c)
	}
	if err != nil || open == nil {
		return err
	}
	var closed *connectionState
	for wait := time.Millisecond; closed == nil && wait < time.Second; wait *= 2 { // The server lists it as closed a moment later.
		time.Sleep(wait)
		if closed, err = n.describe(ctx, c, stateClosed); err != nil {
			return err
		}
	}
	if closed == nil || closed.PendingBytes == 0 {
		return nil
	}
	select {
	case <-time.After(writeDeadline):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

const (
	// serversPatience is how long to wait for the servers to list their connections.
	serversPatience = 250 * time.Millisecond
	connectionsPage = 4096
)

// each visits callers' connections. It misses those of a server that is slow to answer.
func (n natsServers) each(visit func(connection, connectionState) error) error {
	answers, err := n.system.SubscribeSync(n.system.NewInbox())
	if err != nil {
		return err
	}
	defer func() { _ = answers.Unsubscribe() }()
	list := func(server string, offset int) error {
		return n.system.PublishRequest("$SYS.REQ.SERVER."+server+".CONNZ", answers.Subject,
			fmt.Appendf(nil, `{"auth":true,"acc":%q,"offset":%d,"limit":%d}`, bus.CallersAccount, offset, connectionsPage))
	}
	if err := list("PING", 0); err != nil {
		return err
	}
	for {
		message, err := answers.NextMsg(serversPatience)
		if errors.Is(err, nats.ErrTimeout) {
			return nil
		}
		var page connectionPage
		if err == nil {
			err = json.Unmarshal(message.Data, &page)
		}
		if err != nil {
			return err
		}
		if next := page.Data.Offset + len(page.Data.Connections); next < page.Data.Total && next > page.Data.Offset {
			if err := list(page.Data.Server, next); err != nil {
				return err
			}
		}
		for _, state := range page.Data.Connections {
			if err := visit(connection{page.Data.Server, state.Client}, state); err != nil {
				return err
			}
		}
	}
}

// onClose reports callers' connections as they close, to one of the issuers. A report can be lost.
func (n natsServers) onClose(server *bus.Server, closed func(connection)) error {
	server.Listen(n.system, "$SYS.ACCOUNT."+string(bus.CallersAccount)+".DISCONNECT", func(message *nats.Msg) {
		var event struct {
			Server struct {
				ID string `json:"id"`
			} `json:"server"`
			Client struct {
				ID uint64 `json:"id"`
			} `json:"client"`
		}
		if json.Unmarshal(message.Data, &event) == nil {
			closed(connection{event.Server.ID, event.Client.ID})
		}
	})
	return n.system.Flush()
}
