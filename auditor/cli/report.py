"""The `report` command."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from auditor.audit import Audit
from auditor.cli.common import (
    db_option,
    json_option,
    judge_option,
    main,
    note,
    show,
    show_json,
    trust_option,
)


def _numbers(kind: type[float]) -> Callable[[object, object, tuple[str, ...]], list[float]]:
    def split(_context: object, _option: object, given: tuple[str, ...]) -> list[float]:
        try:
            return [kind(number) for text in given for number in text.split(",")]
        except ValueError:
            raise click.BadParameter(f"{' '.join(given)!r} is not a list of numbers.") from None

    return split


@main.command()
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Also write the HTML page, the figures and the LaTeX tables to this folder.",
)
@click.option(
    "--names", is_flag=True, help="Name people in that folder. Default: Annotator 1, 2 and so on."
)
@click.option(
    "--columns",
    type=click.IntRange(1, 2),
    metavar="1|2",
    help="Make the figures one column wide, or two. Default: 2.",
)
@click.option(
    "--run",
    multiple=True,
    metavar="RUN",
    help="Show only this run, or its checkpoint RUN@STEP. May be repeated.",
)
@click.option(
    "--benchmark", multiple=True, metavar="NAME", help="Show only this benchmark. May be repeated."
)
@click.option(
    "--k",
    "-k",
    multiple=True,
    metavar="K",
    callback=_numbers(int),
    help="Show these K, such as 1,10,100. Default: the powers of two.",
)
@click.option(
    "--tau",
    multiple=True,
    metavar="SHARE",
    callback=_numbers(float),
    help="Thresholds for G-Pass@k and Cover@tau. Default: 0.25,0.5,0.75,1.",
)
@judge_option
@trust_option
@click.option(
    "--baseline", metavar="RUN", help="The run that others are compared with. Default: the first."
)
@click.option(
    "--easy-by",
    metavar="RUN",
    help="A problem is easy if this run has a correct answer to it. Default: the baseline.",
)
@click.option(
    "--cases",
    type=click.IntRange(0),
    metavar="N",
    help="False positives, and false negatives, to show as case studies. Default: 3.",
)
@click.option("--full", is_flag=True, help="Print every K and every case, however many curves.")
@json_option
@db_option
def report(as_json: bool, full: bool, db: Path, **options: Any) -> None:
    """Show Pass@K, CoT-Pass@K and the judge's error rates."""
    with Audit(db, create=False) as audit:
        found = audit.report(**options)
    if as_json:
        show_json(found)
    else:
        from auditor.report.write.terminal import render_report

        show(render_report(found, full=full))
    if options["out"]:
        note(f"Wrote the report to {options['out']}. Open {options['out'] / 'report.html'}.")
