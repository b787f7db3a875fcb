"""The file's format. A released migration is never edited: a change is a new one at the end."""

import sqlite3

from sqlite_utils import Database, Migrations

from store.views import VIEWS

migrations = Migrations("cot-audit")

# Long texts live apart from the narrow tables that every estimate scans.
FIRST_SCHEMA = """
CREATE TABLE settings (key TEXT PRIMARY KEY, value);
CREATE TABLE imports (id INTEGER PRIMARY KEY AUTOINCREMENT, at TEXT NOT NULL);
CREATE TABLE sources (
    import_id INTEGER NOT NULL REFERENCES imports,
    name TEXT NOT NULL,
    digest TEXT,
    default_run TEXT
);
CREATE TABLE curves (
    id INTEGER PRIMARY KEY,
    import_id INTEGER NOT NULL REFERENCES imports,
    run TEXT NOT NULL,
    benchmark TEXT,
    checkpoint INTEGER
);
CREATE TABLE problems (
    id INTEGER PRIMARY KEY,
    import_id INTEGER NOT NULL REFERENCES imports,
    key INTEGER NOT NULL UNIQUE,
    name TEXT,
    gold TEXT,
    text TEXT NOT NULL
);
CREATE TABLE rollouts (
    id INTEGER PRIMARY KEY,
    import_id INTEGER NOT NULL REFERENCES imports,
    curve_id INTEGER NOT NULL REFERENCES curves,
    problem_id INTEGER NOT NULL REFERENCES problems,
    correct INTEGER CHECK (correct IN (0, 1)),
    digest INTEGER NOT NULL,
    characters INTEGER NOT NULL
);
CREATE TABLE rollout_texts (
    rollout_id INTEGER PRIMARY KEY REFERENCES rollouts ON DELETE CASCADE,
    name TEXT NOT NULL UNIQUE,
    problem_name TEXT,
    gold TEXT,
    answer TEXT,
    answer_check TEXT,
    step_lengths TEXT,
    extra TEXT,
    response TEXT NOT NULL
);
CREATE TABLE judges (
    id INTEGER PRIMARY KEY,
    import_id INTEGER NOT NULL,
    name TEXT NOT NULL UNIQUE,
    model TEXT,
    prompt TEXT,
    settings TEXT,
    votes INTEGER NOT NULL,
    simulated INTEGER NOT NULL
);
CREATE TABLE votes (
    id INTEGER PRIMARY KEY,
    import_id INTEGER NOT NULL,
    rollout_id INTEGER NOT NULL REFERENCES rollouts,
    judge_id INTEGER NOT NULL REFERENCES judges,
    slot INTEGER NOT NULL,
    verdict TEXT CHECK (verdict IN ('sound', 'flawed')),
    outcome TEXT,
    tokens INTEGER,
    UNIQUE (rollout_id, judge_id, slot)
);
CREATE INDEX votes_with_outcome ON votes (judge_id, outcome, import_id, rollout_id)
    WHERE outcome IS NOT NULL;
CREATE TABLE vote_texts (
    vote_id INTEGER PRIMARY KEY REFERENCES votes ON DELETE CASCADE,
    extra TEXT,
    text TEXT
);
CREATE TABLE labels (
    id INTEGER PRIMARY KEY,
    import_id INTEGER NOT NULL,
    rollout_id INTEGER NOT NULL REFERENCES rollouts,
    uid TEXT NOT NULL UNIQUE,
    annotator TEXT NOT NULL,
    verdict TEXT CHECK (verdict IN ('sound', 'flawed', 'unsure')),
    at TEXT NOT NULL,
    queue TEXT NOT NULL,
    reason TEXT,
    queue_saw TEXT,
    saw_votes INTEGER NOT NULL,
    adjudicated INTEGER NOT NULL,
    undo INTEGER NOT NULL,
    error_step INTEGER,
    error_kind TEXT,
    note TEXT,
    seconds REAL,
    rubric TEXT,
    extra TEXT
);
CREATE INDEX labels_by_rollout ON labels (rollout_id);
CREATE INDEX labels_by_annotator ON labels (annotator, at);
CREATE TRIGGER labels_never_change BEFORE UPDATE ON labels
    BEGIN SELECT RAISE(ABORT, 'labels are an append-only log'); END;
CREATE TRIGGER labels_never_go BEFORE DELETE ON labels
    WHEN OLD.import_id <= (SELECT value FROM settings WHERE key = 'published')
    BEGIN SELECT RAISE(ABORT, 'labels are an append-only log'); END;
CREATE TABLE servings (
    id INTEGER PRIMARY KEY,
    rollout_id INTEGER NOT NULL REFERENCES rollouts,
    annotator TEXT NOT NULL,
    queue TEXT NOT NULL,
    reason TEXT NOT NULL,
    queue_saw TEXT NOT NULL,
    held_until REAL NOT NULL,
    UNIQUE (rollout_id, annotator)
);
CREATE TABLE sightings (
    rollout_id INTEGER NOT NULL REFERENCES rollouts,
    annotator TEXT NOT NULL,
    at TEXT NOT NULL,
    PRIMARY KEY (annotator, rollout_id)
);
CREATE TABLE corrections (
    id INTEGER PRIMARY KEY,
    rollout_id INTEGER NOT NULL REFERENCES rollouts,
    annotator TEXT NOT NULL,
    at TEXT NOT NULL,
    note TEXT,
    gold_before TEXT,
    gold_after TEXT,
    correct_before INTEGER,
    correct_after INTEGER,
    UNIQUE (rollout_id, annotator, at)
);
CREATE TABLE problem_notes (
    problem_id INTEGER NOT NULL REFERENCES problems,
    annotator TEXT NOT NULL,
    text TEXT NOT NULL,
    PRIMARY KEY (problem_id, annotator)
);
CREATE TABLE rubrics (version TEXT PRIMARY KEY, text TEXT NOT NULL);
INSERT INTO settings VALUES ('published', 0), ('revision', 0);
"""


@migrations()
def m001_first_schema(db: Database) -> None:
    db.executescript(FIRST_SCHEMA)


SECOND_SCHEMA = """
CREATE TABLE totals (
    import_id INTEGER NOT NULL,
    judge_id INTEGER NOT NULL,
    name TEXT NOT NULL,
    count INTEGER NOT NULL,
    PRIMARY KEY (judge_id, import_id, name)
) WITHOUT ROWID;
DROP INDEX votes_with_outcome;
CREATE INDEX problems_by_import ON problems (import_id);

DROP TRIGGER labels_never_go;
CREATE TRIGGER labels_never_go BEFORE DELETE ON labels
    WHEN max(OLD.import_id, (SELECT import_id FROM rollouts WHERE id = OLD.rollout_id))
        <= (SELECT value FROM settings WHERE key = 'published')
    BEGIN SELECT RAISE(ABORT, 'labels are an append-only log'); END;

ALTER TABLE problem_notes RENAME TO numbered_notes;
CREATE TABLE problem_notes (
    problem_key INTEGER NOT NULL,
    annotator TEXT NOT NULL,
    text TEXT NOT NULL,
    PRIMARY KEY (problem_key, annotator)
);
INSERT INTO problem_notes
    SELECT key, annotator, n.text FROM numbered_notes n JOIN problems p ON p.id = n.problem_id;
DROP TABLE numbered_notes;
"""


@migrations()
def m002_totals_and_removal(db: Database) -> None:
    """A removed rollout can take its labels along, and notes outlive a removed problem."""
    db.executescript(SECOND_SCHEMA)


THIRD_SCHEMA = """
ALTER TABLE votes ADD COLUMN score REAL;
ALTER TABLE vote_texts ADD COLUMN step_scores TEXT;
ALTER TABLE judges ADD COLUMN threshold REAL;
ALTER TABLE judges ADD COLUMN role TEXT NOT NULL DEFAULT 'voter';
ALTER TABLE judges ADD COLUMN former_name TEXT;
ALTER TABLE curves ADD COLUMN task TEXT NOT NULL DEFAULT 'maths';
ALTER TABLE problems ADD COLUMN reference TEXT;
ALTER TABLE labels ADD COLUMN probability REAL;
ALTER TABLE servings ADD COLUMN probability REAL;
ALTER TABLE servings ADD COLUMN screen INTEGER NOT NULL DEFAULT 0;
ALTER TABLE labels ADD COLUMN screen INTEGER NOT NULL DEFAULT 0;
ALTER TABLE rubrics ADD COLUMN error_kinds TEXT;
CREATE TABLE kept_numbers (
    of_table TEXT NOT NULL,
    owner TEXT NOT NULL,
    highest INTEGER NOT NULL,
    numbers TEXT NOT NULL,
    PRIMARY KEY (of_table, owner)
);

-- Trying a larger -n on one rollout made every other one owe more votes. A rollout that was
-- finished before the first vote in a higher slot shows how many the judge had been asked for.
WITH slots AS (SELECT judge_id, slot, min(id) AS first FROM votes GROUP BY 1, 2),
short AS (
    SELECT judge_id, votes, min(last) AS last FROM (
        SELECT judge_id, count(*) AS votes, max(id) AS last FROM votes
        GROUP BY rollout_id, judge_id HAVING max(slot) + 1 = count(*)
    ) GROUP BY 1, 2
)
UPDATE judges SET votes = min(votes, coalesce((
    SELECT min(votes) FROM short WHERE judge_id = judges.id AND NOT EXISTS (
        SELECT 1 FROM slots
        WHERE judge_id = judges.id AND slot >= short.votes AND first < short.last)
), votes)) WHERE model IS NOT NULL;
"""


@migrations()
def m003_scores_tasks_and_roles(db: Database) -> None:
    for view in db.views:
        view.drop()
    db.executescript(THIRD_SCHEMA + VIEWS)


def migrate(connection: sqlite3.Connection) -> int:
    """Applies what is pending, inside the caller's transaction. Returns the format version."""
    db = Database(connection, execute_plugins=False)
    migrations.apply(db)
    return len(migrations.applied(db))
