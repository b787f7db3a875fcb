"""Slips that anyone makes on a first try get a message that names the way out."""

import json
import shlex

import numpy as np
import pytest

from auditor import AuditError
from tests.rows import row


@pytest.mark.parametrize(
    ("method", "arguments", "option"),
    [
        ("add", [[]], "run_name"),
        ("import_files", ["rows.jsonl"], "field"),
        ("export", ["out.jsonl"], "anonymise"),
        ("export", ["out.jsonl"], "run"),
        ("judge", [], "dry_run"),
        ("judging_cost", [], "server"),
        ("write_batch", ["round"], "n"),
        ("probe", [], "precision"),
        ("sample", ["problems.jsonl"], "n"),
        ("report", [], "trust_label"),
        ("remove_run", ["base"], "step"),
    ],
)
def test_an_unknown_option_is_refused(audit, tmp_path, monkeypatch, method, arguments, option):
    monkeypatch.chdir(tmp_path)
    audit.add([row()])
    before = sorted(tmp_path.iterdir()), audit.path.read_bytes()
    with pytest.raises(TypeError, match=f"unexpected keyword argument '{option}'"):
        getattr(audit, method)(*arguments, **{option: 1})
    assert (sorted(tmp_path.iterdir()), audit.path.read_bytes()) == before


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda audit: audit.add([row()], checkpoint=1.5), TypeError, "takes int"),
        (lambda audit: audit.add([row()], run=5), TypeError, "takes str"),
        (lambda audit: audit.judge(prompt=audit.path), TypeError, "takes str"),
        (lambda audit: audit.judge(wrong=-1), AuditError, "0 or more"),
        (lambda audit: audit.next_cases(-1, "ana"), AuditError, "0 or more"),
        (lambda audit: audit.write_batch(audit.path.parent, 0), AuditError, "1 shard or more"),
        (lambda audit: audit.export(audit.path.with_suffix(".csv"), runs=[]), AuditError, "empty"),
    ],
)
def test_a_senseless_value_is_refused(audit, call, error, message):
    audit.add([row()])
    with pytest.raises(error, match=message):
        call(audit)


def test_numpy_values_are_taken_as_plain_ones(audit, tmp_path):
    audit.add([row(response=np.array(["a", "b"]), correct=np.array([True, False])), row(id=7)])
    assert audit.label(np.int64(7), "sound", "ana", seconds=np.float32(1.5)).seconds == 1.5
    assert audit.write_batch(tmp_path / "round", model="tiny", max_tokens=np.int64(9))[0] == 6


def test_one_run_needs_no_list(audit, tmp_path):
    audit.add([row(), row(run="b")])
    assert audit.export(tmp_path / "out.jsonl", runs="base") == 1


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("--db audit.db status", "options go after its name"),
        ("import pack.db", "use `cot-audit merge`"),
        ("merge audit.db --db pack.db", "pack.db is itself a pack"),
        ("compare j", "this file has: j, k. Name two"),
        ("pack more.db --annotator Ana", "has labels by 'ana'"),
    ],
)
def test_a_slip_is_named(cli, audit, tmp_path, line, advice):
    audit.add([row(votes="y", id="a"), row(votes="y", judge="k"), row()])
    audit.label("a", "sound", "ana")
    audit.pack(tmp_path / "pack.db", "bo", 1)
    result = cli(*line.split())
    assert result.exit_code and advice in result.stderr


def test_judging_a_file_of_wrong_answers_says_so(cli, audit):
    audit.add([row(correct=False)])
    assert "No rollout has a correct answer" in cli("judge").stderr


def test_a_suggested_command_can_be_pasted(cli, tmp_path):
    def suggested(text):
        return shlex.split(text.rpartition("cot-audit ")[2])

    (tmp_path / "rows.jsonl").write_text(json.dumps(row()))
    db = ["--db", "my audit.db"]
    cli("import", "rows.jsonl", *db)
    assert suggested(cli("status", *db).stdout) == ["judge", *db]
    review = suggested(cli("pack", "für bo.db", "--annotator", "bo", *db).stdout)
    assert review == ["review", "--db", "für bo.db"]
    assert suggested(cli("status", *review[1:]).stdout) == review
    removed = cli("remove", "--run", "base", "--save", "old run.jsonl", "--yes", *db)
    assert suggested(removed.stderr) == ["import", "old run.jsonl", *db]


def test_importing_again_does_not_seem_to_settle_a_disputed_answer(audit):
    rows = [row(gold="1", response="\\boxed{1}", correct=False)]
    audit.add(rows)
    assert "`remove` the run" in str(audit.add(rows, fields={"correct": ""}).notes)
