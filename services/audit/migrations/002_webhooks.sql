-- +goose Up

-- settings is a WebhookRecord, and revision counts its changes. The other columns say how delivery stands.
CREATE TABLE IF NOT EXISTS audit_webhooks (
    scope         TEXT NOT NULL,
    id            TEXT NOT NULL,
    revision      BIGINT NOT NULL,
    settings      BYTEA NOT NULL,
    next_index    BIGINT NOT NULL,
    missed        BIGINT NOT NULL,
    delivered_at  BIGINT NOT NULL,
    failures      BIGINT NOT NULL,
    failing_since BIGINT NOT NULL,
    last_error    TEXT NOT NULL,
    PRIMARY KEY (scope, id)
);
