"""Hamiltonian Monte Carlo with many short chains at once, one in each column.

See Neal (2011), "MCMC using Hamiltonian dynamics". The chains move in the coordinates of a Laplace
approximation, in which the posterior is close to standard normal, so one step size suits all axes.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from auditor.stats.arrays import Floats

WARM_UP = 4  # turns whose draws are thrown away
LEAPS = 4  # leapfrog steps in a turn
STEP = 0.45  # the longest stride
# A turn's step is a uniform share of the stride, so that no chain keeps returning to its start.
LEAST_SHARE = 0.4
SHARE_RANGE = 0.8
# In the warm-up, a stride is multiplied by one of these after each proposal.
AFTER_ACCEPTING = 1.15
AFTER_REJECTING = 0.6

# From parameters x chains to the log-density (chains) and its gradient (parameters x chains).
Density = Callable[[Floats], tuple[Floats, Floats]]


class State(NamedTuple):
    """Where the chains stand."""

    position: Floats  # parameters x chains
    log_density: Floats  # chains
    gradient: Floats  # parameters x chains


def state_at(density: Density, position: Floats) -> State:
    return State(position, *density(position))


def _energy(state: State, momentum: Floats) -> Floats:
    """Returns each chain's Hamiltonian, |momentum|^2 / 2 - log density."""
    return np.asarray((momentum**2).sum(axis=0) / 2 - state.log_density)


class Chains:
    """Takes turns of many chains. The density may change between turns, as in a Gibbs sampler."""

    def __init__(self, root: Floats, chains: int, rng: Generator) -> None:
        """`root` is a square root of the approximation's covariance."""
        self._root = root
        self._rng = rng
        self._stride = np.full(chains, STEP, np.float32)

    def turn(self, density: Density, state: State, is_warm_up: bool) -> State:
        """Proposes a move for each chain, and returns where they then stand."""
        rng = self._rng
        chains = len(self._stride)
        step = self._stride * (LEAST_SHARE + SHARE_RANGE * rng.random(chains, np.float32))
        momentum: Floats = rng.standard_normal(state.position.shape, np.float32)
        energy_before = _energy(state, momentum)
        proposal = state
        for _ in range(LEAPS):
            momentum = momentum + step / 2 * (self._root.T @ proposal.gradient)
            proposal = state_at(density, proposal.position + step * (self._root @ momentum))
            momentum = momentum + step / 2 * (self._root.T @ proposal.gradient)

        # Metropolis's rule: accept with the chance min(1, exp(-rise in energy)).
        accepted = rng.exponential(size=chains) > _energy(proposal, momentum) - energy_before
        if is_warm_up:
            # A chain that starts on a steep slope gets off it only by short steps.
            longer = np.minimum(AFTER_ACCEPTING * self._stride, STEP)
            self._stride = np.where(accepted, longer, AFTER_REJECTING * self._stride)
        return State(
            np.where(accepted, proposal.position, state.position),
            np.where(accepted, proposal.log_density, state.log_density),
            np.where(accepted, proposal.gradient, state.gradient),
        )


def hamiltonian(
    density: Density, mode: Floats, root: Floats, start: Floats, turns: int, rng: Generator
) -> Floats:
    """Runs a chain from each column of `mode + root @ start`: parameters x (turns * chains)."""
    chains = Chains(root, start.shape[1], rng)
    state = state_at(density, mode + root @ start)
    draws = []
    for turn in range(WARM_UP + turns):
        state = chains.turn(density, state, is_warm_up=turn < WARM_UP)
        draws.append(state.position)
    return np.hstack(draws[WARM_UP:])


def r_hat(draws: Floats) -> Floats:
    """Returns Gelman and Rubin's R-hat for each row of quantities x turns x chains.

    It is the spread of all the draws over the spread within a chain, which is 1 if the chains
    cannot be told apart. It is taken of the draws' ranks, so that one rare jump does not decide it.
    """
    order = np.argsort(draws.reshape(len(draws), -1), axis=1)
    ranks = np.argsort(order, axis=1).reshape(draws.shape)
    within = ranks.var(axis=1, ddof=1).mean(axis=1)
    return np.asarray(np.sqrt(ranks.var(axis=(1, 2), ddof=1) / within))
