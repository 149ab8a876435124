"""Numeric parameters as positions in [0, 1], many at once."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from smac_racing.arrays import Floats
from smac_racing.space.parameter import Parameter

# Reals are rounded to this many digits of their range, so that decoding undoes encoding exactly.
DIGITS = 10


class Scale:
    """Maps arrays whose last axis runs over these parameters. NaN stays NaN."""

    def __init__(self, parameters: Sequence[Parameter]) -> None:
        self.lower = np.array([p.lower for p in parameters], dtype=np.float64)
        self.upper = np.array([p.upper for p in parameters], dtype=np.float64)
        self._logs = np.flatnonzero([p.log for p in parameters])
        self._start = self._warp(self.lower)
        span = self._warp(self.upper) - self._start
        self._span = np.where(span > 0, span, 1.0)

    def _warp(self, values: Floats) -> Floats:
        warped = np.array(values, dtype=np.float64)
        if self._logs.size:
            warped[..., self._logs] = np.log(warped[..., self._logs])
        return warped

    def positions(self, values: Floats) -> Floats:
        return (self._warp(values) - self._start) / self._span

    def values(self, positions: Floats) -> Floats:
        values = self._start + positions * self._span
        if self._logs.size:
            values[..., self._logs] = np.exp(values[..., self._logs])
        return np.minimum(np.maximum(values, self.lower), self.upper)

    def snapped(self, positions: Floats) -> Floats:
        """The positions of the nearest whole numbers."""
        return self.positions(np.rint(self.values(positions)))


def tidy(parameter: Parameter, position: float, value: float) -> float:
    """The int or rounded float that a position stands for, given its unrounded value."""
    if position <= 0 or position >= 1:
        value = parameter.lower if position <= 0 else parameter.upper
    elif parameter.kind == "integer":
        value = round(value)
    elif parameter.log:
        value = float(f"{value:.{DIGITS}g}")
    elif span := parameter.upper - parameter.lower:
        value = round(value, DIGITS - 1 - math.floor(math.log10(span))) + 0.0  # never -0.0
    value = min(max(value, parameter.lower), parameter.upper)
    return int(value) if parameter.kind == "integer" else float(value)
