-- +goose Up
-- Provider
CREATE TABLE IF NOT EXISTS issuer_providers (
  scope TEXT NOT NULL,
  name TEXT NOT NULL,
  created_at BIGINT NOT NULL,
  record BYTEA NOT NULL,
  PRIMARY KEY (scope, name)
);

-- The JSON of each person who is too large for a console session's cookie.
CREATE TABLE IF NOT EXISTS issuer_session_people (hash BYTEA PRIMARY KEY, person BYTEA NOT NULL, expires_at BIGINT NOT NULL);
