-- +goose Up
-- A part of a bundle that is too large for one message, until the push that names it. part is a writ.v1.StoredBundle.
CREATE TABLE IF NOT EXISTS policy_parts (
  scope TEXT NOT NULL,
  digest TEXT NOT NULL,
  stored_at BIGINT NOT NULL,
  part BYTEA NOT NULL,
  PRIMARY KEY (scope, digest)
);
