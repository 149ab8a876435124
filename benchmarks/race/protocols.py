"""Validation CPU and hard-instance PAR10 of the protocols on recorded runtimes, over te-pri's.

python -m benchmarks.race.protocols DIR [--draws 100] [--seed 7] [--leave-one-out | --parts N]

DIR has index.tsv, with the columns name, rows_are ("configurations" or "solvers") and cutoff, and
a table NAME.csv.gz for each line.
"""

from __future__ import annotations

import argparse
import csv
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np

from smac_racing.aclib.table import read_table
from smac_racing.arrays import Floats
from smac_racing.race.capped import CappedRule
from smac_racing.race.loop import Race
from smac_racing.race.protocols import TE_CRI, TE_FRI, TE_PRI, TE_SI, Validation
from smac_racing.race.replay import replay

CPU_GOAL = 0.2


class Draw(NamedTuple):
    costs: Floats
    difficulty: Floats
    hard: Floats  # each candidate's PAR10 on the hardest fifth


def draws(runtimes: Floats, cutoff: float, searched: bool, seed: int) -> Iterator[Draw]:
    """A fairly good row is the default. If `searched`, each candidate is the best of 10 rows."""
    rng = np.random.default_rng(seed)
    runtimes = runtimes[:, (runtimes < np.inf).mean(axis=0) > 0.02].clip(0.01)
    par10 = np.where(runtimes < cutoff, runtimes, 10 * cutoff)
    ranking, count = par10.mean(axis=1).argsort(), par10.shape[1]
    while True:
        default = rng.choice(ranking[len(ranking) // 10 : len(ranking) // 2])
        table = par10[:, np.lexsort((rng.random(count), par10[default]))]
        rows = np.setdiff1d(ranking, [default])
        if searched:
            groups = rng.permutation(rows)[:250].reshape(25, 10)
            rows = groups[range(25), table[:, : count // 2].mean(axis=1)[groups].argmin(axis=1)]
        raced = table[:, rng.permutation(np.arange(count // 2, count * 4 // 5))[:100]]
        hard = table[rows, count * 4 // 5 :].mean(axis=1)
        yield Draw(raced[rows], raced[default].clip(max=cutoff), hard)


def log_scores(
    entry: dict[str, str], protocols: Sequence[Validation], args: argparse.Namespace, part: int = 0
) -> Floats:
    """Each `part` but 0 keeps a random 80% of the rows and of the columns."""
    runtimes = read_table(args.tables / f"{entry['name']}.csv.gz").runtimes
    if part:
        rng = np.random.default_rng([args.seed, part])
        runtimes = runtimes[np.ix_(*(rng.permutation(n)[: n * 4 // 5] for n in runtimes.shape))]
    cutoff = float(entry["cutoff"])
    source = draws(runtimes, cutoff, entry["rows_are"] == "configurations", args.seed + part)
    figures = np.empty((args.draws, len(protocols) + 1, 2))
    for row, draw in zip(figures, source, strict=False):
        for position, validation in enumerate([TE_PRI, *protocols]):
            race = Race(validation, len(draw.costs), draw.difficulty, cutoff=cutoff, seed=args.seed)
            row[position] = replay(race, draw.costs).spent_seconds, draw.hard[race.winner]
    return np.asarray(np.log(figures[:, 1:] / figures[:, :1]).mean(axis=0), dtype=float)


def variants() -> Iterator[Validation]:
    for allowance, margin in product((2.0, 3.0, 4.0, 6.0), (2.0, 3.0, 4.0)):
        rule = type("Variant", (CappedRule,), {"allowance": allowance, "margin": margin})
        yield replace(TE_CRI, name=f"allowance {allowance:g}, margin {margin:g}", rule=rule)


def show(label: str, scores: Floats) -> None:
    print(f"{label:28}", *(f"{cpu:7.3f} / {par10:.3f}" for cpu, par10 in np.exp(scores)))


def leave_one_out(names: list[str], protocols: list[Validation], scores: Floats) -> None:
    """Choose the constants on all tables but one, and score them on that one."""
    for validation, means in zip(protocols, scores.mean(axis=0), strict=True):
        show(validation.name, means[None])
    held_out = []
    for table, name in enumerate(names):
        cpu, par10 = np.delete(scores, table, axis=0).mean(axis=0).T
        best = int(np.where(cpu <= np.log(CPU_GOAL), par10, np.inf).argmin())
        held_out.append(scores[table, best])
        print(f"without {name}: {protocols[best].name}")
    show("held out", np.mean(held_out, axis=0)[None])
    show("worst held out", np.max(held_out, axis=0)[None])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", type=Path)
    parser.add_argument("--draws", type=int, default=100)
    parser.add_argument("--seed", type=int, default=7)
    parser.add_argument("--leave-one-out", action="store_true")
    parser.add_argument("--parts", type=int, default=0, help="score so many parts of each table")
    args = parser.parse_args()
    with (args.tables / "index.tsv").open() as lines:
        entries = list(csv.DictReader(lines, delimiter="\t"))
    names = [entry["name"] for entry in entries]
    protocols = list(variants()) if args.leave_one_out else [TE_SI, TE_FRI, TE_CRI]
    parts = range(1, args.parts + 1) or [0]
    each = np.array([[log_scores(entry, protocols, args, p) for p in parts] for entry in entries])
    scores = each.mean(axis=1)
    if args.leave_one_out:
        leave_one_out(names, protocols, scores)
        return
    print(f"{'CPU / PAR10':28}", *(f"{validation.name:>15}" for validation in protocols))
    for name, row in zip(names, scores, strict=True):
        show(name, row)
    show("geometric mean", scores.mean(axis=0))
    print("with PAR10 over 1.1:", *(each[..., 1] > np.log(1.1)).sum(axis=(0, 1)))


if __name__ == "__main__":
    main()
