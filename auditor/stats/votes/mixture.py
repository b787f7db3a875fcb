"""The posterior of how common some hidden kinds are, in each of a few bands.

shares[band] = softmax(base + features[band] @ weights),    weights ~ N(0, I)
log-likelihood = sum over rows of count * log(likelihood[row] @ shares[band of the row])
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from math import ceil

import numpy as np

from auditor.stats.arrays import Floats, Integers
from auditor.stats.hamiltonian import hamiltonian
from auditor.stats.threads import one_thread

# The chains start near the mode, which lies to one side of most of the posterior. They need some
# twenty turns to get away from it, so they are few and long, and their first turns are dropped.
CHAINS = 16
DROPPED_PER_KEPT = 1.5
START = 0.3  # of the Laplace approximation's spread, which reaches past what the rows allow
MOST_NEWTON_STEPS = 40
CLOSE_ENOUGH = 0.02  # a rise in the log-density too small to go on for
STEP_SIZES = 0.5 ** np.arange(10, dtype=np.float32)  # of a Newton step; the best is taken
LEAST_LOG = -40  # keeps clear of denormal numbers, which are slow


@dataclass(frozen=True)
class Mixture:
    """A prior on the kinds' shares, and rows of observations that are sorted by band."""

    base: Floats  # kinds
    features: Floats  # bands x kinds x weights
    band: Integers  # rows
    likelihood: Floats  # rows x kinds
    count: Floats  # rows x 1

    @one_thread()
    def draw(self, draws: int, rng: np.random.Generator) -> Floats:
        """Returns at least so many draws of the shares: bands x kinds x draws."""
        mode, root = self._laplace()
        kept = ceil(draws / CHAINS)
        dropped = int(DROPPED_PER_KEPT * kept)
        start = START * rng.standard_normal((len(mode), CHAINS), np.float32)
        weights = hamiltonian(self._density, mode, root, start, dropped + kept, rng)
        return self._shares(weights[:, dropped * CHAINS :]).transpose(1, 2, 0)

    @cached_property
    def _bands(self) -> list[tuple[Floats, Floats]]:
        """The likelihoods and the counts of each band's rows."""
        edges = np.searchsorted(self.band, np.arange(len(self.features) + 1))
        return [
            (self.likelihood[start:end], self.count[start:end]) for start, end in pairwise(edges)
        ]

    @cached_property
    def _flat_features(self) -> Floats:
        """Weights x (bands * kinds), with which one product serves all the bands."""
        return np.ascontiguousarray(self.features.reshape(-1, self.features.shape[2]).T)

    def _shares(self, weights: Floats) -> Floats:
        """Takes the softmax in place, from weights x draws to draws x bands x kinds.

        The kinds come last, because numpy is quickest along the last axis if that is long.
        """
        logs = (weights.T @ self._flat_features).reshape(-1, *self.features.shape[:2])
        logs += self.base
        logs -= logs.max(axis=2, keepdims=True)
        np.maximum(logs, LEAST_LOG, out=logs)
        shares = np.exp(logs, out=logs)
        shares /= shares.sum(axis=2, keepdims=True)
        return np.asarray(shares)

    def _density(self, weights: Floats) -> tuple[Floats, Floats]:
        """Returns the posterior's log-density at each column, and its gradient."""
        log_density = -0.5 * (weights**2).sum(axis=0, dtype=float)
        # Band by band, each share turns into the gradient by its logarithm: the rows that the
        # posterior gives to the kind, less those that the share expects.
        residual = self._shares(weights)
        for band, (likelihood, count) in enumerate(self._bands):
            chance = likelihood @ residual[:, band].T
            log_density += (count * np.log(chance)).sum(axis=0, dtype=float)
            residual[:, band] *= (count / chance).T @ likelihood - count.sum()
        gradient = self._flat_features @ residual.reshape(len(residual), -1).T
        return log_density, gradient - weights

    def _curvature(self, weights: Floats) -> Floats:
        """Returns minus the Hessian of the log-density at one column.

        It is the prior's precision, plus the features' covariance under the shares, less their
        covariance under each row's posterior (Louis 1982).
        """
        shares = self._shares(weights)[0]
        curvature = np.eye(len(weights))
        for band, (likelihood, count) in enumerate(self._bands):
            belief = likelihood * shares[band]  # rows x kinds
            belief /= belief.sum(axis=1, keepdims=True)
            centred = self.features[band] - shares[band] @ self.features[band]
            scores = belief @ centred
            excess = count.sum() * shares[band] - count.T @ belief
            curvature += scores.T @ (count * scores) + (centred.T * excess) @ centred
        return curvature

    def _laplace(self) -> tuple[Floats, Floats]:
        """Returns the mode, by Newton's method, and a square root of the covariance there."""
        mode: Floats = np.zeros((self.features.shape[2], 1), np.float32)
        log_density, gradient = self._density(mode)
        for _ in range(MOST_NEWTON_STEPS):
            precisions, axes = np.linalg.eigh(self._curvature(mode))
            # A mixture's log-density need not be concave, so no axis may be flatter than the prior.
            precisions = np.maximum(np.abs(precisions), 1)
            root = (axes / np.sqrt(precisions)).astype(np.float32)
            tried = mode + root @ (root.T @ gradient) * STEP_SIZES
            log_densities, gradients = self._density(tried)
            best = [np.argmax(log_densities)]
            if log_densities[best] < log_density + CLOSE_ENOUGH:
                break
            mode = tried[:, best]
            log_density = log_densities[best]
            gradient = gradients[:, best]
        return mode, root
