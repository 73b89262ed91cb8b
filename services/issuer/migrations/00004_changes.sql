-- +goose Up
-- RecordChanges that issuer_threads and issuer_tickets may not have yet. Only SQLite has rows here.
CREATE TABLE issuer_changes (number BIGINT PRIMARY KEY, record BYTEA NOT NULL);
