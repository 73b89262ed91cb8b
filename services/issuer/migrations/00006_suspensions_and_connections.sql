-- +goose Up
-- Suspension. expires_at is the largest integer for one that lasts until it is lifted, and 0 once it has been.
CREATE TABLE IF NOT EXISTS issuer_suspensions (
  id TEXT PRIMARY KEY,
  scope TEXT NOT NULL,
  expires_at BIGINT NOT NULL,
  record BYTEA NOT NULL
);
CREATE INDEX IF NOT EXISTS issuer_suspensions_by_scope ON issuer_suspensions (scope, expires_at);

-- The NATS connections that were admitted and are not known to have closed.
CREATE TABLE IF NOT EXISTS issuer_connections (
  server_id TEXT NOT NULL,
  client_id BIGINT NOT NULL,
  credential_id TEXT NOT NULL,
  PRIMARY KEY (server_id, client_id)
);
CREATE INDEX IF NOT EXISTS issuer_connections_by_credential ON issuer_connections (credential_id);

CREATE TABLE IF NOT EXISTS issuer_credential_uses (id TEXT PRIMARY KEY, used_at BIGINT NOT NULL);
