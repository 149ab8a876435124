"""What a page is made of. All of it is plain text, which the template escapes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from smac_racing.report.plot import Plot

MOST_ROWS = 200


@dataclass(frozen=True)
class Text:
    text: str
    warning: bool = False


@dataclass(frozen=True)
class Code:
    """Text to copy."""

    label: str
    text: str


@dataclass(frozen=True)
class Table:
    """`figures` are the columns that hold numbers."""

    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    figures: Sequence[int] = ()


@dataclass(frozen=True)
class Plots:
    """Side by side, where there is room."""

    plots: Sequence[Plot | Table]


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Folded:
    """Hidden until it is asked for."""

    summary: str
    blocks: Sequence[Block]


Block = Text | Code | Table | Plots | Heading | Folded
