-- Every statement runs on both SQLite and Postgres. Times are microseconds since 1970.
-- A released migration never changes: add another file.

-- +goose Up
CREATE TABLE locks (name TEXT PRIMARY KEY);

CREATE TABLE replicas (
    id      TEXT PRIMARY KEY,
    name    TEXT NOT NULL,
    seen_at BIGINT NOT NULL
);

CREATE TABLE session_urls (
    token_sha256 TEXT PRIMARY KEY,
    tenant_id    TEXT NOT NULL,
    agent_id     TEXT NOT NULL,
    expires_at   BIGINT NOT NULL,
    grant_json   TEXT NOT NULL
);
CREATE INDEX session_urls_by_agent ON session_urls (tenant_id, agent_id);

CREATE TABLE sessions (
    id          TEXT PRIMARY KEY,
    tenant_id   TEXT NOT NULL,
    agent_id    TEXT NOT NULL,
    replica_id  TEXT NOT NULL,
    started_at  BIGINT NOT NULL,
    ended_at    BIGINT,
    outcome     TEXT NOT NULL,
    rule        TEXT NOT NULL DEFAULT '',
    ended_by    TEXT NOT NULL DEFAULT '',
    end_comment TEXT NOT NULL DEFAULT ''
);
CREATE INDEX sessions_by_time ON sessions (tenant_id, started_at);
CREATE INDEX sessions_by_agent ON sessions (tenant_id, agent_id, started_at);
CREATE INDEX sessions_by_outcome ON sessions (tenant_id, outcome, started_at);
CREATE INDEX sessions_by_rule ON sessions (tenant_id, rule, started_at);
CREATE INDEX sessions_running ON sessions (replica_id) WHERE outcome = 'running';

CREATE TABLE violations (
    session_id     TEXT PRIMARY KEY,
    tenant_id      TEXT NOT NULL,
    agent_id       TEXT NOT NULL,
    recorded_at    BIGINT NOT NULL,
    violation_json TEXT NOT NULL
);
CREATE INDEX violations_by_time ON violations (recorded_at);

CREATE TABLE reviews (
    id           TEXT PRIMARY KEY,
    tenant_id    TEXT NOT NULL,
    replica_id   TEXT NOT NULL,
    status       TEXT NOT NULL,
    requested_at BIGINT NOT NULL,
    review_json  TEXT NOT NULL
);
CREATE INDEX reviews_by_status ON reviews (status, tenant_id, requested_at);
CREATE INDEX reviews_by_time ON reviews (tenant_id, requested_at);

CREATE TABLE review_screenshots (
    review_id TEXT PRIMARY KEY REFERENCES reviews (id) ON DELETE CASCADE,
    jpeg      BYTEA NOT NULL
);

CREATE TABLE reservations (
    id          TEXT PRIMARY KEY,
    tenant_id   TEXT NOT NULL,
    agent_id    TEXT NOT NULL,
    rule        TEXT NOT NULL,
    control     TEXT NOT NULL,
    key_sha256  TEXT NOT NULL,
    -- The amount under a limit, in decimal, or the redacted value under unique.
    value       TEXT NOT NULL,
    session_id  TEXT NOT NULL,
    reserved_at BIGINT NOT NULL
);
CREATE INDEX reservations_by_control ON reservations (tenant_id, agent_id, rule, control, key_sha256, reserved_at);
