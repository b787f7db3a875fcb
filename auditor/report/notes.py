"""What a reader must know to use the figures, and why any of them is null."""

import shlex
from collections.abc import Iterator

import numpy as np

from auditor.estimates.analysis import Analysis
from auditor.report.lookup import curve_of, lost_votes, words_of
from auditor.report.selection import shown_curves
from auditor.report.types import Rates, Report, Summary
from auditor.report.wording import words_for
from auditor.stats.terms import MAJORITY
from auditor.text.wording import listing, plural
from cot_audit_store import rollouts, totals
from cot_audit_store.database import Database

ENOUGH_UNANIMOUS = 25


def _with_answers(report: Report) -> list[Summary]:
    return [row for row in report["summaries"] if words_for([row["task"]]).has_answers]


def _on_rollouts(db: Database, analysis: Analysis, report: Report) -> Iterator[str]:
    partial = [curve for curve in analysis.snapshot.curves if curve in analysis.snapshot.partial]
    if filtered := [str(curve) for curve in partial if not curve.replaced_in]:
        yield (
            f"No curves for {listing(filtered)}: a filtered export lacks some of the rollouts."
            " The rates describe only the rollouts that it kept."
        )
    if replaced := [str(curve) for curve in partial if curve.replaced_in]:
        yield (
            f"No curves for {listing(replaced)}: an import has replaced these rollouts. Their"
            " votes and labels still count towards the judge's error rates."
        )
    for _, curve, groups, _ in shown_curves(analysis):
        if groups.size.min() < groups.size.max():
            problem = analysis.snapshot.problem_numbers[groups.problem[np.argmin(groups.size)]]
            smallest = rollouts.problem_name(db, int(problem))
            yield (
                f"{curve} stops at K = {groups.size.min()}, the G of problem"
                f" {smallest}; other problems have up to {groups.size.max()} rollouts."
            )
    flawless = [curve_of(row) for row in _with_answers(report) if row["correct"] == row["rollouts"]]
    if flawless:
        yield (
            f"No wrong answer at all in {listing(flawless)}. If wrong answers were filtered out"
            " before the import, Pass@K and CoT-Pass@K are too high."
        )
    sizes = {one.curve: int(one.groups.size.sum()) for one in shown_curves(analysis)}
    if unanswered := [
        f"{count:,} of {sizes[curve]:,} in {curve}"
        for curve, count in totals.unanswered(db).items()
        if curve in sizes and count >= max(3, sizes[curve] / 10)
    ]:
        yield (
            "Many responses have no final answer that we could find, and count as wrong:"
            f" {listing(unanswered)}. If they were not cut off, and do give one, Pass@K is too low."
        )
    if failed := len(rollouts.empty_replies(db)):
        yield (
            f"Pass@K is too low: `sample` of 0.1.0 stored {plural(failed, 'failed request')} as"
            " wrong. Run the same `sample` command again to replace them."
        )
    if len(report["summaries"]) + len(partial) < report["counts"]["curves"]:
        yield "Only some curves are shown. The counts and the judge's rates are of the whole file."
    if timed_out := report["counts"]["answer_check_timed_out"]:
        yield (
            f"The answer check timed out on {plural(timed_out, 'rollout')}. Curves count them as"
            " wrong in the estimate and as right at the upper end; differences count them as wrong."
        )
    if unsolved := [curve_of(row) for row in report["summaries"] if not row["correct"]]:
        yield f"P(CC|CA) is undefined for {listing(unsolved)}: no answer is correct."


def _on_votes(analysis: Analysis, report: Report) -> Iterator[str]:
    counts, judge = report["counts"], report["judge"]
    if judge is None:
        yield "No judge has voted, so the judge's curves and rates are null. Run `cot-audit judge`."
        return
    if analysis.follows_labels:
        yield (
            f"{judge} has voted on little else than labelled cases, which are no random"
            " sample, so its votes are left out here. `cot-audit compare` gives its rates beside"
            " another judge's."
        )
        return
    if report["provenance"]["panel_of"] is not None:
        yield (
            "The panel's curve counts only what it accepts, and so misses the few sound rollouts of"
            " hard problems. Quote the audited curve."
        )
    elif report["simulated"]:
        yield f"The votes of {judge} are simulated: no model cast them."
    if analysis.column in analysis.population.taught:
        yield (
            f"Labels of the tune half taught {judge}, so its error rates and their counts are for"
            " the test half of the problems."
        )
    if counts["not_judged"]:
        yield (
            f"{counts['not_judged']:,} of {counts['correct']:,} {words_of(report).candidate}s are"
            " not judged. The judge's curves take them to be like the judged ones on the same"
            " problem, and the rates leave them out."
        )
    if report["provenance"]["stopped_early"]:
        yield (
            "The votes stopped once they had decided the majority. So `any` and `all` are"
            " estimates, and their `labelled` counts lack the undecided cases. The calibration"
            " (vote shares, Brier score and AUC), the ROC curve of any scores, and the errors by"
            " number of votes are null."
            f" `cot-audit judge --name {shlex.quote(judge)}` casts the rest."
        )
    if missing := lost_votes(report):
        undecided = ", ".join(
            f"{count:,} under {rule}" for rule, count in counts["undecided"].items()
        )
        yield (
            f"{plural(missing, 'vote')} without a verdict; rollouts left undecided: {undecided}."
            " The judge's curves and rates take missing votes to be like the others."
        )
    silent = [
        curve_of(row)
        for row in report["summaries"]
        if row["correct"] and not row["p_cc_given_ca"][MAJORITY]
    ]
    if silent:
        yield f"The judge's curves are null for {listing(silent)}: it has given no verdict there."


def _on_labels(analysis: Analysis, report: Report) -> Iterator[str]:
    labels, soundness = report["counts"]["labels"], analysis.soundness
    if labels["on_other_rollouts"]:
        count = plural(labels["on_other_rollouts"], "rollout")
        yield f"Labels on {count} without a correct answer are kept, and enter no figure."
    if soundness is None:
        yield "With no labels, `audited` and the rates are null. Run `cot-audit review`."
        return
    unsampled = int(soundness.unsampled.sum())
    if unsampled and not labels["sampled"]:
        yield (
            f"No label came from a queue, so the labels say nothing of the {unsampled:,} unread"
            " rollouts: `audited` and the rates are ranges. Run `cot-audit review` for estimates"
            " or, if they are a random sample, import them with --random-sample."
        )
    elif unsampled:
        yield (
            f"Only disagreements have been read, which says nothing of the {unsampled:,} other"
            " rollouts: `audited` and the rates are ranges. `cot-audit review` now serves the"
            " few unanimous cases that give estimates."
        )
    elif soundness.unanimous_labels < ENOUGH_UNANIMOUS and not analysis.labels.read.all():
        yield (
            f"Only {plural(soundness.unanimous_labels, 'label')} on cases with unanimous votes so"
            " far, so `audited` and the rates still lean on the model's priors."
        )
    if unexplained := analysis.snapshot.unexplained(analysis.logs):
        yield (
            "Votes that the file no longer has helped to choose"
            f" {plural(len(unexplained), 'case')}. Their labels count as hand-picked, and say"
            " nothing of unread rollouts."
        )
    if labels["taken_as_true"] < labels["rollouts"] and not analysis.trust_labels:
        yield "The intervals allow for annotators' mistakes. --trust-labels takes labels as true."
    asked = report["provenance"]["settings"].get("rubric")
    if asked not in (None, "default") and {*labels["rubrics"]} - {asked}:
        yield (
            f"The judge was given rubric {asked}, and people used {listing(labels['rubrics'])}."
            " Some of its errors may only be answers to another question."
        )
    if labels["conflicts"]:
        count = plural(labels["conflicts"], "rollout")
        yield f"Annotators disagree on {count}. Run `cot-audit review --queue conflicts`."
    if changed := report["blind"]["changed"]:
        yield (
            f"On {plural(changed, 'rollout')}, a label was given or changed after seeing the"
            " votes. `blind` has the figures without those."
        )
    rates = report["rates"]
    sliced: list[Rates] = [
        *rates,
        *report["slices"]["benchmark"],
        *report["slices"]["length"],
    ]
    figures = [figure for row in sliced for figure in (row["fpr"], row["fnr"])]
    if not all(figures) or not all(row["precision"] and row["kappa"] for row in rates):
        yield (
            "A rate or score is null where it has nothing to divide by: the judge voted on no"
            " flawed rollout (FPR) or no sound one (FNR), or accepted none (precision)."
        )


def _on_sections(analysis: Analysis, report: Report) -> Iterator[str]:
    if analysis.can_rate and report["provenance"]["estimator"] == "ranges":
        yield (
            "While the rates are ranges, audited differences, calibration, and errors by kind of"
            " flaw and by number of votes are null."
        )
    elif any(row["fpr"] is None for row in report["slices"]["kind"]):
        yield "Errors by kind of flaw are null until a queue's case is labelled flawed."
    if any(row["shared_problems"] < 2 for row in report["differences"]):
        yield "Where two curves share one problem, the intervals over problems are null."
    tested = {curve_of(row) for row in report["theorem"]}
    if any(row["wrong_judged"] < row["wrong"] for row in report["theorem"]):
        yield "Theorem 1 takes the wrong answers with votes to be a random sample of their curve's."
    untested = [curve for curve in map(curve_of, _with_answers(report)) if curve not in tested]
    if untested and analysis.column is not None and report["counts"]["judged"]:
        where = f" for {listing(untested)}" if tested else ""
        yield (
            f"Theorem 1 is not tested{where}: it needs votes on wrong answers to problems that"
            " also have a right one (`cot-audit judge --wrong 200 --limit 0`)."
        )


def notes(db: Database, analysis: Analysis, report: Report) -> list[str]:
    if not analysis.snapshot.curves:
        return ["The file has no rollouts. Run `cot-audit import FILE`."]
    return [
        *_on_rollouts(db, analysis, report),
        *_on_votes(analysis, report),
        *_on_labels(analysis, report),
        *_on_sections(analysis, report),
    ]
