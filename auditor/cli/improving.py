"""The `improve` command."""

import json
import shlex
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from auditor.audit import Audit
from auditor.cli.common import db_option, json_option, main, note, on_file, say, show_json
from auditor.cli.engines import engine_options, finish, progress_shown
from auditor.text.wording import plural

if TYPE_CHECKING:
    from auditor.judging.improving import Improvement


def _adoption(name: str, db: Path, options: dict[str, Any]) -> str:
    """The command, with the options that say where the model runs."""
    words = ["cot-audit", "improve", "--adopt", name]
    words += [word for url in options["servers"] for word in ("--server", url)]
    words += [f"--engine-arg={k}={json.dumps(v)}" for k, v in options["engine_arguments"].items()]
    for flag in ("model", "engine", "concurrency", "key_env"):
        words += [f"--{flag.replace('_', '-')}", str(options[flag])] * bool(options[flag])
    return on_file(shlex.join(words), db)


def _more_labels(found: "Improvement", gain: str) -> str:
    if (found.more_labels or 0) <= found.unlabelled:
        return f"About {found.more_labels:,} more labels could show {gain}."
    return (
        f"This audit is too small to show {gain}. That would take about {found.more_labels:,} more"
        f" labels, and only {found.unlabelled:,} of its correct rollouts have none."
    )


def _tokens(total: int, in_prompts: int) -> str:
    return f"{total:,} tokens ({in_prompts:,} in prompts and {total - in_prompts:,} in replies)"


def _print(found: "Improvement", adoption: str) -> None:
    took = f"This took {_tokens(found.tokens, found.prompt_tokens)}."
    if not (found.gain and found.new):
        say(f"A gain is not shown: {found.reason}. {_more_labels(found, 'one')}")
        if found.tokens:
            say(took)
        return
    say(f"Guidelines from {plural(found.taught_by, 'case')} that {found.old} got wrong:")
    for line in found.guidelines:
        say(f"- {line}")
    say(f"\nOn {plural(found.scored_on, 'labelled case')} of other problems:")
    value, low, high, *rates = found.gain
    for (name, tokens), (fpr, fnr) in zip(found.tokens_per_vote.items(), rates, strict=True):
        cost = f", at {tokens:,.0f} reply tokens a vote" if tokens else ""
        say(f"{name} accepts {fpr:.0%} of flawed CoTs and rejects {fnr:.0%} of sound ones{cost}.")
    say(
        f"The mean of the two errors {'falls' if value >= 0 else 'rises'} by {100 * abs(value):.1f}"
        f" points ({100 * found.level:.3g}% interval of the gain: {100 * low:+.1f} to"
        f" {100 * high:+.1f}).\n{took}\n"
    )
    if found.recommended:
        votes = plural(found.votes_to_adopt, "more vote")
        price = _tokens(found.tokens_to_adopt, found.prompt_tokens_to_adopt)
        say(f"The gain is clear. To adopt the new prompt, for at most {votes}")
        say(f"and about {price}:\n  {adoption}")
    else:
        size = "one of this size" if value > 0 else "one of 5 points"
        say(f"A gain is not shown. {_more_labels(found, size)}")


@main.command()
@engine_options
@click.option("--name", "--judge", "name", help="The judge to improve. Default: the primary one.")
@click.option(
    "--adopt", metavar="NAME", help="Have this judge vote on the rest, and make it the primary one."
)
@json_option
@db_option
def improve(db: Path, adopt: str | None, as_json: bool, **options: Any) -> None:
    """Write a better prompt from the labels and notes, and score it on other problems."""
    if adopt and (as_json or options["name"]):
        raise click.UsageError("--adopt names its own judge, and takes neither --name nor --json.")
    with Audit(db, create=False) as audit, progress_shown("votes") as on_progress:
        if adopt:
            audit.adopt(adopt)
            rule = next(judge.rule for judge in audit.judges() if judge.name == adopt)
            options |= {"name": adopt, "rule": rule}
            done = audit.judge(say=note, on_progress=on_progress, **options)
            stored = f"{adopt}: stored {plural(done.votes, 'vote')}"
            finish(stored, done.tokens, done.outcomes, done.failures)
            audit.set_primary_judge(adopt)
            say(f"{adopt} is now the primary judge.")
            return
        found = audit.improve(say=note, on_progress=on_progress, **options)
    if as_json:
        show_json(asdict(found) | {"gain": found.gain and found.gain._asdict()})
    else:
        _print(found, _adoption(found.new or "", db, options))
