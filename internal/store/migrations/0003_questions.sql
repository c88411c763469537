-- +goose Up
-- What replicas ask each other. A row lasts a few seconds.
CREATE TABLE questions (
    id         TEXT PRIMARY KEY,
    replica_id TEXT NOT NULL,
    tenant_id  TEXT NOT NULL,
    question   TEXT NOT NULL,
    expires_at BIGINT NOT NULL,
    answer     BYTEA
);
