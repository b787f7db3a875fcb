"""`report --out` beside a person's own files."""

import errno
import json
from hashlib import sha256

import pytest

from auditor import AuditError
from auditor.report.write import folder as writing
from tests.rows import row


@pytest.fixture
def write(audit, tmp_path, monkeypatch):
    """Writes these files as a report's contents, which spares drawing the charts."""

    def write(files):
        monkeypatch.setattr(writing, "contents", lambda *_: files)
        audit.report(out=tmp_path / "paper")

    audit.add([row(votes="y")])
    (tmp_path / "paper").mkdir()
    return write


def found(tmp_path):
    paths = (tmp_path / "paper").rglob("*")
    return {p.name: p.read_bytes() for p in paths if p.is_file() and p.name != "manifest.json"}


def test_a_new_report_replaces_only_the_old_one(write, tmp_path):
    (tmp_path / "paper" / "main.tex").write_bytes(b"mine")
    write({"a": b"1", "figures/stale": b"1", "edited": b"1"})
    (tmp_path / "paper" / "edited").write_bytes(b"mine")
    write({"a": b"2"})
    assert found(tmp_path) == {"main.tex": b"mine", "edited": b"mine", "a": b"2"}


@pytest.mark.parametrize("earlier", [False, True])
def test_a_persons_file_of_the_same_name_stops_everything(write, tmp_path, earlier):
    if earlier:
        write({"methods.tex": b"1"})
    (tmp_path / "paper" / "methods.tex").write_bytes(b"mine")
    with pytest.raises(AuditError, match=r"methods\.tex\. Move them"):
        write({"a": b"2", "methods.tex": b"2"})
    assert found(tmp_path) == {"methods.tex": b"mine"}


@pytest.mark.parametrize("text", ['{"name": "my site"}', "[]", "not JSON"])
def test_another_programs_manifest_is_kept(write, tmp_path, text):
    (tmp_path / "paper" / "manifest.json").write_text(text)
    with pytest.raises(AuditError, match="is not a report's"):
        write({"a": b"1"})
    assert (tmp_path / "paper" / "manifest.json").read_text() == text


def test_a_manifest_cannot_reach_outside_its_folder(write, tmp_path):
    (tmp_path / "outside").write_bytes(b"mine")
    manifest = {
        "versions": {"cot-audit": "0"},
        "files": {"../outside": sha256(b"mine").hexdigest()},
    }
    (tmp_path / "paper" / "manifest.json").write_text(json.dumps(manifest))
    write({"a": b"1"})
    assert (tmp_path / "outside").read_bytes() == b"mine"


def test_the_next_run_finishes_an_interrupted_one(write, tmp_path):
    write({"a": b"1", "b": b"1"})
    (tmp_path / "paper" / "blocked").write_bytes(b"a file where a folder is needed")
    with pytest.raises(AuditError, match="Cannot write"):
        write({"a": b"2", "blocked/c": b"2", "b": b"2"})
    (tmp_path / "paper" / "blocked").unlink()
    assert found(tmp_path) == {"a": b"2", "b": b"1"}
    write({"a": b"3", "b": b"3"})
    assert found(tmp_path) == {"a": b"3", "b": b"3"}


def test_a_full_disk_leaves_the_old_report_whole(write, tmp_path, monkeypatch):
    def put_until_full(path, data):
        if path.name == "b":
            raise OSError(errno.ENOSPC, "No space left on device")
        put(path, data)

    write({"a": b"1", "b": b"1"})
    put = writing._put
    monkeypatch.setattr(writing, "_put", put_until_full)
    with pytest.raises(AuditError, match="No space left"):
        write({"a": b"2", "b": b"2"})
    assert found(tmp_path) == {"a": b"1", "b": b"1"}


def test_the_command_writes_the_same_bytes_twice_with_no_labels(audit, cli, tmp_path):
    audit.add([row(votes="y"), row(correct=False)])
    digests = []
    for name in ("one", "two/deep"):
        result = cli("report", "--out", name, "--json")
        assert json.loads(result.stdout)["judge"] == "j"
        assert "report.html" in result.stderr
        digests.append(json.loads((tmp_path / name / "manifest.json").read_text())["files"])
    assert "figures/curves.pdf" in digests[0]
    assert digests[0] == digests[1]
