"""An additive Tobit regression (Tobin 1958), in which capped runs are lower bounds.

A forest cannot extrapolate. Adaptive capping stops most runs near the incumbent's cost, so a
forest alone takes all that is bad for just a little worse, and it understates small effects.
"""

from __future__ import annotations

import math

import numpy as np
from numpy.polynomial.legendre import legval, legvander
from scipy.optimize import minimize
from scipy.special import log_ndtr

from smac_racing.analysis.observations import Observations
from smac_racing.arrays import Flags, Floats, Integers

SPARSITY = 4.0  # a group lasso's weight: few parameters matter
SMOOTHING = 1e-3  # of the lasso's corner, for the optimiser
LEAST_NOISE = 0.1
MOST_ITERATIONS = 150
MOST_CHOICES = 50  # of a parameter; the rarer ones get no term
ENTRIES_AT_ONCE = 50_000  # of vectors, which bounds memory
BENDS = 1.0, 0.25, 0.12  # the weights of a number's polynomials: straight lines are likeliest


class Trend:
    """A term for each instance, each choice, and each number's first three polynomials.

    It is fitted to the `values` of `rows`, in which `unit` is a large effect. `filled` holds
    those values, each bound replaced by what is expected above it.
    """

    def __init__(self, data: Observations, values: Floats, rows: Flags, unit: float) -> None:
        sizes = data.space.sizes
        choices = [
            _commonest(column) if size else None
            for column, size in zip(data.vectors.T, sizes, strict=True)
        ]
        blocks = list(map(_terms, data.vectors.T, choices))
        owners = np.repeat(np.arange(len(blocks)), [block.shape[1] for block in blocks])
        runs = data.configs[rows], data.instances[rows], values[rows] / unit, data.capped[rows]
        weights, filled = _Likelihood(np.hstack(blocks), owners, *runs).maximise()
        self.filled = np.where(data.capped[rows], unit * filled, values[rows])

        self._chosen, self._starts = sizes > 0, np.cumsum(sizes) - sizes
        self._of_choice = np.zeros(sizes.sum() + 1)  # the last is for an inactive parameter
        self._series = np.zeros((1 + len(BENDS), len(sizes)))  # Legendre's, a column per number
        for column, seen in enumerate(choices):
            own = unit * weights[owners == column]
            if seen is None:
                self._series[1:, column] = own * BENDS
            else:
                self._of_choice[self._starts[column] + seen.astype(np.int64)] = own

    def appended(self, vectors: Floats) -> Floats:
        """The vectors, with the sum of their terms as a last column."""
        rows = np.atleast_2d(vectors)
        parts = np.array_split(rows, 1 + rows.size // ENTRIES_AT_ONCE)
        return np.column_stack([rows, np.concatenate([self._total(part) for part in parts])])

    def _total(self, rows: Floats) -> Floats:
        chosen = self._chosen
        places = np.nan_to_num(rows[:, chosen] + self._starts[chosen], nan=-1).astype(np.int64)
        curves = legval(2 * rows[:, ~chosen] - 1, self._series[:, ~chosen], tensor=False)
        return np.asarray(self._of_choice[places].sum(axis=1) + np.nansum(curves, axis=1))


class _Likelihood:
    """A point holds the noise, the level, the parameters' terms, and the instances' terms."""

    def __init__(
        self,
        design: Floats,
        owners: Integers,
        configs: Integers,
        instances: Integers,
        values: Floats,
        capped: Flags,
    ) -> None:
        self.design, self.owners = design - design.mean(axis=0), owners
        self.configs, self.instances, self.values, self.capped = configs, instances, values, capped
        # One configuration's runs share its misfit, so many are worth less than their number.
        self.weights = weights = np.bincount(configs)[configs] ** -0.5
        load = 1 + np.bincount(instances, weights)
        self.start = (
            values.mean() + np.bincount(instances, weights * (values - values.mean())) / load
        )
        # Unknowns are scaled by their curvature, which spares the optimiser most of its steps.
        spread = 1 + np.bincount(configs, weights, len(design)) @ self.design**2
        self.units = np.concatenate([np.full(2, weights.sum()), spread, load]) ** -0.5

    def maximise(self) -> tuple[Floats, Floats]:
        """The parameters' terms, and each run's expected value given that it exceeds its own."""
        start, options = np.zeros(len(self.units)), {"maxiter": MOST_ITERATIONS, "ftol": 1e-6}
        best = minimize(self._loss, start, jac=True, method="L-BFGS-B", options=options)
        sigma, terms, _, means = self._unpacked(best.x)
        return terms, means + sigma * _tail((self.values - means) / sigma)[1]

    def _unpacked(self, point: Floats) -> tuple[float, Floats, Floats, Floats]:
        (noise, level), terms, shifts = np.split(point * self.units, [2, 2 + len(self.owners)])
        means = level + (self.design @ terms)[self.configs] + (self.start + shifts)[self.instances]
        return LEAST_NOISE + math.exp(min(noise - 1, 5)), terms, shifts, means

    def _loss(self, point: Floats) -> tuple[float, Floats]:
        """Minus the log-likelihood with the penalties, and its gradient."""
        weights, capped = self.weights, self.capped
        sigma, terms, shifts, means = self._unpacked(point)
        z = (self.values - means) / sigma
        losses, pulls = z * z / 2 + math.log(sigma), z.copy()
        losses[capped], pulls[capped] = _tail(z[capped])
        norms = np.sqrt(np.bincount(self.owners, terms**2) + SMOOTHING)
        slopes = -weights * pulls / sigma
        gradient = (
            [weights @ (~capped - pulls * z) * (1 - LEAST_NOISE / sigma), slopes.sum()],
            np.bincount(self.configs, slopes, len(self.design)) @ self.design
            + SPARSITY * terms / norms[self.owners],
            np.bincount(self.instances, slopes) + shifts,
        )
        penalty = SPARSITY * norms.sum() + shifts @ shifts / 2
        return float(weights @ losses + penalty), np.concatenate(gradient) * self.units


def _tail(z: Floats) -> tuple[Floats, Floats]:
    """Minus the logarithm of a standard normal's mass above `z`, and its mean there."""
    log_mass = log_ndtr(-z)
    return -log_mass, np.exp(-z * z / 2 - log_mass) / math.sqrt(2 * math.pi)


def _commonest(column: Floats) -> Floats:
    seen, counts = np.unique(column[~np.isnan(column)], return_counts=True)
    return np.asarray(seen[np.argsort(-counts, kind="stable")[:MOST_CHOICES]])


def _terms(column: Floats, choices: Floats | None) -> Floats:
    """All are 0 where the parameter is inactive."""
    if choices is not None:
        return np.asarray(column[:, None] == choices, dtype=np.float64)
    polynomials = legvander(2 * column - 1, len(BENDS))[:, 1:]
    return np.asarray(np.nan_to_num(polynomials * BENDS))
