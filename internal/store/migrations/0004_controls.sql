-- +goose Up
-- The hashes of a used value's other forms. Migration 5, in Go, fills them in.
ALTER TABLE reservations ADD COLUMN letters_sha256 TEXT NOT NULL DEFAULT '';
CREATE INDEX reservations_by_letters ON reservations (tenant_id, agent_id, rule, control, letters_sha256);
ALTER TABLE reservations ADD COLUMN parts_sha256 TEXT NOT NULL DEFAULT '';
CREATE INDEX reservations_by_parts ON reservations (tenant_id, agent_id, rule, control, parts_sha256);

-- What the policies last put in force count under. One that they no longer have is left with 0 rules.
CREATE TABLE controls (
    agent_id TEXT NOT NULL,
    rule     TEXT NOT NULL,
    control  TEXT NOT NULL,
    period   BIGINT NOT NULL,
    rules    BIGINT NOT NULL,
    PRIMARY KEY (agent_id, rule, control)
);

-- How often each run of a server has counted. Its receipts, outside the database, say the same.
CREATE TABLE tallies (
    id    TEXT PRIMARY KEY,
    total BIGINT NOT NULL
);

-- What operators did to the counts. A server signs each into its log.
CREATE TABLE count_changes (
    id         TEXT PRIMARY KEY,
    kind       TEXT NOT NULL,
    tenant_id  TEXT NOT NULL,
    agent_id   TEXT NOT NULL,
    detail     TEXT NOT NULL,
    changed_at BIGINT NOT NULL,
    signed     BOOLEAN NOT NULL DEFAULT FALSE
);
CREATE INDEX count_changes_unsigned ON count_changes (changed_at) WHERE NOT signed;
