"""The `watch` command."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from auditor.cli.common import FOLDER, db_option, json_option, main, note, say, show_json
from auditor.cli.flags import options_of
from auditor.cli.importing import created_on_success
from auditor.options import WatchKeywords
from auditor.text.wording import listing, plural
from cot_audit_store.errors import AuditError

if TYPE_CHECKING:
    from auditor.watching.news import ImportedStep, WatchSummary


def _on_step(step: "ImportedStep") -> str:
    added = f"{plural(step.added, 'rollout')} ({step.correct:,} correct)"
    if step.rewards:
        added += f" and {plural(step.rewards, 'reward')}"
    line = f"{listing(step.curves) or step.file}: added {added}."
    if step.left_out:
        line += f" --keep left out {step.left_out:,}."
    if step.replaced:
        earlier = plural(step.replaced, "earlier rollout")
        line += f" The step was written again, so {earlier} moved to a run marked (replaced)."
    return line


def _print_troubles(news: "WatchSummary") -> None:
    for file in news.waiting:
        note(f"Waiting for {file}, which is half written or cannot be imported just now.")
    for failure in news.failures:
        note(f"Warning: {failure}")


def _print_news(news: "WatchSummary") -> None:
    for step in news.steps:
        say(_on_step(step))
    if news.votes:
        say(f"{news.judge}: stored {plural(news.votes, 'vote')}.")
    for alarm in news.alarms:
        say(f"Alarm: {alarm['description']}")
    _print_troubles(news)


def _print_json_line(news: "WatchSummary") -> None:
    click.echo(json.dumps(asdict(news), allow_nan=False))


@main.command()
@click.argument("folder", type=FOLDER)
@options_of(WatchKeywords)
@json_option
@db_option
def watch(folder: Path, as_json: bool, db: Path, **options: Any) -> None:
    """Follow a training run: import each step in FOLDER, judge it, and update the figures."""
    on_news = _print_news
    if as_json:
        on_news = _print_troubles if options["once"] else _print_json_line
    if not options["once"]:
        note(f"Watching {folder}. Press ctrl-c to stop.")
    with created_on_success(db) as audit:
        summary = audit.watch(folder, on_news=on_news, say=note, **options)
    if as_json:
        show_json(asdict(summary))
    elif not (summary.steps or summary.votes):
        say("No step is new.")
    if summary.failures:
        raise AuditError("Not all was done, as the warnings say. The next pass tries again.")
