package audit

import (
	"io"
	"net"
	"net/url"
	"sync"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"github.com/writ/writ/internal/platform/journal"
	"github.com/writ/writ/internal/platform/sqldb"
	"github.com/writ/writ/internal/testing/pgtest"
	"github.com/writ/writ/pkg/auditlog"
	"github.com/writ/writ/proto/writv1"
)

// fuse carries an auditor's connections to the bus and the database, and cuts them all for good at a chosen
// write. To everyone else that is the auditor's death.
type fuse struct {
	t  *testing.T
	mu sync.Mutex
	// left counts half steps: each write can be the last before it takes effect, or after.
	left    int
	blown   bool
	closers []io.Closer
}

// carry gives the URL that leads through the fuse to address.
func (f *fuse) carry(address string) string {
	target, err := url.Parse(address)
	check(f.t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(f.t, err)
	f.hold(listener)
	go func(host string) {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			far, err := net.Dial("tcp", host)
			f.hold(near)
			if err != nil {
				return
			}
			go func() { _, _ = io.Copy(near, far) }()
			go f.forward(near, far)
		}
	}(target.Host)
	target.Host = listener.Addr().String()
	return target.String()
}

func (f *fuse) hold(c io.Closer) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.closers = append(f.closers, c)
	if f.blown {
		_ = c.Close()
	}
}

func (f *fuse) forward(near, far net.Conn) {
	defer far.Close()
	for buffer := make([]byte, 1<<20); ; {
		n, err := near.Read(buffer)
		if err != nil || f.step() {
			return
		}
		last := f.step()
		if _, err := far.Write(buffer[:n]); err != nil || last {
			return
		}
	}
}

func (f *fuse) step() (blown bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.left--
	if f.left == 0 {
		f.blown = true
		for _, c := range f.closers {
			_ = c.Close()
		}
	}
	return f.blown
}

// arm makes the fuse blow at a half step from now, or never if that is 0. It reports whether it has blown.
func (f *fuse) arm(step int) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.left = step
	return f.blown
}

func (f *fuse) isBlown() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.blown
}

// startMortal runs an auditor behind a fuse.
func (r *rig) startMortal(t *testing.T) (*fuse, func()) {
	f, mortal := &fuse{t: t}, *r
	mortal.config.Bus.URL, mortal.config.Bus.Options, mortal.config.Bus.Log = f.carry(r.config.Bus.URL), []nats.Option{nats.NoReconnect()}, zerolog.Nop()
	if r.config.Database.URL != "" {
		mortal.config.Database.URL = f.carry(r.config.Database.URL)
	}
	stop := mortal.start()
	return f, func() {
		f.arm(1)
		f.step()
		go stop() // It may wait for answers that will not come.
	}
}

// expireConsumers does at once what the server does a few seconds after a consumer's owner has died.
func (r *rig) expireConsumers() {
	stream, err := r.bus.JetStream.Stream(r.t.Context(), journal.Stream)
	check(r.t, err)
	for name := range stream.ConsumerNames(r.t.Context()).Name() {
		check(r.t, stream.DeleteConsumer(r.t.Context(), name))
	}
}

func TestKillingTheAuditorAtAnyStepLosesAndDoublesNothing(t *testing.T) {
	t.Parallel()
	pgtest.EachEngine(t, func(t *testing.T, source sqldb.Source) {
		r := newRig(t, source)
		var sent []*writv1.Event
		rounds := 0
		caughtUp := func() bool { return r.backlog() == 0 && r.streamEnd(acme) >= len(sent)+rounds }
		for survived := false; !survived; {
			f, bury := r.startMortal(t)
			eventually(t, "recovery", caughtUp)
			// Enough batches for a purge, and a revoked ticket for one alert.
			rounds++
			f.arm(rounds)
			events := append(allows(purgeFrom), deny(4*rounds, writv1.ReasonRevoked))
			for _, e := range events {
				r.send(batchOf(acme, e))
			}
			sent = append(sent, events...)
			eventually(t, "death or success", func() bool { return f.isBlown() || caughtUp() })
			survived = !f.arm(0)
			bury()
			r.expireConsumers()
		}
		t.Logf("killed it at %d points", rounds-1)
		if rounds < 5 {
			t.Errorf("the fuse saw only %d half steps", rounds-1)
		}

		s := newStoredLog(t, source)
		log, want := all(t, s.search, &writv1.AuditQueryRequest{}), []*writv1.Event(nil)
		for _, e := range sent {
			want = append(want, e)
			if e.Decision == writv1.Deny {
				want = append(want, new(auditlog.Detector).Alerts(e)...)
			}
		}
		sameLog(t, log, want)
		sameLog(t, r.streamed(), want)
		_, err := s.verify()
		check(t, err)
	})
}

func TestAStandbyTakesOverFromADeadAuditor(t *testing.T) {
	t.Parallel()
	r, events := newRig(t, sqldb.Source{URL: pgtest.Database(t)}), allows(3)
	f, bury := r.startMortal(t)
	r.send(batchOf(acme, events[0]))
	r.drained()
	r.start()
	f.arm(1)
	r.send(batchOf(acme, events[1]))
	eventually(t, "death", f.isBlown)
	bury()
	r.send(batchOf(acme, events[2]))
	r.drained()
	sameLog(t, all(t, r.query, &writv1.AuditQueryRequest{}), events)
}
