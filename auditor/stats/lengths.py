"""The truth within bands of CoT length.

The main model does not know length, so splitting its draws by length would show every band as
alike. Here each cell is split by band, and the model is fitted again with length as a term.
"""

from copy import copy
from dataclasses import replace

import numpy as np
from scipy import sparse

from auditor.stats.arrays import Integers, distinct_rows
from auditor.stats.design import Design, Linear, Term
from auditor.stats.population import Population, Readings
from auditor.stats.truth import Truth

BANDS = 3


def length_bands(lengths: Integers) -> Integers:
    """Each rollout's band, from the shortest: thirds, but equal lengths stay together."""
    cuts = np.quantile(lengths, np.arange(1, BANDS) / BANDS, method="lower")
    return np.unique(np.searchsorted(cuts, lengths), return_inverse=True)[1]


def truth_by_band(
    population: Population, design: Design, readings: Readings, band: Integers
) -> tuple[Truth, Integers]:
    """The truth of the split cells, and the band of each."""
    first, cell = distinct_rows(np.column_stack([population.cell, band]))
    split = copy(population)
    split.cell, split.cell_count = cell, np.bincount(cell)
    split.cell_group, split.cell_pattern = population.group[first], population.pattern[first]

    sound, flawed, _ = population.patterns.sum(axis=1)[split.cell_pattern].T
    lean, level = (sound - flawed) / np.maximum(sound + flawed, 1), band[first]
    added = Linear.of(len(first), [Term(1.0, 0, 0.8, level), Term(lean, 0, 0.8, level)])
    parent = population.cell[first]
    matrix = sparse.csr_array(sparse.hstack([design.sound.matrix[parent], added.matrix], "csr"))
    design = replace(design, sound=Linear(design.sound.offset[parent], matrix))
    cells, _ = split.cells(readings)
    return Truth(split, design, cells), level[cells.origin]
