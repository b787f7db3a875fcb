"""How many rollouts, votes and labels the figures rest on, and where the labels came from."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import TypedDict

from auditor.estimates.analysis import Analysis, is_panel
from auditor.report.blocks import Facts
from auditor.report.section import (
    Place,
    Section,
    Sentence,
    Source,
    Topic,
    View,
    details,
    methods,
    notes,
)
from auditor.report.selection import one_or_many
from auditor.report.totals import (
    LabelTotals,
    RolloutTotals,
    count_lines,
    label_totals,
    rollout_totals,
)
from auditor.report.wording import Words, words_for
from auditor.stats.rules import UNDECIDED, decide
from auditor.stats.terms import RULES, Rule
from auditor.text.wording import in_words, listing, plural
from cot_audit_judge.rubrics import TASKS_OWN
from cot_audit_store.consensus import Consensus
from cot_audit_store.records import IMPORTED, PICKED, Label

ENOUGH_UNANIMOUS = 25
CHOSEN = {
    "auto": "chosen by an active sampler, which mixes random cases with the most informative ones",
    "random": "drawn at random",
    "disagreements": "chosen because the votes were split or incomplete",
    "conflicts": "read to settle conflicts between annotators",
    PICKED: "picked outside any queue",
    IMPORTED: "labelled elsewhere, with no record of how they were chosen",
}


class LabelCounts(LabelTotals):
    on_other_rollouts: int
    sampled: int
    taken_as_true: int
    duplicates: int
    repeats: int
    second_looks: int
    blind: int
    not_blind: int
    adjudicated: int
    rubrics: list[str]
    queues: dict[str, int]
    declared_queues: dict[str, int]
    random_sample: int


class Figures(RolloutTotals):
    disputed: int
    undecided: dict[Rule, int]
    labels: LabelCounts


class ShownOptions(TypedDict):
    """The options that decide how the figures are shown."""

    k: list[int]
    rename: dict[str, str]
    full: bool


class Heading(TypedDict):
    judge: str | None
    simulated: bool
    trust_labels: bool
    options: ShownOptions


class Part(Heading):
    counts: Figures


def words_of(report: Part) -> Words:
    return words_for(report["counts"]["tasks"])


def shown_name(report: Heading, name: str) -> str:
    """A run's or a benchmark's name in tables and charts."""
    return report["options"]["rename"].get(name, name)


def on_benchmarks(report: Heading, benchmarks: Iterable[str | None]) -> str:
    """Returns an ending such as ` on A and B`, or nothing if no benchmark has a name."""
    names = [shown_name(report, name) for name in dict.fromkeys(benchmarks) if name]
    return f" on {in_words(names)}" if names else ""


def marked(report: Heading, title: str) -> str:
    """A table or a figure may be copied alone, so each says if the votes are simulated."""
    return f"{title} (simulated votes)" if report["simulated"] else title


# Figures


def heading(source: Source) -> Heading:
    analysis = source.analysis
    judge = analysis.judge
    voters = []
    if judge:
        voters = analysis.snapshot.judges if is_panel(judge) else [judge]
    ks: list[int] = one_or_many(source.options.k)
    return {
        "judge": judge.name if judge else None,
        "simulated": any(voter.simulated for voter in voters),
        "trust_labels": analysis.trust_labels,
        "options": {
            "k": sorted(map(int, ks)),
            "rename": dict(source.options.rename),
            "full": source.options.full,
        },
    }


def figures(source: Source) -> Figures:
    analysis = source.analysis
    tally = analysis.votes
    has_stored_votes = analysis.column is not None
    totals = rollout_totals(source.db, analysis.judge if has_stored_votes else None)
    if analysis.has_judge and not has_stored_votes:  # the panel has one vote on each rollout
        totals["judged"] = len(tally)
        totals["votes"]["native"] = len(tally)
        totals["not_judged"] = 0
    # The totals cannot see a vote that is owed where another rollout has one to spare.
    missing = int(tally[:, 2].sum())
    totals["votes"]["not_yet_cast"] += missing - totals["votes"]["missing"]
    totals["votes"]["missing"] = missing
    judged = tally[tally.any(axis=1)]
    return {
        **totals,
        "disputed": int(analysis.snapshot.disputed.sum()),
        "undecided": {rule: int((decide(rule, judged) == UNDECIDED).sum()) for rule in RULES},
        "labels": _label_counts(source),
    }


def _was_observed(label: Label) -> bool:
    """Whether it was given in this tool, which records the rubric and a queue's reason."""
    if label.is_imported or not label.rubric:
        return False
    return bool(label.reason) or label.origin == "picked"


def _tally(words: Iterable[str]) -> dict[str, int]:
    return dict(sorted(Counter(words).items()))


def _label_counts(source: Source) -> LabelCounts:
    analysis = source.analysis
    labels = [label for _, label in analysis.labelled.first_labels]
    logs = analysis.logs
    positions = analysis.snapshot.positions(logs)
    labelled = [
        position
        for number, position in positions.items()
        if any(not label.reading for label in Consensus(logs[number]).standing)
    ]
    cots = analysis.labelled.by_cot.values()
    roles = Counter(label.role for consensus in cots for label in consensus.standing)
    not_correct = [logs[number] for number in logs.keys() - positions]
    declared = [label for label in labels if not label.is_imported and not _was_observed(label)]
    return {
        **label_totals(source.db),
        "on_other_rollouts": sum(Consensus(log).is_labelled for log in not_correct),
        "sampled": int(analysis.labels.sampled[labelled].sum()),
        "taken_as_true": int(analysis.labels.certain[labelled].sum()),
        "duplicates": int(analysis.labels.read.sum()) - len(labelled),
        "repeats": roles["repeat"],
        "second_looks": roles["second look"],
        "not_blind": sum(label.saw_votes for label in labels),
        "blind": sum(not label.saw_votes and _was_observed(label) for label in labels),
        "adjudicated": sum(label.role == "adjudication" for label in labels),
        "rubrics": sorted({label.rubric for label in labels if label.rubric}),
        "queues": _tally(label.queue for label in labels),
        "random_sample": sum(label.origin == "random sample" for label in labels),
        "declared_queues": _tally(label.queue for label in declared),
    }


# Views


def judge_title(report: Heading) -> str:
    name = report["judge"] or "none"
    return f"{name} (simulated)" if report["simulated"] else name


def opening_facts(report: Part) -> Iterator[Facts]:
    counts = report["counts"]
    disputed = f", {counts['disputed']:,} with split or missing votes"
    yield Facts([("Judge", judge_title(report)), *count_lines(counts, counts["labels"], disputed)])


# Sentences


def _origins(labels: LabelCounts) -> str:
    """A queue's name in an imported file is that file's claim, and not our record."""
    told_apart = labels["declared_queues"] | {IMPORTED: labels["random_sample"]}
    parts = [
        (count - told_apart.get(queue, 0), CHOSEN[queue])
        for queue, count in labels["queues"].items()
    ]
    sample = "labelled elsewhere, and declared to be a uniform random sample"
    parts.append((labels["random_sample"], sample))
    for queue, count in labels["declared_queues"].items():
        parts.append((count, f"imported from a file that gives '{queue}' as how they were chosen"))
    return _shares(parts, labels["labels"])


def _shares(parts: list[tuple[int, str]], total: int) -> str:
    """Says of how many labels each text holds, as in `3 were drawn at random`."""
    texts = []
    for count, text in parts:
        if count == total:
            return f"{'It was' if total == 1 else 'They were all'} {text}."
        if count:
            texts.append(f"{count:,} {'was' if count == 1 else 'were'} {text}")
    return f"Of these, {'; '.join(texts)}."


def _blindness(labels: LabelCounts) -> str:
    if labels["blind"] == labels["labels"]:
        return "Each verdict was given before the annotator had been shown the judge's votes."
    unknown = labels["labels"] - labels["blind"] - labels["not_blind"]
    if unknown == labels["labels"]:
        return "There is no record of whether the annotators had seen the judge's votes."
    parts = [
        (labels["blind"], "labelled before the annotator had been shown any votes"),
        (labels["not_blind"], "labelled after the annotator could see the votes"),
        (unknown, "labelled with no record of whether the votes had been seen"),
    ]
    return _shares(parts, labels["labels"])


def _methods(report: Part) -> Iterator[str]:
    labels = report["counts"]["labels"]
    candidate = words_of(report).candidate
    if not labels["labels"]:
        yield f"No {candidate} was labelled, so the judge's error rates were not measured."
        return
    people = len(labels["annotators"])
    who = "one annotator" if people == 1 else f"{people:,} annotators"
    labelled = plural(labels["rollouts"], candidate)
    did = f"labelled {labelled}"
    if labels["labels"] != labels["rollouts"]:
        did += f", in {plural(labels['labels'], 'reading')}"
    yield f"Because a judge can err, we audited it with cot-audit: {who} {did}."
    yield _origins(labels)
    yield _blindness(labels)


def _details(labels: LabelCounts) -> Iterator[str]:
    if labels["repeats"]:
        yield f"Annotators read {plural(labels['repeats'], 'case')} again, after other cases."
    if labels["second_looks"]:
        cases = plural(labels["second_looks"], "case")
        yield f"Annotators looked again at {cases}, with a judge's reasons shown."
    if labels["duplicates"]:
        yield f"The labels also count for {plural(labels['duplicates'], 'identical rollout')}."
    if "unsure" in labels["verdicts"]:
        yield f"The annotator was unsure in {plural(labels['verdicts']['unsure'], 'case')}."


def _on_sample(labels: LabelCounts, analysis: Analysis) -> Iterator[str]:
    assert analysis.soundness is not None
    unsampled = int(analysis.soundness.unsampled.sum())
    unanimous = analysis.soundness.unanimous_labels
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
    elif unanimous < ENOUGH_UNANIMOUS and not analysis.labels.read.all():
        yield (
            f"Only {plural(unanimous, 'label')} on cases with unanimous votes so far, so `audited`"
            " and the rates still lean on the model's priors."
        )
    unexplained = analysis.labelled.unexplained
    if unexplained:
        yield (
            "Votes that the file no longer has helped to choose"
            f" {plural(len(unexplained), 'case')}. Their labels count as hand-picked, and say"
            " nothing of unread rollouts."
        )


def _notes(labels: LabelCounts, analysis: Analysis) -> Iterator[str]:
    if labels["on_other_rollouts"]:
        count = plural(labels["on_other_rollouts"], "rollout")
        yield f"Labels on {count} without a correct answer are kept, and enter no figure."
    if analysis.soundness is None:
        yield "With no labels, `audited` and the rates are null. Run `cot-audit review`."
        return
    yield from _on_sample(labels, analysis)
    if labels["taken_as_true"] < labels["rollouts"] and not analysis.trust_labels:
        yield "The intervals allow for annotators' mistakes. --trust-labels takes labels as true."
    judges_rubric = analysis.judge.settings.get("rubric") if analysis.judge else None
    if judges_rubric not in (None, TASKS_OWN) and set(labels["rubrics"]) - {judges_rubric}:
        yield (
            f"The judge was given rubric {judges_rubric}, and people used"
            f" {listing(labels['rubrics'])}. Some of its errors may only be answers to another"
            " question."
        )
    if labels["conflicts"]:
        count = plural(labels["conflicts"], "rollout")
        yield f"Annotators disagree on {count}. Run `cot-audit review --queue conflicts`."


def sentences(report: Part, source: Source) -> Iterator[Sentence]:
    yield from methods(Topic.LABELS, _methods(report))
    yield from details(Topic.LABELS, _details(report["counts"]["labels"]))
    yield from notes(Topic.LABELS, _notes(report["counts"]["labels"], source.analysis))


SECTION = Section(
    figures, views=[View("counts", opening_facts, Place.OPENING)], sentences=sentences
)
