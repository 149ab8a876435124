"""A plot's axes: their ranges, ticks and labels."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

MOST_TICKS = 7
PADDING = 0.04  # of the range, at each end
LONGEST_LABEL = 40


@dataclass(frozen=True)
class Axis:
    """With `categories`, values are their indices. `cover` are values that must be in view."""

    label: str = ""
    log: bool = False
    categories: Sequence[str] = ()
    cover: Sequence[float] = ()
    unit: str = ""  # follows each tick's number
    whole: bool = False  # ticks only at whole numbers


class Ruler:
    """An axis fitted to its values. A log axis turns linear if none of them is positive."""

    def __init__(self, axis: Axis, values: Iterable[float]) -> None:
        self.axis = axis
        known = [value for value in (*values, *axis.cover) if math.isfinite(value)]
        positive = [value for value in known if value > 0]
        self._log = axis.log and bool(positive) and min(known) >= 0
        self._floor = min(positive) / 2 if self._log else -math.inf  # where zero is drawn
        if axis.categories:
            self._low, self._high = -0.6, len(axis.categories) - 0.4
            return
        low, high = self._warp(min(known, default=0.0)), self._warp(max(known, default=1.0))
        margin = PADDING * (high - low)
        if high - low <= 1e-9 * max(abs(low), abs(high)):
            margin = 0.3 if self._log else abs(low) / 10 or 1.0
        grounded = low == 0 and 0 in axis.cover
        self._low, self._high = low if grounded else low - margin, high + margin

    def _warp(self, value: float) -> float:
        return math.log10(max(value, self._floor)) if self._log else value

    def share(self, value: float) -> float:
        """How far along the axis a value lies, from 0 to 1."""
        return min(1.0, max(0.0, (self._warp(value) - self._low) / (self._high - self._low)))

    def ticks(self) -> list[tuple[float, str]]:
        if names := self.axis.categories:
            return [(float(index), _shortened(name)) for index, name in enumerate(names)]
        if self._log and len(values := _round_ratios(self._low, self._high)) >= 3:
            return [(value, number(value) + self.axis.unit) for value in values]
        low, high = (10**end if self._log else end for end in (self._low, self._high))
        values = _round_steps(low, high, 1.0 if self.axis.whole else 0.0)
        digits = next((n for n in range(3, 17) if _distinct(values, n)), 17)
        return [(value, number(value, digits) + self.axis.unit) for value in values]


def number(value: float, digits: int = 3) -> str:
    """At least that many digits, and no exponent at everyday sizes."""
    if 10**digits - 0.5 <= abs(value) < 1e7:
        return f"{value:,.0f}"
    return f"{value + 0.0:.{digits}g}"


def _shortened(text: str) -> str:
    half = LONGEST_LABEL // 2
    return "\n".join(
        line if len(line) <= LONGEST_LABEL else f"{line[: half - 1]}…{line[-half:]}"
        for line in text.split("\n")
    )


def _distinct(values: list[float], digits: int) -> bool:
    """Whether labels of so many digits are true to a small part of the gap between ticks."""
    gap = values[1] - values[0] if len(values) > 1 else math.inf
    return all(abs(float(f"{value:.{digits}g}") - value) < gap / 100 for value in values)


def _round_steps(low: float, high: float, least: float) -> list[float]:
    rough = max((high - low) / (MOST_TICKS - 1), least)
    decade = 10.0 ** math.floor(math.log10(rough))
    step = next(decade * factor for factor in (1, 2, 5, 10) if decade * factor >= rough)
    return [count * step for count in range(math.ceil(low / step), math.floor(high / step) + 1)]


def _round_ratios(low: float, high: float) -> list[float]:
    """`low` and `high` are logarithms."""
    decades = range(math.floor(low), math.ceil(high))
    for factors in ((1, 2, 5), (1, 3), (1,)):
        values = [f * 10.0**d for d in decades for f in factors if low <= d + math.log10(f) <= high]
        if len(values) <= MOST_TICKS:
            break
    return values[:: math.ceil(len(values) / MOST_TICKS) or 1]
