-- +goose Up
-- Session, for a link that has not been used.
CREATE TABLE IF NOT EXISTS issuer_links (
  token_hash BYTEA PRIMARY KEY,
  scope TEXT NOT NULL,
  user_id TEXT NOT NULL,
  expires_at BIGINT NOT NULL,
  record BYTEA NOT NULL
);

-- A console session that began before ended_at is over.
CREATE TABLE IF NOT EXISTS issuer_sign_outs (
  scope TEXT NOT NULL,
  user_id TEXT NOT NULL,
  ended_at BIGINT NOT NULL,
  PRIMARY KEY (scope, user_id)
);

-- A scope has rows here once its key has been rotated. published_until is 0 for the key that signs.
CREATE TABLE IF NOT EXISTS issuer_signing_keys (
  scope TEXT NOT NULL,
  seed BYTEA NOT NULL,
  published_until BIGINT NOT NULL,
  PRIMARY KEY (scope, seed)
);
