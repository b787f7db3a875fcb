"""A kind of judge is one file."""

import subprocess
import sys

import pytest

from auditor import Judge
from cot_audit_judge.methods import METHODS, method_of
from tests.rows import row

BREVITY = """
from cot_audit_judge.methods.method import Identity, Method

METHOD = Method(
    "It accepts short CoTs.",
    option="engine",
    identity=lambda _: Identity("brevity", {"version": 1}),
    function=lambda case: len(case.response) < 10,
)
"""
# Runs the command as though the file lay in judge/methods.
WITH_THE_FILE = """
import sys
from cot_audit_judge import methods

methods.__path__.append("more")
methods.__spec__.loader.exec_module(methods)
from auditor.cli import main

main(sys.argv[1:])
"""


def test_a_new_file_is_a_judge_that_the_command_runs_and_resumes(audit, tmp_path):
    (tmp_path / "more").mkdir()
    (tmp_path / "more" / "brevity.py").write_text(BREVITY)
    audit.add([row(response="Short."), row(response="Rather longer than that.")])

    def run(*arguments):
        command = [sys.executable, "-c", WITH_THE_FILE, *arguments, "--db", audit.path]
        return subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, text=True)

    run("judge", "--engine", "brevity", "--limit", "1")
    run("judge", "--name", "brevity")
    assert [(judge.method, judge.votes) for judge in audit.judges()] == [("brevity", 1)]
    assert "It accepts short CoTs." in run("report", "--json").stdout
    # A version that lacks the method still reports on its votes.
    assert audit.report(k=1)["curves"][0]["cot_pass_at_k"]["majority"]["estimate"] == 0.5


@pytest.mark.parametrize(
    ("judge", "method", "scope"),
    [
        (Judge("j"), "imported", "all"),
        (Judge("j", "m", votes=3), "model", "all"),
        (Judge("j", "m", votes=0), "model", "probes"),
        (Judge("j", "m", settings={"labelled_only": True}, votes=3), "model", "labelled"),
        (Judge("j", "m", settings={"protocol": "steps"}, votes=1), "steps", "all"),
        (Judge("j", "f", settings={"engine": "function"}, votes=1), "function", "all"),
        (Judge("j", "a", settings={"engine": "arithmetic"}, votes=1), "arithmetic", "all"),
        (Judge("j", votes=1, role="panel"), "panel", "all"),
    ],
)
def test_a_judge_knows_its_method_and_its_scope(judge, method, scope):
    assert (judge.method, judge.scope) == (method, scope)
    assert method_of(judge) is METHODS[method]
