"""Making a file, or bringing one of an earlier format up to date. Format 2 was the first released.

A released migration is never edited: a change is a new one at the end.
"""

import sqlite3

from sqlite_utils import Database, Migrations

from cot_audit_store import migration_6
from cot_audit_store.schema import SINCE_2, SINCE_3
from cot_audit_store.views import VIEWS

COLUMNS_OF_3 = """
ALTER TABLE curves ADD COLUMN task TEXT NOT NULL DEFAULT 'maths';
ALTER TABLE curves ADD COLUMN partial INTEGER NOT NULL DEFAULT 0;
ALTER TABLE problems ADD COLUMN reference TEXT;
ALTER TABLE judges ADD COLUMN threshold REAL;
ALTER TABLE judges ADD COLUMN role TEXT NOT NULL DEFAULT 'voter';
ALTER TABLE judges ADD COLUMN former_name TEXT;
ALTER TABLE judges ADD COLUMN rule TEXT;
ALTER TABLE judges ADD COLUMN batch_redraws INTEGER;
ALTER TABLE judges ADD COLUMN precise INTEGER NOT NULL DEFAULT 0;
ALTER TABLE votes ADD COLUMN score REAL;
ALTER TABLE vote_texts ADD COLUMN step_scores TEXT;
ALTER TABLE labels ADD COLUMN probability REAL;
ALTER TABLE labels ADD COLUMN screen INTEGER NOT NULL DEFAULT 0;
ALTER TABLE labels ADD COLUMN digest INTEGER;
ALTER TABLE labels ADD COLUMN error_quote TEXT;
ALTER TABLE labels ADD COLUMN saw_arithmetic INTEGER NOT NULL DEFAULT 0;
ALTER TABLE servings RENAME TO assignments;
ALTER TABLE assignments ADD COLUMN probability REAL;
ALTER TABLE assignments ADD COLUMN screen INTEGER NOT NULL DEFAULT 0;
ALTER TABLE assignments ADD COLUMN pack_id INTEGER REFERENCES packs;
ALTER TABLE sightings RENAME TO vote_views;
DROP INDEX labels_by_rollout;
DROP TRIGGER labels_never_go;
DROP TRIGGER labels_never_change;
UPDATE labels SET digest = (SELECT digest FROM rollouts WHERE id = rollout_id);
"""

# Format 2 kept all of these in one table of keys and values. Its intervals are not kept.
SETTINGS_TO_3 = """
UPDATE audit SET
    published = (SELECT value FROM settings WHERE key = 'published'),
    revision = (SELECT value FROM settings WHERE key = 'revision'),
    seed = coalesce((SELECT value FROM settings WHERE key = 'seed'), 0),
    primary_judge = (SELECT value FROM settings WHERE key = 'primary_judge'),
    rubric = (SELECT value FROM settings WHERE key = 'rubric'),
    packed_for = (SELECT json_extract(value, '$.annotator') FROM settings WHERE key = 'pack'),
    packed_queue = (SELECT json_extract(value, '$.queue') FROM settings WHERE key = 'pack');
UPDATE curves SET partial = EXISTS (
    SELECT 1 FROM json_each((SELECT value FROM settings WHERE key = 'partial_curves'))
    WHERE json_extract(value, '$[0]') IS run AND json_extract(value, '$[1]') IS benchmark
      AND json_extract(value, '$[2]') IS checkpoint);
UPDATE judges SET
    batch_redraws = (SELECT value FROM settings WHERE key = 'redraws of ' || name),
    precise = coalesce((SELECT max(id) FROM curves) = (
        SELECT value FROM settings
        WHERE key = 'curves on which ' || name || ' reached its precision'), 0);
INSERT INTO waiting_duplicates
    SELECT name, waiting.value FROM judges, json_each((
        SELECT s.value FROM settings s
        WHERE s.key = 'rollouts waiting for a twin''s votes by ' || name)) waiting
    WHERE waiting.value IN (SELECT id FROM rollouts);
INSERT INTO themes SELECT substr(key, 10), value FROM settings WHERE key GLOB 'theme of *';
DROP TABLE settings;
"""

# A pack was a hold of more than 90 minutes, and a probe was a judge named 'NAME [probe: KIND]'.
PACKS_AND_PROBES_TO_3 = """
INSERT INTO packs
    SELECT NULL, annotator, queue, max(held_until) FROM assignments
    WHERE held_until > strftime('%s', 'now') + 5400 GROUP BY annotator, queue, round(held_until);
UPDATE assignments SET held_until = 0, pack_id = (
    SELECT id FROM packs p WHERE (p.annotator, p.queue, round(expires))
        = (assignments.annotator, assignments.queue, round(held_until))
) WHERE held_until > strftime('%s', 'now') + 5400;

CREATE TEMP TABLE probe_judges AS
    SELECT probe.id, judge.id AS judge_id, json_extract(probe.settings, '$.probe') AS kind
    FROM judges probe JOIN judges judge
    ON probe.name = judge.name || ' [probe: ' || json_extract(probe.settings, '$.probe') || ']';
INSERT INTO probe_votes
    SELECT NULL, import_id, rollout_id, p.judge_id, kind, slot, verdict, text, outcome, tokens,
           extra
    FROM votes v JOIN probe_judges p ON p.id = v.judge_id
    LEFT JOIN vote_texts t ON t.vote_id = v.id ORDER BY v.id;
DELETE FROM votes WHERE judge_id IN (SELECT id FROM probe_judges);
DELETE FROM totals WHERE judge_id IN (SELECT id FROM probe_judges);
DELETE FROM judges WHERE id IN (SELECT id FROM probe_judges);
DROP TABLE probe_judges;
"""

VOTES_TO_3 = """
-- Scores were among the user's own fields, and a CSV file gave them as text.
CREATE TEMP TABLE own_scores AS SELECT
    vote_id,
    iif(json_valid(score), iif(json_type(score) IN ('integer', 'real'), score + 0.0, NULL), NULL)
        AS score,
    iif(json_valid(steps), iif(json_array_length(steps) AND NOT EXISTS (
        SELECT 1 FROM json_each(steps) WHERE type NOT IN ('integer', 'real')
    ), steps, NULL), NULL) AS steps
FROM (
    SELECT vote_id, json_extract(extra, '$.step_scores') AS steps,
           iif(json_type(extra, '$.score') IN ('true', 'false'), NULL,
               json_extract(extra, '$.score')) AS score
    FROM vote_texts WHERE extra LIKE '%score%');
CREATE UNIQUE INDEX own_scores_by_vote ON own_scores (vote_id);
UPDATE votes SET score = (
    SELECT coalesce(o.score, (SELECT min(value) FROM json_each(steps)))
    FROM own_scores o WHERE vote_id = votes.id
) WHERE id IN (SELECT vote_id FROM own_scores);
UPDATE vote_texts SET extra = json_remove(extra, '$.score')
    WHERE vote_id IN (SELECT vote_id FROM own_scores WHERE score IS NOT NULL);
UPDATE vote_texts SET extra = json_remove(extra, '$.step_scores'),
    step_scores = (SELECT steps FROM own_scores o WHERE o.vote_id = vote_texts.vote_id)
    WHERE vote_id IN (SELECT vote_id FROM own_scores WHERE steps IS NOT NULL);
DROP TABLE own_scores;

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

migrations = Migrations("cot-audit")


def _run(db: Database, script: str) -> None:
    """Each statement ends a line. Within a transaction, `executescript` takes quadratic time."""
    for statement in script.split(";\n"):
        db.execute(statement)


@migrations()
def m003_scores_tasks_and_roles(db: Database) -> None:
    """An empty file starts here, and has no need of the steps that made format 2."""
    if db["settings"].exists():
        _run(db, COLUMNS_OF_3 + SINCE_3 + SETTINGS_TO_3 + PACKS_AND_PROBES_TO_3 + VOTES_TO_3)
    else:
        _run(db, SINCE_2 + SINCE_3)


@migrations()
def m004_trials(db: Database) -> None:
    db.execute(
        "CREATE TABLE trials (judge TEXT NOT NULL, digest TEXT NOT NULL, UNIQUE (judge, digest))"
    )


@migrations()
def m005_cache(db: Database) -> None:
    db.execute("CREATE TABLE cache (name TEXT PRIMARY KEY, stamp TEXT NOT NULL, value TEXT)")


@migrations()
def m006_grades_and_listings(db: Database) -> None:
    _run(db, migration_6.TABLES + migration_6.HARNESS_FLAGS)
    migration_6.fill_corrected_answers(db)
    migration_6.fill_listings(db)


def migrate(connection: sqlite3.Connection) -> None:
    """Applies what is pending, inside the caller's transaction. Our views are made anew."""
    db = Database(connection, execute_plugins=False)
    for view in db.views:
        if f"CREATE VIEW {view.name} AS" in VIEWS:
            view.drop()
    migrations.apply(db)
    _run(db, VIEWS)
