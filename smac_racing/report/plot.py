"""Plots as SVG that stands alone or goes into a page. Each mark names itself under the pointer.

Series differ in shape or dash as well as in colour, which is from Okabe and Ito's palette.
"""

from __future__ import annotations

import html
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Literal, NamedTuple, TypeVar

from smac_racing.report.axes import Axis, Ruler

__all__ = ["Axis", "Plot", "Point"]

T = TypeVar("T")
Mark = Literal["exact", "failed", "bound"]

COLOURS = "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"
DASHES = "none", "7 3", "2 3", "9 3 2 3", "4 4"
SHAPES = (
    "m-3.4 0a3.4 3.4 0 1 0 6.8 0a3.4 3.4 0 1 0-6.8 0",
    "m-3-3h6v6h-6z",
    "m0-4.4l4.4 4.4-4.4 4.4-4.4-4.4z",
)
CROSS, TRIANGLE = "m-3.5-3.5l7 7m0-7l-7 7", "m0-4.5l4.5 8h-9z"
MARK_NAMES = {"failed": "timeout or failure", "bound": "capped run: only a bound"}
INK, FAINT, GRID = "#1c2430", "#5b6573", "#e4e7eb"
WIDTH, HEIGHT, ROW = 480, 250, 22
LINE, LETTER = 13, 6.6  # the height of text, and its mean width
MOST_POINTS, MOST_KEYS = 1000, 10  # of a series; in a legend
NOT_XML = re.compile("[^\t\n\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


class Point(NamedTuple):
    x: float
    y: float
    label: str = ""
    mark: Mark = "exact"


class _Series(NamedTuple):
    kind: Literal["points", "line", "steps", "band", "bars"]
    name: str
    points: Sequence[Point]
    style: int


@dataclass
class Plot:
    """Series with the same `style` look alike. `note` is for whoever shows the plot."""

    title: str
    x: Axis
    y: Axis
    note: str = ""
    diagonal: bool = False  # give both axes one range, and draw x = y
    series: list[_Series] = field(default_factory=list)
    rules: list[tuple[float, str]] = field(default_factory=list)

    def points(self, name: str, points: Sequence[Point], style: int = 0) -> None:
        if len(points) > MOST_POINTS:
            self.note += f" Of {len(points):,} points ({name}), {MOST_POINTS:,} are drawn."
        self.series.append(_Series("points", name, thinned(points, MOST_POINTS), style))

    def line(
        self, name: str, points: Sequence[Point], style: int = 0, *, steps: bool = False
    ) -> None:
        """Points that have a label are marked."""
        kept = thinned(points, MOST_POINTS)
        self.series.append(_Series("steps" if steps else "line", name, kept, style))

    def band(
        self, xs: Sequence[float], lows: Sequence[float], highs: Sequence[float], style: int = 0
    ) -> None:
        outline = [*map(Point, xs, lows), *reversed(list(map(Point, xs, highs)))]
        self.series.append(_Series("band", "", outline, style))

    def bars(self, name: str, points: Sequence[Point], style: int = 0) -> None:
        """From the left edge to each `x`, where `y` is a category."""
        self.series.append(_Series("bars", name, points, style))

    def rule(self, y: float, label: str = "") -> None:
        self.rules.append((y, label))

    def svg(self) -> str:
        return _Drawing(self).svg()


def thinned(items: Sequence[T], most: int) -> Sequence[T]:
    """Evenly spaced items, the first and the last among them."""
    if len(items) <= most:
        return items
    return [items[round(place * (len(items) - 1) / (most - 1))] for place in range(most)]


class _Drawing:
    def __init__(self, plot: Plot) -> None:
        self.plot = plot
        xs = [point.x for series in plot.series for point in series.points]
        ys = [point.y for series in plot.series for point in series.points]
        ys += [y for y, _ in plot.rules]
        self.x = Ruler(plot.x, xs + ys if plot.diagonal else xs)
        self.y = Ruler(plot.y, xs + ys if plot.diagonal else ys)
        labels = [text.split("\n") for _, text in self.y.ticks()]
        widest = max((len(line) for lines in labels for line in lines), default=0)
        row = ROW + LINE * (max(map(len, labels), default=1) - 1)
        self.left, self.right = round(12 + 20 * bool(plot.y.label) + LETTER * widest), WIDTH - 18
        rows = len(plot.y.categories)
        self.top, self.bottom = 8, 8 + (row * rows + 6 if rows else HEIGHT)

    def svg(self) -> str:
        keys, height = self._legend(self.bottom + 56)
        title = _escaped(self.plot.title)
        marks = (part for series in self.plot.series for part in self._marks(series))
        return (
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" '
            f'width="{WIDTH}" height="{height}" role="img" aria-label="{title}" '
            f'font-family="Helvetica, Arial, sans-serif" font-size="12" fill="{INK}">'
            f'<rect width="{WIDTH}" height="{height}" fill="#fff"/>'
            f"{''.join([*self._frame(), *self._guides(), *marks, *keys])}</svg>"
        )

    def _across(self, x: float) -> float:
        return round(self.left + self.x.share(x) * (self.right - self.left), 1)

    def _down(self, y: float) -> float:
        share = self.y.share(y) if self.plot.y.categories else 1 - self.y.share(y)
        return round(self.top + share * (self.bottom - self.top), 1)

    def _frame(self) -> Iterator[str]:
        left, right, top, bottom = self.left, self.right, self.top, self.bottom
        ticks = self.x.ticks()
        room = min(
            (self._across(b[0]) - self._across(a[0]) for a, b in pairwise(ticks)), default=99
        )
        crowded = room < LETTER * max((len(text) for _, text in ticks), default=0)
        for place, (value, text) in enumerate(ticks):
            yield _stroke(f"M{self._across(value)} {top}V{bottom}", GRID)
            if not (crowded and place % 2):
                yield _text(self._across(value), bottom + 16, text, "middle", FAINT)
        for value, text in self.y.ticks():
            named = bool(self.plot.y.categories)
            yield "" if named else _stroke(f"M{left} {self._down(value)}H{right}", GRID)
            first = self._down(value) + 4 - LINE * text.count("\n") / 2
            for count, line in enumerate(text.split("\n")):
                yield _text(left - 6, first + LINE * count, line, "end", INK if named else FAINT)
        yield _stroke(f"M{left} {top}V{bottom}H{right}", FAINT)
        middle = min((left + right) / 2, WIDTH - LETTER * len(self.plot.x.label) / 2)
        yield _text(middle, bottom + 35, self.plot.x.label, "middle")
        label = _text(-(top + bottom) / 2, 14, self.plot.y.label, "middle")
        yield f'<g transform="rotate(-90)">{label}</g>'

    def _guides(self) -> Iterator[str]:
        if self.plot.diagonal:
            yield _stroke(f"M{self.left} {self.bottom}L{self.right} {self.top}", FAINT, "4 4")
        for y, label in self.plot.rules:
            yield _stroke(f"M{self.left} {self._down(y)}H{self.right}", FAINT, "4 4")
            side = 13 if self._down(y) < self.top + 16 else -4
            yield _text(self.left + 5, self._down(y) + side, label, "start", FAINT)

    def _marks(self, series: _Series) -> Iterator[str]:
        colour = COLOURS[series.style % len(COLOURS)]
        places = [(self._across(point.x), self._down(point.y)) for point in series.points]
        if series.kind == "bars":
            yield from self._bars(series, places, colour)
            return
        if places and series.kind != "points":
            segment = "H{}V{}" if series.kind == "steps" else "L{} {}"
            path = "M{} {}".format(*places[0]) + "".join(segment.format(*at) for at in places[1:])
            if series.kind == "band":
                yield f'<path d="{path}z" fill="{colour}" opacity=".15"/>'
            else:
                dash = DASHES[series.style % len(DASHES)]
                yield _titled(_stroke(path, colour, dash, 1.8), series.name)
        for point, (x, y) in zip(series.points, places, strict=True):
            if point.label or series.kind == "points":
                yield _titled(_symbol(x, y, point.mark, series.style), point.label)

    def _bars(
        self, series: _Series, places: list[tuple[float, float]], colour: str
    ) -> Iterator[str]:
        groups = [each for each in self.plot.series if each.kind == "bars"]
        overlap = len({p.y for each in groups for p in each.points}) < sum(
            len(each.points) for each in groups
        )
        height = (ROW - 7) / len(groups) if overlap else ROW - 7
        offset = (groups.index(series) * height if overlap else 0) - (ROW - 7) / 2
        for point, (x, y) in zip(series.points, places, strict=True):
            bar = _box(self.left, y + offset, max(x - self.left, 1), height, colour, series.style)
            yield _titled(bar, point.label)

    def _legend(self, top: int) -> tuple[list[str], int]:
        """The keys, and the height of the whole picture."""
        named = {each.name: each for each in self.plot.series if each.name and each.points}
        keys = {name: _key(each) for name, each in named.items()}
        keys = keys if 1 < len(keys) <= MOST_KEYS else {}
        used = {point.mark for each in self.plot.series for point in each.points}
        for mark in ("failed", "bound"):
            if mark in used:
                keys[MARK_NAMES[mark]] = _mark_key(mark)
        parts, x, y = [], 12.0, top
        for name, draw in keys.items():
            width = 40 + LETTER * len(name)
            x, y = (12.0, y + 18) if x + width > WIDTH + 12 else (x, y)
            parts += [draw(x + 11, y - 4), _text(x + 27, y, name, "start")]
            x += width
        return parts, y + 8 if keys else top - 12


def _key(series: _Series) -> Callable[[float, float], str]:
    style, colour = series.style, COLOURS[series.style % len(COLOURS)]
    if series.kind == "points":
        return lambda x, y: _symbol(x, y, "exact", style)
    if series.kind == "bars":
        return lambda x, y: _box(x - 8, y - 4, 16, 8, colour, style)
    return lambda x, y: _stroke(f"M{x - 11:.1f} {y}h22", colour, DASHES[style % len(DASHES)], 1.8)


def _mark_key(mark: Mark) -> Callable[[float, float], str]:
    return lambda x, y: _symbol(x, y, mark, len(COLOURS) - 1)


def _symbol(x: float, y: float, mark: Mark, style: int) -> str:
    colour, start = COLOURS[style % len(COLOURS)], f"M{x:.1f} {y:.1f}"
    if mark == "exact":
        return f'<path d="{start}{SHAPES[style % len(SHAPES)]}" fill="{colour}" opacity=".8"/>'
    return _stroke(start + (CROSS if mark == "failed" else TRIANGLE), colour, width=1.7)


def _box(x: float, y: float, width: float, height: float, colour: str, style: int) -> str:
    """Every second style is pale, which survives a black and white print."""
    return (
        f'<rect x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height:.1f}" fill="{colour}" '
        f'stroke="{colour}" fill-opacity="{0.3 if style % 2 else 1}"/>'
    )


def _stroke(path: str, colour: str, dash: str = "none", width: float = 1) -> str:
    return (
        f'<path d="{path}" fill="none" stroke="{colour}" stroke-width="{width}" '
        f'stroke-dasharray="{dash}"/>'
    )


def _text(x: float, y: float, text: str, anchor: str, colour: str = INK) -> str:
    place = f'x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" fill="{colour}"'
    return text and f"<text {place}>{_escaped(text)}</text>"


def _titled(shape: str, title: str) -> str:
    return f"<g><title>{_escaped(title)}</title>{shape}</g>" if title else shape


def _escaped(text: str) -> str:
    return html.escape(NOT_XML.sub("\ufffd", text))
