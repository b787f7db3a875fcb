"""Files that earlier versions wrote open whole."""

import gzip
import json
import sqlite3
from contextlib import closing

import pytest

from auditor import Audit
from cot_audit_store.database import FORMAT_VERSION
from tests.store.formats.make import HERE, contents

every_format = pytest.mark.parametrize("version", range(2, FORMAT_VERSION))


def unpacked(version, ending, folder):
    path = folder / f"{version}.{ending}"
    path.write_bytes(gzip.decompress((HERE / f"{path.name}.gz").read_bytes()))
    return path


def as_far_as(found, known):
    """Without the keys that were added since."""
    if isinstance(known, dict):
        return {key: as_far_as(found[key], value) for key, value in known.items()}
    if isinstance(known, list):
        return [as_far_as(*pair) for pair in zip(found, known, strict=True)]
    return found


def schema(path):
    with closing(sqlite3.connect(path)) as db:
        return sorted(db.execute("SELECT name, sql FROM sqlite_master"))


@every_format
def test_it_holds_all_that_it_held(audit, tmp_path, version):
    known = json.loads(unpacked(version, "json", tmp_path).read_bytes())
    with Audit(unpacked(version, "db", tmp_path), create=False) as old:
        assert as_far_as(contents(old, tmp_path), known) == known
        counts = old.status()["counts"]
        for name in ("rollouts", "correct", "judged"):
            assert counts[name] == known["counts"][name]
    assert schema(old.path) == schema(audit.path)


@every_format
def test_work_goes_on_where_it_stopped(tmp_path, serve, version):
    with Audit(unpacked(version, "pack.db", tmp_path), create=False) as pack:
        for case in pack.next_cases(5):
            pack.label(case.id, "sound")
    with Audit(unpacked(version, "db", tmp_path), create=False) as old:
        assert old.merge(pack.path) == 2
        assert old.label("base/2", "sound", "second").saw_votes
        assert old.undo("first").id == "base/1"
        old.export(tmp_path / "rows.jsonl")
        again = old.import_files(tmp_path / "rows.jsonl")
        assert (again.added, again.votes, again.labels) == (0, 0, 0)
        # Owed only on the rollout that was corrected after the judge had run.
        assert old.judge(servers=[serve().url], name="scripted", redraws=0).votes == 3
