"""A file that version 0.1.0 read in another way is not added a second time."""

from auditor.rows.importing.harnesses.opencompass import OpenCompass
from tests.auditor.rows.importing.test_import_support import SUM, boxed, noted, sizes, write


def test_a_file_that_was_stored_without_its_benchmark_adds_nothing(audit, tmp_path, monkeypatch):
    entry = {"origin_prompt": SUM, "prediction": boxed(43), "gold": "43"}
    path = write(tmp_path / "predictions/m/aime.json", {"0": entry})
    with monkeypatch.context() as as_in_0_1_0:
        as_in_0_1_0.setattr(OpenCompass, "prepare", lambda self, head: None)
        assert sizes(audit.import_files(path)) == {"aime": (1, 1, 1)}
    again = audit.import_files(path)
    assert (again.added, sizes(again)) == (0, {"aime": (1, 1, 1)})
    assert noted(again, "with another benchmark")


def test_a_file_that_was_stored_without_its_options_adds_nothing(audit, tmp_path, monkeypatch):
    row = {"problem": SUM, "options": ["43", "44"], "gold": "A", "response": boxed("A")}
    path = write(tmp_path / "base.jsonl", row)
    with monkeypatch.context() as as_in_0_1_0:
        as_in_0_1_0.setattr("auditor.rows.importing.row_expander.options_of", lambda *_, **__: None)
        audit.import_files(path)
    again = audit.import_files(path)
    assert (again.added, again.already_there) == (0, 1)
    assert noted(again, "with another problem")
