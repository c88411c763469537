-- Search and triggers differ between the databases, so this migration has a file for each.

-- +goose Up
CREATE TABLE session_values (
    n           INTEGER PRIMARY KEY,
    session_id  TEXT NOT NULL UNIQUE REFERENCES sessions (id) ON DELETE CASCADE,
    terms       TEXT NOT NULL,
    values_json TEXT NOT NULL
);
CREATE VIRTUAL TABLE session_search USING fts5 (terms, content = session_values, content_rowid = n, tokenize = ascii, detail = none, columnsize = 0);

-- +goose StatementBegin
CREATE TRIGGER values_added AFTER INSERT ON session_values BEGIN
    INSERT INTO session_search (rowid, terms) VALUES (NEW.n, NEW.terms);
END;
CREATE TRIGGER values_deleted AFTER DELETE ON session_values BEGIN
    INSERT INTO session_search (session_search, rowid, terms) VALUES ('delete', OLD.n, OLD.terms);
END;

CREATE TRIGGER reservation_added AFTER INSERT ON reservations BEGIN
    DELETE FROM totals WHERE tenant_id = NEW.tenant_id AND agent_id = NEW.agent_id AND rule = NEW.rule AND control = NEW.control
        AND key_sha256 = NEW.key_sha256 AND since < NEW.reserved_at;
END;
CREATE TRIGGER reservation_deleted AFTER DELETE ON reservations BEGIN
    DELETE FROM totals WHERE tenant_id = OLD.tenant_id AND agent_id = OLD.agent_id AND rule = OLD.rule AND control = OLD.control
        AND key_sha256 = OLD.key_sha256 AND since < OLD.reserved_at;
END;
CREATE TRIGGER reservation_changed AFTER UPDATE ON reservations BEGIN
    DELETE FROM totals WHERE tenant_id = OLD.tenant_id AND agent_id = OLD.agent_id AND rule = OLD.rule AND control = OLD.control
        AND key_sha256 = OLD.key_sha256 AND since < OLD.reserved_at;
    DELETE FROM totals WHERE tenant_id = NEW.tenant_id AND agent_id = NEW.agent_id AND rule = NEW.rule AND control = NEW.control
        AND key_sha256 = NEW.key_sha256 AND since < NEW.reserved_at;
END;
-- +goose StatementEnd
