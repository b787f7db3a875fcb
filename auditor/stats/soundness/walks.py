"""Random walks over checkpoints, on a grid, and exact draws of them given the labels.

A whole walk is drawn with its jumps by one pass from its end and one from its start: the forward
and backward passes of a hidden Markov model. The work grows in proportion to the checkpoints.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from auditor.stats.arrays import Floats, Integers, distinct_rows, draw_index

LEAST_CHANCE = np.float32(1e-15)  # keeps a product of two chances clear of denormal numbers


class Law(NamedTuple):
    """The prior of some walks. They share one way to start and one way to step, both unknown."""

    values: Floats  # at the grid's points
    starts: Floats  # ways x grid
    steps: Floats  # ways x grid x grid, from a row's point to a column's
    ways: Floats  # the prior chance of each pair: ways to step x ways to start


class Drawn(NamedTuple):
    """A draw of the walks for each chain."""

    point: Integers  # nodes x chains
    start_chances: Floats  # chains x grid: the way to start that was drawn


def draw_by_logs(logs: Floats, rng: Generator) -> Integers:
    """Draws a column for each row, given the logarithms of their weights."""
    return draw_index(np.exp(logs - logs.max(axis=1, keepdims=True)), rng)


class Walks:
    """A node is one walk at one checkpoint.

    Nodes are numbered by their step, and within a step the longest walks come first. So a step's
    nodes are a slice, and their parents are the start of the step before.
    """

    def __init__(self, walk_of_curve: Integers, checkpoint_of_curve: Integers) -> None:
        keys = np.column_stack([walk_of_curve, checkpoint_of_curve])
        example, sorted_node = distinct_rows(keys)
        walk = walk_of_curve[example]
        step = np.arange(len(walk)) - np.searchsorted(walk, walk)
        order = np.lexsort((walk, -np.bincount(walk)[walk], step))  # the last key comes first
        self.node_of_curve = np.argsort(order)[sorted_node]
        self.nodes = len(walk)
        self.steps = int(step.max(initial=0))  # of the longest walk

        edges = np.searchsorted(step[order], np.arange(self.steps + 2)).tolist()
        self._first_nodes = slice(0, edges[1])
        self._links = [
            (slice(parents, parents + end - start), slice(start, end))
            for parents, start, end in zip(edges, edges[1:], edges[2:], strict=False)
        ]

    def _ahead(self, law: Law, log_chances: Floats) -> tuple[Floats, Floats]:
        """Returns the chance of the labels at and after each node, given its grid point.

        That is ways x nodes x chains x grid, up to factors. The sum of the factors' logarithms
        comes second, as ways x chains.
        """
        relative = log_chances - log_chances.max(axis=2, keepdims=True)
        own = np.exp(np.maximum(relative, np.log(LEAST_CHANCE)))
        ahead = np.repeat(own[None], len(law.steps), axis=0)
        factor = np.ones((*ahead.shape[:3], 1), ahead.dtype)
        ones = np.ones((own.shape[2], 1), ahead.dtype)  # a product with it is quicker than a sum
        backwards = np.ascontiguousarray(law.steps.transpose(0, 2, 1)[:, None])
        for parents, nodes in reversed(self._links):
            chance = ahead[:, parents]
            chance *= ahead[:, nodes] @ backwards
            factor[:, parents] = chance @ ones
            chance /= factor[:, parents]
            chance += LEAST_CHANCE
        return ahead, np.log(factor[..., 0]).sum(axis=1, dtype=float)

    def draw(self, law: Law, log_chances: Floats, rng: Generator) -> Drawn:
        """Draws the walks. `log_chances` are those of each node's labels: nodes x chains x grid."""
        ahead, log_factor = self._ahead(law, log_chances)
        chains = np.arange(log_chances.shape[1])

        # The ways to step and to start are drawn first, with the walks summed out.
        of_walks = np.log(ahead[:, self._first_nodes] @ law.starts.T)
        logs = of_walks.sum(axis=1) + log_factor[..., None] + np.log(law.ways)[:, None]
        pair = draw_by_logs(logs.transpose(1, 0, 2).reshape(len(chains), -1), rng)
        stepping, starting = np.divmod(pair, len(law.starts))

        # A weight over an exponential number is largest with a chance in proportion to the weight.
        ahead = ahead[stepping, :, chains].transpose(1, 0, 2)  # nodes x chains x grid
        ahead /= rng.standard_exponential(ahead.shape, np.float32) + LEAST_CHANCE
        point = np.empty(ahead.shape[:2], np.int64)
        first = self._first_nodes
        point[first] = (law.starts[starting] * ahead[first]).argmax(axis=2)
        for parents, nodes in self._links:
            point[nodes] = (law.steps[stepping, point[parents]] * ahead[nodes]).argmax(axis=2)
        return Drawn(point, law.starts[starting])

    def log_prior_if_moved(self, drawn: Drawn, moves: Integers) -> Floats:
        """Returns the log-prior if all walks move by so many grid points: chains x moves.

        Their steps stay as they are, so only the starts count.
        """
        chains, points = drawn.start_chances.shape
        starts = (drawn.point[self._first_nodes, :, None] + moves).clip(0, points - 1)
        chances = drawn.start_chances[np.arange(chains)[:, None], starts]
        lowest = drawn.point.min(axis=0)[:, None] + moves
        highest = drawn.point.max(axis=0)[:, None] + moves
        is_on_grid = (lowest >= 0) & (highest < points)
        return np.where(is_on_grid, np.log(chances).sum(axis=0), -np.inf)
