"""PAR10 against the budget, in a panel for each arena and setting."""

from __future__ import annotations

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from benchmarks.arenas.figures import Board
from benchmarks.arenas.tables import budget_name


def plot(board: Board, file: Path) -> None:
    arenas, settings = (sorted(set(names)) for names in zip(*board.cells, strict=True))
    figure = Figure(
        figsize=(2.4 * len(arenas) + 1, 2.6 * len(settings) + 0.6), layout="constrained"
    )
    panels = figure.subplots(len(settings), len(arenas), squeeze=False, sharey="col")
    legend = {}
    for cell in board.cells:
        axes = panels[settings.index(cell[1]), arenas.index(cell[0])]
        legend["default"] = axes.axhline(board.defaults[cell], color="grey", linestyle=":")
        for number, tuner in enumerate(board.tuners):
            if curve := board.curve(tuner, cell):
                means, factors = np.array(list(curve.values())).T
                aside = 1.07 ** (number - (len(board.tuners) - 1) / 2)
                legend[tuner] = axes.errorbar(
                    np.array(list(curve)) * aside,
                    means,
                    [means - means / factors, means * factors - means],
                    color=f"C{number}",
                    marker="osD^vP"[number % 6],
                    markersize=4,
                    linewidth=1,
                )
        axes.set(xscale="log", yscale="log")
        axes.set_title(f"{cell[0]}\n{cell[1]}", fontsize=10)
        axes.set_xticks(board.budgets, map(budget_name, board.budgets))
        axes.set_xticks([], minor=True)
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.yaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
        axes.yaxis.set_minor_formatter(NullFormatter())
    figure.supylabel("PAR10 on hard instances, arena seconds", fontsize=10)
    figure.legend(legend.values(), legend, loc="outside lower center", ncols=len(legend))
    file.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(file, dpi=80)
