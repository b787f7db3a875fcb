"""How the figures were made: the facts that the file records, and a paragraph of them."""

import json
from collections import defaultdict
from collections.abc import Iterator
from hashlib import sha256
from importlib.metadata import version
from typing import Literal

from auditor.estimates.analysis import PANEL_JUDGE, Analysis
from auditor.report.findings import on_annotators, weakness
from auditor.report.lookup import by_curve, lost_votes, words_of
from auditor.report.rates import stopped_early
from auditor.report.types import LabelCounts, Provenance, Report
from auditor.report.wording import decimal, words_for
from auditor.stats.imputation import usual_votes
from auditor.stats.soundness import SoundnessDraws
from auditor.stats.terms import MAJORITY
from auditor.text.wording import extent, listing, plural
from cot_audit_store.records import IMPORTED, PICKED

TOLD_APART = ("engine", "protocol", "taught_by", "lessons", "holds")
KINDS_OF_JUDGE = {
    "function": "It is a Python function.",
    "arithmetic": "It uses no model, and rejects on a false calculation that is left standing.",
    "steps": "It checked the whole and then the parts, and confirmed each objection.",
}
CHOSEN = {
    "auto": "chosen by a queue that mixes random cases with those expected to narrow the intervals",
    "random": "drawn at random",
    "disagreements": "chosen because the votes were split or incomplete",
    "conflicts": "to settle conflicts between annotators",
    PICKED: "picked outside any queue",
    IMPORTED: "imported, with no record of how they were chosen",
}


def _members(analysis: Analysis) -> list[str]:
    """The model leaves out a judge that has voted only on labelled cases."""
    judges = enumerate(analysis.snapshot.judges)
    return [judge.name for column, judge in judges if not analysis.following[column]]


def provenance(analysis: Analysis) -> Provenance:
    judge, soundness, cast = analysis.judge, analysis.soundness, analysis.votes.sum(axis=1)
    return {
        "model": judge.model if judge else None,
        "prompt_sha256": (
            sha256(judge.prompt.encode()).hexdigest() if judge and judge.prompt else None
        ),
        "settings": dict(sorted(judge.settings.items())) if judge else {},
        "votes": {
            "usual": usual_votes(analysis.votes),
            "fewest": int(cast[cast > 0].min()),
            "most": int(cast.max()),
        }
        if cast.any()
        else None,
        "stopped_early": stopped_early(analysis),
        "panel_of": _members(analysis) if judge is PANEL_JUDGE else None,
        "estimator": _estimator(soundness) if soundness else None,
        "draws": soundness.draws if soundness and not soundness.is_exact else 0,
        "seed": str(analysis.population.seed),  # 63 bits, which a JSON number would round
        "version": version("cot-audit"),
        "partial_curves": sum(
            curve in analysis.snapshot.partial and not curve.replaced_in
            for curve in analysis.snapshot.curves
        ),
    }


def _estimator(soundness: SoundnessDraws) -> Literal["exact", "ranges", "model"]:
    if soundness.is_exact:
        return "exact"
    return "ranges" if soundness.unsampled.any() else "model"


def _on_names(report: Report) -> str:
    curves, steps = by_curve(report["summaries"]), defaultdict[str, set[int]](set)
    for curve in curves:
        steps[curve.run] |= {curve.checkpoint} if curve.checkpoint is not None else set()
    runs = [
        run
        + (f" (checkpoint{'s' * (len(at) > 1)} {', '.join(map(str, sorted(at)))})" if at else "")
        for run, at in steps.items()
    ]
    benchmarks = dict.fromkeys(curve.benchmark for curve in curves if curve.benchmark)
    where = f", on {', '.join(benchmarks)}" if benchmarks else ""
    return f"The curves are of the run{'s' * (len(runs) > 1)} {', '.join(runs)}{where}."


def _on_soundness(report: Report) -> Iterator[str]:
    cot = words_of(report).cot
    yield f"A {cot} is sound if its reasoning is logically accurate and complete, and else flawed."
    for row in report["rubrics"]:
        if row["sound_means"]:
            tasks = f", for {listing(row['tasks'])}" * (len(report["counts"]["tasks"]) > 1)
            yield f'In the words of rubric {row["rubric"]}{tasks}: "{row["sound_means"]}"'


def _on_rollouts(report: Report) -> Iterator[str]:
    counts, summaries = report["counts"], report["summaries"]
    words = words_of(report)
    yield (
        f"With cot-audit {report['provenance']['version']}, we audited"
        f" {plural(counts['rollouts'], 'rollout' if words.has_answers else words.cot)} on"
        f" {plural(counts['problems'], 'problem')}"
        + (f"; {counts['correct']:,} had a correct answer." if words.has_answers else ".")
    )
    unanswered = sum(r["correct"] for r in summaries if not words_for([r["task"]]).has_answers)
    if unanswered and words.has_answers:
        yield f"With no final answer to check, {unanswered:,} of them count as correct."

    if summaries:
        yield _on_names(report)
        metrics = "CoT-Pass@K follows equation 21"
        if words.has_answers:
            metrics = "Pass@K and CoT-Pass@K follow equations 20 and 21"
        sizes = [size for row in summaries for size in (row["smallest_g"], row["largest_g"])]
        yield (
            f"{metrics} of arXiv:2506.14245, with G = {extent(sizes)} for each problem and model."
        )
    if report["provenance"]["partial_curves"]:
        yield (
            "Some rollouts came from a filtered export, "
            "so they enter no curve, and the error rates describe only the rollouts kept."
        )
    if timed_out := counts["answer_check_timed_out"]:
        yield f"The answer check timed out on {timed_out:,}, which the estimates count as wrong."


def _on_judge(report: Report) -> Iterator[str]:
    counts, source = report["counts"], report["provenance"]
    settings = source["settings"]
    if not source["votes"]:
        return
    if (members := source["panel_of"]) is not None:
        yield (
            "The verdicts are those of a panel, which the labels taught to weigh the votes of"
            f" {plural(len(members), 'judge')}. It accepts at a probability of 0.5. Its verdict on"
            " a labelled rollout comes from a fit without that label, and its error rates come from"
            " those verdicts."
        )
        if report["simulated"]:
            yield "Some of the votes are simulated: no model cast them."
        return
    details = [
        *(
            [f"model {source['model']}"]
            if source["model"] not in (None, settings.get("engine"))
            else []
        ),
        *([f"prompt SHA-256 {source['prompt_sha256'][:12]}"] if source["prompt_sha256"] else []),
        *(f"{key} {json.dumps(value)}" for key, value in settings.items() if key not in TOLD_APART),
    ]
    fewest, most = source["votes"]["fewest"], source["votes"]["most"]
    votes = plural(most, "vote") if fewest == most else f"{fewest} to {most} votes"
    described = f" ({', '.join(details)})" if details else ""
    yield (
        f"The {'simulated ' * report['simulated']}judge {report['judge']}{described}"
        f" {'was asked for' if source['model'] else 'has'} {votes} on each of"
        f" {plural(counts['judged'], words_of(report).candidate)}."
    )
    if report["simulated"]:
        yield "Its votes are simulated: no model cast them."
    elif not details:
        yield "Its votes were imported, with no record of the model or the prompt."
    kinds = str(settings.get("engine")), str(settings.get("protocol"))
    yield from (KINDS_OF_JUDGE[kind] for kind in kinds if kind in KINDS_OF_JUDGE)
    if isinstance(taught := settings.get("taught_by"), list):
        yield (
            f"Its prompt was improved with the labels on {plural(len(taught), 'problem')}, all in"
            " one fixed half of the problems. The error rates and the audited figures use only its"
            " votes on the other half."
        )
    if (scores := report["scores"]) and scores["threshold"] is not None:
        yield f"A score with no verdict counted as sound from {scores['threshold']:g} up."
    if recovered := counts["votes"]["recovered"]:
        yield f"The verdict of {plural(recovered, 'vote')} came from a follow-up request."
    if source["stopped_early"]:
        yield "A rollout's votes stopped once they had decided the majority."
    if missing := lost_votes(report):
        undecided = counts["undecided"][MAJORITY]
        left = plural(undecided, "rollout") if undecided else "no rollout"
        yield f"{plural(missing, 'vote')} gave no verdict, which left {left} without a majority."
    if counts["not_judged"] or counts["undecided"][MAJORITY]:
        yield (
            "Missing votes are imputed. The error rates leave out the rollouts that have no"
            " verdict at all."
        )


def _origins(labels: LabelCounts) -> str:
    """A queue's name in an imported file is that file's claim, and not our record."""
    declared, sample = labels["declared_queues"], labels["random_sample"]
    elsewhere = declared | {IMPORTED: sample}
    parts = [(count - elsewhere.get(q, 0), CHOSEN[q]) for q, count in labels["queues"].items()]
    parts.append((sample, "imported, and declared to be a uniform sample of their curves"))
    parts += [
        (count, f"imported from a file that gives '{queue}' as how they were chosen")
        for queue, count in declared.items()
    ]
    return "; ".join(
        f"{'all' if count == labels['labels'] else f'{count:,}'} {text}"
        for count, text in parts
        if count
    )


def _blindness(labels: LabelCounts) -> str:
    unknown = labels["labels"] - labels["blind"] - labels["not_blind"]
    parts = [
        (labels["blind"], "came before the review tool had shown the annotator any votes"),
        (labels["not_blind"], "came after the annotator could see the votes"),
        (unknown, "came with no record of whether they were blind"),
    ]
    return f"Of these, {', and '.join(f'{count:,} {text}' for count, text in parts if count)}."


def _on_labels(report: Report) -> Iterator[str]:
    labels = report["counts"]["labels"]
    if not labels["labels"]:
        yield (
            f"No {words_of(report).candidate} was labelled, so the judge's error rates were not"
            " measured."
        )
        return
    yield (
        f"We used {plural(labels['labels'], 'label')} on"
        f" {plural(labels['rollouts'], words_of(report).candidate)}, from"
        f" {plural(len(labels['annotators']), 'annotator')} ({_origins(labels)})."
    )
    yield _blindness(labels)
    if labels["repeats"]:
        yield f"Annotators read {plural(labels['repeats'], 'case')} again, after other cases."
    if labels["second_looks"]:
        yield (
            f"They looked again at {plural(labels['second_looks'], 'case')}, with a judge's reasons"
            " shown."
        )
    if labels["duplicates"]:
        yield f"The labels also count for {plural(labels['duplicates'], 'identical rollout')}."
    if unsure := labels["verdicts"].get("unsure"):
        yield f"The annotator was unsure in {unsure:,}."
    if labels["rubrics"]:
        used = (
            f"{row['labels']:,} under " + (f"version {row['rubric']}" if row["rubric"] else "none")
            for row in report["rubrics"]
        )
        yield f"By the rubric recorded, there were {', '.join(used)}."
    if not (found := report["agreement"]):
        yield "No rollout has two independent verdicts, so agreement was not measured."
    elif found["alpha"]:
        yield (
            f"On the {plural(found['rollouts'], 'rollout')} with two or more verdicts,"
            f" Krippendorff's alpha was {decimal(found['alpha'])}."
        )
    if labels["conflicts"]:
        yield f"Conflicts remain open on {plural(labels['conflicts'], 'rollout')}."


def _on_estimator(report: Report) -> Iterator[str]:
    source, labels, words = report["provenance"], report["counts"]["labels"], words_of(report)
    if source["estimator"] == "exact":
        yield (
            f"Every {words.candidate} has a label taken as true, so the audited figures are counts."
        )
    elif source["estimator"] == "ranges":
        yield (
            "The labels do not speak for all unread rollouts, so audited figures are given as"
            " ranges, in which those rollouts may all be sound or all flawed."
        )
    elif source["estimator"] == "model":
        yield (
            "Audited figures are posterior means with pointwise 95% intervals, from"
            f" {source['draws']:,} draws of a Bayesian logistic model of each {words.cot}'s"
            " soundness given what was known before it was read, such as the votes, the run and"
            " the problem. It was fitted to the labels of the"
            f" {plural(labels['sampled'], 'rollout')} that count as sampled."
        )
    if source["estimator"] in ("ranges", "model"):
        if labels["taken_as_true"]:
            yield f"The labels of {plural(labels['taken_as_true'], 'rollout')} were taken as true."
        if labels["taken_as_true"] < labels["rollouts"] and not report["trust_labels"]:
            which = "other " if labels["taken_as_true"] else ""
            yield f"The model estimates each annotator's mistakes in the {which}labels."
    if checks := report["model_free"]:
        yield (
            "Des Raj's estimator on the cases drawn at random, which uses no model, gave an"
            f" interval that overlaps the audited one for {sum(not row['apart'] for row in checks)}"
            f" of the {plural(len(checks), 'figure')} checked."
        )
    if any(row["shared_problems"] > 1 for row in report["differences"]):
        yield "Intervals of differences add a paired bootstrap over the shared problems."


def methods(report: Report) -> str:
    parts = (_on_rollouts, _on_soundness, _on_judge, _on_labels, _on_estimator, weakness)
    sentences = [sentence for part in parts for sentence in part(report)]
    first = on_annotators(report["agreement"], report["people"])
    return " ".join([*first, *sentences])
