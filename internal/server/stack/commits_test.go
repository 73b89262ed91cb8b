package stack_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/writ/writ/internal/server/stack"
	"github.com/writ/writ/internal/testing/pgtest"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/proto/writv1"
)

func TestSpoiledCommits(t *testing.T) {
	proxy := pgtest.NewProxy(t, pgtest.Database(t))
	d := up(t, stack.Config{Database: proxy.URL})
	const ledger = "INSERT INTO issuer_outbox"
	expectDecisions := func(t *testing.T, call *writv1.VerifyRequest, want ...writv1.Reason) {
		t.Helper()
		var got []writv1.Reason
		for _, event := range d.logged(&writv1.AuditQueryRequest{CapID: call.CapID, Kind: writv1.EventDecision}, len(want)) {
			got = append(got, event.Reason)
		}
		slices.Sort(got)
		if !slices.Equal(got, want) || proxy.Pending() > 0 {
			t.Errorf("the log has %v, want %v; %d faults did not happen", got, want, proxy.Pending())
		}
	}

	t.Run("a serialization failure spends once", func(t *testing.T) {
		d.t = t
		call := d.order(client.Uses(2))
		proxy.Fail(ledger, pgtest.SerializationFailure, pgtest.SerializationFailure, pgtest.SerializationFailure)
		for _, reason := range []writv1.Reason{writv1.ReasonOK, writv1.ReasonOK, writv1.ReasonExhausted} {
			d.expect(call, reason)
		}
		expectDecisions(t, call, writv1.ReasonExhausted, writv1.ReasonOK, writv1.ReasonOK)
	})
	for _, fault := range []pgtest.Fault{pgtest.LostCommit, pgtest.LostAnswer} {
		t.Run("an attempt is repeated after a "+string(fault), func(t *testing.T) {
			d.t = t
			call := d.order(client.Uses(1))
			call.AttemptID = writv1.NewAttemptID()
			proxy.Fail(ledger, fault)
			if _, err := client.Do(t.Context(), d.admin, api.Verify, call); !errors.Is(err, writv1.Unavailable) {
				t.Fatalf("got %v", err)
			}
			d.expect(call, writv1.ReasonOK)
			call.AttemptID = writv1.NewAttemptID()
			d.expect(call, writv1.ReasonExhausted)
			expectDecisions(t, call, writv1.ReasonExhausted, writv1.ReasonOK)
		})
		t.Run("a revocation is repeated after a "+string(fault), func(t *testing.T) {
			d.t = t
			call := d.order(nil)
			d.expect(call, writv1.ReasonOK)
			revoke := &writv1.TicketRevokeRequest{CapID: call.CapID}
			proxy.Fail(ledger, fault)
			if _, err := client.Do(t.Context(), d.admin, api.TicketRevoke, revoke); !errors.Is(err, writv1.Unavailable) {
				t.Fatalf("got %v", err)
			}
			do(d, api.TicketRevoke, revoke)
			d.expect(call, writv1.ReasonRevoked)
			d.logged(&writv1.AuditQueryRequest{CapID: call.CapID, Kind: writv1.EventTicketRevoked}, 1)
		})
	}
	t.Run("the log takes a batch once", func(t *testing.T) {
		d.t = t
		call := d.order(nil)
		d.logged(&writv1.AuditQueryRequest{CapID: call.CapID}, 1)
		proxy.Fail("INSERT INTO audit_batches", pgtest.SerializationFailure, pgtest.LostCommit, pgtest.LostAnswer)
		d.expect(call, writv1.ReasonOK)
		eventually(t, "every fault happens", func() bool { return proxy.Pending() == 0 })
		call.Agent = "refunds"
		d.expect(call, writv1.ReasonWrongAgent)
		d.logged(&writv1.AuditQueryRequest{CapID: call.CapID, Reason: writv1.ReasonWrongAgent}, 1)
		expectDecisions(t, call, writv1.ReasonOK, writv1.ReasonWrongAgent)
	})
}
