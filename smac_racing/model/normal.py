"""Tails of the normal distribution. This module needs no compiled code."""

from __future__ import annotations

import math

import numpy as np

from smac_racing.arrays import Floats

_erfc = np.vectorize(math.erfc, otypes=[float])


def normal_tail(z: Floats) -> tuple[Floats, Floats]:
    """The standard normal distribution's density at `z`, and its mass above `z`."""
    return np.exp(-0.5 * z * z) / math.sqrt(2 * math.pi), 0.5 * _erfc(z / math.sqrt(2))


def mean_above(bounds: Floats, mean: Floats, spread: Floats) -> Floats:
    """What a normal value is expected to be, given that it exceeds its bound."""
    density, mass = normal_tail(np.clip((bounds - mean) / spread, -30, 30))
    return np.maximum(mean + spread * density / mass, bounds)


def variance_above(bounds: Floats, mean: Floats, spread: Floats) -> Floats:
    """The variance of a normal value, given that it exceeds its bound."""
    lift = mean_above(bounds, mean, spread) - mean
    return np.asarray((spread**2 + lift * (bounds - mean - lift)).clip(0, spread**2))
