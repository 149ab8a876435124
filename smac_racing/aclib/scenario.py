"""Scenario files. A run and `check` read them with this same code."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path

import numpy as np

from smac_racing import registry
from smac_racing.aclib import template
from smac_racing.aclib.assignments import parse_assignments
from smac_racing.aclib.candidates import read_candidates
from smac_racing.aclib.entries import Entries
from smac_racing.aclib.instances import exists_in
from smac_racing.aclib.paths import Paths
from smac_racing.aclib.pcs import read_pcs
from smac_racing.aclib.sets import InstanceSets
from smac_racing.aclib.solver import Solver
from smac_racing.aclib.text import File, Problems, read_text
from smac_racing.errors import InputError
from smac_racing.objective import Objective
from smac_racing.problem import Problem
from smac_racing.registry import with_absolute_paths
from smac_racing.runs import Config
from smac_racing.settings import Settings
from smac_racing.space import Space

MOST_MEGABYTES = 1
SMALL_BUDGET_CUTOFFS = 10  # a budget of at most this many cutoffs gets a warning

_SHELL_SYNTAX = ("|", "||", "&&", ">", ">>", "2>", "2>&1")
_INTERPRETER = re.compile(r"(python|ruby|perl|bash|sh|Rscript)[0-9.]*")
_SCRIPT = re.compile(r"[^{}]+\.(py|rb|pl|sh|R)")


@dataclass(frozen=True, kw_only=True)
class Scenario:
    problem: Problem
    settings: Settings
    solver: Solver
    path: Path | None  # None if flags gave everything
    output_dir: Path | None
    rungroup: str | None
    trajectory_dir: Path | None  # where AClib or an old command line expects trajectory files
    workers: int | None
    values: Mapping[str, str]  # the text of each canonical key, after overrides
    warnings: list[str]


@dataclass
class Reading:
    """As much of a scenario as could be read. It has a `scenario` only if it has no problem."""

    problems: Problems = field(default_factory=Problems)
    warnings: list[str] = field(default_factory=list)
    objective: Objective | None = None
    cutoff: float | None = None
    deterministic: bool | None = None
    space: Space | None = None
    solver: Solver | None = None
    scenario: Scenario | None = None


def read_scenario(path: File | None, overrides: Mapping[str, str] | None = None) -> Scenario:
    """The scenario with `overrides` (key to text) applied. One InputError has all its problems."""
    reading = examine_scenario(path, overrides)
    reading.problems.raise_any()
    assert reading.scenario is not None
    return reading.scenario


def examine_scenario(path: File | None, overrides: Mapping[str, str] | None = None) -> Reading:
    reading = Reading()
    with reading.problems.at(path):
        text = "" if path is None else read_text(path, MOST_MEGABYTES, comments=True)
        entries = Entries(path, reading.problems, reading.warnings)
        entries.load(text, overrides or {})
        _assemble(reading, entries)
    return reading


def _assemble(reading: Reading, entries: Entries) -> None:
    problems, paths, settings = reading.problems, Paths(entries), entries.settings()
    objective, cutoff = objective_of(entries), entries.get("cutoff_time", math.inf)
    if "run_obj" in entries or "run_obj" not in entries.given:
        reading.objective = objective
    reading.cutoff, reading.deterministic = cutoff, entries.get("deterministic", False)
    for name, meaning in (("algo", "the wrapper's command"), ("paramfile", "the PCS file")):
        if name not in entries.given and "solver" not in entries.given:
            problems.add(InputError(f"the key {name} ({meaning}) is missing", entries.file))
    initial = None
    with problems.at():
        if "paramfile" in entries:
            reading.space = read_pcs(paths.find("paramfile"))
        elif entries.named_solver:
            reading.space = entries.named_solver.space()
        if reading.space is not None:
            initial = _initial(entries, paths, reading.space)
    if "algo" in entries:
        reading.solver = _solver(entries, paths, reading.space)
    sets = InstanceSets(entries, paths)
    listed = sum(map(len, sets.of.values()))
    if reading.solver and listed > 1 and not template.passes_instance(reading.solver):
        remedy = "Add {instance} to it, or set use_instances = false"
        problems.add(entries.error("algo", "never passes the instance", remedy))
    _require_installed(entries, settings)
    _judge_limits(entries, objective, cutoff)
    if problems.errors or reading.space is None or reading.solver is None:
        return
    problem = Problem(
        space=reading.space,
        training=sets.of["training"],
        intermediate=sets.of["intermediate"],
        test=sets.of["test"],
        cutoff=cutoff,
        objective=objective,
        deterministic=entries.get("deterministic", False),
        features=sets.features,
        initial=initial,
        answer_tolerance=entries.get("answer_tolerance", Problem.answer_tolerance),
    )
    reading.scenario = _scenario(entries, paths, problem, reading.solver)


def _scenario(entries: Entries, paths: Paths, problem: Problem, solver: Solver) -> Scenario:
    output_dir, trajectory_dir = map(paths.destination, ("output_dir", "trajectory_dir"))
    if "rungroup" in entries or entries.get("validation") in ("true", "false"):
        trajectory_dir = trajectory_dir or output_dir or Path("smac-output")
    return Scenario(
        problem=problem,
        settings=with_absolute_paths(entries.settings(), paths.bases("option")),
        solver=solver,
        path=None if entries.file is None else Path(entries.file),
        output_dir=output_dir,
        rungroup=entries.get("rungroup"),
        trajectory_dir=trajectory_dir,
        workers=entries.get("cli_cores"),
        values={name: entry.text for name, entry in entries.given.items() if not entry.implied},
        warnings=entries.warnings,
    )


def objective_of(entries: Entries) -> Objective:
    name = entries.get("run_obj", "runtime")
    # SMAC3 writes both keys, and derives par_factor from overall_obj.
    stated = [key for key in ("overall_obj", "par_factor") if key in entries]
    stated.sort(key=lambda key: entries.given[key].line is not None)  # a flag comes first
    penalty = entries.get(stated[0]) if stated else Objective().penalty
    objective = Objective(
        "runtime" if name == "walltime" else name,
        penalty,
        entries.get("cost_for_crash", Objective().crash_cost),
        entries.get("cutoff_length", math.inf),
        entries.get("startup_time"),
    )
    if len(stated) == 2 and entries.get(stated[1]) != penalty and objective.has_ratios:
        entries.warn(stated[1], f"is ignored, since {stated[0]} sets the penalty to {penalty:g}")
    return objective


def _solver(entries: Entries, paths: Paths, space: Space | None) -> Solver:
    given = {each.name: entries.get(each.name) for each in fields(Solver) if each.name in entries}
    given["execdir"] = paths.execdir
    solver = Solver(**given)
    templated = any(template.PARAMETERS in word or "{instance}" in word for word in solver.algo)
    solver = replace(
        solver,
        call_form=entries.get("call_form", "template" if templated else "classic"),
        wall_time=entries.get("run_obj") == "walltime",
    )
    unquoted = entries.given["algo"].text.split()
    if syntax := [word for word in solver.algo if word in _SHELL_SYNTAX and word in unquoted]:
        cause = f"holds {syntax[0]}, but no shell runs it"
        entries.problems.add(entries.error("algo", cause, "Put the command in a script"))
    script = next((word for word in solver.algo[1:] if not word.startswith("-")), "")
    interpreted = _INTERPRETER.fullmatch(Path(solver.algo[0]).name) and _SCRIPT.fullmatch(script)
    if interpreted and exists_in(solver.execdir, ".") and not exists_in(solver.execdir, script):
        cause = f"names {script}, which cannot be found from {solver.execdir}"
        entries.problems.add(entries.error("algo", cause, "Mend the path, or set execdir"))
    if space is not None:
        try:
            template.validate(solver, space.names)
        except InputError as error:
            entries.problems.errors += [InputError(text, entries.file) for text in error.problems]
    return solver


def _initial(entries: Entries, paths: Paths, space: Space) -> Config | None:
    text = entries.get("initial_incumbent", "default")
    if text.lower() == "default":
        return None
    if text.lower() == "random":
        return space.decode(space.sample(np.random.default_rng(entries.get("seed", 0)), 1)[0])
    if text[:1] == "-" or ("=" in text and not os.path.exists(text)):  # noqa: PTH110
        try:
            config = space.configuration(parse_assignments(text, space))
        except InputError as error:
            raise entries.error("initial_incumbent", f"is illegal: {error}") from None
    elif text.isalpha() and text.isupper():
        raise entries.error(
            "initial_incumbent",
            f"{text} cannot be honoured",
            "Use DEFAULT, RANDOM, a file, or values such as -name value",
        )
    else:
        found = read_candidates([paths.find("initial_incumbent")], space)
        config, *others = map(dict, found.values())
        if others:
            raise entries.error("initial_incumbent", f"holds {len(others) + 1} configurations")
    return None if config == space.default else config


def _require_installed(entries: Entries, settings: Settings) -> None:
    wanted: list[tuple[str, registry.Kind, str]] = [
        ("configurator", "configurators", name) for name in entries.get("configurator", ())
    ]
    if settings.validation not in (None, "true", "false"):
        wanted.append(("validation", "protocols", str(settings.validation)))
    for key, kind, name in wanted:
        installed = registry.installed(kind)
        if name not in installed and name.lower() not in installed:
            remedy = f"Installed: {', '.join(installed)}"
            entries.problems.add(entries.error(key, f"{name} is not installed", remedy))


def _judge_limits(entries: Entries, objective: Objective, cutoff: float) -> None:
    if objective.is_time and "cutoff_time" not in entries.given:
        entries.warnings.append("there is no cutoff_time, so one slow run can hold up the job")
    for name in ("cputime_limit", "wallclock_limit"):
        budget = entries.get(name, math.inf)
        if budget <= SMALL_BUDGET_CUTOFFS * cutoff < math.inf:
            entries.warn(
                name,
                f"is a budget of {budget:g} s, too small for the cutoff of {cutoff:g} s",
                "A few timeouts would use it up. Raise it, or lower cutoff_time",
            )
