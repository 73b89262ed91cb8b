-- +goose Up
-- bundle is a writ.v1.StoredBundle. replaced is the version that was active before this one, which a rollback
-- returns to. used_at is when the version was last known to be active or the shadow.
CREATE TABLE IF NOT EXISTS policy_bundles (
  scope TEXT NOT NULL,
  version BIGINT NOT NULL,
  digest TEXT NOT NULL,
  created_at BIGINT NOT NULL,
  caller TEXT NOT NULL,
  replaced BIGINT NOT NULL,
  used_at BIGINT NOT NULL,
  bundle BYTEA NOT NULL,
  PRIMARY KEY (scope, version)
);

CREATE TABLE IF NOT EXISTS policy_scopes (
  scope TEXT PRIMARY KEY,
  active BIGINT NOT NULL,
  shadow BIGINT NOT NULL
);

CREATE TABLE IF NOT EXISTS policy_outbox (id TEXT PRIMARY KEY, entry BYTEA NOT NULL);
