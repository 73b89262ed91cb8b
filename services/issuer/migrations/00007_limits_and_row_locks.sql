-- +goose Up
-- LimitCount. shard is the first digit of the id. A row that has never been drawn on has an empty scope.
CREATE TABLE IF NOT EXISTS issuer_limit_counts (
  id TEXT PRIMARY KEY,
  shard TEXT NOT NULL,
  scope TEXT NOT NULL,
  limit_id TEXT NOT NULL,
  expires_at BIGINT NOT NULL,
  record BYTEA NOT NULL
);
CREATE INDEX IF NOT EXISTS issuer_limit_counts_by_expiry ON issuer_limit_counts (shard, expires_at);
CREATE INDEX IF NOT EXISTS issuer_limit_counts_by_scope ON issuer_limit_counts (scope, id);

CREATE INDEX IF NOT EXISTS issuer_approvals_open ON issuer_approvals (thread_id) WHERE pending_until > 0 OR standing_until > 0;
CREATE INDEX IF NOT EXISTS issuer_approvals_standing ON issuer_approvals (scope, standing_until) WHERE standing_until > 0;

-- Issuers lock a row here for what belongs to no thread, such as a scope's credentials.
CREATE TABLE IF NOT EXISTS issuer_locks (name TEXT PRIMARY KEY);

-- Issuers of the first release lock this table and no rows. Without it, one that is still running can change nothing.
DROP TABLE IF EXISTS issuer_turn;
