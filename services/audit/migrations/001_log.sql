-- +goose Up

-- One row for each scope. edge is the right edge of its Merkle tree.
CREATE TABLE IF NOT EXISTS audit_logs (
    scope  TEXT PRIMARY KEY,
    size   BIGINT NOT NULL,
    oldest BIGINT NOT NULL,
    blocks BIGINT NOT NULL,
    edge   BYTEA NOT NULL
);

-- The journal's batches that are in a log.
CREATE TABLE IF NOT EXISTS audit_batches (
    id     TEXT PRIMARY KEY,
    stored BIGINT NOT NULL
);

-- Runs of events. The last block of a log is rewritten until it is full.
CREATE TABLE IF NOT EXISTS audit_blocks (
    scope    TEXT NOT NULL,
    number   BIGINT NOT NULL,
    start    BIGINT NOT NULL,
    min_time BIGINT NOT NULL,
    max_time BIGINT NOT NULL,
    edge     BYTEA NOT NULL,
    prints   BYTEA NOT NULL,
    lines    BYTEA NOT NULL,
    PRIMARY KEY (scope, number)
);
CREATE UNIQUE INDEX IF NOT EXISTS audit_blocks_by_start ON audit_blocks (scope, start);

-- The search keys of each block whose segment is not yet sealed.
CREATE TABLE IF NOT EXISTS audit_keys (
    scope  TEXT NOT NULL,
    number BIGINT NOT NULL,
    packed BYTEA NOT NULL,
    PRIMARY KEY (scope, number)
);

-- Sealed segments, of 256 blocks each.
CREATE TABLE IF NOT EXISTS audit_segments (
    scope    TEXT NOT NULL,
    segment  BIGINT NOT NULL,
    min_time BIGINT NOT NULL,
    max_time BIGINT NOT NULL,
    PRIMARY KEY (scope, segment)
);

-- A segment's keys by their last byte. In each packed key, that byte is replaced by its block's place in the segment.
CREATE TABLE IF NOT EXISTS audit_postings (
    scope   TEXT NOT NULL,
    bucket  BIGINT NOT NULL,
    segment BIGINT NOT NULL,
    packed  BYTEA NOT NULL,
    PRIMARY KEY (scope, bucket, segment)
);

-- Counts for each minute.
CREATE TABLE IF NOT EXISTS audit_counts (
    scope    TEXT NOT NULL,
    start    BIGINT NOT NULL,
    allows   BIGINT NOT NULL,
    denials  BIGINT NOT NULL,
    confirms BIGINT NOT NULL,
    alerts   BIGINT NOT NULL,
    PRIMARY KEY (scope, start)
);

-- The key that signs checkpoints, unless one is configured.
CREATE TABLE IF NOT EXISTS audit_signing_key (
    id     BIGINT PRIMARY KEY,
    secret TEXT NOT NULL
);
