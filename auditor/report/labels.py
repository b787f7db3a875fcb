"""The report's sections on the labels: where they came from, and how well they agree."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import combinations

import numpy as np

from auditor.estimates.analysis import Analysis
from auditor.estimates.consensus import blind, consensus_of, current, standing_labels
from auditor.report.totals import label_totals
from auditor.report.types import Agreement, AnnotatorErrors, LabelCounts, RubricRow
from auditor.stats.agreement import cohen_kappa, krippendorff_alpha, stratified_difference
from auditor.stats.figures import interval_around
from auditor.stats.rules import decide
from auditor.stats.terms import MAJORITY
from cot_audit_store.database import Database
from cot_audit_store.records import IMPORTED, PICKED, RANDOM_SAMPLE, Label


def _standing_labels(analysis: Analysis) -> Iterator[tuple[int, Label]]:
    """On correct rollouts, each with its rollout's position. Repeats are not among them."""
    for number, position in analysis.snapshot.positions(analysis.logs).items():
        labels = current(analysis.logs[number]).values()
        yield from ((position, label) for label in labels if label.verdict)


def log_at(analysis: Analysis, position: int) -> list[Label]:
    """The entries on a labelled rollout's CoT, or its own where those are taken as true."""
    own = analysis.logs.get(int(analysis.snapshot.numbers[position]), [])
    shared = analysis.shared_logs[int(analysis.population.original[position])]
    return own if standing_labels(own) and analysis.labels.certain[position] else shared


def _was_observed(label: Label) -> bool:
    """Given in this tool, which records the rubric and a queue's reason. Others only claim."""
    return label.queue != IMPORTED and bool(
        label.rubric and (label.reason or label.queue == PICKED)
    )


def _tally(words: Iterable[str]) -> dict[str, int]:
    return dict(sorted(Counter(words).items()))


def label_counts(db: Database, analysis: Analysis) -> LabelCounts:
    standing = list(_standing_labels(analysis))
    labels, labelled = [label for _, label in standing], sorted({at for at, _ in standing})
    others = analysis.logs.keys() - analysis.snapshot.positions(analysis.logs).keys()
    return {
        **label_totals(db),
        "on_other_rollouts": sum(
            consensus_of(analysis.logs[number]) is not None for number in others
        ),
        "sampled": int(analysis.labels.sampled[labelled].sum()),
        "taken_as_true": int(analysis.labels.certain[labelled].sum()),
        "duplicates": int(analysis.labels.read.sum()) - len(labelled),
        "not_blind": sum(label.saw_votes for label in labels),
        "blind": sum(not label.saw_votes and _was_observed(label) for label in labels),
        "adjudicated": sum(label.adjudicated for label in labels),
        "rubrics": sorted({label.rubric for label in labels if label.rubric}),
        "queues": _tally(label.queue for label in labels),
        "random_sample": sum(
            one.queue == IMPORTED and one.reason == RANDOM_SAMPLE for one in labels
        ),
        "declared_queues": _tally(
            label.queue for label in labels if label.queue != IMPORTED and not _was_observed(label)
        ),
    }


def agreement(analysis: Analysis) -> Agreement | None:
    """None until two people have decided the same rollout without having seen the votes."""
    tallies, pairs = [], defaultdict(list)
    for log in analysis.shared_logs.values():
        readings = current([label for label in blind(log) if not label.adjudicated])
        sound = {
            name: int(label.verdict == "sound")
            for name, label in sorted(readings.items())
            if label.verdict in ("sound", "flawed")
        }
        if len(sound) > 1:
            tallies.append([sum(sound.values()), len(sound) - sum(sound.values())])
            for first, second in combinations(sound, 2):
                pairs[first, second].append([sound[first], sound[second]])
    if not tallies:
        return None
    rng = partial(analysis.population.rng, "agreement")  # afresh each time, so names do not matter
    return {
        "rollouts": len(tallies),
        "split": sum(all(tally) for tally in tallies),
        "alpha": krippendorff_alpha(np.array(tallies), rng()),
        "pairs": [
            {
                "annotators": list(names),
                "rollouts": len(verdicts),
                "agreed": sum(first == second for first, second in verdicts),
                "kappa": cohen_kappa(np.array(verdicts)[:, 0], np.array(verdicts)[:, 1], rng()),
            }
            for names, verdicts in sorted(pairs.items())
        ],
    }


def annotator_errors(analysis: Analysis) -> Iterator[AnnotatorErrors]:
    """Of those whose readings train the model. Labels that are taken as true are no readings."""
    readings = analysis.readings[analysis.readings.sampled]
    twice = (readings.tally.sum(axis=1) > 1) | readings.certain
    for name, (miss, false_alarm) in sorted(analysis.reader_errors.items()):
        first = 3 * analysis.readers.index(name)
        own = readings.said[:, first : first + 3].sum(axis=1)
        if own.any():
            yield {
                "annotator": name,
                "readings": int(own.sum()),
                "read_twice": int(np.count_nonzero(own[twice])),
                "miss": interval_around(miss.mean(), miss),
                "false_alarm": interval_around(false_alarm.mean(), false_alarm),
            }


def rubrics(analysis: Analysis) -> Iterator[RubricRow]:
    """Each beside the one used most, on like cases: a queue serves other cases as it learns."""
    population, labels = analysis.population, list(_standing_labels(analysis))
    read = np.flatnonzero(analysis.labels.read)
    benchmark = population.curve_benchmark[population.curve[read]]
    kinds, kind = np.unique(
        3 * benchmark + decide(MAJORITY, analysis.votes[read]), return_inverse=True
    )
    stratum = dict(zip(read.tolist(), kind.tolist(), strict=True))
    used = Counter(label.rubric for _, label in labels)
    order = sorted(used, key=lambda version: (version is None, -used[version], version))
    tallies = {version: np.zeros((len(kinds), 2), int) for version in order}
    for position, label in labels:
        if label.verdict != "unsure":
            tallies[label.rubric][stratum[position], int(label.verdict == "sound")] += 1
    for version, tally in tallies.items():
        compared = version not in (None, order[0])
        yield {
            "rubric": version,
            "labels": used[version],
            "sound": int(tally[:, 1].sum()),
            "flawed": int(tally[:, 0].sum()),
            "more_flawed": stratified_difference(
                tally, tallies[order[0]], population.rng("rubrics")
            )
            if compared
            else None,
        }
