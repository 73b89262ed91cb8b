package issuer

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"

	"github.com/writ/writ/internal/platform/bus"
	"github.com/writ/writ/proto/writv1"
)

// NATS checks a token only when a client connects, so a revoked credential's connections have to be found and closed.
const (
	// admissionWindow is how long a connection that was being admitted during a revocation can take to appear.
	admissionWindow = 3 * time.Second
	// evictionInterval is for revocations whose issuer stopped before it had closed their connections.
	evictionInterval = 10 * time.Second
	// serversPatience is how long to wait for the servers to list their connections.
	serversPatience = 250 * time.Millisecond
	connectionsPage = 4096
)

// evict closes a credential's connections now, and those that are still being admitted as they appear.
func (s *Service) evict(id writv1.CredentialID) {
	kick := func() {
		if err := s.kick(id, func(writv1.CredentialID) (bool, error) { return true, nil }); err != nil && !errors.Is(err, nats.ErrConnectionClosed) {
			s.bus.Log.Error().Err(err).Msg("could not close a revoked credential's connections")
		}
	}
	for after := time.Duration(0); after <= admissionWindow; after += 2 * serversPatience {
		time.AfterFunc(after, kick)
	}
}

func (s *Service) evictRevoked(ctx context.Context) error {
	known := map[writv1.CredentialID]bool{s.rootID(): false}
	return s.kick("", func(id writv1.CredentialID) (revoked bool, err error) {
		if revoked, ok := known[id]; ok {
			return revoked, nil
		}
		err = s.ledger.read(ctx, func(u *unit) error {
			credential, err := u.credential(id)
			// One that the ledger lacks is a replaced admin token, or was made after the backup that it came from.
			// The services' own connections are named by a public key.
			known[id] = err == nil && (credential.Revoked || (credential.CredentialID == "" && strings.HasPrefix(string(id), "crd_")))
			return err
		})
		return known[id], err
	})
}

// kick closes the connections, of one credential or of any, for which unwanted says so.
func (s *Service) kick(only writv1.CredentialID, unwanted func(writv1.CredentialID) (bool, error)) error {
	servers, err := s.system.SubscribeSync(s.system.NewInbox())
	if err != nil {
		return err
	}
	defer func() { _ = servers.Unsubscribe() }()
	list := func(subject string, offset int) error {
		return s.system.PublishRequest(subject, servers.Subject,
			fmt.Appendf(nil, `{"auth":true,"acc":%q,"user":%q,"offset":%d,"limit":%d}`, bus.CallersAccount, only, offset, connectionsPage))
	}
	if err := list("$SYS.REQ.SERVER.PING.CONNZ", 0); err != nil {
		return err
	}
	for {
		message, err := servers.NextMsg(serversPatience)
		if errors.Is(err, nats.ErrTimeout) {
			return nil
		}
		var page struct {
			Data struct {
				Server      string `json:"server_id"`
				Total       int    `json:"total"`
				Offset      int    `json:"offset"`
				Connections []struct {
					ID   uint64              `json:"cid"`
					User writv1.CredentialID `json:"authorized_user"`
				} `json:"connections"`
			} `json:"data"`
		}
		if err == nil {
			err = json.Unmarshal(message.Data, &page)
		}
		if err != nil {
			return err
		}
		server := "$SYS.REQ.SERVER." + page.Data.Server
		if next := page.Data.Offset + len(page.Data.Connections); next < page.Data.Total && next > page.Data.Offset {
			if err := list(server+".CONNZ", next); err != nil {
				return err
			}
		}
		for _, connection := range page.Data.Connections {
			kick, err := unwanted(connection.User)
			if kick {
				err = s.system.PublishRequest(server+".KICK", s.system.NewInbox(), fmt.Appendf(nil, `{"cid":%d}`, connection.ID))
			}
			if err != nil {
				return err
			}
		}
	}
}
