-- Times are seconds since the Unix epoch, and flags are 0 or 1.

CREATE TABLE builds (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL,
    kind TEXT NOT NULL,
    family TEXT NOT NULL,
    version TEXT NOT NULL,
    build TEXT NOT NULL,
    settings TEXT NOT NULL,
    first_seen BIGINT NOT NULL,
    last_seen BIGINT NOT NULL,
    -- Whether the target of this name was last seen with this build.
    installed BIGINT NOT NULL DEFAULT 0,
    UNIQUE (name, family, version, build)
);

CREATE TABLE bugs (
    id INTEGER PRIMARY KEY,
    family TEXT NOT NULL,
    target TEXT NOT NULL,
    verdict TEXT NOT NULL,
    title TEXT NOT NULL,
    renamed BIGINT NOT NULL DEFAULT 0,
    state TEXT NOT NULL DEFAULT 'new',
    changed BIGINT NOT NULL,
    first_seen BIGINT NOT NULL,
    last_seen BIGINT NOT NULL,
    hits BIGINT NOT NULL DEFAULT 0,
    -- The signature with the smallest repro, and that repro's size.
    repro BIGINT,
    instructions BIGINT,
    published BIGINT NOT NULL DEFAULT 0,
    upstream TEXT,
    duplicate_of BIGINT REFERENCES bugs,
    -- In lower case: all that a search looks in.
    words TEXT NOT NULL DEFAULT ''
);
CREATE INDEX bugs_by_duplicate ON bugs (duplicate_of);

CREATE TABLE signatures (
    id INTEGER PRIMARY KEY,
    -- Of the family, the text, and whether it is flaky.
    hash TEXT NOT NULL UNIQUE,
    bug BIGINT NOT NULL REFERENCES bugs,
    text TEXT NOT NULL,
    verdict TEXT NOT NULL,
    title TEXT NOT NULL,
    target TEXT NOT NULL,
    first_seen BIGINT NOT NULL
);
CREATE INDEX signatures_by_bug ON signatures (bug);

CREATE TABLE repros (
    signature BIGINT PRIMARY KEY REFERENCES signatures,
    build BIGINT NOT NULL REFERENCES builds,
    hash TEXT NOT NULL,
    instructions BIGINT NOT NULL,
    reference BIGINT NOT NULL,
    features TEXT NOT NULL,
    -- The report's repro as JSON, without its case.
    evidence TEXT NOT NULL
);
CREATE INDEX repros_by_hash ON repros (hash);
-- Lets a filter read the features without the evidence between them.
CREATE INDEX repros_by_features ON repros (features, signature);

-- A case file is cut at its modules, and each piece is stored once.
CREATE TABLE blobs (
    hash TEXT PRIMARY KEY,
    text TEXT NOT NULL
);
CREATE TABLE pieces (
    signature BIGINT NOT NULL REFERENCES signatures,
    ordinal BIGINT NOT NULL,
    hash TEXT NOT NULL REFERENCES blobs,
    PRIMARY KEY (signature, ordinal)
) WITHOUT ROWID;
CREATE INDEX pieces_by_hash ON pieces (hash);

CREATE TABLE sightings (
    signature BIGINT NOT NULL REFERENCES signatures,
    build BIGINT NOT NULL REFERENCES builds,
    hits BIGINT NOT NULL,
    last_seen BIGINT NOT NULL,
    PRIMARY KEY (signature, build)
) WITHOUT ROWID;

-- The latest word on a bug under one build.
CREATE TABLE results (
    bug BIGINT NOT NULL REFERENCES bugs,
    build BIGINT NOT NULL REFERENCES builds,
    verdict TEXT NOT NULL,
    -- Whether it ever diverged here.
    affected BIGINT NOT NULL,
    clean_runs BIGINT NOT NULL,
    -- The version of the reference that judged; 0 makes a retest due.
    reference BIGINT NOT NULL,
    time BIGINT NOT NULL,
    PRIMARY KEY (bug, build)
) WITHOUT ROWID;
CREATE INDEX results_not_due ON results (build) WHERE reference <> 0;

CREATE TABLE events (
    id INTEGER PRIMARY KEY,
    bug BIGINT NOT NULL REFERENCES bugs,
    time BIGINT NOT NULL,
    actor TEXT NOT NULL,
    kind TEXT NOT NULL,
    text TEXT NOT NULL
);
CREATE INDEX events_by_bug ON events (bug);

-- The report keys that were counted: for each stream, its numbers as JSON ranges.
CREATE TABLE receipts (
    stream TEXT PRIMARY KEY,
    ranges TEXT NOT NULL
) WITHOUT ROWID;

CREATE TABLE campaigns (
    id INTEGER PRIMARY KEY,
    key TEXT NOT NULL UNIQUE,
    host TEXT NOT NULL DEFAULT '',
    seed TEXT NOT NULL DEFAULT '',
    profile TEXT NOT NULL DEFAULT '',
    started BIGINT NOT NULL,
    updated BIGINT NOT NULL DEFAULT 0,
    finished BIGINT NOT NULL DEFAULT 0,
    cases BIGINT NOT NULL DEFAULT 0,
    runs BIGINT NOT NULL DEFAULT 0,
    tallies TEXT NOT NULL DEFAULT '[]',
    -- What it has added to coverage, as JSON, until it finishes.
    opcodes TEXT NOT NULL DEFAULT '{}'
);
CREATE INDEX campaigns_by_start ON campaigns (started);

CREATE TABLE finds (
    campaign BIGINT NOT NULL REFERENCES campaigns,
    bug BIGINT NOT NULL REFERENCES bugs,
    PRIMARY KEY (campaign, bug)
) WITHOUT ROWID;

-- For each target, judged runs by opcode, as JSON.
CREATE TABLE coverage (
    target TEXT PRIMARY KEY,
    opcodes TEXT NOT NULL
);

CREATE TABLE activity (
    hour BIGINT PRIMARY KEY,
    runs BIGINT NOT NULL
);

CREATE TABLE tokens (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL,
    role TEXT NOT NULL,
    hash TEXT NOT NULL UNIQUE,
    created BIGINT NOT NULL,
    revoked BIGINT
);

CREATE TABLE sessions (
    hash TEXT PRIMARY KEY,
    token BIGINT NOT NULL REFERENCES tokens,
    expires BIGINT NOT NULL
);
