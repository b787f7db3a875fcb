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


class _State(NamedTuple):
    """Where the chains stand, in the approximation's coordinates."""

    position: Floats  # parameters x chains
    log_density: Floats  # chains
    gradient: Floats  # parameters x chains


def _energy(state: _State, momentum: Floats) -> Floats:
    """Returns each chain's Hamiltonian, |momentum|^2 / 2 - log density."""
    return np.asarray((momentum**2).sum(axis=0) / 2 - state.log_density)


def hamiltonian(
    density: Density, mode: Floats, root: Floats, start: Floats, turns: int, rng: Generator
) -> Floats:
    """Runs a chain from each column of `start`, and returns parameters x (turns * chains).

    A position z stands for the parameters `mode + root @ z`.
    """

    def state_at(position: Floats) -> _State:
        log_density, gradient = density(mode + root @ position)
        return _State(position, log_density, root.T @ gradient)

    chains = start.shape[1]
    state = state_at(start)
    stride = np.full(chains, STEP, np.float32)
    draws = []
    for turn in range(WARM_UP + turns):
        step = stride * (LEAST_SHARE + SHARE_RANGE * rng.random(chains, np.float32))
        momentum: Floats = rng.standard_normal(start.shape, np.float32)
        energy_before = _energy(state, momentum)
        proposal = state
        for _ in range(LEAPS):
            momentum = momentum + step / 2 * proposal.gradient
            proposal = state_at(proposal.position + step * momentum)
            momentum = momentum + step / 2 * proposal.gradient

        # Metropolis's rule: accept with the chance min(1, exp(-rise in energy)).
        accepted = rng.exponential(size=chains) > _energy(proposal, momentum) - energy_before
        state = _State(
            np.where(accepted, proposal.position, state.position),
            np.where(accepted, proposal.log_density, state.log_density),
            np.where(accepted, proposal.gradient, state.gradient),
        )
        if turn < WARM_UP:
            # A chain that starts on a steep slope gets off it only by short steps.
            longer = np.minimum(AFTER_ACCEPTING * stride, STEP)
            stride = np.where(accepted, longer, AFTER_REJECTING * stride)
        else:
            draws.append(state.position)
    return np.asarray(mode + root @ np.hstack(draws))
