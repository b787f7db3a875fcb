"""The options and the progress display of the commands that run a model."""

import json
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from auditor.cli.common import FILE, note, say
from auditor.files import read_text
from cot_audit_store.errors import AuditError

if TYPE_CHECKING:
    from auditor.judging.options import Progress

Command = TypeVar("Command", bound=Callable[..., Any])
LOG_EVERY = 30  # seconds, where standard error is a file


def _named_values(_: click.Context, __: click.Parameter, pairs: tuple[str, ...]) -> dict[str, Any]:
    arguments = {}
    for pair in pairs:
        name, equals, value = pair.partition("=")
        if not (name and equals):
            raise click.BadParameter(f"{pair!r} is not NAME=VALUE.")
        name = name.lstrip("-").replace("-", "_")
        try:
            arguments[name] = json.loads(
                {"True": "true", "False": "false", "None": "null"}.get(value, value)
            )
        except ValueError:
            if value.startswith(("{", "[")):
                raise click.BadParameter(f"The value of {name} is not valid JSON.") from None
            arguments[name] = value
    return arguments


def _prompt(_: click.Context, __: click.Parameter, path: Path | None) -> str | None:
    return None if path is None else read_text(path) or " "


def together(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def engine_options(command: Command) -> Command:
    return together(
        click.option("--model", help="A Hugging Face name or a folder; or the name on the server."),
        click.option(
            "--server",
            "servers",
            multiple=True,
            metavar="URL",
            help="An OpenAI-style base URL. Repeat to share the work.",
        ),
        click.option(
            "--engine",
            type=click.Choice(["vllm", "transformers", "arithmetic"]),
            help="In this process. Default: vllm, if installed. arithmetic needs no model.",
        ),
        click.option(
            "--engine-arg",
            "engine_arguments",
            multiple=True,
            metavar="NAME=VALUE",
            callback=_named_values,
            help="For the engine, e.g. tensor_parallel_size=2.",
        ),
        click.option(
            "--concurrency", type=click.IntRange(1), help="Requests at once, for each server."
        ),
        click.option(
            "--key-env",
            metavar="VARIABLE",
            help="Holds the server's key. Default: COT_AUDIT_API_KEY.",
        ),
        click.option(
            "--prompt", type=FILE, callback=_prompt, help="A file to use in place of our prompt."
        ),
        click.option("--temperature", type=float, help="Default: 0.6."),
        click.option("--top-p", type=float, help="Default: 0.95."),
        click.option("--max-tokens", type=int, help="The longest reply."),
        click.option(
            "--request-arg",
            "request_arguments",
            multiple=True,
            metavar="NAME=VALUE",
            callback=_named_values,
            help="A field of every request, e.g. reasoning_effort=high.",
        ),
    )(command)


def _pace(progress: "Progress", noun: str, seconds: float, at_most: bool) -> str:
    line = f"{progress.done:,} of {'at most ' * at_most}{progress.total:,} {noun}"
    if not progress.done:
        return line
    left = timedelta(
        seconds=round(seconds / progress.done * max(0, progress.total - progress.done))
    )
    return f"{line}, {progress.tokens / seconds:,.0f} tokens/s, {'at most ' * at_most}{left} left"


@contextmanager
def progress_shown(noun: str, at_most: bool = False) -> Iterator[Callable[["Progress"], None]]:
    """A bar on a terminal, and a line now and then in a log. The clock starts with the work."""
    from rich.console import Console
    from rich.progress import BarColumn, SpinnerColumn, TextColumn
    from rich.progress import Progress as Bar

    console = Console(stderr=True)
    columns = SpinnerColumn(), BarColumn(20), TextColumn("{task.description}", markup=False)
    bar = Bar(*columns, console=console, transient=True, disable=not console.is_terminal)
    task, started, logged, line = bar.add_task(""), 0.0, 0.0, ""

    def update(progress: "Progress") -> None:
        nonlocal started, logged, line
        now = time.monotonic()
        if not started:
            started = now - 1e-6
            bar.start()
        line = _pace(progress, noun, now - started, at_most)
        bar.update(task, completed=progress.done, total=progress.total, description=line)
        if bar.disable and (not logged or now - logged > LOG_EVERY):
            note(line)
            logged = now

    try:
        yield update
    finally:
        if not bar.disable:
            bar.stop()
        if line:
            note(line.rpartition(", ")[0] or line)


def finish(done: str, tokens: int, outcomes: dict[str, int], failures: list[str]) -> None:
    kinds = ", ".join(f"{count:,} {kind}" for kind, count in sorted(outcomes.items()) if count)
    say(f"{done} for {tokens:,} reply tokens" + (f": {kinds}." if kinds else "."))
    fail_if(failures)


def fail_if(failures: list[str]) -> None:
    if failures:
        raise AuditError(
            f"{len(failures):,} request(s) failed and are still owed. The first: {failures[0]}"
        )
