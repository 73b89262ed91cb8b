package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	mathrand "math/rand/v2"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/writ/writ/internal/testing/pgtest"
	"github.com/writ/writ/proto/writv1"
)

// The peer is what a team would write without writ: each step is one prepared statement with its audit row.
// The audit table has no index but its key, and the rules are one comparison.
const (
	schema = `
CREATE TABLE threads (id text PRIMARY KEY, user_doc jsonb NOT NULL, ended boolean NOT NULL DEFAULT false, expires timestamptz NOT NULL);
CREATE TABLE tickets (id text PRIMARY KEY, thread_id text NOT NULL, token text NOT NULL, agent text NOT NULL, tool text NOT NULL,
  order_id text NOT NULL, left_over bigint NOT NULL, expires timestamptz NOT NULL) WITH (fillfactor = 80);
CREATE TABLE audit (id bigserial PRIMARY KEY, at timestamptz NOT NULL DEFAULT now(), kind text NOT NULL, cap_id text, agent text, tool text, params jsonb, allowed boolean);`

	spend = `WITH spent AS (
  UPDATE tickets SET left_over = left_over - $7 FROM threads
  WHERE tickets.id = $1 AND token = $2 AND agent = $3 AND tool = $4 AND order_id = $5 AND $6 <= 500 AND left_over >= $7
    AND tickets.expires > now() AND threads.id = thread_id AND NOT ended RETURNING 1)
INSERT INTO audit (kind, cap_id, agent, tool, params, allowed) VALUES ('decision', $1, $3, $4, $8, EXISTS (SELECT FROM spent)) RETURNING id, allowed`

	openThread = `WITH t AS (INSERT INTO threads (id, user_doc, expires) VALUES ($1, $2, now() + '1h')) INSERT INTO audit (kind, params) VALUES ('thread_opened', $2)`
	issue      = `WITH t AS (INSERT INTO tickets SELECT $1, id, $3, $4, $5, $6, 10, now() + '5m' FROM threads WHERE id = $2 AND NOT ended RETURNING id)
INSERT INTO audit (kind, cap_id, agent) SELECT 'ticket_issued', id, $4 FROM t`
	derive = `WITH t AS (INSERT INTO tickets SELECT $1, thread_id, $2, agent, tool, order_id, left_over, expires FROM tickets WHERE id = $3 AND token = $4 AND expires > now() RETURNING id, agent)
INSERT INTO audit (kind, cap_id, agent) SELECT 'ticket_issued', id, agent FROM t`
	settle    = `INSERT INTO audit (kind, cap_id, tool) SELECT 'settled', cap_id, tool FROM audit WHERE id = $1 AND allowed`
	endThread = `WITH t AS (UPDATE threads SET ended = true WHERE id = $1 RETURNING id) INSERT INTO audit (kind) SELECT 'thread_ended' FROM t`
)

type postgres struct {
	*pgxpool.Pool
	ctx  context.Context
	work work
}

// startPostgres loads the same tickets as writ has. Commits are synchronous, as they are by default.
func (b *session) startPostgres(from *server, connections int) (*postgres, error) {
	server, err := pgtest.Start("shared_buffers=1GB", "max_wal_size=8GB")
	if err != nil {
		return nil, err
	}
	b.stops = append(b.stops, server.Close)
	pool, err := pgxpool.New(b.ctx, fmt.Sprintf("%s&pool_max_conns=%d", server.URL, connections))
	if err != nil {
		return nil, err
	}
	b.stops = append(b.stops, pool.Close)
	p := &postgres{pool, b.ctx, from.work}
	if _, err := pool.Exec(b.ctx, schema); err != nil {
		return nil, err
	}
	var threads, tickets [][]any
	for i, t := range from.tickets {
		id, expires := string(t.CapID), t.ExpiresAt.Std()
		threads = append(threads, []any{id, string(p.work.user(i)), expires})
		tickets = append(tickets, []any{id, id, t.CapToken.Reveal(), agent, string(toolName(p.work.toolOf(i))), orderID(i), plenty, expires})
	}
	if _, err := pool.CopyFrom(b.ctx, pgx.Identifier{"threads"}, []string{"id", "user_doc", "expires"}, pgx.CopyFromRows(threads)); err != nil {
		return nil, err
	}
	if _, err := pool.CopyFrom(b.ctx, pgx.Identifier{"tickets"},
		[]string{"id", "thread_id", "token", "agent", "tool", "order_id", "left_over", "expires"}, pgx.CopyFromRows(tickets)); err != nil {
		return nil, err
	}
	_, err = pool.Exec(b.ctx, "VACUUM ANALYZE")
	return p, err
}

func (p *postgres) check(c call, id, token string, cost int) (decision int64, err error) {
	var allowed bool
	if err := p.QueryRow(p.ctx, spend, id, token, agent, string(toolName(c.tool)), c.order, c.amount, cost, string(c.params())).Scan(&decision, &allowed); err != nil {
		return 0, err
	}
	return decision, c.checkAllowed(allowed)
}

// checks spends one use a call, or the call's amount.
func (p *postgres) checks(tickets []*writv1.IssuedTicket, byAmount bool) target {
	return target{name: "PostgreSQL", step: func(_ int, random *mathrand.Rand) error {
		c, cost := p.work.next(random), 1
		if byAmount {
			cost = c.amount
		}
		_, err := p.check(c, string(tickets[c.ticket].CapID), tickets[c.ticket].CapToken.Reveal(), cost)
		return err
	}}
}

func (p *postgres) one(statement string, args ...any) error {
	tag, err := p.Exec(p.ctx, statement, args...)
	if err == nil && tag.RowsAffected() != 1 {
		err = fmt.Errorf("%.40s… changed %d rows", statement, tag.RowsAffected())
	}
	return err
}

func (p *postgres) task(_ int, random *mathrand.Rand) error {
	n := random.IntN(p.work.tickets)
	thread, root, child, token := string(writv1.NewThreadID()), string(writv1.NewCapID()), string(writv1.NewCapID()), rand.Text()
	if err := cmp.Or(
		p.one(openThread, thread, string(p.work.user(n))),
		p.one(issue, root, thread, token, agent, string(toolName(p.work.toolOf(n))), orderID(n)),
		p.one(derive, child, token, root, token),
	); err != nil {
		return err
	}
	for range checksInTask {
		c := p.work.on(n, random)
		decision, err := p.check(c, child, token, 1)
		if err == nil && c.want == writv1.ReasonOK {
			err = p.one(settle, decision)
		}
		if err != nil {
			return err
		}
	}
	return p.one(endThread, thread)
}
