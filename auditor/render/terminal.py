"""Reports and comparisons as Rich renderables. All text goes in as Text, never as markup."""

from collections.abc import Iterable, Iterator, Sequence

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from auditor.render import tables
from auditor.render.facts import consequence, opening_facts
from auditor.render.tables import Table as TextTable
from auditor.report.types import CaseStudy, Comparison, Report
from auditor.report.wording import NO_FIGURE, shown, signed
from auditor.text.controls import visible
from auditor.text.maths import readable
from auditor.text.wording import plural, shortened

FEW_CURVES = 4
EXCERPT = 280  # characters
BAR = 50  # columns
MOST_SHOWN = 15  # cases on which judges differ


def plain(text: object, style: str = "") -> Text:
    return Text(visible(str(text)), style)


def heading(text: object) -> Text:
    return plain(f"\n{text}", "bold")


def table(columns: Sequence[str], rows: Iterable[Sequence[object]], names: int = 1) -> Table:
    """The first `names` columns are words; the rest are numbers."""
    drawn = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for place, column in enumerate(columns):
        if place < names:
            drawn.add_column(plain(column), overflow="fold")
        else:  # long names give way, so that no number is broken across lines
            drawn.add_column(plain(column), justify="right", overflow="fold", no_wrap=True)
    for row in rows:
        drawn.add_row(*map(plain, row))
    return drawn


def grid(found: TextTable) -> Table:
    return table(found.columns, found.rows, found.names)


def facts(rows: Iterable[tuple[str, object]]) -> Table:
    drawn = Table.grid(padding=(0, 2))
    drawn.add_column(no_wrap=True)
    drawn.add_column(overflow="fold")
    for name, value in rows:
        drawn.add_row(plain(name, "bold"), plain(value))
    return drawn


def _tables(report: Report, *names: str) -> Iterator[RenderableType]:
    for found in tables.tables(report, *names):
        yield from (heading(found.title), plain(found.caption, "dim"), grid(found))


def _diagram(report: Report) -> Iterator[RenderableType]:
    """The reliability diagram on its side."""
    lines = []
    for row in report["calibration"]["shares"] if report["calibration"] else []:
        if sound := row["sound"]:
            ends = sound["low"], sound["estimate"] or 0, sound["high"]
            low, estimate, high = (round(BAR * end) for end in ends)
            line = [" "] * low + ["─"] * (high + 1 - low) + [" "] * (BAR - high)
            line[round(BAR * row["share"])] = "|"
            line[estimate] = "●"
            lines.append((f"{100 * row['share']:3.0f}%", f"[{''.join(line)}]"))
    if lines:
        yield plain("\n● sound, from 0 to 100%, with its interval; | the vote share", "dim")
        yield facts(lines)


def _excerpt(text: str) -> str:
    return shortened(readable(text), EXCERPT)


def _case_facts(case: CaseStudy) -> Iterator[tuple[str, str]]:
    yield "Rollout", f"{case['id']}. {consequence(case)}"
    yield "Problem", _excerpt(case["problem"])
    if (step := case["error_step"]) and step <= len(case["steps"]):
        yield f"Step {step}", _excerpt(case["steps"][step - 1])
    mistaken = "sound" if case["human_verdict"] == "flawed" else "flawed"
    reasons = [v["reasons"] for v in case["votes"] if v["reasons"] and v["verdict"] == mistaken]
    yield from (("Judge", _excerpt(text)) for text in reasons[:1])
    for label in case["labels"]:
        if label["note"]:
            yield "Note", f"{label['annotator']}: {_excerpt(label['note'])}"


def _cases(report: Report, most: int | None) -> Iterator[RenderableType]:
    for name, cases in report["cases"].items():
        for case in cases[:most]:
            yield heading(tables.marked(report, f"A {name.replace('_', ' ').removesuffix('s')}"))
            yield facts(_case_facts(case))


def _bullets(title: str, lines: Sequence[str]) -> Iterator[RenderableType]:
    if lines:
        yield from (heading(title), facts(("-", line) for line in lines))


def render_brief(report: Report) -> RenderableType:
    """The curves and the rates, with the findings last, where they stay on the screen."""
    return Group(
        facts(opening_facts(report)),
        *_tables(report, "curves", "rates"),
        *_bullets("Findings", report["findings"]),
    )


def render_report(report: Report, *, full: bool = False) -> RenderableType:
    """Without `full`, many curves are shown at their ends alone, and one case of each kind."""
    every_k = full or len(report["summaries"]) <= FEW_CURVES
    abridged = [] if every_k else [plain("\nEvery K: cot-audit report --full", "dim")]
    curves = ("curves", "differences-by-k") if every_k else ("overview", "differences")
    return Group(
        facts(opening_facts(report)),
        *_bullets("Findings", report["findings"]),
        *_tables(report, *curves),
        *abridged,
        *_tables(report, "rates", "confusion", "reliability"),
        *_diagram(report),
        *_tables(
            report, "slices", "vote-counts", "missing-votes", "probes", "agreement", "rubrics"
        ),
        *_tables(report, *["difficulty"] * full, "theorem-brief"),
        *_cases(report, None if full else 1),
        *_bullets("Notes", report["notes"]),
    )


def render_comparison(found: Comparison) -> RenderableType:
    half = f" in the {found['half']} half of the problems" if found["half"] else ""
    titles = [
        row["judge"] + (" (simulated)" if row["simulated"] else "") for row in found["judges"]
    ]
    rates = [
        [
            title,
            f"{row['decided']:,}",
            shown(row["fpr"]),
            shown(row["fnr"]),
            f"{row['tokens_per_vote']:,.0f}" if row["tokens_per_vote"] else NO_FIGURE,
        ]
        for title, row in zip(titles, found["judges"], strict=True)
    ]
    differences = [
        [f"{row['judge']} minus {row['baseline']}", signed(row["fpr"]), signed(row["fnr"])]
        for row in found["differences"]
    ]
    cases = [
        [
            case["id"],
            case["human_verdict"] or "unsure",
            *(v or NO_FIGURE for v in case["judge_verdicts"].values()),
        ]
        for case in found["cases"][:MOST_SHOWN]
    ]
    return Group(
        plain(
            f"The majority's errors in percent, on"
            f" {plural(found['rollouts'], 'correct rollout')}{half},"
            f" {found['labelled']:,} labelled\n"
        ),
        table(["judge", "decided", "FPR", "FNR", "tokens a vote"], rates),
        heading("Paired differences, in points"),
        table(["", "FPR", "FNR"], differences),
        heading(
            f"They differ on {plural(found['differing'], 'rollout')},"
            f" {found['differing_labelled']:,} of them labelled"
        ),
        *([table(["id", "label", *titles], cases, names=len(titles) + 2)] if cases else []),
        *(plain(f"\n{note}") for note in found["notes"]),
    )
