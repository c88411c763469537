-- +goose Up
CREATE TABLE logins (
    tenant_id TEXT NOT NULL,
    agent_id  TEXT NOT NULL,
    name      TEXT NOT NULL,
    sealed    BYTEA NOT NULL,
    PRIMARY KEY (tenant_id, agent_id, name)
);

-- Sessions that have ended and have yet to save.
CREATE TABLE login_saves (
    id         TEXT PRIMARY KEY,
    tenant_id  TEXT NOT NULL,
    agent_id   TEXT NOT NULL,
    expires_at BIGINT NOT NULL
);
