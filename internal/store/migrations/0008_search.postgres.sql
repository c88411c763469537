-- Search and triggers differ between the databases, so this migration has a file for each.

-- +goose Up
CREATE TABLE session_values (
    session_id  TEXT PRIMARY KEY REFERENCES sessions (id) ON DELETE CASCADE,
    terms       TSVECTOR NOT NULL,
    values_json TEXT NOT NULL
);
-- With fastupdate, every search would read all that was added since the last vacuum.
CREATE INDEX session_search ON session_values USING GIN (terms) WITH (fastupdate = off);

-- The row that an insert or a delete lacks is null, and matches nothing.
-- +goose StatementBegin
CREATE FUNCTION drop_totals() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    DELETE FROM totals WHERE tenant_id = OLD.tenant_id AND agent_id = OLD.agent_id AND rule = OLD.rule AND control = OLD.control
        AND key_sha256 = OLD.key_sha256 AND since < OLD.reserved_at;
    DELETE FROM totals WHERE tenant_id = NEW.tenant_id AND agent_id = NEW.agent_id AND rule = NEW.rule AND control = NEW.control
        AND key_sha256 = NEW.key_sha256 AND since < NEW.reserved_at;
    RETURN NULL;
END $$;
-- +goose StatementEnd
CREATE TRIGGER reservation_changed AFTER INSERT OR UPDATE OR DELETE ON reservations FOR EACH ROW EXECUTE FUNCTION drop_totals();
