package audit

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/writ/writ/internal/platform/bus"
	"github.com/writ/writ/internal/platform/sqldb"
	"github.com/writ/writ/proto/writv1"
)

const (
	// scanInterval is how often the dispatcher looks for webhooks that another instance has changed.
	scanInterval = time.Second
	// gatewayPatience is how long after its start the service waits for a gateway, before it sends messages without links.
	gatewayPatience = 30 * time.Second
)

// dispatcher keeps one sender running for each webhook. It runs only on the instance that is consuming the journal,
// so a cluster sends each event once, and a standby takes over deliveries when it takes over the log.
type dispatcher struct {
	bus     *bus.Bus
	db      *sqldb.DB
	started time.Time
	changed chan struct{}

	mu      sync.Mutex
	senders map[writv1.WebhookID]*sender
	// gateway is the address that a gateway last gave.
	gateway string
}

func newDispatcher(b *bus.Bus, db *sqldb.DB) *dispatcher {
	d := &dispatcher{bus: b, db: db, started: time.Now(), changed: make(chan struct{}, 1), senders: map[writv1.WebhookID]*sender{}}
	d.gauge("writ_webhooks_failing", "Webhooks whose last attempt failed.", `SELECT COUNT(*) FROM audit_webhooks WHERE failures > 0`)
	d.gauge("writ_webhook_backlog_events", "How many events of its log the slowest webhook has yet to pass.",
		`SELECT COALESCE(MAX(size - next_index), 0) FROM audit_webhooks JOIN audit_logs USING (scope)`)
	return d
}

func (d *dispatcher) gauge(name, help, query string) {
	d.bus.Monitor.Gauge(name, help, func(ctx context.Context) (value float64, err error) {
		err = d.db.Read(ctx, func(tx *sqldb.Tx) error {
			_, err := tx.Get(query, nil, &value)
			return err
		})
		return value, err
	})
}

// start delivers until stop is called, which returns when every sender has saved its progress.
func (d *dispatcher) start(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() {
		ticker := time.NewTicker(scanInterval)
		defer ticker.Stop()
		for ctx.Err() == nil {
			if err := d.scan(ctx, &running); err != nil && ctx.Err() == nil {
				d.bus.Log.Warn().Err(err).Msg("could not read the webhooks")
			}
			select {
			case <-ctx.Done():
			case <-ticker.C:
			case <-d.changed:
			}
		}
	})
	return func() {
		cancel()
		running.Wait()
	}
}

// scan stops the senders of webhooks that were changed or deleted, starts those that are lacking, and wakes those that are behind.
func (d *dispatcher) scan(ctx context.Context, running *sync.WaitGroup) error {
	bounded, cancel := context.WithTimeout(ctx, bus.Timeout)
	defer cancel()
	var behind map[webhookKey]bool
	err := d.db.Read(bounded, func(tx *sqldb.Tx) (err error) {
		behind, err = webhooksBehind(tx)
		return err
	})
	if err != nil {
		return err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, s := range d.senders {
		if isBehind, current := behind[s.key]; !current {
			s.stop()
		} else if isBehind {
			signal(s.woken)
		}
	}
	for key := range behind {
		if d.senders[key.id] == nil { // A new revision waits for the old one's sender to end.
			own, stop := context.WithCancel(ctx)
			s := &sender{dispatcher: d, key: key, stop: stop, woken: make(chan struct{}, 1)}
			d.senders[key.id] = s
			running.Go(func() { d.run(own, s) })
		}
	}
	return nil
}

func (d *dispatcher) run(ctx context.Context, s *sender) {
	err := d.bus.Guard(func() error { return s.run(ctx) })
	if err != nil && !errors.Is(err, errSuperseded) && ctx.Err() == nil {
		s.warn(err).Msg("delivery to a webhook stopped, and will start again")
	}
	s.stop()
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.senders, s.key.id)
}

// rescan says that a webhook has been changed.
func (d *dispatcher) rescan() { signal(d.changed) }

// wake says that a scope's log has grown.
func (d *dispatcher) wake(scope writv1.Scope) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, s := range d.senders {
		if s.key.scope == scope {
			signal(s.woken)
		}
	}
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// gatewayAddress is where browsers reach the console. It is empty in a cluster that has no gateway.
func (d *dispatcher) gatewayAddress(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	reply, err := bus.Ask(ctx, d.bus, bus.GatewayAddress, &writv1.Empty{})
	d.mu.Lock()
	defer d.mu.Unlock()
	if err == nil {
		d.gateway = reply.URL
	}
	if d.gateway == "" && time.Since(d.started) < gatewayPatience {
		return "", errNoGateway
	}
	return d.gateway, nil
}

var errNoGateway = errors.New("no gateway has yet given the console's address")
