"""The benchmark's results as Markdown."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from statistics import fmean

from benchmarks.arenas.figures import Board, Cell, budget_to_match, estimate

CLEARLY_WORSE = 1.1
ALL = "all"


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = ["| " + " | ".join(map(str, row)) + " |" for row in (header, *rows)]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


def budget_name(budget: float) -> str:
    return "B" if budget == 1 else f"{budget:g}B" if budget > 1 else f"B/{1 / budget:g}"


def report(board: Board, subject: str) -> str:
    budgets = [*map(budget_name, board.budgets)]
    matching = ["Setting", "Arena", "Best peer", "Ratio at B", "CPU to match it"]
    overall = [
        "Tuner",
        "Budget",
        "Tunings",
        "Ratio to the default",
        "Worse",
        "By over 10%",
        "Spent",
    ]
    parts = {
        "Test PAR10 in arena seconds: geometric mean (95% interval) [seeds]": table(
            ["Arena", "Setting", "Default", "Tuner", *budgets], _costs(board)
        ),
        "All arenas and settings, against the default": table(overall, _overall(board)),
        f"{subject} against the best peer at B": table(matching, _matching(board, subject)),
    }
    return "\n\n".join(f"{title}\n\n{text}" for title, text in parts.items())


def _costs(board: Board) -> Iterator[list[str]]:
    for cell, tuner in product(board.cells, board.tuners):
        if curve := board.curve(tuner, cell):
            entries = [
                f"{curve[each]} [{len(board.costs(tuner, cell, each))}]" if each in curve else ""
                for each in board.budgets
            ]
            yield [*cell, f"{board.defaults[cell]:.0f}", tuner, *entries]


def _overall(board: Board) -> Iterator[list[object]]:
    """Only for a tuner that has results in every cell: the cells differ too much in room."""
    for tuner, budget in product(board.tuners, board.budgets):
        groups = [board.scores(tuner, cell, budget) for cell in board.cells]
        if all(groups):
            ratios = [[score.par10 / score.default_par10 for score in group] for group in groups]
            every = [ratio for group in ratios for ratio in group]
            worse = [f"{fmean(r > limit for r in every):.0%}" for limit in (1, CLEARLY_WORSE)]
            spent = fmean(score.spent / budget for group in groups for score in group)
            yield [tuner, budget_name(budget), len(every), estimate(ratios), *worse, f"{spent:.0%}"]


def _matching(board: Board, subject: str) -> Iterator[list[object]]:
    for setting in sorted({setting for _, setting in board.cells}):
        cells = [c for c in board.cells if c[1] == setting and board.costs(subject, c, 1)]
        peers = {cell: peer for cell in cells if (peer := board.best_peer(cell))}
        for cell, peer in peers.items():
            yield [setting, cell[0], peer, *_match(board, subject, {cell: peer})]
        if len(peers) > 1:
            yield [setting, ALL, "each arena's", *_match(board, subject, peers)]


def _match(board: Board, subject: str, peers: dict[Cell, str]) -> tuple[object, str]:
    ratios = {
        budget: board.ratio(subject, budget, peers, 1)
        for budget in board.budgets
        if all(board.costs(subject, cell, budget) for cell in peers)
    }
    return ratios[1], budget_to_match({budget: r.mean for budget, r in ratios.items()}, 1)


def comparison(board: Board, old: str, new: str, budget: float) -> str:
    groups = {cell: [cell] for cell in board.cells} | {(ALL, ALL): board.cells}
    ratios = {label: board.paired_ratio(new, old, cells, budget) for label, cells in groups.items()}
    mean, factor = ratios[ALL, ALL]
    verdict = "better" if mean * factor < 1 else "worse" if mean / factor > 1 else "no different"
    rows = ([*label, ratio] for label, ratio in ratios.items())
    return (
        f"{table(['Arena', 'Setting', f'PAR10 of {new} over {old}'], rows)}\n\n"
        f"{new} is {verdict}, by an interval that reaches {factor - 1:.0%} either way."
    )
