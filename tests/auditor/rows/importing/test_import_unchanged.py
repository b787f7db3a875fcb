import json

import pytest

from auditor import AuditError
from tests.rows import row


def write(path, **fields):
    rows = [row(id=f"{path.stem}{n}", response=str(n), votes="y", gold="1") for n in range(3)]
    path.write_text("".join(json.dumps(one | fields) + "\n" for one in rows))
    return path


def was_skipped(summary):
    return any("have not changed" in note for note in summary.notes)


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.setattr("auditor.rows.importing.unchanged.SMALLEST", 0)
    return write(tmp_path / "a.jsonl")


def test_only_the_new_file_of_a_folder_is_read(audit, path):
    audit.import_files(path)
    again = audit.import_files(path, write(path.with_name("b.jsonl"), run="other"))
    assert (was_skipped(again), again.added, again.already_there) == (True, 3, 3)
    assert [size.rollouts for size in again.curves.values()] == [3, 3]


CHANGES = {
    "file": lambda audit, path: write(path, gold="2"),
    "run": lambda audit, path: audit.remove_run("base"),
    "judge": lambda audit, path: audit.remove_judge("j"),
    "gold": lambda audit, path: audit.report_answer("a0", "ana", gold="2"),
    "task": lambda audit, path: audit.import_files(path, task="code", update=True),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_file_is_read_again_after_a_change(audit, path, change):
    audit.import_files(path, task="maths")
    CHANGES[change](audit, path)
    if change in ("file", "task"):
        with pytest.raises(AuditError, match="disagrees"):
            audit.import_files(path, task="maths")
    else:
        assert not was_skipped(audit.import_files(path, task="maths"))


def test_a_failed_import_is_not_taken_for_done(audit, path):
    audit.add([row()])
    with pytest.raises(AuditError):
        audit.import_files(path, write(path.with_name("b.jsonl"), checkpoint="?"))
    assert audit.import_files(path).added == 3
