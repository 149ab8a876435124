"""A folder in AClib's layout, with a stand-in solver and instances for the user to replace."""

from __future__ import annotations

import shlex
import sys
from importlib.resources import files
from pathlib import Path
from random import Random
from string import Template

from aclib_scenarios.recipe import InstanceSet

SETS = {"training": InstanceSet(40, 100, 500), "test": InstanceSet(10, 700, 900)}
BUDGET_SECONDS = {"quick": 15, "full": 300}


def planted_3sat(rng: Random, variables: int) -> str:
    """A random CNF that a hidden assignment satisfies, and so does its complement."""
    hidden = {rng.choice((-1, 1)) * variable for variable in range(1, variables + 1)}
    lines: list[str] = []
    while len(lines) < 4 * variables:
        clause = [rng.choice((-1, 1)) * name for name in rng.sample(range(1, variables + 1), 3)]
        if 0 < len(hidden.intersection(clause)) < 3:
            lines.append(" ".join(map(str, [*clause, 0])))
    return "\n".join([f"p cnf {variables} {len(lines)}", *lines, ""])


def create(folder: Path, *, size: str, seed: int) -> list[str]:
    """A start for your own solver, in AClib's layout, with a stand-in to replace."""
    source, target = files(__name__), folder / "target_algorithms" / "solver"
    for part in (target, folder / "instances" / "data", folder / "instances" / "sets"):
        part.mkdir(parents=True)
    for name in ("solver.py", "check.py", "wrapper.py", "params.pcs"):
        (target / name).write_bytes((source / name).read_bytes())
    for role, members in SETS.items():
        names = [f"instances/data/{role}-{index:03d}.cnf" for index in range(members.count)]
        for name, variables in zip(names, members.sizes(), strict=True):
            (folder / name).write_text(planted_3sat(Random(f"{seed} {name}"), variables))
        (folder / "instances" / "sets" / f"{role}.txt").write_text("\n".join([*names, ""]))
    scenario = Template((source / "scenario.txt").read_text())
    values = {"python": shlex.quote(sys.executable), "budget": BUDGET_SECONDS[size]}
    (folder / "scenario.txt").write_text(scenario.substitute(values), "utf-8")
    return ["It runs as it is, on a stand-in. The comments in scenario.txt say what to replace."]
