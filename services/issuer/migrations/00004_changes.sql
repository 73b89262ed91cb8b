-- +goose Up
-- RecordChanges that issuer_threads and issuer_tickets may not have yet. Only SQLite has rows here, and there
-- an INTEGER key has 64 bits and needs no index of its own.
CREATE TABLE IF NOT EXISTS issuer_changes (number INTEGER PRIMARY KEY, record BYTEA NOT NULL);
