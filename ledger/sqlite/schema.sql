CREATE TABLE tasks (
    id          TEXT PRIMARY KEY,
    key         TEXT UNIQUE,
    lane        TEXT NOT NULL,
    predecessor TEXT NOT NULL,
    status      TEXT NOT NULL,
    due         INTEGER NOT NULL,
    fence       INTEGER NOT NULL,
    serial      INTEGER NOT NULL DEFAULT 0,
    nonce       TEXT NOT NULL DEFAULT '',
    stop_reason TEXT NOT NULL DEFAULT '',
    stop_is_new INTEGER NOT NULL DEFAULT 0,
    barred      INTEGER NOT NULL DEFAULT 0,
    notes       BLOB,
    summary     BLOB NOT NULL,
    header      BLOB NOT NULL
) STRICT;

CREATE INDEX queue ON tasks (lane, due, id) WHERE status <> 'done';

CREATE TABLE entries (
    position INTEGER PRIMARY KEY,
    task     TEXT NOT NULL,
    entry    BLOB NOT NULL
) STRICT;

CREATE INDEX entries_by_task ON entries (task);

CREATE TABLE indexes (
    name TEXT NOT NULL,
    task TEXT NOT NULL,
    PRIMARY KEY (name, task)
) STRICT, WITHOUT ROWID;

CREATE TABLE named_values (
    name TEXT PRIMARY KEY,
    task TEXT NOT NULL,
    data BLOB NOT NULL
) STRICT;

CREATE INDEX values_by_task ON named_values (task);

CREATE TABLE chunks (
    hash TEXT PRIMARY KEY,
    data BLOB NOT NULL
) STRICT;

CREATE TABLE chunk_users (
    task TEXT NOT NULL,
    hash TEXT NOT NULL,
    PRIMARY KEY (task, hash)
) STRICT, WITHOUT ROWID;

CREATE INDEX users_by_chunk ON chunk_users (hash);

CREATE TABLE chunk_bytes (
    total INTEGER NOT NULL
) STRICT;

INSERT INTO chunk_bytes VALUES (0);

CREATE TABLE counters (
    name    TEXT PRIMARY KEY,
    total   INTEGER NOT NULL,
    expires INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TABLE locks (
    name    TEXT PRIMARY KEY,
    task    TEXT NOT NULL,
    fence   INTEGER NOT NULL,
    expires INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
