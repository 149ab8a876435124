import itertools
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from importlib.util import find_spec
from random import Random

import numpy as np
import pytest

from aclib_scenarios import clingo_domination, highs_auctions, minisat_ordering, scip_covering
from aclib_scenarios.binary_programs import lp_text, solution_cost
from aclib_scenarios.clingo_domination.wrapper import dominating_weight, options
from aclib_scenarios.own_solver.check import satisfies
from aclib_scenarios.scip_covering.wrapper import configure
from smac_racing.aclib.scenario import read_scenario
from smac_racing.cli import init
from smac_racing.execution.targets.command import CommandTarget
from smac_racing.runs import Status

RECIPES = {
    "highs-auctions": highs_auctions.RECIPE,
    "minisat-ordering": minisat_ordering.RECIPE,
    "clingo-domination": clingo_domination.RECIPE,
    "scip-covering": scip_covering.RECIPE,
}


@pytest.fixture(scope="module")
def moved(tmp_path_factory):
    """Opens a scenario whose folder was moved, after `init`, to a path with awkward characters."""
    root = tmp_path_factory.mktemp("shipped")

    def open_scenario(name):
        solver = RECIPES[name].solver if name in RECIPES else "sys"
        if not (shutil.which(solver) if solver == "minisat" else find_spec(solver)):
            pytest.skip(f"{solver} is not installed")
        folder = root / f"it's my {name} #1"
        if not folder.exists():
            init.main([name, str(root / name)])
            (root / name).rename(folder)
        scenario = read_scenario(folder / "scenario.txt")
        problem = scenario.problem
        return scenario, CommandTarget(scenario.solver, problem.space, problem.training)

    return open_scenario


@pytest.mark.parametrize("name", [*RECIPES, "own-solver"])
def test_runs_from_a_folder_with_files_of_the_same_names(name, moved, tmp_path, monkeypatch):
    for decoy in ("params.pcs", "training.txt", "test.txt", "wrapper.py"):
        (tmp_path / decoy).write_text("not this one")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", "/usr/local/bin:/usr/bin:/bin")
    scenario, target = moved(name)
    problem = scenario.problem
    assert scenario.warnings == []
    assert target.missing(problem.training + problem.intermediate + problem.test) == []
    outcome = target.run(problem.space.default, problem.training[0].name, 1, 20)
    assert outcome.status is Status.SOLVED, outcome.output
    assert outcome.checked or outcome.answer == problem.training[0].specifics == "UNSAT"


@pytest.mark.parametrize("name", RECIPES)
def test_the_solver_accepts_every_choice_and_bound(name, moved):
    scenario, target = moved(name)
    space, instance = scenario.problem.space, scenario.problem.training[0].name
    wanted = {(each.name, choice) for each in space.parameters for choice in each.choices}
    pool = [space.decode(vector) for vector in space.sample(np.random.default_rng(0), 500)]
    numeric = [each for each in space.parameters if not each.choices]
    configs = [
        space.configuration({each.name: getattr(each, end) for each in numeric})
        for end in ("lower", "upper")
    ]
    while wanted:
        configs.append(max(pool, key=lambda config: len(wanted & config.items())))
        assert wanted & configs[-1].items()
        wanted -= configs[-1].items()
    for config in configs:
        outcome = target.run(config, instance, 2**31 - 2, 0.02)
        assert outcome.status in (Status.SOLVED, Status.TIMEOUT), outcome.output


@pytest.mark.parametrize("name", ["highs-auctions", "clingo-domination", "scip-covering"])
def test_the_wrapper_itself_keeps_a_tiny_cap(name, moved):
    scenario, _ = moved(name)
    patient = replace(scenario.solver, wrapper_grace=60.0)
    problem = scenario.problem
    target = CommandTarget(patient, problem.space, problem.test)
    outcome = target.trial(problem.space.default, problem.test[-1].name, 1, 0.01)
    assert outcome.status is Status.TIMEOUT
    assert '"status": "TIMEOUT"' in outcome.output


def test_the_highs_optimum_is_that_of_brute_force(moved, tmp_path):
    scenario, target = moved("highs-auctions")
    text = lp_text([-5, -4, -4, -3, -1], [[0, 1], [0, 2], [1, 3], [2, 4]], "<=")
    (tmp_path / "small.lp").write_text(text)
    names = [f"x{column}" for column in range(5)]
    solutions = [
        dict(zip(names, bits, strict=True)) for bits in itertools.product((0, 1), repeat=5)
    ]
    best = min(cost for cost in (solution_cost(text, each) for each in solutions) if cost)
    outcome = target.run(scenario.problem.space.default, str(tmp_path / "small.lp"), 1, 10)
    assert outcome.answer == best == -9


@pytest.mark.parametrize("name", ["highs-auctions", "scip-covering"])
def test_a_claim_of_infeasibility_is_a_wrong_answer(name, moved, tmp_path):
    scenario, target = moved(name)
    # Bounds that no generated instance has make the solver say so.
    text = lp_text([-1, -1], [[0, 1]], "<=").replace("Binary", "Bounds\n x0 >= 1\n x1 >= 1\nBinary")
    (tmp_path / "none.lp").write_text(text)
    outcome = target.run(scenario.problem.space.default, str(tmp_path / "none.lp"), 1, 10)
    assert outcome.status is Status.WRONG


def test_the_highs_defaults_are_those_of_highs(moved):
    space = moved("highs-auctions")[0].problem.space
    import highspy

    highs = highspy.Highs()
    assert len(space.names) >= 15
    for name, value in space.spell(space.default).items():
        assert str(highs.getOptionValue(name)[1]).lower() == value, name


def test_the_minisat_defaults_are_those_of_minisat(moved):
    space = moved("minisat-ordering")[0].problem.space
    usage = subprocess.run(["minisat", "--help"], capture_output=True, text=True)
    defaults = dict(
        re.findall(r"^ *-([\w-]+).*\(default: (.*)\)", usage.stdout + usage.stderr, re.M)
    )
    for name, value in space.spell(space.default).items():
        assert {"on": name, "off": f"no-{name}"}.get(defaults[name], defaults[name]) == value


def test_the_clingo_defaults_search_as_clingo_does(moved):
    space = moved("clingo-domination")[0].problem.space
    import clingo

    def effort(arguments):
        control = clingo.Control(arguments)
        control.add(clingo_domination.dominating_set(Random(0), 46))
        control.ground([("base", [])])
        control.solve()
        return control.statistics["solving"]["solvers"]

    assert effort([])["conflicts"] > 1000
    assert effort(options(space.spell(space.default))) == effort([])


def test_the_scip_defaults_are_those_of_scip(moved):
    space = moved("scip-covering")[0].problem.space
    import pyscipopt

    stock, model = pyscipopt.Model().getParams(), pyscipopt.Model()
    configure(pyscipopt, model, space.spell(space.default))
    changed = {name for name, value in model.getParams().items() if value != stock[name]}
    patterns = (r"branching/\w+/priority", r"nodeselection/\w+/stdpriority")
    first = {max((n for n in stock if re.fullmatch(p, n)), key=stock.get) for p in patterns}
    assert changed == first


@pytest.mark.parametrize(
    ("sense", "values", "cost"),
    [
        ("<=", (1, 0, 1), 9),
        ("<=", (1, 1, 0), None),
        ("<=", (0.5, 0.5, 0), None),
        (">=", (0, 1 - 1e-9, 1e-9), -3),
        (">=", (1, 0, 0), None),
        (">=", (0, 2, 0), None),
    ],
)
def test_a_binary_solution_is_checked(sense, values, cost):
    text = lp_text([2, -3, 7], [[0, 1], [1, 2]], sense)
    assert solution_cost(text, dict(zip(("x0", "x1", "x2"), values, strict=True))) == cost


def test_a_dominating_set_is_checked():
    path = "weight(0,4). weight(1,5). weight(2,6). weight(3,7). edge(0,1). edge(1,2)."
    assert dominating_weight(path, {"1", "3"}) == 12
    assert dominating_weight(path, {"1"}) is None
    assert dominating_weight(path, {"0", "3"}) is None


def test_a_model_is_checked():
    cnf = "c note\np cnf 3 2\n1 -2\n0\n2 3 0\n"
    assert satisfies(cnf, "s SATISFIABLE\nv -1 -2\nv 3 0\n")
    assert not satisfies(cnf, "v -1 2 3 0\n")
    assert not satisfies(cnf, "v 1 -1 2 3 0\n")
    assert not satisfies(cnf, "s SATISFIABLE\n")


@pytest.mark.parametrize(
    ("report", "expected"),
    [
        ("report_optimum(-7.0000001, -7)", '"optimum": -7, "checked": true'),
        ("report_optimum(-8.0, -7)", '"WRONG"'),
        ("report_optimum(-7.0, None)", '"WRONG"'),
        ("import_solver('no_such_solver.core')", "pip install no_such_solver"),
    ],
)
def test_what_a_wrapper_reports(report, expected):
    code = f"from aclib_scenarios.call import Call; Call('i 0 1 0 1'.split()).{report}"
    assert expected in subprocess.check_output([sys.executable, "-c", code], text=True)


def test_a_missing_minisat_says_how_to_install_it(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("PATH", str(tmp_path))
    init.main(["minisat-ordering", str(tmp_path / "new")])
    assert "apt install minisat" in capsys.readouterr().err
    scenario = read_scenario(tmp_path / "new" / "scenario.txt")
    [lack] = CommandTarget(scenario.solver, scenario.problem.space, ()).missing(())
    assert "apt install minisat" in lack


def test_the_starter_wrapper_works_as_its_comment_says(tmp_path):
    init.main(["own-solver", str(tmp_path)])
    path = tmp_path / "scenario.txt"
    text = re.sub(r"call_form.*unsat_exit_codes = 20\n", "", path.read_text(), flags=re.S)
    path.write_text(text.replace("# algo", "algo"))
    scenario = read_scenario(path)
    space, instances = scenario.problem.space, scenario.problem.training
    config = space.configuration({"rule": "probsat"})
    outcome = CommandTarget(scenario.solver, space, instances).run(config, instances[0].name, 1, 20)
    assert (outcome.status, outcome.answer, outcome.checked) == (Status.SOLVED, "SAT", True)
