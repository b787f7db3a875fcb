"""Reports and comparisons as Rich renderables. All text goes in as Text, never as markup."""

from collections.abc import Iterable, Iterator, Sequence

from rich import box
from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from auditor.report.types import CaseStudy, Clash, ComparedJudge, Comparison, Report
from auditor.report.wording import NO_FIGURE, shown, signed, words_for
from auditor.report.write import tables
from auditor.report.write.facts import answer_lines, consequence, details, opening_facts
from auditor.report.write.tables import Table as TextTable
from auditor.text.controls import visible
from auditor.text.maths import readable
from auditor.text.wording import plural, shortened
from cot_audit_judge.tasks import TASKS

FEW_CURVES = 4
EXCERPT = 280  # characters
CODE_LINES = 8
FEW_JUDGES = 4
BAR = 50  # columns
MOST_SHOWN, MOST_EXPLAINED = 15, 3  # cases on which judges differ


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


def _excerpt(text: str, *, is_code: bool = False) -> str:
    if not is_code:
        return shortened(readable(text), EXCERPT)
    lines = [line[:EXCERPT] for line in text.expandtabs(4).splitlines() if line.strip()]
    return "\n".join(lines[:CODE_LINES] + ["…"] * (len(lines) > CODE_LINES))


def _case_facts(case: CaseStudy) -> Iterator[tuple[str, str]]:
    is_code = TASKS[case["task"]].keeps_fences
    yield "Rollout", f"{case['id']}. {consequence(case)}"
    yield "Problem", _excerpt(case["problem"], is_code=is_code)
    if (step := case["error_step"]) and step <= len(case["steps"]):
        yield f"Step {step}", _excerpt(case["steps"][step - 1], is_code=is_code)
    mistaken = "sound" if case["human_verdict"] == "flawed" else "flawed"
    reasons = [v["reasons"] for v in case["votes"] if v["reasons"] and v["verdict"] == mistaken]
    yield from (("Judge", _excerpt(text, is_code=is_code)) for text in reasons[:1])
    for label in case["labels"]:
        if label["note"]:
            yield "Note", f"{label['annotator']}: {_excerpt(label['note'], is_code=is_code)}"


def _cases(report: Report, most: int | None) -> Iterator[RenderableType]:
    for name, cases in report["cases"].items():
        for case in cases[:most]:
            yield heading(tables.marked(report, f"A {name.replace('_', ' ').removesuffix('s')}"))
            yield facts(_case_facts(case))


def _bullets(title: str, lines: Sequence[str]) -> Iterator[RenderableType]:
    if lines:
        yield from (heading(title), facts(("-", line) for line in lines))


def _warnings(lines: Sequence[str]) -> Iterator[RenderableType]:
    return (plain(f"{line}\n", "bold red") for line in lines)


def _answer(report: Report) -> Iterator[RenderableType]:
    yield from _warnings(report["warnings"])
    for question, lines in answer_lines(report):
        yield from (
            plain(question, "bold"),
            Padding(plain("\n".join(lines)), (0, 0, 1, 2), expand=False),
        )


def render_brief(report: Report) -> RenderableType:
    """The curves and the rates, with the answer last, where it stays on the screen."""
    return Group(
        facts(opening_facts(report)), *_tables(report, "curves", "rates"), "", *_answer(report)
    )


def render_report(report: Report, *, full: bool = False) -> RenderableType:
    """Without `full`, many curves are shown at their ends alone, and one case of each kind."""
    every_k = full or len(report["summaries"]) <= FEW_CURVES
    abridged = [] if every_k else [plain("\nEvery K: cot-audit report --full", "dim")]
    curves = ("overview", "curves", "differences-by-k") if every_k else ("overview", "differences")
    return Group(
        *_answer(report),
        facts(opening_facts(report)),
        *_bullets("Findings", details(report)),
        *_tables(report, *curves),
        *abridged,
        *_tables(report, "related" if full else "related-brief"),
        *_tables(report, "robustness" if full else "robustness-brief", "model-free"),
        *_tables(report, "rates", "confusion"),
        *_tables(report, "scores") if report["scores"] else _tables(report, "reliability"),
        *(() if report["scores"] else _diagram(report)),
        *_tables(
            report,
            "slices",
            "vote-counts",
            "missing-votes",
            "probes",
            "agreement",
            "annotators",
            "rubrics",
        ),
        *_tables(report, *["difficulty"] * full, "theorem-brief"),
        *_cases(report, None if full else 1),
        *_bullets("Notes", report["notes"]),
    )


def _errors(row: ComparedJudge) -> float:
    rates = row["fpr"], row["fnr"]
    return sum((rate["estimate"] or rate["low"]) if rate else 1 for rate in rates)


def _clashes(cases: Sequence[Clash], titles: Sequence[str]) -> Table:
    """Many judges are counted, since a column each would not fit."""
    few, rows = len(titles) <= FEW_JUDGES, []
    for case in cases[:MOST_SHOWN]:
        verdicts = [verdict or NO_FIGURE for verdict in case["judge_verdicts"].values()]
        counts = [str(verdicts.count(verdict)) for verdict in ("sound", "flawed")]
        rows.append([case["id"], case["human_verdict"] or "unsure", *(verdicts if few else counts)])
    columns = titles if few else ["judges that accept", "that reject"]
    return table(["id", "label", *columns], rows, names=2 + few * len(titles))


def _reasons(found: Comparison) -> Iterator[RenderableType]:
    """On a few cases, of one judge that accepts and one that rejects."""
    explained = [case for case in found["cases"] if any(case["judge_reasons"].values())]
    is_code = any(TASKS[task].keeps_fences for task in found["tasks"])
    for case in explained[:MOST_EXPLAINED]:
        sides = {
            verdict: (f"{shortened(judge, 24)}: {verdict}", _excerpt(text, is_code=is_code))
            for judge, verdict in reversed(case["judge_verdicts"].items())
            if verdict and (text := case["judge_reasons"][judge])
        }
        yield heading(f"{case['id']}, labelled {case['human_verdict'] or 'unsure'}")
        yield facts(sides[verdict] for verdict in sorted(sides))


def render_comparison(found: Comparison) -> RenderableType:
    """Many judges are ranked, and only the best are shown against the first."""
    judges, first = found["judges"], found["judges"][0]["judge"]
    titles = {row["judge"]: row["judge"] + " (simulated)" * row["simulated"] for row in judges}
    many = len(judges) > FEW_JUDGES
    ranked = sorted(judges, key=_errors) if many else judges
    rates = [
        [
            titles[row["judge"]],
            f"{row['decided']:,}",
            shown(row["fpr"]),
            shown(row["fnr"]),
            f"{row['tokens_per_vote']:,.0f}" if row["tokens_per_vote"] else NO_FIGURE,
        ]
        for row in ranked
    ]
    minus = {row["judge"]: row for row in found["differences"]}
    best = [minus[row["judge"]] for row in ranked if row["judge"] != first][:FEW_JUDGES]
    differences = [
        [row["judge"] + f" minus {first}" * (not many), signed(row["fpr"]), signed(row["fnr"])]
        for row in best
    ]
    rest = len(minus) - len(best)
    half = f" in the {found['half']} half of the problems" if found["half"] else ""
    return Group(
        *_warnings(found["warnings"]),
        plain(
            "The majority's errors in percent, on"
            f" {plural(found['rollouts'], words_for(found['tasks']).candidate)}{half},"
            f" {found['labelled']:,} labelled{'; the least FPR + FNR first' * many}\n"
        ),
        table(["judge", "decided", "FPR", "FNR", "tokens a vote"], rates),
        heading(f"Paired differences from {first}, in points"),
        table(["", "FPR", "FNR"], differences),
        *[plain(f"and {rest} more: name the judges to compare, or add --json", "dim")] * bool(rest),
        heading(
            f"They differ on {plural(found['differing'], 'rollout')},"
            f" {found['differing_labelled']:,} of them labelled"
        ),
        *([_clashes(found["cases"], list(titles.values()))] if found["cases"] else []),
        *_reasons(found),
        *(plain(f"\n{note}") for note in found["notes"]),
    )
