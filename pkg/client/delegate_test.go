package client_test

import (
	"context"
	"errors"
	"runtime"
	"testing"
	"time"

	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/proto/writv1"
)

func TestAWorkersTicketIsRevokedHoweverItEnds(t *testing.T) {
	w := start(t)
	root := w.Issue(kim, client.Terms{Agent: writv1.AnyAgent, Holder: "lead", Grants: client.Grants{client.Allow("read", "box:*")}})
	lead, failure := w.Agent("lead"), errors.New("the worker's own")
	for name, c := range map[string]struct {
		end       func(cancel func()) error
		err       error
		recovered any
	}{
		"returns":      {end: func(func()) error { return nil }},
		"fails":        {end: func(func()) error { return failure }, err: failure},
		"panics":       {end: func(func()) error { panic("up") }, recovered: "up"},
		"exits":        {end: func(func()) error { runtime.Goexit(); return nil }},
		"is cancelled": {end: func(cancel func()) error { cancel(); return nil }},
	} {
		var (
			ticket    client.Ticket
			err       error
			recovered any
		)
		ctx, cancel := context.WithCancel(t.Context())
		done := make(chan struct{})
		go func() {
			defer close(done)
			defer func() { recovered = recover() }()
			err = lead.Delegate(ctx, root, client.Terms{Agent: "clerk"}, func(_ context.Context, given client.Ticket) error {
				ticket = given
				return c.end(cancel)
			})
		}()
		<-done
		cancel()
		if got := state(w, ticket); got != writv1.TicketRevoked || !errors.Is(err, c.err) || recovered != c.recovered {
			t.Errorf("a worker that %s: its ticket is %s, the error %v and the panic %v", name, got, err, recovered)
		}
	}

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	must(t, lead.Delegate(ctx, root, client.Terms{Agent: "clerk"}, func(_ context.Context, ticket client.Ticket) error {
		cancel()
		for deadline := time.Now().Add(time.Minute); state(w, ticket) != writv1.TicketRevoked; time.Sleep(5 * time.Millisecond) {
			if time.Now().After(deadline) {
				return errors.New("a worker that ignores its context kept its ticket")
			}
		}
		return nil
	}))
	if got := state(w, root); got != writv1.TicketLive {
		t.Errorf("the supervisor's own ticket is %s", got)
	}

	err := lead.Delegate(t.Context(), root, client.Terms{Agent: "clerk"}, func(context.Context, client.Ticket) error {
		lead.Close()
		return failure
	})
	wantError(t, err, failure)
	wantError(t, err, writv1.Unavailable)
}
