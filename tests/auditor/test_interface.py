"""What a program sees of the package: its names, its methods, their keywords and their errors."""

import ast
import inspect
import os
import pickle
import pydoc
import re
import subprocess
import sys
from pathlib import Path

import pytest

import auditor
from auditor import Audit, AuditError, Option
from auditor.cli import main
from auditor.judging.options import JudgeOptions, SampleOptions
from auditor.report.selection import ReportOptions
from auditor.rows.exporting.exporter import ExportOptions
from auditor.rows.importing.options import ImportOptions
from tests.rows import row

ROOT = Path(__file__).parents[2]
METHODS = {name: method for name, method in vars(Audit).items() if not name.startswith("_")}
ONLY_OF_WATCH = {"part", "keep", "is_watched"}
KEYWORDS = {name for method in METHODS.values() for name in inspect.signature(method).parameters}


def test_every_public_method_is_documented():
    documented = set(re.findall(r"`(\w+)\(", (ROOT / "docs" / "python.md").read_text("utf-8")))
    assert METHODS.keys() <= documented


def test_every_returned_type_can_be_imported():
    returned = " ".join(str(method.__annotations__["return"]) for method in METHODS.values())
    ours = set(re.findall(r"\b[A-Z]\w+", returned)) - {
        "None",
        "Path",
        "AbstractContextManager",
        "Figure",
    }
    assert ours <= set(auditor.__all__)
    assert [getattr(auditor, name).__name__ for name in auditor.__all__] == auditor.__all__


@pytest.mark.parametrize(
    ("method", "options", "exceptions"),
    [
        ("add", ImportOptions, ONLY_OF_WATCH),
        ("import_files", ImportOptions, ONLY_OF_WATCH),
        ("sample", SampleOptions, set()),
        ("judge", JudgeOptions, {"gaming", "tricks"}),
        ("judging_cost", JudgeOptions, {"gaming", "tricks"}),
        ("write_batch", JudgeOptions, {"function", "threshold", "save", "gaming", "tricks"}),
        ("probe", JudgeOptions, {"precision", "rule", "run", "wrong", "labelled", "save"}),
        ("export", ExportOptions, set()),
        ("report", ReportOptions, {"trust_labels"}),
    ],
)
def test_every_keyword_reaches_its_option(method, options, exceptions):
    parameters = inspect.signature(METHODS[method]).parameters.values()
    keywords = {one.name for one in parameters if one.kind is one.KEYWORD_ONLY}
    fields = {name for base in options.__mro__ for name in inspect.get_annotations(base)}
    assert keywords ^ fields == exceptions


def test_the_options_of_judge_also_serve_a_dry_run_and_a_batch(audit, tmp_path):
    audit.add([row()])
    notes = []
    options = {"model": "tiny", "concurrency": 4, "on_progress": print, "say": notes.append}
    assert audit.judging_cost(**options).requests == 3
    count, _ = audit.write_batch(tmp_path / "batch", **options)
    assert count == 3
    assert "--concurrency does not apply to a batch" in notes[-1]


def test_the_options_of_import_also_serve_rows(audit):
    summary = audit.add([row()], sheet="first", skip_cut_line=True, on_progress=print)
    assert summary.added == 1


@pytest.mark.parametrize(
    ("option", "flag", "keyword"),
    [
        (Option("max_tokens"), "--max-tokens", "`max_tokens`"),
        (Option("update", True), "--update", "`update=True`"),
        (Option("top_p", 0.5), "--top-p 0.5", "`top_p=0.5`"),
        (Option("votes", 1, flag="-n"), "-n 1", "`votes=1`"),
        (Option("fields", {"id": ""}), "--field id=", '`fields={"id": ""}`'),
        (Option("servers", ["http://a/v1"]), "--server http://a/v1", '`servers=["http://a/v1"]`'),
        (Option("run", "a b", quoted=True), "`--run 'a b'`", '`run="a b"`'),
    ],
)
def test_an_option_is_a_flag_in_a_shell_and_a_keyword_in_python(option, flag, keyword):
    error = pickle.loads(pickle.dumps(AuditError("Give ", option, ".")))
    assert error.options == [option]
    assert error.with_flags() == f"Give {flag}."
    assert str(error) == f"Give {keyword}."


def test_a_users_text_is_never_rewritten(audit):
    with pytest.raises(AuditError, match="There is no run try --limit 5"):
        audit.remove_run("try --limit 5")


def calls_of(names):
    for top in ("auditor", "judge", "store"):
        for path in (ROOT / top).rglob("*.py"):
            if "cli" in path.relative_to(ROOT).parts:
                continue  # it prints for the command line
            for node in ast.walk(ast.parse(path.read_text("utf-8"))):
                if isinstance(node, ast.Call) and ast.unparse(node.func) in names:
                    yield node


def test_no_error_spells_a_flag_in_its_text():
    flags = set()
    for command in main.commands.values():
        for parameter in command.params:
            flags.update(flag for flag in parameter.opts if flag.startswith("--"))
    for call in calls_of({"AuditError", "FieldError", "NoRollouts", "file.error", "self.no_cots"}):
        prose = re.sub(r"`[^`]*`", "", ast.unparse(call))
        assert not flags.intersection(re.findall(r"--[\w-]+", prose)), prose


def test_every_option_in_an_error_is_a_keyword():
    for call in calls_of({"Option"}):
        if isinstance(call.args[0], ast.Constant):
            assert call.args[0].value in KEYWORDS | METHODS.keys()


def test_an_error_names_the_keyword_in_python_and_the_flag_in_a_shell(audit, cli, tmp_path):
    with pytest.raises(AuditError, match=r"^`template` must hold"):
        audit.add([row()], template="x")
    (tmp_path / "rows.jsonl").write_text("{}")
    assert "Error: --template must hold" in cli("import", "rows.jsonl", "--template", "x").stderr


def test_help_lists_each_keyword_with_its_text():
    page = pydoc.render_doc(Audit.sample, renderer=pydoc.plaintext)
    assert "count: int = 64" in page
    assert "max_tokens: The longest reply." in page


def test_mypy_rejects_a_wrong_keyword_or_type(tmp_path):
    """Only the facade and its options are read, because the whole package takes mypy too long."""
    program = tmp_path / "program.py"
    program.write_text(
        "from auditor.audit import Audit\n"
        "Audit().judge(votes=3, servers=['url'])\n"
        "Audit().judge(vote=3)\n"
        "Audit().import_files('a', 'b', update='no')\n"
    )
    command = [sys.executable, "-m", "mypy", "--follow-imports=skip", f"--cache-dir={os.devnull}"]
    command += ["auditor/audit.py", "auditor/options.py", program]
    printed = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout
    errors = re.findall(r"program.py:(\d+): error.*\[(.*)\]", printed)
    assert errors == [("3", "call-arg"), ("4", "arg-type")]


def test_modules_beside_a_script_do_not_shadow_ours(tmp_path):
    for name in ("judge", "store", "samples"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit('shadowed')")
    rows = [{"problem": "p", "gold": r"2\sqrt{2}", "response": r"\boxed{\sqrt{8}}"}]
    (tmp_path / "go.py").write_text(
        f"from auditor import Audit; print(Audit().add({rows}).correct)"
    )
    assert subprocess.check_output([sys.executable, "go.py"], cwd=tmp_path, text=True) == "1\n"
