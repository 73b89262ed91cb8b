package bus

import (
	"testing"
	"time"
)

// offered steps a load a millisecond at a time. Each request takes about 30, and at most ten are answered in one.
type offered struct {
	load
	clock  time.Time
	flight int
}

func (o *offered) run(in lane, perMillisecond int, lasting time.Duration, stalled bool) (refused int) {
	for end := o.clock.Add(lasting); o.clock.Before(end); o.clock = o.clock.Add(time.Millisecond) {
		for range min(10, (o.flight+29)/30) {
			if !stalled {
				o.leave(in, 0)
				o.flight--
			}
		}
		for range perMillisecond {
			if o.enter(in, 0) == nil {
				o.flight++
			} else {
				refused++
			}
		}
	}
	return refused
}

func TestAFloodShrinksItsScopesLimitUntilItEnds(t *testing.T) {
	o, loud := &offered{clock: time.Unix(1, 0)}, lane{scope: "loud/test"}
	o.load = load{limit: DefaultMaxInFlight, now: func() time.Time { return o.clock }, lanes: map[lane]*usage{}}
	if refused := o.run(loud, 9, time.Second, false); refused > 0 {
		t.Errorf("%d were refused below capacity", refused)
	}
	if o.run(loud, 30, 2*time.Second, false); o.flight < DefaultMaxInFlight {
		t.Errorf("a flood with no other scope about has only %d in flight", o.flight)
	}
	for range DefaultMaxInFlight {
		if err := o.enter(lane{scope: "quiet/test"}, 0); err != nil {
			t.Fatal(err)
		}
	}
	if o.run(loud, 30, 2*time.Second, false); o.flight > DefaultMaxInFlight/32 {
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
