-- +goose Up
-- The kinds of key that a server on this database has had, and that every replica must therefore be given.
CREATE TABLE shared_keys (kind TEXT PRIMARY KEY);
