import gzip
import itertools
import os
import subprocess
import sys
from dataclasses import replace
from random import Random

import numpy as np
import pytest

from aclib_scenarios import cadical_primes, cplex_corridors, lingeling_random, lkh_tours
from aclib_scenarios.cadical_primes import generator as primes
from aclib_scenarios.recipe import InstanceSet
from smac_racing import InputError, Status, registry
from smac_racing.aclib.pcs import parse_pcs
from smac_racing.aclib.scenario import read_scenario
from smac_racing.execution.targets.command import CommandTarget
from smac_racing.named_solver import Option, matched
from smac_racing_solvers.wrappers.cplex import linear_cost
from smac_racing_solvers.wrappers.lkh import tour_length

RECIPES = {
    each.RECIPE.solver: each.RECIPE
    for each in (cadical_primes, cplex_corridors, lingeling_random, lkh_tours)
}
SQUARE = """TYPE : TSP
DIMENSION : 4
EDGE_WEIGHT_TYPE : EUC_2D
NODE_COORD_SECTION
1 0 0
2 30 40
3 0 40
4 30 0
EOF
"""


def require(name):
    if not registry.solver(name).installed:
        pytest.skip(f"{name} is not installed")


def opened(scenario):
    problem = scenario.problem
    instances = problem.training + problem.test
    return problem, CommandTarget(scenario.solver, problem.space, instances)


@pytest.fixture
def shipped(tmp_path):
    """A shipped scenario, cut down to one instance a set."""

    def write(name):
        require(name)
        quick = RECIPES[name].scales["quick"]
        small, large = (InstanceSet(1, each.smallest, 0) for each in (quick.training, quick.test))
        scale = replace(quick, training=small, intermediate=small, test=large)
        assert replace(RECIPES[name], scales={"quick": scale}).write(tmp_path, "quick", 0) == []
        return opened(read_scenario(tmp_path / "scenario.txt"))

    return write


@pytest.fixture
def run_on(tmp_path):
    def run(solver, name, content, specifics="", **keys):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        (tmp_path / "list.txt").write_text(f"{tmp_path / name} {specifics}\n")
        keys |= {"solver": solver, "instances": str(tmp_path / "list.txt")}
        problem, target = opened(read_scenario(None, keys))
        return target.run(problem.space.default, problem.training[0].name, 1, 10)

    return run


@pytest.mark.parametrize("name", RECIPES)
def test_a_scenario_is_solved_with_every_choice_and_keeps_a_cap(name, shipped):
    problem, target = shipped(name)
    space, instance = problem.space, problem.training[0].name
    outcome = target.run(space.default, instance, 2**31 - 2, 20)
    assert outcome.status is Status.SOLVED, outcome.output
    assert outcome.checked or outcome.answer == "UNSAT"
    assert target.run(space.default, problem.test[0].name, 1, 0.01).status is Status.TIMEOUT

    wanted = {(each.name, choice) for each in space.parameters for choice in each.choices}
    pool = [space.decode(vector) for vector in space.sample(np.random.default_rng(0), 500)]
    while wanted:
        config = max(pool, key=lambda config: len(wanted & config.items()))
        assert wanted & config.items()
        wanted -= config.items()
        outcome = target.run(config, instance, 1, 0.03)
        assert outcome.status in (Status.SOLVED, Status.TIMEOUT), outcome.output


@pytest.mark.parametrize("name", ["cadical", "cplex", "lingeling"])
def test_the_space_has_the_installed_solvers_defaults(name):
    require(name)
    solver = registry.solver(name)
    options, space = solver.options(), solver.space()
    assert len(space.names) > 50
    assert all(float(each.default) == options[each.name].default for each in space.parameters)


def test_lkhs_declared_defaults_search_as_lkh_does():
    require("lkh")
    from elkai import _elkai

    from smac_racing_solvers.wrappers.lkh import solve

    space, problem = registry.solver("lkh").space(), lkh_tours.cities(Random(0), 300)
    short = {"RUNS": 1, "MAX_TRIALS": 2}
    stock = solve(_elkai, problem, short)
    assert solve(_elkai, problem, space.spell(space.default) | short) == stock
    assert solve(_elkai, problem, {"MAX_CANDIDATES": 6} | short) != stock


def test_a_space_is_matched_against_another_version():
    declared = """
        gone {0, 1} [1]
        mode {0, 1, 2, 3} [1]
        size [10, 1000] [100]il
        orphan {0, 1} [0]
        child {0, 1} [0]
        stranded {0, 1} [0]
        orphan | gone in {1}
        child | mode in {1, 2}
        stranded | mode in {3}
    """
    flag = Option(1, 0, 1)
    options = {"mode": Option(-1, -1, 2), "size": Option(0, 0, 500), "new": flag}
    options |= dict.fromkeys(("orphan", "child", "stranded"), flag)
    assert matched(parse_pcs(declared), options) == parse_pcs("""
        mode {-1, 0, 1, 2} [-1]
        size [0, 500] [0]i
        orphan {0, 1} [1]
        child {0, 1} [1]
        stranded {0, 1} [1]
        child | mode in {1, 2}
    """)


def test_a_scenarios_own_keys_come_first(tmp_path):
    (tmp_path / "few.pcs").write_text("phase {0, 1} [1]")
    keys = {"solver": "cadical", "paramfile": str(tmp_path / "few.pcs"), "sat_exit_codes": "7"}
    scenario = read_scenario(None, keys | {"use_instances": "false"})
    assert scenario.problem.space.names == ("phase",)
    assert (scenario.solver.sat_exit_codes, scenario.solver.unsat_exit_codes) == ((7,), (20,))
    assert "algo" not in scenario.values


def test_an_unknown_solver_is_the_only_problem(tmp_path):
    (tmp_path / "scenario.txt").write_text("use_instances = false\nsolver = cadicl\n")
    with pytest.raises(InputError, match=r"(?s)scenario.txt:2: .*Did you mean cadical") as raised:
        read_scenario(tmp_path / "scenario.txt")
    assert len(raised.value.problems) == 1


def test_a_missing_solver_gets_its_install_line(tmp_path):
    (tmp_path / "a.cnf").write_text("p cnf 1 1\n1 0\n")
    words = ["--solver", "cadical", "--instances", str(tmp_path), "--cutoff", "1"]
    done = subprocess.run(
        [sys.executable, "-m", "smac_racing", *words, "--output-dir", str(tmp_path / "out")],
        env=os.environ | {"PATH": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 2 and "apt install cadical" in done.stderr


@pytest.mark.parametrize(("model", "status"), [("1 -2", Status.SOLVED), ("1 2", Status.WRONG)])
def test_a_sat_solvers_model_is_checked(model, status, run_on, tmp_path, monkeypatch):
    stand_in = tmp_path / "lingeling"
    stand_in.write_text(
        f'#!/bin/sh\n[ "$1" = --ranges ] && echo phase 0 -1 1 && exit\necho v {model} 0\nexit 10\n'
    )
    stand_in.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    outcome = run_on("lingeling", "a.cnf.gz", gzip.compress(b"p cnf 2 2\n1 0\n-2 0\n"))
    assert (outcome.status, outcome.checked) == (status, status is Status.SOLVED)


@pytest.mark.parametrize(
    ("number", "answer"), [(1009, "UNSAT"), (31 * 29, "SAT"), (3 * 331, "SAT")]
)
def test_the_circuit_multiplies(number, answer, run_on, monkeypatch):
    require("cadical")
    monkeypatch.setattr(primes, "_prime", lambda rng, bits: number)
    assert run_on("cadical", "a.cnf", primes.factoring(Random(0), 10)).answer == answer


def test_the_corridor_optimum_is_that_of_brute_force(run_on):
    require("cplex")
    text = cplex_corridors.corridor(Random(3), 12)
    rows = text.splitlines()
    utilities, costs = ([int(row.split()[1]) for row in rows[at : at + 12]] for at in (1, 15))
    reserves = {cell for cell in range(12) if f"reserve{cell}:" in text}

    def connected(cells):
        reached = {0}
        for _ in cells:
            steps = itertools.product(cells, reached)
            reached |= {a for a, b in steps if abs(a // 4 - b // 4) + abs(a % 4 - b % 4) == 1}
        return reached == cells

    choices = [{cell for cell in range(12) if mask >> cell & 1} for mask in range(4096)]
    affordable = [c for c in choices if sum(costs[cell] for cell in c) <= int(rows[27].split()[1])]
    worth = {
        sum(utilities[cell] for cell in c) for c in affordable if reserves <= c and connected(c)
    }
    outcome = run_on("cplex", "a.lp", text)
    assert outcome.checked and outcome.runlength > 0
    assert outcome.answer == pytest.approx(-max(worth)) and max(worth) < sum(utilities)


@pytest.mark.parametrize(
    ("values", "cost"), [((1, 1.5), 6.5), ((0.5, 2), None), ((1, 0.5), None), ((0, 5), None)]
)
def test_a_linear_solution_is_checked(values, cost, tmp_path):
    cplex = pytest.importorskip("cplex")
    text = "Minimize\n 2 x + 3 y\nSubject To\n x + y >= 2\nBounds\n y <= 4\nGeneral\n x\nEnd\n"
    (tmp_path / "a.lp").write_text(text)
    assert linear_cost(cplex.Cplex(str(tmp_path / "a.lp")), list(values)) == cost


def test_cplex_tells_infeasible_models_from_unreadable_ones(run_on):
    require("cplex")
    text = "Minimize\n x\nSubject To\n x >= 2\nBinary\n x\nEnd\n"
    assert run_on("cplex", "a.lp", text).answer == "UNSAT"
    assert run_on("cplex", "b.lp", "no model").status is Status.ABORT


def test_a_tour_is_measured():
    assert (tour_length(SQUARE, [1, 3, 2, 4]), tour_length(SQUARE, [1, 2, 3, 4])) == (140, 160)
    with pytest.raises(ValueError, match="every city once"):
        tour_length(SQUARE, [1, 2, 2, 4])


def test_lkh_needs_a_length_to_reach(run_on):
    require("lkh")
    assert run_on("lkh", "a.tsp", SQUARE, "optimum=140").quality == 140
    outcome = run_on("lkh", "a.tsp", SQUARE)
    assert outcome.status is Status.ABORT and "optimum=LENGTH" in outcome.output


def test_lkh_tours_cannot_be_written_without_lkh(tmp_path, monkeypatch):
    missing = replace(registry.solver("lkh"), module="no_such_module")
    monkeypatch.setattr(registry, "solver", lambda name: missing)
    with pytest.raises(InputError, match="pip install elkai"):
        lkh_tours.create(tmp_path, size="quick", seed=0)
