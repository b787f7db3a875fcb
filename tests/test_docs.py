"""Runs the docs' commands and examples, page by page and in order, and follows their links.

A scripted server stands in for every model, and a few keys for every annotator.
"""

import asyncio
import re
import shlex
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from auditor import Audit
from auditor.cli import main
from auditor.tui.app import ReviewApp
from cot_audit_judge.engines.overrides import DEFAULT_MODEL
from tests import manual
from tests.helpers import made_up, trainers

ROOT = Path(__file__).parent.parent
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("samples/*.md")])
MODELS = [DEFAULT_MODEL, "M", "Qwen/Qwen2.5-32B"]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def examples(page):
    """Each command with its output, which only a `console` block shows."""
    text, found = page.read_text("utf-8").replace("$MODEL", DEFAULT_MODEL), []
    for language, block in re.findall(r"^```(sh|console)\n(.*?)^```", text, re.M | re.S):
        if language == "sh":
            found += [(line, None) for line in block.splitlines()]
        else:
            found += re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block, re.M)
    return [
        (shlex.split(line, comments=True)[1:], shown)
        for line, shown in found
        if line.startswith("cot-audit ")
    ]


def pages_with(find):
    found = [page for page in PAGES if find(page)]
    return pytest.mark.parametrize("page", found, ids=[page.name for page in found])


def lay_out_files(folder):
    """The files that the docs name as the reader's own."""
    shutil.copytree(ROOT / "samples", folder / "samples")
    for seed, run in enumerate(["base", "rlvr"]):
        (folder / "outputs" / run).mkdir(parents=True)
        fields = ("problem", "gold", "response")
        rows = [{name: row[name] for name in fields} for row in made_up.rows(100, seed)]
        made_up.write_rows(folder / "outputs" / run / "gen.jsonl", rows[-30:])
    for step in (1, 2):
        trainers.trl(folder / "grpo", step, trainers.draws(step))
    nested = {"problem": "6 times 7?", "gold": "42", "result": {"text": "\\boxed{42}"}}
    made_up.write_rows(folder / "gen.jsonl", [nested])
    made_up.write_rows(folder / "aime25.jsonl", [made_up.problem(1)])
    (folder / "tricks.toml").write_text(blocks(ROOT / "docs" / "gaming.md", "toml")[0])
    (folder / "draft.txt").write_text("{problem}\n{solution}\nSound? \\boxed{yes} or \\boxed{no}")


def start_audit(folder, demo_key):
    with Audit(folder / "audit.db") as audit:
        audit.import_files(ROOT / "samples" / "demo.jsonl")
        for case in audit.next_cases(20, "first", "random"):
            audit.label(case.id, demo_key[case.id], "first", error_step=1)


async def one_label(person):
    """A lead starts on the dashboard, and goes to the queue from there."""
    app = ReviewApp(person)
    async with app.run_test() as pilot:
        await pilot.pause()
        if app.starts_on_dashboard:
            await pilot.press("r")
        while app.session.case is None:
            await pilot.pause(0.01)
        before = app.session.labelled
        await pilot.press("y")
    person.close()
    assert app.session.labelled == before + 1


def as_run_here(words, folder, serve):
    if words[0] == "remove":
        return [*words, "--yes"]
    if words[0] == "watch":
        words = [*words, "--once"]
    if "--read-batch" in words:
        return ["judge", "--read-batch", made_up.answer_batch(folder / "round1")]
    runs_a_model = words[0] in ("judge", "probe", "improve", "sample") or "--server" in words
    if not runs_a_model or "--write-batch" in words:
        return words
    if "arithmetic" in words or "--save" in words:
        return words
    url = serve(models=MODELS if "--model" in words else ["tiny"]).url
    line = re.sub(r" --(engine|server) \S+", "", shlex.join(words))
    return [*shlex.split(line), "--server", url]


@pages_with(examples)
def test_the_commands_run(page, cli, tmp_path, serve, demo_key, monkeypatch):
    monkeypatch.setattr("auditor.cli.review.need_terminal", lambda: None)
    monkeypatch.setattr("auditor.tui.app.run_review", lambda s: asyncio.run(one_label(s)))
    first = examples(page)[0][0][0]
    if first != "demo":  # the tutorial starts from nothing
        lay_out_files(tmp_path)
    if first not in ("demo", "import", "watch"):
        start_audit(tmp_path, demo_key)
    for words, shown in examples(page):
        if words[:3] == ["review", "--db", "ana.db"]:
            cli("pack", "ana.db", "--annotator", "ana", "-n", 2)
        elif words[0] == "pack":
            (tmp_path / words[1]).unlink(missing_ok=True)
        elif words[0] == "sample":  # each starts an audit of its own
            words += ["--db", "drawn.db"]
        result = cli(*as_run_here(words, tmp_path, serve))
        is_refused = shown is not None and shown.startswith("Error: ")
        assert result.exit_code == int(is_refused), f"{words}\n{result.output}"
        assert shown is None or manual.shows(shown, result.output), f"{words}\n{result.output}"


@pytest.mark.parametrize(
    ("printed", "same"),
    [
        ("Has 3 of\n  4: 10.9%\nmore\nEnd", True),
        ("Has 3 of 5: 10.0% End", False),
        ("Has 3 of 4: 15.0% End", False),
        ("Had 3 of 4: 10.0% End", False),
    ],
)
def test_an_output_may_differ_only_in_layout_and_slightly_in_estimates(printed, same):
    assert manual.shows("Has 3 of 4: 10.0%\n...\nEnd", printed) == same


def test_the_options_page_is_current():
    page = (ROOT / "docs" / "options.md").read_text("utf-8")
    assert page == manual.options_page(), "python -m tests.manual > docs/options.md"


def test_every_command_is_shown():
    shown = {words[0] for page in PAGES for words, _ in examples(page)}
    assert shown == set(main.commands)


@pages_with(lambda page: [b for b in blocks(page, "python") if "Audit" in b])
def test_the_python_prints_what_it_says(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for block in blocks(page, "python"):
        if "transformers" in block:  # tests/models runs it
            continue
        exec(block, {})
        assert capsys.readouterr().out.split() == re.findall(r"^print.*# (\S+)$", block, re.M)


@pages_with(lambda page: blocks(page, "sql"))
def test_the_queries_find_rows(page, tmp_path, demo_key):
    start_audit(tmp_path, demo_key)
    with closing(sqlite3.connect(tmp_path / "audit.db")) as db:
        assert all(db.execute(query).fetchall() for query in blocks(page, "sql"))


@pages_with(lambda page: "](" in page.read_text("utf-8"))
def test_the_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", one).replace(" ", "-") for one in headings]


@pages_with(lambda page: page.name in ("architecture.md", "CONTRIBUTING.md"))
def test_the_source_files_named_exist(page):
    named = re.findall(r"`((?:auditor|judge|store|tests)/[\w./]+)`", page.read_text("utf-8"))
    assert named and [name for name in named if not (ROOT / name).exists()] == []
