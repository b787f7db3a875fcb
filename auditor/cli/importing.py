"""The `import` command."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from auditor.audit import Audit
from auditor.cli.common import FILE, db_option, main, note, say, show
from auditor.text.controls import visible
from auditor.text.wording import plural
from cot_audit_judge.tasks import TASKS

if TYPE_CHECKING:
    from auditor.rows.importing.summary import ImportSummary


@contextmanager
def created_on_success(db: Path) -> Iterator[Audit]:
    """Says when the audit is new, in case its name was mistyped, and leaves no empty one."""
    is_new = not os.path.lexists(db)
    with Audit(db) as audit:
        try:
            yield audit
        finally:
            if is_new and not audit._delete_if_empty():
                note(f"Made a new audit, {db}.")


def _print_summary(summary: "ImportSummary") -> None:
    from rich.table import Table
    from rich.text import Text

    already = f" {summary.already_there:,} were already there." if summary.already_there else ""
    say(
        f"Added {plural(summary.added, 'rollout')} ({summary.correct:,} correct,"
        f" {summary.cut_off:,} cut off), {plural(summary.votes, 'vote')} and"
        f" {plural(summary.labels, 'label')}.{already}"
    )
    if summary.changed:
        say(f"Changed the gold or the grade of {plural(summary.changed, 'rollout')}.")
    if summary.replaced:
        say(f"Took out {plural(summary.replaced, 'rollout')} that the files no longer have.")
    table = Table(box=None, pad_edge=False)
    table.add_column("curve", overflow="fold")
    for heading in ("problems", "G", "rollouts", "correct", "duplicates"):
        table.add_column(heading, justify="right", no_wrap=True)
    for curve, size in summary.curves.items():
        spread = f"{size.fewest:,}" + (f" to {size.most:,}" if size.most > size.fewest else "")
        counts = (f"{count:,}" for count in (size.rollouts, size.correct, size.duplicates))
        table.add_row(Text(visible(str(curve))), f"{size.problems:,}", spread, *counts)
    if summary.curves:
        show(table)
    for line in summary.notes:
        note(line)


def _mapping(_: click.Context, __: click.Parameter, pairs: tuple[str, ...]) -> dict[str, str]:
    if wrong := [pair for pair in pairs if "=" not in pair]:
        raise click.BadParameter(f"write FIELD=COLUMN, as in response=a.b, not {wrong[0]!r}.")
    return {name.strip(): path.strip() for name, path in (pair.split("=", 1) for pair in pairs)}


@main.command("import")
@click.argument("files", nargs=-1, required=True, type=click.Path(path_type=Path, allow_dash=True))
@click.option("--run", help="The model that made the rollouts. All the files pool into it.")
@click.option("--benchmark", help="The set of problems that they answer.")
@click.option("--checkpoint", type=click.IntRange(0), metavar="N", help="The training step.")
@click.option(
    "--task",
    type=click.Choice(list(TASKS)),
    help="What the problems ask for. Default: what the files make plain, or else maths.",
)
@click.option(
    "--problems", type=FILE, multiple=True, help="Supplies texts and golds that rows lack."
)
@click.option(
    "--field",
    "fields",
    multiple=True,
    callback=_mapping,
    metavar="FIELD=COLUMN",
    help="Where a field is, as in response=a.b. With no column, it is not read.",
)
@click.option("--template", help="The wrapper to take off each prompt, with {problem} in it.")
@click.option(
    "--scorer", metavar="NAME", help="The harness's filter or score that gives `correct`."
)
@click.option("--sheet", metavar="NAME", help="The sheet of a workbook.")
@click.option("--skip-cut-line", is_flag=True, help="Leave out a last line that a crash cut short.")
@click.option("--attach", is_flag=True, help="Add only votes and labels, to stored rollouts.")
@click.option(
    "--update",
    is_flag=True,
    help="Apply the golds, grades, tasks or rollouts that differ from those stored.",
)
@click.option("--annotator", metavar="NAME", help="Who gave a `verdict` or `human_verdict` column.")
@click.option("--judge", metavar="NAME", help="The judge that gave a `verdict` or `score` column.")
@click.option(
    "--threshold",
    type=float,
    metavar="T",
    help="The lowest score of a sound vote. Default: 0.5, for scores between 0 and 1.",
)
@click.option(
    "--random-sample", is_flag=True, help="These labels are a uniform sample of their curves."
)
@db_option
def import_(files: tuple[Path, ...], db: Path, **options: Any) -> None:
    """Add rollouts, votes and labels. FILES may be folders, or - for standard input."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    progress = Progress(console=console, transient=True, disable=not console.is_terminal)
    bar, shown = progress.add_task("Importing", total=None), list[str]()

    def advance(read: int, total: int) -> None:
        progress.update(bar, completed=read, total=total)

    def confirm(doubt: str) -> bool:
        progress.stop()
        note(doubt)
        shown.append(doubt)
        return click.confirm("Go on?", err=True)

    asked = confirm if console.is_terminal and sys.stdin.isatty() else None
    with created_on_success(db) as audit, progress:
        summary = audit.import_files(*files, on_progress=advance, confirm=asked, **options)
    summary.notes = [one for one in summary.notes if one not in shown]
    _print_summary(summary)
