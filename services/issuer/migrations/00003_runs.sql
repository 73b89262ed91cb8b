-- +goose Up
-- The allows that a person's approval let through, by the digest of their call.
CREATE TABLE IF NOT EXISTS issuer_runs (
  thread_id TEXT NOT NULL,
  call_digest TEXT NOT NULL,
  decision_id TEXT NOT NULL,
  PRIMARY KEY (thread_id, call_digest, decision_id)
);
