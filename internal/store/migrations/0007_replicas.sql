-- +goose Up
DROP TABLE questions;

-- Where the others reach a replica, the hash of its TLS certificate, and the log that it writes.
ALTER TABLE replicas ADD COLUMN url TEXT NOT NULL DEFAULT '';
ALTER TABLE replicas ADD COLUMN certificate TEXT NOT NULL DEFAULT '';
ALTER TABLE replicas ADD COLUMN log TEXT NOT NULL DEFAULT '';

-- Each server's log: who serves it, from which host and folder, and how far its sessions are summarized.
CREATE TABLE logs (
    name       TEXT PRIMARY KEY,
    replica_id TEXT NOT NULL DEFAULT '',
    place      TEXT NOT NULL DEFAULT '',
    summarized BIGINT NOT NULL DEFAULT 0,
    checkpoint TEXT NOT NULL DEFAULT '',
    revision   BIGINT NOT NULL DEFAULT 0
);

-- Logs that were rolled back or are missing, by who can tell.
CREATE TABLE losses (
    log             TEXT NOT NULL,
    source          TEXT NOT NULL,
    detail          TEXT NOT NULL,
    found_at        BIGINT NOT NULL,
    acknowledgement TEXT NOT NULL DEFAULT '',
    signed          BOOLEAN NOT NULL DEFAULT FALSE,
    PRIMARY KEY (log, source)
);

-- entry is the index of the log's last entry about the session. final is set once the summary is of all of it.
ALTER TABLE sessions ADD COLUMN log TEXT NOT NULL DEFAULT '';
ALTER TABLE sessions ADD COLUMN entry BIGINT NOT NULL DEFAULT -1;
ALTER TABLE sessions ADD COLUMN final BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE sessions ADD COLUMN summary_json TEXT NOT NULL DEFAULT '';
DROP INDEX sessions_by_rule;
CREATE INDEX sessions_by_log ON sessions (log, id);
CREATE INDEX sessions_unfinished ON sessions (log) WHERE NOT final;
UPDATE sessions SET outcome = CASE
    WHEN outcome = 'closed' THEN 'completed'
    WHEN rule IN ('ended_by_reviewer', 'key_revoked') THEN 'stopped'
    ELSE 'blocked' END
WHERE outcome IN ('closed', 'violation');

-- What a list can be narrowed to beside the outcome, such as a rule.
CREATE TABLE session_tags (
    session_id TEXT NOT NULL REFERENCES sessions (id) ON DELETE CASCADE,
    tag        TEXT NOT NULL,
    tenant_id  TEXT NOT NULL,
    started_at BIGINT NOT NULL,
    PRIMARY KEY (session_id, tag)
);
CREATE INDEX session_tags_by_time ON session_tags (tenant_id, tag, started_at);
INSERT INTO session_tags SELECT id, 'blocked', tenant_id, started_at FROM sessions WHERE outcome = 'blocked';
INSERT INTO session_tags SELECT id, 'rule ' || rule, tenant_id, started_at FROM sessions WHERE rule <> '';

-- awaited is set while the review's replica has yet to act on it, and taken once that replica has read the decision.
ALTER TABLE reviews ADD COLUMN awaited BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE reviews ADD COLUMN taken BOOLEAN NOT NULL DEFAULT FALSE;
UPDATE reviews SET awaited = TRUE WHERE status = 'pending';
CREATE INDEX reviews_awaited ON reviews (replica_id) WHERE awaited;

-- The sum of a limit's amounts after a time. The next migration's triggers drop one that a change makes wrong.
CREATE TABLE totals (
    tenant_id  TEXT NOT NULL,
    agent_id   TEXT NOT NULL,
    rule       TEXT NOT NULL,
    control    TEXT NOT NULL,
    key_sha256 TEXT NOT NULL,
    period     BIGINT NOT NULL,
    since      BIGINT NOT NULL,
    total      TEXT NOT NULL,
    PRIMARY KEY (tenant_id, agent_id, rule, control, key_sha256, period)
);
