package bus

import (
	"testing"
	"time"

	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/proto/writv1"
)

// offered steps a load a millisecond at a time. Each request takes about 30, and at most ten are answered in one.
type offered struct {
	load
	clock  time.Time
	flight int
	// entry stands for any of the requests, which are all alike.
	entry entry
}

func (o *offered) run(in lanes, perMillisecond int, lasting time.Duration, stalled bool) (refused int) {
	for end := o.clock.Add(lasting); o.clock.Before(end); o.clock = o.clock.Add(time.Millisecond) {
		for range min(10, (o.flight+29)/30) {
			if !stalled {
				o.leave(o.entry)
				o.flight--
			}
		}
		for range perMillisecond {
			if entry, err := o.enter(in, 0); err == nil {
				o.entry = entry
				o.flight++
			} else {
				refused++
			}
		}
	}
	return refused
}

func TestAFloodShrinksItsScopesLimitUntilItEnds(t *testing.T) {
	o, loud := &offered{clock: time.Unix(1, 0)}, lanesOf(writv1.Caller{Scope: "loud/test", Role: writv1.RoleTool, Name: "host"}, api.Verify.Spec)
	o.load = load{limit: DefaultMaxInFlight, now: func() time.Time { return o.clock }, lanes: map[lane]*usage{}}
	if refused := o.run(loud, 9, time.Second, false); refused > 0 {
		t.Errorf("%d were refused below capacity", refused)
	}
	o.run(loud, 30, 2*time.Second, false)
	if o.flight < DefaultMaxInFlight {
		t.Errorf("a flood with no other scope about has only %d in flight", o.flight)
	}
	for range DefaultMaxInFlight {
		if _, err := o.enter(lanesOf(writv1.Caller{Scope: "quiet/test", Role: writv1.RoleTool, Name: "host"}, api.Verify.Spec), 0); err != nil {
			t.Fatal(err)
		}
	}
	o.run(loud, 30, 2*time.Second, false)
	if o.flight > DefaultMaxInFlight/32 {
		t.Errorf("a flood of three times the capacity has %d in flight", o.flight)
	}
	for _, stall := range []time.Duration{0, 5 * time.Second} {
		o.run(loud, 9, stall, true)
		o.run(loud, 9, 2*time.Second, false)
		if refused := o.run(loud, 9, time.Second, false); refused > 0 {
			t.Errorf("%d were refused two seconds after the flood and a stall of %s", refused, stall)
		}
	}
}

func TestOneCallerCannotFillItsScope(t *testing.T) {
	for _, flood := range []struct {
		role       writv1.Role
		op         *api.Spec
		size, fits int
	}{
		{writv1.RoleAgent, api.TicketDerive.Spec, 100, DefaultMaxInFlight / 2},
		{writv1.RoleTool, api.Verify.Spec, 8 << 20, 10},
		{writv1.RoleApp, api.ThreadUpdate.Spec, 100, api.MaxRestrictionsInFlight},
		{writv1.RoleAuditor, api.TicketRevoke.Spec, 8 << 20, 10},
	} {
		l := load{limit: DefaultMaxInFlight, now: func() time.Time { return time.Unix(1, 0) }, lanes: map[lane]*usage{}}
		loud, other := writv1.Caller{Scope: "a/b", Role: flood.role, Name: "loud"}, writv1.Caller{Scope: "a/b", Role: flood.role, Name: "other"}
		entered := 0
		for range 3 * DefaultMaxInFlight {
			if _, err := l.enter(lanesOf(loud, flood.op), flood.size); err == nil {
				entered++
			}
		}
		if entered != flood.fits {
			t.Errorf("%s: %d are in flight, want %d", flood.op.Name, entered, flood.fits)
		}
		if _, err := l.enter(lanesOf(other, flood.op), flood.size); err != nil {
			t.Errorf("%s: another caller got %v", flood.op.Name, err)
		}
		if _, err := l.enter(lanesOf(loud, api.ThreadEnd.Spec), 100); err != nil && api.ThreadEnd.Allows(flood.role) {
			t.Errorf("%s: the caller cannot end a thread: %v", flood.op.Name, err)
		}
	}
}

func BenchmarkCountingACheckInAndOut(b *testing.B) {
	r := &Request{
		server: &Server{load: load{limit: DefaultMaxInFlight, now: time.Now, lanes: map[lane]*usage{}}},
		Caller: writv1.Caller{Scope: "acme/prod", Role: writv1.RoleTool, Name: "orders"}, op: api.Verify.Spec, body: []byte(api.Verify.Example),
	}
	if err := r.enter(); err != nil { // Under load a lane is never empty.
		b.Fatal(err)
	}
	for b.Loop() {
		if err := r.enter(); err != nil {
			b.Fatal(err)
		}
		r.server.load.leave(r.entry)
	}
}
