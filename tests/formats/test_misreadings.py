"""Input that used to give a wrong result without a word."""

import json
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from toy import EASY, HARD, space, write_scenario

from smac_racing import InputError, JobError, Status, tune
from smac_racing.aclib import template, wrapper
from smac_racing.aclib.instances import read_instances
from smac_racing.aclib.scenario import read_scenario
from smac_racing.aclib.solver import Solver
from smac_racing.aclib.table import read_table
from smac_racing.cli.main import main

QUICK = {"configurator": "roar", "budget_runs": 5, "runs": 1}
RUNTIMES = np.array([[2, 4, 6, 8.5], [1, 1.5, 2, 9], [1.25, 3, 5, 3]])


@pytest.mark.parametrize("specifics", ["--dim 10", "-d 10", "dim=10", "--fast"])
def test_numbered_instances_keep_their_options(tmp_path, specifics):
    (file := tmp_path / "list.txt").write_text("".join(f"{n} {specifics}\n" for n in (1, 2, 3)))
    found = [(each.name, each.specifics, each.seeds) for each in read_instances(file)]
    assert found == [(name, specifics, ()) for name in "123"]


def test_numbers_before_one_bare_word_are_seeds_with_a_warning(tmp_path):
    (file := tmp_path / "list.txt").write_text("1 large\n2 large\n")
    (instance,) = read_instances(file, warnings=(warnings := []))
    assert instance.seeds == (1, 2) and "seeds of the one instance 'large'" in warnings[0]


def table(folder, rows=(), columns=()):
    """RUNTIMES with further rows and columns, each a name and a function of the others."""
    values = np.column_stack([RUNTIMES, *(of(RUNTIMES, axis=1) for _, of in columns)])
    values = np.vstack([values, *(of(values, axis=0) for _, of in rows)]).round(2)
    names = ["default", "a", "b", *(name for name, _ in rows)]
    lines = [["name", *"wxyz", *(name for name, _ in columns)]]
    lines += [[name, *row] for name, row in zip(names, values.tolist(), strict=True)]
    (file := folder / "t.csv").write_text("\n".join(",".join(map(str, line)) for line in lines))
    return read_table(file)


@pytest.mark.parametrize(
    "summaries",
    [
        [("Total", np.sum)],
        [("Minimum", np.min)],
        [("virtual best", np.min), ("Mean (s)", np.mean), ("MAX", np.max)],
        [("Summe", np.sum), ("Mittelwert", np.mean)],
        [("PAR10", np.median)],
    ],
)
@pytest.mark.parametrize("where", [["rows"], ["columns"], ["rows", "columns"]])
def test_summaries_are_left_out_and_named(tmp_path, caplog, where, summaries):
    rows, instances, runtimes = table(tmp_path, **dict.fromkeys(where, summaries))
    assert (rows, instances) == (("default", "a", "b"), tuple("wxyz"))
    assert np.array_equal(runtimes, RUNTIMES)
    assert all(name in caplog.text for name, _ in summaries)


def test_a_solver_may_be_named_best_or_be_the_fastest_everywhere(tmp_path):
    rows = [("best", lambda values, axis: values[1] + 1), ("c", np.min)]
    assert table(tmp_path, rows).rows == ("default", "a", "b", "best", "c")


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("SUCCESS, 0,52, 0, 0, 77", (0.52, 0, None)),
        ("SAT, 1,234, 0, -3,5e2, 77, optimum=2,5 checked=true", (1.234, -350, 2.5)),
        ("SUCCESS, 3,0, 7, 77", (3, 7, None)),
        ("SUCCESS,3,0,7,77,12,5", (3, 7, None)),
    ],
)
def test_decimal_commas_in_a_result_line(body, expected):
    outcome, _ = wrapper.read_result([f"Result for SMAC: {body}"], 0, 77)
    assert (outcome.runtime, outcome.quality, outcome.answer) == expected


def test_a_decimal_comma_among_bare_commas_is_refused():
    outcome, reason = wrapper.read_result(["Result for SMAC: SUCCESS,0,52,0,0,77"], 0, 77)
    assert outcome.status is Status.CRASHED and "LC_ALL=C" in reason


@pytest.mark.parametrize("pattern", [r"cost (\S+)", r"cost ([0-9.]+)"])
def test_a_decimal_comma_in_a_solvers_output(pattern):
    solver = Solver(algo=("x",), execdir=Path(), quality_pattern=pattern)
    assert template.read_result(solver, 0, {"quality": ["cost 12,5"]}, 1)[0].quality == 12.5


def test_a_target_must_receive_its_instance(tmp_path):
    with pytest.raises(InputError, match="does not take `instance`"):
        tune(lambda config: 1.0, space(), EASY, cutoff=5)
    with pytest.raises(InputError, match="never passes the instance"):
        read_scenario(write_scenario(tmp_path, algo="echo {params}"))
    seen = set()
    tune(lambda config, **more: seen.add(more["instance"]), space(), EASY[:4], **QUICK)
    assert seen == set(EASY[:4])


@pytest.mark.parametrize(("seconds", "options"), [(0, {}), (0.2, {"cutoff": 60})])
def test_an_error_rate_is_not_taken_for_a_runtime(seconds, options):
    def error_rate(config, cutoff):
        time.sleep(seconds)
        return config["x"] / 100

    with pytest.raises(InputError, match='objective="quality"'):
        tune(error_rate, space(), **options)


ANYTIME = """import sys, time
while time.process_time() < float(sys.argv[1]) + 0.02: pass
print("cost", sys.argv[2])
"""


@pytest.mark.parametrize(("limit", "problems"), [("{cutoff}", 0), ("9", 1)])
def test_a_solver_that_is_told_its_cutoff_may_print_its_quality(tmp_path, capsys, limit, problems):
    (tmp_path / "anytime.py").write_text(ANYTIME)
    algo = f"{sys.executable} -S anytime.py {limit} {{param:x}} {{instance}} {{params}}"
    keys = {"run_obj": "quality", "quality_pattern": r"cost (\S+)", "cutoff_time": 0.05}
    lists = {"": EASY[:2], "test_": HARD[:1]}
    scenario = write_scenario(tmp_path, algo=algo, lists=lists, deterministic=1, **keys)
    main(["check", "--json", str(scenario)])
    found = json.loads(capsys.readouterr().out)
    assert len(found["problems"]) == problems
    assert found["run"]["quality"] == (None if problems else 0.9)
    words = "--scenario-file", scenario, "--output-dir", tmp_path / "out", "--runcount-limit", 2
    assert main([*map(str, words), "--workers=1"]) == problems


def quality_in(pattern, line):
    solver = Solver(algo=("solver",), execdir=Path(), quality_pattern=pattern)
    return template.read_result(solver, 0, {"quality": [line]}, 1.0)[0].quality


@pytest.mark.parametrize(
    ("pattern", "line", "value"),
    [
        (r"^result,(\d+)", "result,120,35", 120),
        (r"^(\d+),", "120,35", 120),
        (r"best=\((\d+)", "best=(7,250)", 7),
        (r"cost (\d+)", "cost 0,125", 0.125),
        (r"cost (\S+)", "cost 1,234,567.5", 1234567.5),
    ],
)
def test_a_comma_in_a_solvers_output_may_part_cells_or_thousands(pattern, line, value):
    assert quality_in(pattern, line) == value


def test_a_comma_that_may_mark_decimals_or_thousands_stops_the_job():
    with pytest.raises(JobError, match="12,345, whose comma may mark decimals or thousands"):
        quality_in(r"cost (\S+)", "cost 12,345")
