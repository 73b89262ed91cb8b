-- +goose Up
-- Each record column holds the writ.v1 message that its comment names. The other columns only find rows.
-- Times are microseconds since the Unix epoch.

-- Credential
CREATE TABLE IF NOT EXISTS issuer_credentials (
  id TEXT PRIMARY KEY,
  scope TEXT NOT NULL,
  token_hash BYTEA NOT NULL UNIQUE,
  expires_at BIGINT NOT NULL,
  record BYTEA NOT NULL
);
CREATE INDEX IF NOT EXISTS issuer_credentials_by_scope ON issuer_credentials (scope, expires_at);

-- Thread
CREATE TABLE IF NOT EXISTS issuer_threads (
  id TEXT PRIMARY KEY,
  scope TEXT NOT NULL,
  user_id TEXT NOT NULL,
  actor_id TEXT NOT NULL,
  expires_at BIGINT NOT NULL,
  record BYTEA NOT NULL
);
CREATE INDEX IF NOT EXISTS issuer_threads_by_user ON issuer_threads (scope, user_id, expires_at);
CREATE INDEX IF NOT EXISTS issuer_threads_by_actor ON issuer_threads (scope, actor_id, expires_at) WHERE actor_id <> '';

-- TicketRecord
CREATE TABLE IF NOT EXISTS issuer_tickets (
  id TEXT PRIMARY KEY,
  scope TEXT NOT NULL,
  thread_id TEXT NOT NULL,
  expires_at BIGINT NOT NULL,
  record BYTEA NOT NULL
);
CREATE INDEX IF NOT EXISTS issuer_tickets_by_thread ON issuer_tickets (thread_id, id);

-- ApprovalRecord, whose arguments stand apart because they may be large.
-- pending_until and standing_until are 0 for an approval that is not pending, or has no further calls.
CREATE TABLE IF NOT EXISTS issuer_approvals (
  id TEXT PRIMARY KEY,
  scope TEXT NOT NULL,
  thread_id TEXT NOT NULL,
  call_digest TEXT NOT NULL,
  ordinal BIGINT NOT NULL,
  pending_until BIGINT NOT NULL,
  standing_until BIGINT NOT NULL,
  record BYTEA NOT NULL,
  params BYTEA
);
CREATE INDEX IF NOT EXISTS issuer_approvals_by_call ON issuer_approvals (thread_id, call_digest, ordinal);
CREATE INDEX IF NOT EXISTS issuer_approvals_pending ON issuer_approvals (scope, id) WHERE pending_until > 0;

-- CallRecord
CREATE TABLE IF NOT EXISTS issuer_calls (
  thread_id TEXT NOT NULL,
  decision_id TEXT NOT NULL,
  attempt TEXT NOT NULL,
  record BYTEA NOT NULL,
  PRIMARY KEY (thread_id, decision_id)
);
CREATE INDEX IF NOT EXISTS issuer_calls_by_attempt ON issuer_calls (thread_id, attempt, decision_id) WHERE attempt <> '';

-- KeyRecord
CREATE TABLE IF NOT EXISTS issuer_idempotency_keys (
  thread_id TEXT NOT NULL,
  name TEXT NOT NULL,
  record BYTEA NOT NULL,
  PRIMARY KEY (thread_id, name)
);

CREATE TABLE IF NOT EXISTS issuer_secrets (name TEXT PRIMARY KEY, secret BYTEA NOT NULL);

CREATE TABLE IF NOT EXISTS issuer_outbox (id TEXT PRIMARY KEY, entry BYTEA NOT NULL);

-- It stays empty: instances queue for its lock.
CREATE TABLE IF NOT EXISTS issuer_turn (id BIGINT PRIMARY KEY);

-- One row, which shows whether the database has gone back in time.
CREATE TABLE IF NOT EXISTS issuer_progress (id BIGINT PRIMARY KEY, count BIGINT NOT NULL);
