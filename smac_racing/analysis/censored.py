"""What capped runs would have cost, by an additive Tobit regression (Tobin 1958).

Adaptive capping stops most runs near the incumbent's cost. A forest cannot extrapolate, so left
to itself it takes all that is bad for just a little worse than the incumbent.
"""

from __future__ import annotations

import math

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_ndtr

from smac_racing.analysis.observations import Flags, Floats, Integers

SPARSITY = 3.0  # a group lasso's weight: few parameters matter
SMOOTHING = 1e-3  # of the lasso's corner, for the optimiser
LEAST_NOISE = 0.1
MOST_ITERATIONS = 150
MOST_CHOICES = 50  # of a parameter; the rarer ones get no term
BENDS = 0.5, 0.25  # the weights of a number's second and third terms, against its linear one


class Imputer:
    """A term for each instance, each choice, and each number's first three polynomials."""

    def __init__(self, vectors: Floats, sizes: Integers, configs: Integers, instances: Integers):
        blocks = [_terms(column, size) for column, size in zip(vectors.T, sizes, strict=True)]
        self._owners = np.repeat(np.arange(len(blocks)), [block.shape[1] for block in blocks])
        self._design = np.hstack(blocks)
        self._design -= self._design.mean(axis=0)
        self._configs, self._instances = configs, instances

    def filled(self, values: Floats, capped: Flags, rows: Flags) -> Floats:
        """The values of `rows`, each bound replaced by the expected value above it.

        Values are on a scale on which 1 is a large effect, as logarithms of runtimes are.
        """
        configs, instances = self._configs[rows], self._instances[rows]
        bounds, capped, design = values[rows], capped[rows], self._design
        # One configuration's runs share its misfit, so many are worth less than their number.
        weights = np.bincount(configs)[configs] ** -0.5
        load = 1 + np.bincount(instances, weights)
        start = np.bincount(instances, weights * (bounds - bounds.mean())) / load + bounds.mean()
        # Unknowns are scaled by their curvature, which spares the optimiser most of its steps.
        spread = np.bincount(configs, weights, len(design)) @ design**2
        units = np.concatenate([np.full(2, weights.sum()), 1 + spread, load]) ** -0.5

        def unpacked(point: Floats) -> tuple[float, Floats, Floats, Floats]:
            (noise, level), terms, shifts = np.split(point * units, [2, 2 + len(spread)])
            means = level + (design @ terms)[configs] + (start + shifts)[instances]
            return LEAST_NOISE + math.exp(min(noise - 1, 5)), terms, shifts, means

        def loss(point: Floats) -> tuple[float, Floats]:
            sigma, terms, shifts, means = unpacked(point)
            z = (bounds - means) / sigma
            losses, pulls = z * z / 2 + math.log(sigma), z.copy()
            losses[capped], pulls[capped] = _tail(z[capped])
            norms = np.sqrt(np.bincount(self._owners, terms**2) + SMOOTHING)
            slopes = -weights * pulls / sigma
            gradient = (
                [weights @ (~capped - pulls * z) * (1 - LEAST_NOISE / sigma), slopes.sum()],
                np.bincount(configs, slopes, len(design)) @ design
                + SPARSITY * terms / norms[self._owners],
                np.bincount(instances, slopes) + shifts,
            )
            penalty = SPARSITY * norms.sum() + shifts @ shifts / 2
            return float(weights @ losses + penalty), np.concatenate(gradient) * units

        options = {"maxiter": MOST_ITERATIONS, "ftol": 1e-6}
        best = minimize(loss, np.zeros(len(units)), jac=True, method="L-BFGS-B", options=options)
        sigma, _, _, means = unpacked(best.x)
        expected = means + sigma * _tail((bounds - means) / sigma)[1]
        return np.where(capped, np.maximum(expected, bounds), bounds)


def _tail(z: Floats) -> tuple[Floats, Floats]:
    """Minus the logarithm of a standard normal's mass above `z`, and its mean there."""
    log_mass = log_ndtr(-z)
    return -log_mass, np.exp(-z * z / 2 - log_mass) / math.sqrt(2 * math.pi)


def _terms(column: Floats, size: int) -> Floats:
    """All are 0 where the parameter is inactive."""
    if size:
        seen, counts = np.unique(column[~np.isnan(column)], return_counts=True)
        return (column[:, None] == seen[np.argsort(-counts)[:MOST_CHOICES]]).astype(np.float64)
    polynomials = np.polynomial.legendre.legvander(2 * column - 1, 3)[:, 1:]
    return np.nan_to_num(polynomials * [1, *BENDS])
