"""The commands that run a model, or weigh up judges."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from auditor.audit import Audit
from auditor.cli.common import (
    FILE,
    db_option,
    json_option,
    main,
    note,
    say,
    show,
    show_json,
    trust_option,
)
from auditor.cli.engines import Command, engine_options, fail_if, finish, progress_shown, together
from auditor.cli.importing import created_on_success
from auditor.stats.terms import MAJORITY
from auditor.text.wording import plural
from cot_audit_judge.tasks import TASKS

if TYPE_CHECKING:
    from auditor.judging.dry_run import Cost
    from auditor.judging.judge_run import JudgingSummary


def judge_options(command: Command) -> Command:
    return together(
        engine_options,
        click.option(
            "--name", "--judge", "name", help="A new judge's name, or a stored one to go on with."
        ),
        click.option("-n", "--votes", type=int, help="Votes on each rollout. Default: 3."),
        click.option(
            "--protocol",
            type=click.Choice(["whole", "steps"]),
            help="steps also checks each part of a long CoT, and casts one vote. Default: whole.",
        ),
        click.option(
            "--thinking/--no-thinking",
            default=None,
            help="Show the judge a CoT's thinking. Default: yes.",
        ),
        click.option(
            "--redraws",
            type=click.IntRange(0),
            help="New draws for a reply that is cut off. Default: 2.",
        ),
        click.option(
            "--force-verdict",
            is_flag=True,
            default=None,
            help="Ask for a verdict even if the last draw is cut off.",
        ),
    )(command)


def _print_cost(cost: "Cost") -> None:
    about = "" if cost.counted else "about "
    expected = f"about {cost.reply_tokens:,}, " if cost.reply_tokens is not None else ""
    say(f"Judge           {cost.judge}")
    say(f"Requests        {cost.requests:,}")
    say(f"Prompt tokens   {about}{cost.prompt_tokens:,}")
    say(f"Longest prompt  {about}{cost.longest_prompt:,} tokens")
    say(f"Reply tokens    {expected}at most {cost.most_reply_tokens:,} before redraws")


def _print_votes(summary: "JudgingSummary") -> None:
    if summary.outcomes.get("too long"):
        note("Some CoTs did not fit the context. Run again with a longer one, or --no-thinking.")
    if summary.passed_over:
        count = plural(summary.passed_over, "result")
        note(f"Passed over {count}: already stored, or on a text that has since changed.")
    if summary.without_rollout:
        note(
            f"Passed over {plural(summary.without_rollout, 'result')} on rollouts that are not in"
            " this audit. If you restore a removed run, read the files again."
        )
    if summary.unfinished:
        note(
            f"Another round of --write-batch is needed for {plural(summary.unfinished, 'rollout')}."
        )
    if summary.half_width is not None:
        say(f"The widest point of the curves has a half-width of {summary.half_width:.4f}.")
    done = f"{summary.judge}: stored {plural(summary.votes, 'vote')}"
    finish(done, summary.tokens, summary.outcomes, summary.failures)


@main.command()
@judge_options
@click.option(
    "--precision", type=float, help="Stop when every 95% half-width is this small, e.g. 0.01."
)
@click.option(
    "--rule",
    type=click.Choice([MAJORITY]),
    help="Stop a rollout's votes once they decide this rule, the only one for --precision.",
)
@click.option("--limit", type=click.IntRange(0), help="Start on no more than this many rollouts.")
@click.option(
    "--wrong", type=click.IntRange(0), help="Also judge this many wrong answers of each curve."
)
@click.option("--labelled", is_flag=True, help="Judge only labelled rollouts, for `compare`.")
@click.option(
    "--primary", is_flag=True, help="Make this the default judge. With --name alone, do only that."
)
@click.option("--dry-run", is_flag=True, help="Count requests and tokens, and run nothing.")
@click.option(
    "--write-batch",
    type=click.Path(file_okay=False, path_type=Path),
    help="Write requests for `vllm run-batch` or OpenAI's Batch API into this folder.",
)
@click.option("--shards", type=click.IntRange(1, 500), default=1, help="Files for --write-batch.")
@click.option(
    "--read-batch", is_flag=True, help="Store the results of a batch, from the files RESULTS."
)
@click.argument("results", nargs=-1, type=FILE)
@db_option
def judge(
    db: Path,
    primary: bool,
    dry_run: bool,
    write_batch: Path | None,
    shards: int,
    read_batch: bool,
    results: tuple[Path, ...],
    **options: Any,
) -> None:
    """Have a model vote on each correct rollout. The same command carries on after a stop."""
    if read_batch != bool(results) or dry_run + read_batch + bool(write_batch) > 1:
        raise click.UsageError(
            "Give one of --dry-run, --write-batch DIR and --read-batch RESULTS..."
        )
    if primary and (dry_run or write_batch):
        raise click.UsageError("--primary needs votes: give it with --read-batch, or with a run.")
    if primary and options["labelled"]:
        raise click.UsageError("A --labelled judge has no curves, so it cannot be --primary.")
    names_an_engine = options["model"] or options["servers"] or options["engine"]
    with Audit(db, create=False) as audit:
        if primary and options["name"] and not (names_an_engine or results):
            audit.set_primary_judge(options["name"])
            say(f"{options['name']} is now the primary judge.")
        elif dry_run:
            _print_cost(audit.judging_cost(say=note, **options))
            if options["rule"]:
                note("Where these votes disagree, --rule majority adds as many as decide.")
            if options["precision"]:
                note("That is for every rollout. --precision stops sooner, as the votes allow.")
        elif write_batch:
            count, files = audit.write_batch(write_batch, shards, say=note, **options)
            say(f"{plural(count, 'request')} in {plural(len(files), 'file')} in {write_batch}.")
            if count and (options["precision"] or options["rule"]):
                note(
                    "Another round may follow. After --read-batch, repeat this command with a new"
                    " folder, until it writes no request."
                )
        else:
            if read_batch:
                summary = audit.read_batch(*results)
            else:
                with progress_shown(
                    "votes", bool(options["precision"] or options["rule"])
                ) as on_progress:
                    summary = audit.judge(say=note, on_progress=on_progress, **options)
            if primary:
                audit.set_primary_judge(summary.judge)
            elif (first := audit._find_judge()) and first.name != summary.judge:
                note(f"The primary judge is still {first.name}. Change it with --primary.")
            _print_votes(summary)


@main.command()
@judge_options
@click.option("--limit", type=click.IntRange(1), help="CoTs to plant errors in. Default: 100.")
@json_option
@db_option
def probe(db: Path, as_json: bool, **options: Any) -> None:
    """Plant errors in correct CoTs, and see whether the judge notices."""
    from auditor.report.write.tables import probes_of
    from auditor.report.write.terminal import grid

    with Audit(db, create=False) as audit:
        with progress_shown("votes") as on_progress:
            summary = audit.probe(say=note, on_progress=on_progress, **options)
        rows = audit.probe_results(summary.judge) if audit.judges() else []
    if as_json:
        show_json({"judge": summary.judge, "probes": rows})
    else:
        say(f"How often the majority of {summary.judge} accepts, in percent, with 95% intervals")
        show(grid(probes_of(rows)))
    fail_if(summary.failures)


@main.command()
@click.argument("judges", nargs=-1)
@click.option(
    "--half", type=click.Choice(["tune", "test"]), help="Use one fixed half of the problems."
)
@click.option("--judge", help="The judge to compare the others with, such as panel.")
@trust_option
@json_option
@db_option
def compare(judges: tuple[str, ...], as_json: bool, db: Path, **options: Any) -> None:
    """Set JUDGES side by side on the same labels. Default: all of them."""
    from auditor.report.write.terminal import render_comparison

    with Audit(db, create=False) as audit:
        found = audit.compare(*judges, **options)
    if as_json:
        show_json(found)
    else:
        show(render_comparison(found))


@main.command()
@click.argument("problems", type=click.Path(path_type=Path))
@engine_options
@click.option(
    "-n",
    "count",
    type=click.IntRange(1),
    default=64,
    show_default=True,
    help="Rollouts for each problem.",
)
@click.option("--run", help="Default: the model's name.")
@click.option("--benchmark", help="Default: the file's name.")
@click.option("--checkpoint", type=click.IntRange(0), help="The training step.")
@click.option("--task", type=click.Choice(list(TASKS)), help="Default: each row's, or maths.")
@click.option("--base", is_flag=True, help="For a base model: use no chat template.")
@db_option
def sample(problems: Path, db: Path, **options: Any) -> None:
    """Draw rollouts for the PROBLEMS in a file. The same command carries on after a stop."""
    with created_on_success(db) as audit, progress_shown("rollouts") as on_progress:
        summary = audit.sample(problems, say=note, on_progress=on_progress, **options)
    done = f"{summary.run}: stored {plural(summary.rollouts, 'rollout')}"
    finish(done, summary.tokens, summary.outcomes, summary.failures)
