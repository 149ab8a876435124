"""The files of Ruby ParamILS: those that it needs, and its trajectory.

It splits text at spaces, commas and braces and hands it to a shell. So it sees none of the user's
text: parameter 3 is `p3`, each value is its place on the grid, and each instance is a number.
"""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Iterator
from itertools import product
from pathlib import Path

from smac_racing.search import Search
from smac_racing.space.circuit import Circuit
from smac_racing.space.expression import Expression, is_logical, names_in, parts
from smac_racing_paramils.grid import Grid, Places

REQUEST = "smac-racing request:"
TRAJECTORY_FILES = "out/*-traj_*.csv"
MAX_COMBINATIONS = 1000  # that one forbidden clause may be spelt out as

# Ruby's shell inherits our pipes. If we are gone, `read` fails and ABORT ends Ruby too.
CALL_BACK = f"""\
ask() {{
    echo "{REQUEST} $*" >&2
    read -r answer || answer="ABORT, 0, 0, 0, $5"
    echo "Result for ParamILS: $answer"
}}
"""


def write_inputs(folder: Path, search: Search, grid: Grid, seeds: Iterable[int]) -> None:
    """Write a scenario that is to be run from `folder`. It has no budget: we stop it."""
    scenario = {
        "algo": ". ./ask.sh; ask",
        "execdir": ".",
        "outdir": "out",
        "paramfile": "grid.pcs",
        "instance_seed_file": "pairs.txt",
        "test_instance_seed_file": "pairs.txt",
        "deterministic": int(search.deterministic),
        # Our answers are costs, penalty included, so a plain mean serves every objective.
        "run_obj": "runtime" if search.objective.cappable else "qual",
        "overall_obj": "mean",
        "cutoff_time": search.cutoff if math.isfinite(search.cutoff) else "max",
        "cutoff_length": "max",
    }
    files = {
        "scenario.txt": [f"{key} = {value}" for key, value in scenario.items()],
        "grid.pcs": [*_domains(grid), *_conditions(grid), *_forbidden(grid)],
        "pairs.txt": [f"{seed} {number}" for number, seed in enumerate(seeds)],
        "ask.sh": CALL_BACK.splitlines(),
    }
    for name, lines in files.items():
        (folder / name).write_text("".join(f"{line}\n" for line in lines), encoding="ascii")


def read_places(grid: Grid, text: str) -> Places:
    """The places named in a call (`-p3 1`) or in a trajectory row (`p3='1'`)."""
    places = grid.defaults.copy()
    for column, place in re.findall(r"p(\d+)(?: |=')(\d+)", text):
        places[int(column)] = int(place)
    return places


def _domains(grid: Grid) -> Iterator[str]:
    start = grid.places(grid.config(grid.start))
    for column, size in enumerate(grid.sizes):
        yield f"p{column} {_braced(range(size))} [{start[column]}]"


def _conditions(grid: Grid) -> Iterator[str]:
    """What each condition demands of single parents, which is all that Ruby can be told.

    The rest, such as `a || b`, leaves a parameter active in its eyes; we drop it before a run.
    """
    for child, condition in grid.space.conditions.items():
        for parent, places in _demands(grid, parts("&&", condition)).items():
            yield f"p{grid.space.columns[child][0]} | p{parent} in {_braced(places)}"


def _forbidden(grid: Grid) -> Iterator[str]:
    """The clauses that Ruby reads as we do. We answer what the others forbid as a failed run.

    It would apply a clause to inactive parameters too, and it crashes at a configuration without
    a legal neighbour, so there must be a parameter that no clause names.
    """
    space = grid.space
    bound = {name for clause in space.forbidden for name in names_in(clause)} | {*space.conditions}
    if all(name in bound or len(values) == 1 for name, values in grid.values.items()):
        return
    for clause in space.forbidden:
        terms = parts("&&", clause)
        if all(map(_one_parameter, terms)) and space.conditions.keys().isdisjoint(names_in(clause)):
            demands = _demands(grid, terms)
            if math.prod(map(len, demands.values())) <= MAX_COMBINATIONS:
                for places in product(*demands.values()):
                    yield _braced(f"p{c}={p}" for c, p in zip(demands, places, strict=True))


def _one_parameter(term: Expression) -> bool:
    return is_logical(term) and len(set(names_in(term))) == 1


def _demands(grid: Grid, terms: Iterable[Expression]) -> dict[int, list[int]]:
    """By column, the places that satisfy every term about that parameter alone."""
    demands: dict[int, list[int]] = {}
    for term in filter(_one_parameter, terms):
        column = grid.space.columns[next(names_in(term))][0]
        holds = Circuit([term], grid.space.columns).holds(grid.positions)[0]
        places = demands.get(column, range(grid.sizes[column]))
        demands[column] = [place for place in places if holds[place]]
    return demands


def _braced(items: Iterable[object]) -> str:
    return f"{{{', '.join(map(str, items))}}}"
