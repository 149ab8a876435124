"""The compiled inner loop of the regression: one term after another is fitted to what is left.

A term is a parameter. It has a coefficient for each of its shapes and each profile. A profile says
how strongly an effect shows on each instance: the first is flat, and the second grows.
"""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from smac_racing.arrays import Floats
from smac_racing.kernels import kernel

Whole = NDArray[np.integer]
PROFILES = 2


@kernel
def sweep(
    levels: Whole,  # by term and run; the runs of a block are together
    starts: Whole,  # of each block, and the end
    weights: Floats,  # by run
    profiles: Floats,  # by block
    residuals: Floats,  # by run, and zero on average in each block; changed
    shapes: Floats,
    counts: Whole,
    ranks: Whole,
    harm: Floats,
    log_chances: Floats,  # by prior, as are the next two
    centres: Floats,  # and by profile
    deviations: Floats,
    coefficients: Floats,  # by term, shape and profile; changed
    aim: Floats,  # the profiles at which the last two are wanted
    chances: Floats,  # by term and prior; filled in, as are the next two
    means: Floats,
    covariances: Floats,
) -> float:
    """Returns the degrees of freedom that the terms use."""
    freedom, masses = 0.0, np.zeros(len(profiles))
    for block in range(len(profiles)):
        masses[block] = weights[starts[block] : starts[block + 1]].sum()
    for term in range(len(levels)):
        rank, own, basis = ranks[term], levels[term], shapes[term, : counts[term]]
        if rank == 0:
            continue
        before = coefficients[term, :rank].copy().ravel()
        gram, slope = _moments(own, starts, weights, masses, profiles, residuals, basis, rank)
        for row in range(len(slope)):
            for column in range(len(slope)):
                slope[row] += gram[row, column] * before[column]
        fits, freedoms = np.zeros((len(centres), len(slope))), np.zeros(len(centres))
        for prior in range(len(centres)):
            evidence, freedoms[prior] = _posterior(
                gram, slope, harm[term], centres[prior], deviations[prior], aim,
                fits[prior], means[term, prior], covariances[term, prior],
            )  # fmt: skip
            chances[term, prior] = log_chances[prior] + evidence
        chances[term] = np.exp(chances[term] - chances[term].max())
        chances[term] /= chances[term].sum()
        after = np.zeros(len(slope))
        for prior in range(len(centres)):
            after += chances[term, prior] * fits[prior]
            freedom += chances[term, prior] * freedoms[prior]
        coefficients[term, :rank] = after.reshape(rank, PROFILES)
        _subtract(own, starts, weights, masses, profiles, residuals, basis, after - before)
    return freedom


@kernel
def totals(levels: Whole, tables: Floats) -> Floats:
    """The sum of the terms' effects, by run and profile."""
    result = np.zeros((levels.shape[1], PROFILES))
    for term in range(len(levels)):
        for run in range(levels.shape[1]):
            level = levels[term, run]
            if level:
                for profile in range(PROFILES):
                    result[run, profile] += tables[term, level, profile]
    return result


@kernel
def _moments(
    levels: Whole,
    starts: Whole,
    weights: Floats,
    block_masses: Floats,
    profiles: Floats,
    residuals: Floats,
    shapes: Floats,
    rank: int,
) -> tuple[Floats, Floats]:
    """The normal equations of one term, from the differences within blocks alone."""
    square = PROFILES * PROFILES
    masses, pulls = np.zeros((len(shapes), square)), np.zeros((len(shapes), PROFILES))
    parts, sums, outer = np.zeros((rank, rank, square)), np.zeros(rank), np.empty(square)
    for block in range(len(profiles)):
        for entry in range(square):
            outer[entry] = profiles[block, entry // PROFILES] * profiles[block, entry % PROFILES]
        changed = False
        for run in range(starts[block], starts[block + 1]):
            weight, level = weights[run], levels[run]
            if level:
                changed = True
                for entry in range(square):
                    masses[level, entry] += weight * outer[entry]
                for profile in range(PROFILES):
                    pulls[level, profile] += weight * residuals[run] * profiles[block, profile]
                for shape in range(rank):
                    sums[shape] += weight * shapes[level, shape]
        if changed:
            for one in range(rank):
                for other in range(one + 1):
                    product = sums[one] * sums[other] / block_masses[block]
                    for entry in range(square):
                        parts[one, other, entry] -= product * outer[entry]
            sums[:] = 0.0
    gram, slope = np.empty((PROFILES * rank, PROFILES * rank)), np.zeros(PROFILES * rank)
    for one in range(rank):
        for level in range(1, len(shapes)):
            if shapes[level, one] and masses[level, 0]:
                for profile in range(PROFILES):
                    slope[PROFILES * one + profile] += shapes[level, one] * pulls[level, profile]
                for other in range(one + 1):
                    product = shapes[level, one] * shapes[level, other]
                    for entry in range(square):
                        parts[one, other, entry] += product * masses[level, entry]
        for other in range(one + 1):
            for entry in range(square):
                row, column = (
                    PROFILES * one + entry // PROFILES,
                    PROFILES * other + entry % PROFILES,
                )
                gram[row, column] = gram[column, row] = parts[one, other, entry]
    return gram, slope


@kernel
def _posterior(
    gram: Floats,
    slope: Floats,
    harm: Floats,
    centres: Floats,
    deviations: Floats,
    aim: Floats,
    fit: Floats,
    mean: Floats,
    covariance: Floats,
) -> tuple[float, float]:
    """Fills in the last three. Returns the log evidence for a prior, and the freedom it uses."""
    size, rank = len(slope), len(slope) // PROFILES
    root, inverse, pull = np.zeros((size, size)), np.zeros((size, size)), np.empty(size)
    evidence, freedom = 0.0, float(size)
    for row in range(size):
        fit[row] = centres[row % PROFILES] * harm[row // PROFILES]
    for row in range(size):
        expected, deviation = 0.0, deviations[row % PROFILES]
        for column in range(size):
            expected += gram[row, column] * fit[column]
        evidence += fit[row] * (slope[row] - expected / 2)
        pull[row] = deviation * (slope[row] - expected)
        for column in range(row + 1):
            value = deviation * deviations[column % PROFILES] * gram[row, column]
            for k in range(column):
                value -= root[row, k] * root[column, k]
            if column < row:
                root[row, column] = value / root[column, column]
            else:
                root[row, row] = math.sqrt(1 + max(value, 0.0))
        inverse[row, row] = 1 / root[row, row]
        for k in range(row):
            factor = root[row, k] * inverse[row, row]
            for column in range(k + 1):
                inverse[row, column] -= factor * inverse[k, column]
    covariance[:rank, :rank], mean[:] = 0.0, 0.0
    aimed = np.empty(rank)
    for row in range(size):
        whitened, aimed[:] = 0.0, 0.0
        for column in range(row + 1):
            whitened += inverse[row, column] * pull[column]
        evidence += whitened**2 / 2 - math.log(root[row, row])
        for column in range(row + 1):
            spread = deviations[column % PROFILES] * inverse[row, column]
            fit[column] += spread * whitened
            aimed[column // PROFILES] += spread * aim[column % PROFILES]
            freedom -= inverse[row, column] ** 2
        for one in range(row // PROFILES + 1):
            for other in range(row // PROFILES + 1):
                covariance[one, other] += aimed[one] * aimed[other]
    for row in range(size):
        mean[row // PROFILES] += aim[row % PROFILES] * fit[row]
    return evidence, freedom


@kernel
def _subtract(
    levels: Whole,
    starts: Whole,
    weights: Floats,
    block_masses: Floats,
    profiles: Floats,
    residuals: Floats,
    shapes: Floats,
    step: Floats,
) -> None:
    table = np.zeros((len(shapes), PROFILES))
    for level in range(1, len(shapes)):
        for row in range(len(step)):
            table[level, row % PROFILES] += shapes[level, row // PROFILES] * step[row]
    for block in range(len(profiles)):
        shift = 0.0
        for run in range(starts[block], starts[block + 1]):
            level = levels[run]
            if level:
                change = 0.0
                for profile in range(PROFILES):
                    change += table[level, profile] * profiles[block, profile]
                residuals[run] -= change
                shift += weights[run] * change
        if shift:
            for run in range(starts[block], starts[block + 1]):
                residuals[run] += shift / block_masses[block]
