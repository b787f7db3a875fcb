"""What a program sees of the package: its names, its methods, their keywords and their errors."""

import ast
import inspect
import re
import subprocess
import sys
from pathlib import Path

import pytest

import auditor
from auditor import Audit, AuditError
from auditor.cli import main
from auditor.judging.options import JudgeOptions, SampleOptions
from auditor.keywords import respelled
from auditor.report.selection import ReportOptions
from auditor.rows.exporting.exporter import ExportOptions
from auditor.rows.importing.options import ImportOptions
from tests.rows import row

ROOT = Path(__file__).parents[2]
METHODS = {name: method for name, method in vars(Audit).items() if not name.startswith("_")}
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
        ("add", ImportOptions, set()),
        ("import_files", ImportOptions, set()),
        ("sample", SampleOptions, set()),
        ("judge", JudgeOptions, set()),
        ("judging_cost", JudgeOptions, set()),
        ("write_batch", JudgeOptions, {"function", "threshold"}),
        ("probe", JudgeOptions, {"precision", "rule", "wrong", "labelled"}),
        ("export", ExportOptions, set()),
        ("report", ReportOptions, {"trust_labels"}),
    ],
)
def test_every_keyword_reaches_its_option(method, options, exceptions):
    parameters = inspect.signature(METHODS[method]).parameters.values()
    keywords = {one.name for one in parameters if one.kind is one.KEYWORD_ONLY}
    fields = {name for base in options.__mro__ for name in inspect.get_annotations(base)}
    assert keywords ^ fields == exceptions


@pytest.mark.parametrize(
    ("written", "raised"),
    [
        ("A lower --max-tokens may.", "A lower `max_tokens` may."),
        ("Use --field problem=COLUMN.", 'Use `fields={"problem": "COLUMN"}`.'),
        ("Use -n 1.", "Use `votes=1`."),
        ("Give --field id=.", 'Give `fields={"id": ""}`.'),
        ("Try --temperature 1 --top-p 0.5.", "Try `temperature=1` `top_p=0.5`."),
        ("Try --engine-arg seed=2", 'Try `engine_arguments={"seed": 2}`'),
        ("Use --server http://HOST:8000/v1", 'Use `servers=["http://HOST:8000/v1"]`'),
        ("`--layout labels` has them all.", '`layout="labels"` has them all.'),
        ("Keep it: --save FILE.jsonl.", 'Keep it: `save="FILE.jsonl"`.'),
        ("The run's name (--run says which)", "The run's name (`run` says which)"),
        ("Run lighteval with --save-details.", None),
        ("Run `cot-audit review --queue auto`.", None),
        ("There is no run 'try --limit 5'.", None),
    ],
)
def test_a_flag_becomes_a_keyword(written, raised):
    assert respelled(written, KEYWORDS) == (raised or written)


def test_no_message_is_left_with_a_flag():
    flags = {
        flag for command in main.commands.values() for one in command.params for flag in one.opts
    }
    left = []
    for path in (
        path for top in ("auditor", "judge", "store") for path in (ROOT / top).rglob("*.py")
    ):
        if {"cli", "tui", "notes.py", "render", "keywords.py"} & set(path.relative_to(ROOT).parts):
            continue  # they print for the command line
        nodes = list(ast.walk(ast.parse(path.read_text("utf-8"))))
        docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
        for node in nodes:
            if isinstance(node, ast.Constant) and node not in docstrings:
                prose = re.sub(r"`[^`]*`?", "", respelled(str(node.value), KEYWORDS))
                left += [
                    (path.name, flag)
                    for flag in flags & set(re.findall(r"(?<![^\s(])--?[a-z][\w-]*", prose))
                ]
    assert not left


def test_an_error_names_the_keyword_in_python_and_the_flag_in_a_shell(audit, cli, tmp_path):
    with pytest.raises(AuditError, match=r"^`template` must hold"):
        audit.add([row()], template="x")
    (tmp_path / "rows.jsonl").write_text("{}")
    assert "Error: --template must hold" in cli("import", "rows.jsonl", "--template", "x").stderr


def test_modules_beside_a_script_do_not_shadow_ours(tmp_path):
    for name in ("judge", "store", "samples"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit('shadowed')")
    rows = [{"problem": "p", "gold": r"2\sqrt{2}", "response": r"\boxed{\sqrt{8}}"}]
    (tmp_path / "go.py").write_text(
        f"from auditor import Audit; print(Audit().add({rows}).correct)"
    )
    assert subprocess.check_output([sys.executable, "go.py"], cwd=tmp_path, text=True) == "1\n"
