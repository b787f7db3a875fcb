"""Whether the CoTs' length, and their likeness to labelled ones, help to predict soundness."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.special import logit
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression

from auditor.stats.arrays import Flags, Floats, Integers
from auditor.stats.population import Population
from benchmarks.replay.learning import as_arrays
from benchmarks.replay.sets import Replay, text_of
from benchmarks.tables import print_row, start_table
from tests.helpers.simulation import Simulation

LABELS, ORDERS = 200, 8


def _chances(population: Population, sound: Flags) -> tuple[Floats, Integers]:
    sim = Simulation(population, sound, trust=True)
    sim.label("random", LABELS)
    return sim.soundness().chance, sim.readings().rollout


def _brier_scores(replay: Replay) -> list[float]:
    """On the unread CoTs. Likeness is weighed with their truth in view, which flatters it."""
    population, sound = as_arrays(replay)
    chance, read = _chances(population, sound)
    without_length, _ = _chances(replace(population, length=np.ones(len(sound), int)), sound)
    unread = np.setdiff1d(np.flatnonzero(population.copies), read)
    words = TfidfVectorizer(token_pattern=r"\w+|[^\w\s]", ngram_range=(1, 2), sublinear_tf=True)
    texts = words.fit_transform([text_of(row)[1] for row in replay.rows if row["correct"]])
    siblings = population.problem[unread, None] == population.problem[read]
    likeness, signs = (texts[unread] @ texts[read].T).toarray() * siblings, 2.0 * sound[read] - 1
    known = np.column_stack([logit(chance[unread].clip(1e-4, 1 - 1e-4)), siblings @ signs])
    refitted = [
        LogisticRegression(C=10).fit(table, sound[unread]).predict_proba(table)[:, 1]
        for table in (known, np.column_stack([known, likeness**2 @ signs]))
    ]
    predictions = [without_length[unread], chance[unread], *refitted]
    return [float(np.mean((one - sound[unread]) ** 2)) for one in predictions]


def print_features(paths: list[Path]) -> None:
    start_table(
        f"Fall in the Brier score after {LABELS} random labels", "set", "length", "likeness"
    )
    for path in paths:
        scores = np.mean([_brier_scores(Replay.of(path, order)) for order in range(ORDERS)], axis=0)
        print_row([path.name.split(".")[0], *(f"{1 - b / a:.0%}" for a, b in scores.reshape(2, 2))])
