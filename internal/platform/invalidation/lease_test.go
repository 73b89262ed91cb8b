package invalidation_test

import (
	"context"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/writ/writ/internal/platform/broker"
	"github.com/writ/writ/internal/platform/bus"
	"github.com/writ/writ/internal/platform/invalidation"
	"github.com/writ/writ/proto/writv1"
)

func TestAFollowerThatLagsLosesItsLeaseBeforeAChangeReturns(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	server, err := broker.Start(t.TempDir(), "127.0.0.1:0", zerolog.Nop())
	check(err)
	t.Cleanup(server.Close)
	b, err := bus.Connect(server.BusConfig(), "test")
	check(err)
	t.Cleanup(b.Close)
	lagging, catchUp := context.WithCancel(t.Context())
	defer catchUp()
	follower, err := invalidation.Follow(t.Context(), b, func(change *writv1.Invalidation) {
		if change != nil {
			<-lagging.Done()
		}
	})
	check(err)
	lease := follower.Lease()
	awaitLease := func() {
		for deadline := time.Now().Add(time.Minute); !lease.Held(); time.Sleep(10 * time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatal("the lease was never held")
			}
		}
	}
	awaitLease()
	check(invalidation.Publish(t.Context(), b, &writv1.Invalidation{Credentials: []writv1.Scope{"acme/prod"}}))
	check(invalidation.OutlastLeases(t.Context()))
	if lease.Held() {
		t.Fatal("the lease is held by a follower that has not applied the change")
	}
	catchUp()
	awaitLease()
}
