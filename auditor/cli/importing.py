"""The `import` command."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from auditor.audit import Audit
from auditor.cli.common import db_option, main, note, say
from auditor.report.wording import listing, plural

if TYPE_CHECKING:
    from auditor.formats.summary import ImportSummary


@contextmanager
def created_on_success(db: Path) -> Iterator[Audit]:
    """A first import that fails leaves no empty audit behind."""
    is_new, audit = not db.exists(), Audit(db)
    try:
        yield audit
    except BaseException:
        if is_new and audit.is_empty():
            audit.close()
            db.unlink()
        raise
    finally:
        audit.close()


def _print_summary(summary: "ImportSummary") -> None:
    curves = f" to {listing(sorted(map(str, summary.curves)))}" if summary.curves else ""
    say(
        f"Added {plural(summary.added, 'rollout')} ({summary.correct:,} correct),"
        f" {plural(summary.votes, 'vote')} and {plural(summary.labels, 'label')}{curves}."
    )
    for count, what in [
        (summary.already_there, "were already there"),
        (summary.timed_out, "have no result, because the answer check timed out"),
        (summary.disputed_answers, "keep their own `correct`, although our answer check differs"),
    ]:
        if count:
            say(f"{count:,} {what}.")
    for line in summary.notes:
        note(line)


@main.command("import")
@click.argument("files", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--run", help="The model that made the rollouts.")
@click.option("--benchmark")
@click.option("--checkpoint", type=click.IntRange(0), help="The training step.")
@db_option
def import_(files: tuple[Path, ...], db: Path, **curve: Any) -> None:
    """Add rollouts, with any votes and labels, from files."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    progress = Progress(console=console, transient=True, disable=not console.is_terminal)
    task = progress.add_task("Importing", total=sum(f.stat().st_size for f in files if f.is_file()))
    with created_on_success(db) as audit, progress:
        summary = audit.import_files(*files, on_bytes=lambda n: progress.advance(task, n), **curve)
    _print_summary(summary)
