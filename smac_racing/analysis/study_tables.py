"""A study's evidence from tables of recorded runtimes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from smac_racing.aclib.table import Table, read_table
from smac_racing.analysis.study import Evidence, Recorded, Sample
from smac_racing.arrays import Floats, Indices
from smac_racing.errors import InputError
from smac_racing.objective import Objective
from smac_racing.race.protocols import SetName

EASY_SHARE, TRAINING_SHARE = 0.5, 0.8  # of one table's instances, by the default's runtime


def evidence_from_tables(
    paths: Sequence[Path],
    *,
    default: str,
    cutoff: float,
    objective: Objective = Objective(),  # noqa: B008 (frozen)
    run_seconds: float = 0.0,
    best_of: int = 1,
    seed: int = 0,
) -> Evidence:
    """Each row but the default is the incumbent of a run that cost `run_seconds`.

    One table is split by the default's runtime; two are the intermediate and test instances; three
    are easy, intermediate and test. With `best_of`, a run is a random search of that many rows.
    """
    if not 1 <= len(paths) <= 3:
        raise InputError(f"give one, two or three tables, not {len(paths)}")
    if not cutoff > 0 or not 0 <= run_seconds < math.inf or best_of < 1:
        raise InputError("the cutoff and --best-of must be positive, --run-seconds not negative")
    tables = _aligned([read_table(path) for path in paths], paths, default)
    notes = []
    if len(tables) == 1:
        tables = _split(tables[0], cutoff, paths[0], seed)
        sizes = [table.shape[1] for table in tables]
        notes.append(
            "By the default's runtime, {} instances are easy, {} intermediate and {} for the test. "
            "Chosen for being slow for the default, those flatter every rival.".format(*sizes)
        )
    if run_seconds == 0 and best_of == 1:
        notes.append(
            "Total CPU leaves out the configurator runs: give --run-seconds to count them."
        )
    *training, test = (_recorded(table, cutoff, objective) for table in tables)
    names: list[SetName] = ["easy", "intermediate"]
    sets = dict(zip(names[-len(training) :], training, strict=True))
    test_costs = test.costs.mean(axis=1)
    rows = np.arange(1, len(test_costs))
    if best_of == 1:
        runs: dict[SetName, tuple[Indices, Floats]] = {"easy": (rows, np.zeros(len(rows)))}
    else:
        groups = np.random.default_rng(seed % 2**64).permutation(rows)[len(rows) % best_of :]
        runs = {name: _searches(sets[name], groups.reshape(-1, best_of)) for name in sets}
    samples = {
        name: Sample(
            incumbents=best, run_seconds=seconds + run_seconds, sets=sets, test_costs=test_costs
        )
        for name, (best, seconds) in runs.items()
    }
    return Evidence(
        samples=samples, default_test_cost=test_costs.item(0), objective=objective, notes=(*notes,)
    )


def _aligned(tables: list[Table], paths: Sequence[Path], default: str) -> list[Floats]:
    """The tables' runtimes with their rows in one order, the default first."""
    names = list(dict.fromkeys([default, *(name for table in tables for name in table.rows)]))
    aligned, seen = [], set[str]()
    for table, path in zip(tables, paths, strict=True):
        rows = {name: row for row, name in enumerate(table.rows)}
        if missing := [name for name in names if name not in rows]:
            remedy = "Every table needs the default's row and the same other rows"
            raise InputError(f"there is no row named {missing[0]!r}", path, remedy=remedy)
        if shared := sorted(seen.intersection(table.instances)):
            remedy = "The sets of instances must be disjoint"
            raise InputError(f"{shared[0]!r} is in an earlier table too", path, remedy=remedy)
        seen.update(table.instances)
        aligned.append(table.runtimes[[rows[name] for name in names]])
    return aligned


def _split(runtimes: Floats, cutoff: float, path: Path, seed: int) -> list[Floats]:
    """Instances that nobody solves tell nobody apart, so they would only blunt the test."""
    solvable = runtimes[:, (runtimes < cutoff).any(axis=0)]
    if (count := solvable.shape[1]) < 3:
        raise InputError(f"three sets need 3 instances that some row solves, not {count}", path)
    tie_break = np.random.default_rng(seed % 2**64).random(count)
    order = np.lexsort((tie_break, np.minimum(solvable[0], cutoff)))
    parts = np.split(order, [int(count * EASY_SHARE), int(count * TRAINING_SHARE)])
    return [solvable[:, part] for part in parts]


def _recorded(runtimes: Floats, cutoff: float, objective: Objective) -> Recorded:
    if not np.isfinite(seconds := np.minimum(runtimes, cutoff)).all():
        raise InputError("a table with failed runs needs a finite cutoff")
    costs = np.where(runtimes < cutoff, runtimes, objective.failure(cutoff))
    return Recorded(costs, seconds, seconds[0], cutoff)


def _searches(training: Recorded, groups: Indices) -> tuple[Indices, Floats]:
    """The best row of each group, and the CPU that it takes to find out."""
    best = training.costs.mean(axis=1)[groups].argmin(axis=1)
    return groups[np.arange(len(groups)), best], training.seconds.sum(axis=1)[groups].sum(axis=1)
