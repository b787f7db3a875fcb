"""What an export must know of the whole file before it writes its first row."""

from collections import defaultdict
from collections.abc import Iterator

from store import rollouts
from store.database import PUBLISHED, Database
from store.records import Rollout

SCAN = 2000
# Where each kind of record keeps the user's own fields.
OWN_FIELDS = {
    "rollouts": "rollouts r JOIN rollout_texts t ON t.rollout_id = r.id, json_each(t.extra) field",
    "votes": "votes r JOIN vote_texts t ON t.vote_id = r.id, json_each(t.extra) field",
    "labels": "labels r, json_each(r.extra) field",
}


def own_fields(db: Database, table: str) -> dict[str, set[str]]:
    """Each field's JSON types, in the order first met. Past 2^53 an integer is 'big'."""
    sql = (
        "SELECT DISTINCT field.key,"
        " iif(field.type = 'integer' AND abs(field.atom + 0.0) >= 1 << 53, 'big', field.type)"
        f" FROM {OWN_FIELDS[table]} WHERE r.id > ? AND r.id <= ? AND r.import_id <= {PUBLISHED}"
    )
    types = defaultdict(set)
    for start in range(0, db.last_id(table), SCAN):
        for name, kind in db.rows(sql, start, start + SCAN):
            types[name].add(kind)
    return dict(types)


def labelled_pages(db: Database) -> Iterator[list[Rollout]]:
    """The rollouts that have an entry in the label log, in import order."""
    sql = (
        "SELECT DISTINCT rollout_id FROM labels WHERE rollout_id > ? AND import_id <= ?"
        f" ORDER BY rollout_id LIMIT {rollouts.PAGE}"
    )
    published, last = db.setting("published"), 0
    while numbers := [number for (number,) in db.rows(sql, last, published)]:
        yield rollouts.by_numbers(db, numbers)
        last = numbers[-1]


def people(db: Database) -> list[str]:
    """Everyone whom the file names: annotators by their first label, then those with none."""
    first = db.rows("SELECT annotator FROM labels GROUP BY annotator ORDER BY min(id)")
    others = db.rows(
        "SELECT annotator FROM servings UNION SELECT annotator FROM sightings"
        " UNION SELECT annotator FROM corrections UNION SELECT annotator FROM problem_notes"
    )
    return list(dict.fromkeys(name for (name,) in first + others))
