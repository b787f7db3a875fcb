"""One row for each curve: its size, P(CA) and P(CC|CA). Other sections name curves by these."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from auditor.estimates.analysis import Analysis
from auditor.report import drawing
from auditor.report.curve_rows import (
    CurveKeys,
    CurveRow,
    Row,
    by_curve,
    curve_of,
    ends,
    row_for,
)
from auditor.report.references import COT_PASS_AT_K
from auditor.report.section import Method, Section, Sentence, Source, Topic, methods, notes
from auditor.report.sections import provenance
from auditor.report.sections.counts import Heading, on_benchmarks, shown_name, words_of
from auditor.report.selection import ShownCurve, shown_curves
from auditor.report.wording import with_mark, words_for
from auditor.stats.curves import Successes, curve_figures, sound_share_figure
from auditor.stats.terms import MEASURES, Figure, Measure
from auditor.text.wording import extent, in_words, listing, plural
from cot_audit_store import rollouts, totals
from cot_audit_store.database import Database
from cot_audit_store.records import Curve

MOST_NAMED = 8  # runs or checkpoints, in the methods
FILTERED = (
    "Some rollouts came from a filtered export, so they enter no curve, and the error rates"
    " describe only the rollouts that were kept."
)
FEWEST_UNANSWERED = 3
MOST_UNANSWERED = 0.1  # of a curve's rollouts, before it is pointed out


class Summary(CurveRow):
    task: str
    problems: int
    problems_with_correct: int
    rollouts: int
    correct: int
    smallest_g: int
    largest_g: int
    p_ca: Figure | None
    p_cc_given_ca: dict[Measure, Figure | None]


Figures = list[Summary]


class Part(provenance.Part):
    summaries: Figures


class _Index:
    """Finds one's way among a report's summaries. Each row of each table has to."""

    def __init__(self, summaries: Figures) -> None:
        self.summaries = summaries
        self.by_curve = {curve_of(row): row for row in summaries}
        self.benchmarks = len({curve.benchmark for curve in self.by_curve})
        models = {(curve.run, curve.checkpoint) for curve in self.by_curve}
        self.checkpoints = Counter(run for run, _ in models)


_last_index = _Index([])


def _index(report: Part) -> _Index:
    """A report is a plain dict with no room for an index, so the last one is kept here."""
    global _last_index
    index = _last_index
    if index.summaries is not report["summaries"]:
        index = _Index(report["summaries"])
        _last_index = index
    return index


def has_answers(report: Part, row: CurveKeys) -> bool:
    """A curve of proofs has none, and so no Pass@K worth showing."""
    summary = _index(report).by_curve[curve_of(row)]
    return words_for([summary["task"]]).has_answers


def is_called_unread(report: Part, curve: Curve) -> bool:
    """Whether the curve has no label while others have. With no label at all, none is audited."""
    summary = _index(report).by_curve.get(curve)
    if summary is None or report["provenance"]["estimator"] is None:
        return False
    return summary["unread"]


def unread_curves(report: Part) -> list[Curve]:
    curves = map(curve_of, report["summaries"])
    return [curve for curve in curves if is_called_unread(report, curve)]


def with_answers(report: Part) -> list[Summary]:
    return [row for row in report["summaries"] if words_for([row["task"]]).has_answers]


def shown_curve(report: Heading, curve: Curve) -> Curve:
    """The curve under the names that the user has chosen. It finds no row of the report."""
    benchmark = curve.benchmark and shown_name(report, curve.benchmark)
    return Curve(shown_name(report, curve.run), benchmark, curve.checkpoint)


def plain_name(report: Part, curve: Curve, *, benchmark: bool = True) -> str:
    """The name without its checkpoint or benchmark, where the report has no other of those."""
    index = _index(report)
    if index.checkpoints[curve.run] < 2:
        curve = curve._replace(checkpoint=None)
    if not benchmark or index.benchmarks < 2:
        curve = curve._replace(benchmark=None)
    return str(shown_curve(report, curve))


def short_name(report: Part, curve: Curve, *, benchmark: bool = True) -> str:
    """The name for tables, charts and sentences, which says so if the curve is unread.

    Pass the whole curve, with its benchmark, even to get a name without it.
    """
    name = plain_name(report, curve, benchmark=benchmark)
    return with_mark(name, is_unread=is_called_unread(report, curve))


def named_rows(report: Part, rows: Sequence[Row], *, every_k: bool) -> Iterator[tuple[str, Row]]:
    """The rows for a table, with each curve's name beside its first one."""
    for curve, points in by_curve(rows).items():
        name = short_name(report, curve)
        for row in points if every_k else ends(points):
            yield name, row
            name = ""


def looks(report: Part) -> dict[Curve, drawing.Look]:
    curves = map(curve_of, report["summaries"])
    names = {curve: short_name(report, curve, benchmark=False) for curve in curves}
    return drawing.looks(names, unread_curves(report))


# Figures


def _summary(analysis: Analysis, shown: ShownCurve, task: str) -> Summary:
    groups = shown.groups
    sound_shares: dict[Measure, Figure | None] = {}
    for measure in MEASURES:
        successes = analysis.successes_in(shown.number, measure)
        sound_shares[measure] = sound_share_figure(groups, successes) if successes else None
    return {
        **row_for(analysis, shown.number),
        "task": task,
        "problems": len(groups.size),
        "problems_with_correct": int(np.count_nonzero(groups.correct)),
        "rollouts": int(groups.size.sum()),
        "correct": int(groups.correct.sum()),
        "smallest_g": int(groups.size.min()),
        "largest_g": int(groups.size.max()),
        "p_ca": curve_figures(groups, Successes.exactly(groups.correct))[1],
        "p_cc_given_ca": sound_shares,
    }


def figures(source: Source) -> Figures:
    return [_summary(source.analysis, shown, source.tasks[shown.curve]) for shown in source.curves]


# Sentences


def _models(report: Part) -> str:
    checkpoints: dict[str, set[int | None]] = defaultdict(set)
    for row in report["summaries"]:
        checkpoints[shown_name(report, row["run"])].add(row["checkpoint"])
    if len(checkpoints) > MOST_NAMED:
        return plural(len(checkpoints), "model")
    names = []
    for run, of_run in checkpoints.items():
        steps = sorted(step for step in of_run if step is not None)
        if len(steps) > MOST_NAMED:
            names.append(f"{run} ({len(steps):,} checkpoints from {steps[0]} to {steps[-1]})")
        elif steps:
            word = "checkpoints" if len(steps) > 1 else "checkpoint"
            names.append(f"{run} ({word} {in_words(steps)})")
        else:
            names.append(run)
    return in_words(names)


def _on_what_was_evaluated(report: Part) -> str:
    summaries = report["summaries"]
    where = on_benchmarks(report, (row["benchmark"] for row in summaries))
    sizes = extent(row[end] for row in summaries for end in ("smallest_g", "largest_g"))
    noun = "rollout" if sizes == "1" else "rollouts"
    return f"We evaluated {_models(report)}{where}, with {sizes} {noun} for each problem."


def _on_counts(report: Part) -> Iterator[str]:
    totals = report["counts"]
    words = words_of(report)
    problems = plural(totals["problems"], "problem")
    start = "In all"
    if len(report["summaries"]) < totals["curves"]:
        start = "With the runs that are not shown here"
    if not words.has_answers:
        yield f"{start}, the audit covers {plural(totals['rollouts'], words.cot)} on {problems}."
        return
    yield (
        f"{start}, the audit covers {plural(totals['rollouts'], 'rollout')} on {problems}, and"
        f" {totals['correct']:,} of those rollouts were correct."
    )
    unchecked = sum(row["correct"] for row in report["summaries"])
    unchecked -= sum(row["correct"] for row in with_answers(report))
    if unchecked:
        yield f"That includes {unchecked:,} with no final answer to check, which count as correct."


def _definition(report: Part) -> str:
    words = words_of(report)
    if not words.has_answers:
        return f"CoT-Pass@K is the chance that at least one of K {words.cot}s is sound."
    subjects = {"CoT": "its chain of thought (CoT)", "rollout": "its work"}
    judged = subjects.get(words.cot, f"its {words.cot}")
    return (
        "Pass@K is the chance that at least one of K rollouts is correct, and CoT-Pass@K also"
        f" requires that {judged} be sound."
    )


def _methods(report: Part) -> Iterator[Method]:
    if report["summaries"]:
        yield Method(Topic.ROLLOUTS, _on_what_was_evaluated(report))
    yield from methods(Topic.ROLLOUTS, _on_counts(report))
    if report["provenance"]["partial_curves"]:
        yield Method(Topic.ROLLOUTS, FILTERED)
    yield Method(Topic.RUBRIC, _definition(report), COT_PASS_AT_K)
    equations = "equations 20 and 21" if words_of(report).has_answers else "equation 21"
    text = f"The curves use the unbiased estimator of {equations} in the CoT-Pass@K paper."
    yield Method(Topic.ROLLOUTS, text, COT_PASS_AT_K, in_appendix=True)


def _on_partial_curves(partial: list[Curve]) -> Iterator[str]:
    if filtered := [curve for curve in partial if not curve.replaced_in]:
        yield (
            f"No curves for {listing(filtered)}: a filtered export lacks some of the rollouts."
            " The rates describe only the rollouts that it kept."
        )
    if replaced := [curve for curve in partial if curve.replaced_in]:
        yield (
            f"No curves for {listing(replaced)}: an import has replaced these rollouts. Their"
            " votes and labels still count towards the judge's error rates."
        )


def _on_uneven_sizes(db: Database, analysis: Analysis) -> Iterator[str]:
    for shown in shown_curves(analysis):
        sizes = shown.groups.size
        if sizes.min() < sizes.max():
            problem = analysis.snapshot.problem_numbers[shown.groups.problem[np.argmin(sizes)]]
            yield (
                f"{shown.curve} stops at K = {sizes.min()}, the G of problem"
                f" {rollouts.problem_name(db, int(problem))}; other problems have up to"
                f" {sizes.max()} rollouts."
            )


def _on_unanswered(db: Database, analysis: Analysis) -> Iterator[str]:
    sizes = {shown.curve: int(shown.groups.size.sum()) for shown in shown_curves(analysis)}
    many = [
        f"{count:,} of {sizes[curve]:,} in {curve}"
        for curve, count in totals.unanswered(db).items()
        if curve in sizes and count >= max(FEWEST_UNANSWERED, MOST_UNANSWERED * sizes[curve])
    ]
    if many:
        yield (
            "Many responses have no final answer that we could find, and count as wrong:"
            f" {listing(many)}. If they were not cut off, and do give one, Pass@K is too low."
        )


def _notes(report: Part, source: Source) -> Iterator[str]:
    partial = source.analysis.snapshot.partial_curves
    yield from _on_partial_curves(partial)
    yield from _on_uneven_sizes(source.db, source.analysis)
    flawless = [curve_of(row) for row in with_answers(report) if row["correct"] == row["rollouts"]]
    if flawless:
        yield (
            f"No wrong answer at all in {listing(flawless)}. If wrong answers were filtered out"
            " before the import, Pass@K and CoT-Pass@K are too high."
        )
    yield from _on_unanswered(source.db, source.analysis)
    if failed := len(rollouts.empty_replies(source.db)):
        yield (
            f"Pass@K is too low: `sample` of 0.1.0 stored {plural(failed, 'failed request')} as"
            " wrong. Run the same `sample` command again to replace them."
        )
    if len(report["summaries"]) + len(partial) < report["counts"]["curves"]:
        yield "Only some curves are shown. The counts and the judge's rates are of the whole file."
    if unsolved := [curve_of(row) for row in report["summaries"] if not row["correct"]]:
        yield f"P(CC|CA) is undefined for {listing(unsolved)}: no answer is correct."


def sentences(report: Part, source: Source) -> Iterator[Sentence]:
    yield from _methods(report)
    yield from notes(Topic.ROLLOUTS, _notes(report, source))


SECTION = Section(figures, sentences=sentences)
