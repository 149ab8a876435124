"""Which instances to run: affordable ones that tell configurations apart."""

from __future__ import annotations

import numpy as np

from smac_racing.arrays import Flags, Floats, Integers
from smac_racing.climb.evidence import Evidence
from smac_racing.climb.grid import Levels
from smac_racing.climb.regression import Regression

WINDOW = 25  # instances that are so many times quicker than the reach get no more runs than others
TILT = 0.3  # at 0 each doubling of runtime gets the same CPU, and at 1 the same number of runs
NOISE_POWER, RESPONSE_POWER, GAIN_POWER = -0.5, 2.0, 0.3
CAP_MARGIN, CAP_DEVIATIONS, WIDEST_CAP = 0.6, 2.0, 2.3  # in log seconds, over the incumbent
RETRY_GROWTH = 2.0  # of the reach, before an unsolved instance is tried again


class Ladder:
    """The instances as the incumbent meets them. Arrays have an entry for each."""

    def __init__(
        self, model: Regression, evidence: Evidence, centre: Levels, startup_seconds: float
    ) -> None:
        self._model = model
        # The model may extrapolate wildly, so its times stay near those that were seen.
        typical = np.exp(model.log_seconds(centre).clip(-30, 30))
        self.typical_seconds = typical.clip(evidence.fastest / 2, 3 * evidence.longest)
        self.charges = self.typical_seconds * np.exp(model.noise**2 / 2) + startup_seconds
        self.known: Flags = ~np.isnan(typical)
        margin = np.minimum(WIDEST_CAP, CAP_MARGIN + CAP_DEVIATIONS * model.noise)
        self.caps: Floats = self.typical_seconds * np.exp(margin)

    def odds(self, reach: float, saturation: float) -> Floats:
        """Each instance's share of the runs, of which none is expected to pass the reach.

        The further `saturation` is above 1, the less are easy instances preferred.
        """
        model, usable = self._model, np.flatnonzero(self.charges <= reach)
        charges, odds = self.charges[usable], np.zeros(len(self.charges))
        if len(usable):
            bins = (2 * np.log(charges / charges.min())).astype(np.intp)
            crowd = np.convolve(np.bincount(bins), [0.6, 1, 0.6])[1:][bins] + 2
            thrift = np.maximum(charges, charges.max() / WINDOW) ** ((TILT - 1) / saturation)
            telling = (
                model.noise[usable] ** NOISE_POWER
                * model.response[usable].clip(0.5) ** RESPONSE_POWER
            )
            gained = (np.exp(model.hardness[usable]) / charges) ** GAIN_POWER
            odds[usable] = thrift / crowd * telling * gained
        return odds / (odds.sum() or 1)

    def untried(self, tried_at: Floats, listed: Flags, reach: float) -> tuple[Integers, float]:
        """A list's instances that are due for a probe, and what one is expected to cost.

        `tried_at` is the reach of each one's last probe.
        """
        due = np.flatnonzero(listed & ~self.known & (RETRY_GROWTH * tried_at <= reach))
        solved, tried = self.charges[listed & self.known], listed & ~self.known & (tried_at > 0)
        seconds = (solved.clip(0, reach).sum() + reach * (tried.sum() + 0.5)) / (
            len(solved) + tried.sum() + 1
        )
        return due[np.argsort(tried_at[due], kind="stable")], float(seconds)


def spread_over(odds: Floats, count: int, rng: np.random.Generator) -> Integers:
    """Instances in proportion to their odds, as evenly as the count allows, in random order."""
    marks = (np.arange(count) + rng.random()) / count * odds.sum()
    usable = np.flatnonzero(odds)
    places = np.searchsorted(odds[usable].cumsum(), marks).clip(0, len(usable) - 1)
    return rng.permutation(usable[places])
