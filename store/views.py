"""The documented views, for sqlite-utils and Datasette.

They hide what an unfinished import has written. What they say of labels comes from
`label_results`. The judge's majority is restated in SQL, and a test holds it to the export's.
"""

VIEWS = """
CREATE VIEW label_history AS
SELECT t.name AS id, l.annotator, l.verdict, l.error_step, l.error_kind, l.note, l.at, l.seconds,
       l.queue, l.reason, l.saw_votes, l.adjudicated, l.undo, l.rubric,
       x.is_last AS latest, l.probability, l.error_quote, l.saw_arithmetic, l.in_chosen_runs,
       l.saw_run
FROM labels l JOIN label_results x ON x.label_id = l.id
JOIN rollout_texts t ON t.rollout_id = l.rollout_id JOIN audit a ON l.import_id <= a.published;

CREATE VIEW current_labels AS
SELECT id, annotator, verdict, error_step, error_kind, note, at, seconds, queue, reason, saw_votes,
       adjudicated, rubric, probability, error_quote, saw_arithmetic, in_chosen_runs, saw_run
FROM label_history WHERE latest AND verdict IS NOT NULL;

CREATE VIEW counted_labels AS
SELECT t.name AS id, l.annotator, l.verdict, l.at, l.queue, l.adjudicated
FROM labels l JOIN label_results x ON x.label_id = l.id
JOIN rollout_texts t ON t.rollout_id = l.rollout_id JOIN audit a ON l.import_id <= a.published
WHERE x.counts;

CREATE VIEW vote_details AS
SELECT t.name AS id, j.name AS judge, j.simulated, v.slot, v.verdict, v.outcome, v.tokens, x.text,
       v.score, x.step_scores
FROM votes v JOIN judges j ON j.id = v.judge_id JOIN rollout_texts t ON t.rollout_id = v.rollout_id
LEFT JOIN vote_texts x ON x.vote_id = v.id
WHERE j.role != 'removed' AND v.import_id <= (SELECT published FROM audit)
UNION ALL
SELECT t.name, j.name || ' [probe: ' || v.kind || ']', j.simulated, v.slot, v.verdict, v.outcome,
       v.tokens, v.text, NULL, NULL
FROM probe_votes v JOIN judges j ON j.id = v.judge_id JOIN rollout_texts t USING (rollout_id)
WHERE v.import_id <= (SELECT published FROM audit);

CREATE VIEW audited_rollouts AS
SELECT t.name AS id, c.run, c.benchmark, c.checkpoint, t.problem_name AS problem_id, r.correct,
       coalesce(
           (SELECT x.verdict FROM labels l JOIN label_results x ON x.label_id = l.id
            WHERE l.rollout_id = r.id),
           (SELECT x.cot_verdict FROM labels l JOIN label_results x ON x.label_id = l.id
            WHERE l.digest = r.digest)
       ) AS human_verdict,
       (SELECT CASE WHEN 2 * total(verdict = 'sound') > max(count(*), j.votes) THEN 'sound'
                    WHEN 2 * sum(verdict = 'flawed') >= max(count(*), j.votes) THEN 'flawed' END
        FROM votes v WHERE v.rollout_id = r.id AND v.judge_id = j.id AND v.import_id <= a.published
       ) AS judge_verdict,
       j.name AS judge, j.simulated, p.text AS problem, t.gold, t.answer AS extracted_answer,
       t.response, t.extra, c.task, p.reference
FROM rollouts r JOIN rollout_texts t ON t.rollout_id = r.id
JOIN curves c ON c.id = r.curve_id JOIN problems p ON p.id = r.problem_id
JOIN audit a ON r.import_id <= a.published
LEFT JOIN judges j ON j.id = (
    SELECT id FROM judges
    WHERE role != 'removed' AND import_id <= (SELECT published FROM audit)
    ORDER BY name IS (SELECT primary_judge FROM audit) DESC,
             json_extract(settings, '$.labelled_only') IS NOT NULL
                 OR (votes = 0 AND model IS NOT NULL),
             id LIMIT 1
);

CREATE VIEW judge_mistakes AS
SELECT iif(human_verdict = 'flawed', 'false positive', 'false negative') AS mistake, *
FROM audited_rollouts
WHERE id IN (SELECT id FROM current_labels) AND correct AND human_verdict != judge_verdict;

CREATE VIEW problem_counts AS
SELECT c.run, c.benchmark, c.checkpoint, p.name AS problem_id, count(*) AS rollouts,
       count(*) FILTER (WHERE r.correct) AS correct, p.text AS problem
FROM rollouts r JOIN curves c ON c.id = r.curve_id JOIN problems p ON p.id = r.problem_id
WHERE r.import_id <= (SELECT published FROM audit)
GROUP BY r.curve_id, r.problem_id;
"""
