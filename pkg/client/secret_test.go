package client_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/rs/zerolog"

	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/proto/writv1"
)

func everyWayToPrint(value any) string {
	var out strings.Builder
	for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q", "%d"} {
		fmt.Fprintf(&out, verb, value)
	}
	_ = json.NewEncoder(&out).Encode(value) // What cannot be encoded shows nothing.
	slog.New(slog.NewTextHandler(&out, nil)).Info("", "value", value)
	slog.New(slog.NewJSONHandler(&out, nil)).Info("", "value", value)
	log := zerolog.New(&out)
	log.Info().Any("value", value).Send()
	return out.String()
}

// stored puts a value everywhere that a program might, unexported fields included.
func stored[T any](value T) []any {
	type hidden struct {
		plain   T
		pointer *T
		boxed   any
		list    []T
		byName  map[string]T
	}
	inside := hidden{value, &value, value, []T{value}, map[string]T{"": value}}
	return []any{value, &value, struct{ Shown T }{value}, inside, &inside, struct{ deep *hidden }{&inside}}
}

func TestNoSecretPrintsWhereverItsHolderIsStored(t *testing.T) {
	w := start(t)
	token, thread := w.Token(writv1.RoleTool, "host", writv1.AnyTool), w.Open(client.Task{User: kim})
	ticket, onBus, overHTTP := w.IssueIn(thread, clerkTerms(nil)), w.Connect(token), w.OverHTTP().Connect(token)
	var allowed client.Allowed
	tool := client.NewTool("box.read", func(_ context.Context, call client.Allowed, _ writv1.JSON) (bool, error) {
		allowed = call
		return true, nil
	})
	reply := overHTTP.Run(t.Context(), tool, "clerk", ticket.Token(), &writv1.CallRequest{CapID: ticket.ID, Params: writv1.JSON(`{"id":1}`)})
	if allowed.UserID != "kim" || allowed.Agent != "clerk" {
		t.Fatal(reply, allowed)
	}

	for _, values := range [][]any{
		stored(ticket), stored(onBus), stored(*onBus), stored(overHTTP), stored(*overHTTP), stored(onBus.Thread(thread.ID)),
		stored(allowed), stored(reply), stored(w), {token, &writv1.IssuedTicket{CapToken: ticket.Token()}},
	} {
		for _, value := range values {
			text := everyWayToPrint(value)
			for _, secret := range []writv1.Token{token, ticket.Token(), w.AdminToken()} {
				if strings.Contains(text, secret.Reveal()) {
					t.Errorf("%T shows a secret", value)
				}
			}
		}
	}
	if !strings.Contains(everyWayToPrint(stored(token.Reveal())[3]), token.Reveal()) {
		t.Error("this test cannot see a secret that does print")
	}
}
