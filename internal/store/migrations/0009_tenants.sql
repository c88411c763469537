-- +goose Up
-- Until when each tenant had keys, and so may have had agents in the policy files.
CREATE TABLE tenants (
    id      TEXT PRIMARY KEY,
    left_at BIGINT NOT NULL
);
INSERT INTO tenants SELECT tenant_id, MAX(started_at) FROM sessions GROUP BY tenant_id;
