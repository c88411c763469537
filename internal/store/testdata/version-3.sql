-- A frozen sample: every later version must open this database, and read it the same way.
BEGIN TRANSACTION;
CREATE TABLE locks (name TEXT PRIMARY KEY);
INSERT INTO "locks" VALUES('urls acme payer');
INSERT INTO "locks" VALUES('violations acme');
INSERT INTO "locks" VALUES('reviews acme');
INSERT INTO "locks" VALUES('logins acme payer');
INSERT INTO "locks" VALUES('controls acme payer');
CREATE TABLE login_saves (
    id         TEXT PRIMARY KEY,
    tenant_id  TEXT NOT NULL,
    agent_id   TEXT NOT NULL,
    expires_at BIGINT NOT NULL
);
CREATE TABLE logins (
    tenant_id TEXT NOT NULL,
    agent_id  TEXT NOT NULL,
    name      TEXT NOT NULL,
    sealed    BYTEA NOT NULL,
    PRIMARY KEY (tenant_id, agent_id, name)
);
INSERT INTO "logins" VALUES('acme','payer','bank',X'7365616C6564');
CREATE TABLE questions (
    id         TEXT PRIMARY KEY,
    replica_id TEXT NOT NULL,
    tenant_id  TEXT NOT NULL,
    question   TEXT NOT NULL,
    expires_at BIGINT NOT NULL,
    answer     BYTEA
);
CREATE TABLE replicas (
    id      TEXT PRIMARY KEY,
    name    TEXT NOT NULL,
    seen_at BIGINT NOT NULL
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
INSERT INTO "reservations" VALUES('dpodsvemndvq','acme','payer','limit','request.query.amount on /pay','','0.2','s',1893499200000000);
INSERT INTO "reservations" VALUES('rqwszgw7xcn5','acme','payer','unique','request.query.id on /pay/deposit','8b53639f152c8fc6ef30802fde462ba0be9cf085f7580dc69efd72e002abbb35','D-1','s',1893499200000000);
CREATE TABLE review_screenshots (
    review_id TEXT PRIMARY KEY REFERENCES reviews (id) ON DELETE CASCADE,
    jpeg      BYTEA NOT NULL
);
INSERT INTO "review_screenshots" VALUES('r',X'6A706567');
CREATE TABLE reviews (
    id           TEXT PRIMARY KEY,
    tenant_id    TEXT NOT NULL,
    replica_id   TEXT NOT NULL,
    status       TEXT NOT NULL,
    requested_at BIGINT NOT NULL,
    review_json  TEXT NOT NULL
);
INSERT INTO "reviews" VALUES('r','acme','f2cca40e-6572-4f82-afdc-f43c53316cab','denied',1893499200000000,'{"review_id":"r"}');
CREATE TABLE session_urls (
    token_sha256 TEXT PRIMARY KEY,
    tenant_id    TEXT NOT NULL,
    agent_id     TEXT NOT NULL,
    expires_at   BIGINT NOT NULL,
    grant_json   TEXT NOT NULL
);
INSERT INTO "session_urls" VALUES('8363d77613095bbc20253c80e5c63e3514a90ff8c9cb9c825dbf8a8ddc978539','acme','payer',1893499260000000,'{"agent":{"role":"agent","id":"payer","tenant":"acme"},"key":[31,37,192,175,130,176,18,66,141,49,113,121,17,180,231,22,236,26,150,212,180,90,235,130,41,129,239,242,76,247,153,203],"session_id":"next","expires":"2030-01-01T12:01:00Z","saved_session":"bank","save":true}');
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
INSERT INTO "sessions" VALUES('s','acme','payer','f2cca40e-6572-4f82-afdc-f43c53316cab',1893499200000000,1893499201000000,'violation','deny','approver','why');
CREATE TABLE statelock_migrations (
		id INTEGER PRIMARY KEY AUTOINCREMENT,
		version_id INTEGER NOT NULL,
		is_applied INTEGER NOT NULL,
		tstamp TIMESTAMP DEFAULT (datetime('now'))
	);
INSERT INTO "statelock_migrations" VALUES(1,0,1,'2030-01-01 12:00:00');
INSERT INTO "statelock_migrations" VALUES(2,1,1,'2030-01-01 12:00:00');
INSERT INTO "statelock_migrations" VALUES(3,2,1,'2030-01-01 12:00:00');
INSERT INTO "statelock_migrations" VALUES(4,3,1,'2030-01-01 12:00:00');
CREATE TABLE violations (
    session_id     TEXT PRIMARY KEY,
    tenant_id      TEXT NOT NULL,
    agent_id       TEXT NOT NULL,
    recorded_at    BIGINT NOT NULL,
    violation_json TEXT NOT NULL
);
INSERT INTO "violations" VALUES('s','acme','payer',1893499201000000,'{"rule":"deny"}');
CREATE INDEX session_urls_by_agent ON session_urls (tenant_id, agent_id);
CREATE INDEX sessions_by_time ON sessions (tenant_id, started_at);
CREATE INDEX sessions_by_agent ON sessions (tenant_id, agent_id, started_at);
CREATE INDEX sessions_by_outcome ON sessions (tenant_id, outcome, started_at);
CREATE INDEX sessions_by_rule ON sessions (tenant_id, rule, started_at);
CREATE INDEX sessions_running ON sessions (replica_id) WHERE outcome = 'running';
CREATE INDEX violations_by_time ON violations (recorded_at);
CREATE INDEX reviews_by_status ON reviews (status, tenant_id, requested_at);
CREATE INDEX reviews_by_time ON reviews (tenant_id, requested_at);
CREATE INDEX reservations_by_control ON reservations (tenant_id, agent_id, rule, control, key_sha256, reserved_at);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('statelock_migrations',4);
COMMIT;
