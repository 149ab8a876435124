"""The one model of all runs. A run's log time is its block's term plus its parameters' effects.

The runs of a block share an instance and a seed, so only their differences are evidence. Effects
may grow or shrink with an instance's hardness, and some instances respond more than others. A
second set of effects is on the tail: how often a run takes far longer than expected.
"""

from __future__ import annotations

import math

import numpy as np

from smac_racing.arrays import Flags, Floats, Integers
from smac_racing.climb.effects import Design, Effects
from smac_racing.climb.evidence import Evidence
from smac_racing.climb.grid import Grid, Levels
from smac_racing.climb.interactions import Interactions
from smac_racing.model.normal import mean_above, variance_above

FIRST_NOISE, NOISE_WEIGHT, NOISE_RANGE = 0.5, 6, (0.03, 2.0)
MODEL_ERROR = 0.07  # counts as noise, so that exact runtimes do not make the model sure of itself
BAND = 0.7  # in log seconds: instances so near in hardness are taken to be alike in noise
RESPONSE_DEVIATION, RESPONSE_RANGE = 0.4, (0.1, 8.0)
FAR = 0.15  # the share of a run's predicted slowdown that the model may have wrong
AIMED_AT, BEYOND = 2, 0.5  # choices are for so many of the hardest instances, and log seconds more
TAIL_SIZE, TAIL_START, TAIL_WEIGHT = 0.15, 0.4, 2.0
CAPPED_TAIL, FAILED_TAIL = 0.8, 1.0  # what such runs add to their length in the tail
UNSEEN = 3.0  # the furthest that a hardness may be from the instance's runs
LEAST_TELLING = 0.1
STRETCH_RANGE = 0.7, 3.0


class Regression:
    """Arrays have an entry for each instance, which is NaN or idle until a run has solved it."""

    def __init__(self, grid: Grid, instances: int) -> None:
        self._grid = grid
        self.typical, self.tail = Effects(grid), Effects(grid, TAIL_SIZE)
        self._interactions = Interactions(len(grid.columns))
        self.hardness = np.full(instances, np.nan)
        self.noise = np.full(instances, FIRST_NOISE)
        self.usual_noise = FIRST_NOISE
        self.response = np.ones(instances)
        self._base = np.full(instances, np.nan)  # the start's log seconds
        self._middle = 0.0  # the hardness from which growth is measured
        self._imputed = np.zeros(0)  # by run: how much longer an unsolved one would have been

    def log_seconds(self, levels: Levels) -> Floats:
        total = self.typical.tables[self._grid.columns, levels].sum(axis=0)
        return np.asarray(self._base + self._profiles() @ total)

    def risk(self) -> Floats:
        """What each level's tail adds to its effect."""
        return TAIL_WEIGHT * self.tail.mean()

    def step(self, evidence: Evidence, centre: Levels, barred: Flags) -> None:
        """Move towards the best fit. Runs near `centre` count most.

        A failure that a `barred` level explains says nothing about the other levels.
        """
        count = len(self.hardness)
        known = np.bincount(evidence.instances, ~evidence.unsolved, count) > 0
        self.hardness[~known] = self._base[~known] = np.nan
        if not known.any():
            return
        usable, failed = known[evidence.instances], np.flatnonzero(evidence.unsolved)
        usable[failed] &= ~barred[self._grid.columns, evidence.levels[failed]].any(axis=1)
        order = np.flatnonzero(usable)
        order = order[np.argsort(evidence.blocks[order], kind="stable")]
        self._imputed = np.pad(self._imputed, (0, len(evidence) - len(self._imputed)))
        fit = _Runs(evidence, order, count)
        self._place(fit, known)
        in_use = np.sort(self.hardness[fit.counts >= min(3, fit.counts.max())])
        beyond = min(BEYOND, np.ptp(in_use) / 4)  # a narrow range shows no trend to follow
        aim = float(in_use[-AIMED_AT:].mean() + beyond) - self._middle

        profiles, where = self._profiles(), fit.instances
        effect = (self.typical.totals(fit.levels) * profiles[where]).sum(axis=1)
        slowdown = effect - (self.log_seconds(centre) - self._base)[where]
        inflation = 1 + (FAR * np.nan_to_num(slowdown).clip(0) / self.noise[where]) ** 2
        # A noisy instance is not weighed down: most of a mean runtime comes from such ones.
        self.usual_noise = math.exp(np.log(self.noise[where]).mean())
        usual_variance = self.usual_noise**2 + MODEL_ERROR**2
        design = Design(fit.levels, fit.starts, fit.blocks, 1 / (usual_variance * inflation))
        tables, responses = self.typical.tables[..., 0], self.response[where]
        joint = self._interactions.choose(design, tables, centre, responses)
        noise = self.noise[where] * np.sqrt(inflation)
        filled, hidden = fit.impute(design, effect + joint, noise, self._imputed[order])
        self._imputed[order] = filled - fit.logs

        # A run that was bound to be capped says little, and its imputed length must not say more.
        telling = (1 - hidden / noise**2).clip(LEAST_TELLING) ** fit.unsolved
        residuals = design.centred(filled - effect - joint) / telling
        design = design._replace(weights=design.weights * telling)
        residuals = design.centred(residuals)
        freedom = self.typical.learn(design, profiles[fit.homes], residuals, aim)
        residuals, joint = self._interactions.learn(design, residuals)
        residuals = residuals * telling
        totals = self.typical.totals(fit.levels)
        effect = self._learn_responses(fit, design, (totals * profiles[where]).sum(1), residuals)
        self._base = fit.mean(filled - effect - joint, design.weights)
        # The start's time, solved for directly: the runs' growth depends on it in turn.
        above = fit.mean(filled - totals[:, 0], design.weights) - self._middle
        # An instance on which some configurations take far longer counts as harder.
        above += self._deviations(fit, design.centred(filled) ** 2 + hidden, fit.freedoms)
        stretch = (1 + fit.mean(totals[:, 1], design.weights)).clip(*STRETCH_RANGE)
        seen = fit.mean(fit.logs, design.weights)
        hardness = self._middle + above / stretch
        self.hardness = hardness.clip(seen - UNSEEN, seen + UNSEEN)
        left = max(0.3, 1 - freedom / max(1, fit.freedoms.sum()))
        squares = (residuals**2 + hidden) / inflation
        self.noise = self._deviations(fit, squares, left * fit.freedoms)
        self._learn_tail(fit, design, residuals, aim)

    def _profiles(self, *, responsive: bool = True) -> Floats:
        above = np.nan_to_num(self.hardness - self._middle)
        profiles = np.column_stack([np.ones(len(above)), above])
        return self.response[:, None] * profiles if responsive else profiles

    def _place(self, fit: _Runs, known: Flags) -> None:
        """Give new instances a first hardness, and measure growth from the runs' middle."""
        if (new := known & np.isnan(self.hardness)).any():
            plain = fit.logs - self.typical.totals(fit.levels)[:, 0]
            self.hardness[new] = self._base[new] = fit.mean(plain, np.ones(len(plain)))[new]
        middle = float(self.hardness[fit.instances].mean())
        for effects in (self.typical, self.tail):
            effects.shift(middle - self._middle)
        self._middle = middle

    def _learn_responses(
        self, fit: _Runs, design: Design, effect: Floats, residuals: Floats
    ) -> Floats:
        """Returns the runs' effects under the new responses."""
        plain = effect / self.response[fit.instances]
        varied, seen = design.centred(plain), residuals + design.centred(effect)
        doubt = RESPONSE_DEVIATION**-2
        products = fit.total(design.weights * varied * seen) + doubt
        response = (products / (fit.total(design.weights * varied**2) + doubt)).clip(
            *RESPONSE_RANGE
        )
        # A trend with hardness is left to each effect's own growth, since some fade and some turn.
        above = np.nan_to_num(self.hardness - self._middle)
        known, logs = fit.counts > 0, np.log(response)
        apart = (above - above[known].mean())[known]
        trend = apart @ logs[known] / (apart @ apart + 1e-9)
        response = (response * np.exp(-trend * above)).clip(*RESPONSE_RANGE)
        self.response = response / response[fit.instances].mean()
        return np.asarray(plain * self.response[fit.instances])

    def _deviations(self, fit: _Runs, squares: Floats, freedoms: Floats) -> Floats:
        """Each instance's own, drawn towards that of the instances that are about as hard."""
        totals, known = fit.total(squares), fit.counts > 0
        bins = np.zeros(len(totals), dtype=np.intp)
        bins[known] = (self.hardness[known] - self.hardness[known].min()) * 3 / BAND
        places = np.arange(bins.max() + 1) / 3
        near = np.exp(-0.5 * (places - places[:, None]) ** 2) + 1e-4
        pooled, weight = (near @ np.bincount(bins, each) for each in (totals, freedoms))
        usual = (pooled + 2 * FIRST_NOISE**2) / (weight + 2)
        variances = (totals + NOISE_WEIGHT * usual[bins]) / (freedoms + NOISE_WEIGHT)
        return np.asarray(np.sqrt(variances).clip(*NOISE_RANGE))

    def _learn_tail(self, fit: _Runs, design: Design, residuals: Floats, aim: float) -> None:
        lengths = (residuals - TAIL_START * self.noise[fit.instances]).clip(0)
        lengths += CAPPED_TAIL * fit.unsolved + FAILED_TAIL * fit.failed
        profiles = self._profiles(responsive=False)
        expected = (self.tail.totals(fit.levels) * profiles[fit.instances]).sum(axis=1)
        left = design.centred(lengths - expected)
        weights = design.weights / max(0.02, float(np.mean(design.weights * left**2)))
        self.tail.learn(design._replace(weights=weights), profiles[fit.homes], left, aim)


class _Runs:
    """Those on instances that some run has solved, sorted by block."""

    def __init__(self, evidence: Evidence, order: Integers, instances: int) -> None:
        self.levels: Levels = np.ascontiguousarray(evidence.levels[order].T)
        self.instances, self.logs = evidence.instances[order], evidence.logs[order]
        self.unsolved, self.failed = evidence.unsolved[order], evidence.failed[order]
        _, starts, self.blocks = np.unique(evidence.blocks[order], True, True)
        self.starts, self.homes = np.append(starts, len(order)), self.instances[starts]
        self.counts = np.bincount(self.instances, minlength=instances)
        self.freedoms = (self.counts - np.bincount(self.homes, minlength=instances)).astype(float)

    def total(self, values: Floats) -> Floats:
        return np.bincount(self.instances, values, len(self.counts)).astype(float)

    def mean(self, values: Floats, weights: Floats) -> Floats:
        return self.total(weights * values) / np.where(self.counts, self.total(weights), np.nan)

    def impute(
        self, design: Design, effect: Floats, noise: Floats, earlier: Floats
    ) -> tuple[Floats, Floats]:
        """The logs with each unsolved run's expected length, and the variance that this hides."""
        filled, hidden, cut = self.logs + earlier, np.zeros(len(earlier)), self.unsolved
        for _ in range(2):
            expected = (filled - design.centred(filled - effect))[cut]
            filled[cut] = mean_above(self.logs[cut], expected, noise[cut])
        hidden[cut] = variance_above(self.logs[cut], expected, noise[cut])
        return filled, hidden
