"""From format 2 to 3, which has scores, tasks, packs, probes and removed judges."""

COLUMNS = """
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

TABLES = """
CREATE TABLE audit (
    id INTEGER PRIMARY KEY CHECK (id = 1),
    published INTEGER NOT NULL DEFAULT 0,  -- the last import that ended well
    revision INTEGER NOT NULL DEFAULT 0,  -- rises when rollouts or votes change
    seed INTEGER NOT NULL DEFAULT 0,
    secret TEXT NOT NULL DEFAULT (hex(randomblob(16))),  -- never exported; see labels.masked_uid
    primary_judge TEXT,
    rubric TEXT,
    packed_for TEXT,  -- in a pack: its annotator, and the queue that chose its cases
    packed_queue TEXT,
    hide_arithmetic INTEGER NOT NULL DEFAULT 0  -- in a pack that audits the arithmetic judge
);
INSERT INTO audit (id) VALUES (1);
CREATE TABLE probe_votes (
    id INTEGER PRIMARY KEY,
    import_id INTEGER NOT NULL,
    rollout_id INTEGER NOT NULL REFERENCES rollouts,
    judge_id INTEGER NOT NULL REFERENCES judges,
    kind TEXT NOT NULL,
    slot INTEGER NOT NULL,
    verdict TEXT CHECK (verdict IN ('sound', 'flawed')),
    text TEXT,
    outcome TEXT,
    tokens INTEGER,
    extra TEXT,
    UNIQUE (rollout_id, judge_id, kind, slot)
);
CREATE TABLE waiting_duplicates (  -- for the votes that a batch asks for on an identical CoT
    judge TEXT NOT NULL,
    rollout_id INTEGER NOT NULL REFERENCES rollouts,
    PRIMARY KEY (judge, rollout_id)
);
CREATE TABLE vote_parts (  -- of votes that take several requests, and are not finished
    key TEXT NOT NULL,
    part TEXT NOT NULL,
    judge TEXT NOT NULL,
    rollout_id INTEGER NOT NULL REFERENCES rollouts,
    vote TEXT NOT NULL,
    PRIMARY KEY (key, part)
);
CREATE TABLE drafts (  -- where a person stopped, the steps that they have seen, their unsaved note
    rollout_id INTEGER NOT NULL REFERENCES rollouts,
    annotator TEXT NOT NULL,
    draft TEXT NOT NULL,
    PRIMARY KEY (rollout_id, annotator)
);
CREATE TABLE packs (
    id INTEGER PRIMARY KEY,
    annotator TEXT NOT NULL,
    queue TEXT NOT NULL,
    expires REAL NOT NULL
);
CREATE TABLE themes (annotator TEXT PRIMARY KEY, theme TEXT NOT NULL);
CREATE TABLE last_intervals (  -- for the status, which has no time to fit the model
    judge TEXT PRIMARY KEY,
    revision INTEGER NOT NULL,
    last_label INTEGER NOT NULL,
    summary TEXT
);
CREATE TABLE kept_numbers (  -- see numbering.py
    of_table TEXT NOT NULL,
    owner TEXT NOT NULL,
    highest INTEGER NOT NULL,
    numbers TEXT NOT NULL,
    PRIMARY KEY (of_table, owner)
);
CREATE INDEX unanswered ON rollout_texts (rollout_id) WHERE answer_check = 'no answer';
CREATE INDEX votes_with_score ON votes (id) WHERE score IS NOT NULL;
CREATE INDEX labels_by_rollout ON labels (rollout_id, annotator, at, verdict, reason, import_id);
CREATE INDEX labels_by_digest ON labels (digest, annotator, at, rollout_id);
CREATE TRIGGER labels_never_change BEFORE UPDATE ON labels
    BEGIN SELECT RAISE(ABORT, 'labels are an append-only log'); END;
CREATE TRIGGER labels_never_go BEFORE DELETE ON labels
    WHEN max(OLD.import_id, (SELECT import_id FROM rollouts WHERE id = OLD.rollout_id))
        <= (SELECT published FROM audit)
    BEGIN SELECT RAISE(ABORT, 'labels are an append-only log'); END;
"""

# Format 2 kept all of these in one table of keys and values. Its intervals are not kept.
SETTINGS = """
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
PACKS_AND_PROBES = """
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

VOTES = """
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

SCRIPT = COLUMNS + TABLES + SETTINGS + PACKS_AND_PROBES + VOTES
