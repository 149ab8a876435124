"""A study as text, CSV and a plot."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from pathlib import Path

from smac_racing.analysis.study import ORACLE, OWN_ORDER, Cell, Study
from smac_racing.files import replacing
from smac_racing.formatting import write_csv
from smac_racing.report.plot import Axis, Plot, Point

CLOSE_ENOUGH = 0.05


def study_text(study: Study) -> str:
    lines = [
        f"Median [10%, 90%] test {study.measure} over the default, of {study.resamples} resampled "
        "sets of runs. CPU is the median, in seconds.",
        "",
        *_table(study.budgets, study.measure),
    ]
    if study.variations:
        varied = list(dict.fromkeys(cell.protocol for cell in study.variations))
        plain = [c for c in study.budgets if c.runs == study.variations[0].runs]
        cells = [cell for cell in plain + study.variations if cell.protocol in varied]
        cells.sort(key=lambda c: (varied.index(c.protocol), c.order != OWN_ORDER, c.alpha))
        lines += ["", "Other values of alpha, and a random order of instances:", ""]
        lines += _table(cells, study.measure)
    return "\n".join([*lines, "", *advice(study), *study.notes])


def study_json(study: Study) -> str:
    cells = [cell._asdict() for cell in study.budgets + study.variations]
    notes = [*advice(study), *study.notes]
    content = {"measure": study.measure, "resamples": study.resamples, "cells": cells}
    return json.dumps(content | {"notes": notes}, indent=1)


def _table(cells: Sequence[Cell], measure: str) -> Iterator[str]:
    rows = [("runs", "protocol", "alpha", "order", "total CPU", "validation", measure, "")]
    rows += [
        (
            str(cell.runs),
            cell.protocol,
            "" if cell.alpha is None else f"{cell.alpha:g}",
            "" if cell.order == OWN_ORDER else cell.order,
            _seconds(cell.total_seconds),
            _seconds(cell.validation_seconds),
            f"{cell.gain:.4g}",
            f"[{cell.low:.4g}, {cell.high:.4g}]",
        )
        for cell in cells
    ]
    widths = [max(map(len, column)) * any(column[1:]) for column in zip(*rows, strict=True)]
    for row in rows:
        columns = zip(row, "><<<>>><", widths, strict=True)
        yield "  ".join(f"{text:{side}{width}}" for text, side, width in columns if width).rstrip()


def _seconds(seconds: float) -> str:
    return f"{seconds:,.0f}" if seconds >= 100 else f"{seconds:.3g}"


def advice(study: Study) -> Iterator[str]:
    """The cheapest choice whose median and 10% quantile are nearly the best of any protocol's."""
    cells = [cell for cell in study.budgets if cell.protocol != ORACLE]
    if not cells:
        return
    best = max(cells, key=lambda cell: (cell.gain, cell.low))
    if best.gain <= (1 if study.measure == "speedup" else 0):
        yield "No protocol beats the default in the median, with any number of these runs."
        return
    slack = CLOSE_ENOUGH * best.gain
    close = [c for c in cells if c.gain >= best.gain - slack and c.low >= best.low - slack]
    choice = min(close, key=lambda cell: (cell.total_seconds, cell.runs))
    yield (
        f"The cheapest way to within {CLOSE_ENOUGH:.0%} of the best median and its 10% quantile: "
        f"--runs {choice.runs} --validation {choice.protocol}, "
        f"for {_seconds(choice.total_seconds)} CPU seconds."
    )
    if choice.runs == max(cell.runs for cell in cells):
        yield "That is the most runs studied, so more may gain more."


def write_study(study: Study, folder: Path) -> list[Path]:
    """Write study.csv and study.svg."""
    gains = [f"{study.measure}_{name}" for name in ("p10", "median", "p90")]
    with replacing(folder / "study.csv") as draft:
        write_csv(draft, [*Cell._fields[:-3], *gains], study.budgets + study.variations)
    with replacing(folder / "study.svg") as draft:
        draft.write_text(_plot(study).svg(), encoding="utf-8")
    return [folder / "study.csv", folder / "study.svg"]


def _plot(study: Study) -> Plot:
    ratio = study.measure == "speedup"
    plot = Plot(
        f"Test {study.measure} against total CPU",
        Axis("Total CPU seconds: configurator runs and validation", log=True),
        Axis(f"Test {study.measure}: median, 10% to 90%", log=ratio),
    )
    plot.rule(1 if ratio else 0, "default")
    for style, name in enumerate(dict.fromkeys(cell.protocol for cell in study.budgets)):
        cells = [cell for cell in study.budgets if cell.protocol == name]
        for cell in cells:
            plot.line("", [Point(cell.total_seconds, y) for y in (cell.low, cell.high)], style)
        points = [
            Point(c.total_seconds, c.gain, f"{name}, {c.runs} runs: {c.gain:.4g}") for c in cells
        ]
        plot.line(name, points, style)
    return plot
