import csv
import json
import sys
from xml.etree import ElementTree

import numpy as np
import pytest
from race_tables import hundredths, raced

from smac_racing.analysis.study import Evidence, Recorded, Replays, Sample, run_study
from smac_racing.cli.main import main
from smac_racing.objective import Objective
from smac_racing.race.protocols import TE_PRI, TE_SI
from smac_racing.store.folder import Store

SIZES = np.geomspace(1, 30, 40)
# "sprinter" is the best on the easy half and the worst on the hard fifth.
ROWS = {"base": 2 * SIZES, "sprinter": SIZES**2 / 8, "steady": SIZES, "plain": 1.5 * SIZES}
WRAPPER = """\
import sys
size, values = float(sys.argv[1]), dict(zip(sys.argv[6::2], sys.argv[7::2]))
print(f"Result for SMAC: SAT, {size * float(values['-x'].strip(chr(39)))}, 0, 0, 1")
"""


def write_table(path, rows=ROWS, columns=range(40)):
    lines = [["name", *(f"i{c}" for c in columns)]]
    lines += [[name, *(values[c] for c in columns)] for name, values in rows.items()]
    path.write_text("".join(",".join(map(str, line)) + "\n" for line in lines))
    return path


@pytest.fixture
def study(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*words, code=0):
        capsys.readouterr()
        assert main(["study", *map(str, words), "--resamples", "60"]) == code
        out, err = capsys.readouterr()
        return (json.loads(out) if "--json" in words else out), err

    return run


def cell(result, protocol, runs):
    return next(c for c in result["cells"] if (c["protocol"], c["runs"]) == (protocol, runs))


def evidence_of(costs, test_costs, **more):
    recorded = Recorded(costs, np.minimum(costs, 100), np.arange(costs.shape[1]), 100.0)
    sample = Sample(
        incumbents=np.arange(len(costs)),
        run_seconds=np.full(len(costs), 7.0),
        sets={"intermediate": recorded},
        test_costs=test_costs,
    )
    return Evidence(samples={"easy": sample}, default_test_cost=1.0, **more)


def test_remembered_p_values_change_no_race():
    costs = hundredths(0, 9, 24, spread=0.3).astype(float)
    replays = Replays(evidence_of(costs, np.arange(1.0, 10)), resamples=41, seed=5)
    for runs in 9, 3, 6:
        draws = np.random.default_rng([5, 0, runs])
        sets = [np.unique(draws.integers(9, size=runs)) for _ in range(41)]
        races = [raced(TE_PRI, costs[rows], seed=5) for rows in sets]
        gains = sorted(1 / (1 + rows[race.winner]) for rows, race in zip(sets, races, strict=True))
        spent = np.median([race.spent_seconds for race in races])
        found = replays.protocol(TE_PRI, runs)
        assert found[4:] == (spent + 7 * runs, spent, gains[4], gains[20], gains[36])


def test_a_quality_objective_is_compared_by_difference():
    costs = np.array([[-5.0] * 4, [-2.0] * 4])
    evidence = evidence_of(costs, costs[:, 0], objective=Objective("quality"))
    result = run_study(evidence, [TE_SI], run_counts=[30], resamples=5)
    assert (result.measure, result.budgets[0].gain) == ("improvement", 6)


def test_a_table_shows_that_easy_instances_mislead(study, tmp_path):
    table = write_table(tmp_path / "t.csv")
    options = "--cutoff 200 --default base --run-seconds 100 --run-counts 1 20 --output-dir out"
    result, _ = study("--table", table, *options.split(), "--json")
    assert cell(result, "te-se", 20)["gain"] < 1
    for protocol in "te-si", "te-cri", "oracle":
        assert cell(result, protocol, 20)["gain"] == pytest.approx(2)
    full = sum(values[20:32].sum() for name, values in ROWS.items() if name != "base")
    assert cell(result, "te-si", 20)["total_seconds"] == pytest.approx(2000 + full)
    assert cell(result, "te-si", 1)["validation_seconds"] == 0
    varied = {(c["alpha"], c["order"]) for c in result["cells"] if c["protocol"] == "te-pri"}
    assert {(0.01, "own"), (0.1, "own"), (0.1, "random")} <= varied
    notes = " ".join(result["notes"])
    assert "Too few runs" in notes
    assert "ti-si is left out" in notes
    with (tmp_path / "out/study.csv").open() as file:
        medians = [float(row["speedup_median"]) for row in csv.DictReader(file)]
    assert medians == [c["gain"] for c in result["cells"]]
    assert ElementTree.parse(tmp_path / "out/study.svg").getroot().tag.endswith("svg")
    assert "--runs 20 --validation te-" in study("--table", table, *options.split())[0]


def test_three_tables_are_matched_by_row_name(study, tmp_path):
    paths = [
        write_table(tmp_path / "easy.csv", columns=range(20)),
        write_table(tmp_path / "middle.csv", dict(reversed(ROWS.items())), range(20, 32)),
        write_table(tmp_path / "test.csv", columns=range(32, 40)),
    ]
    options = "--cutoff", 200, "--default", "base", "--protocols", "te-se", "te-si", "--json"
    split, _ = study("--table", *paths, *options)
    whole, _ = study("--table", write_table(tmp_path / "all.csv"), *options)
    assert split["cells"] == [pytest.approx(each) for each in whole["cells"]]


def test_random_searches_give_ti_si_runs_of_its_own(study, tmp_path):
    rows = {"base": 9 * SIZES} | {f"r{n}": SIZES * n for n in range(1, 8)}
    options = "--cutoff 999 --default base --best-of 3 --protocols ti-si te-si --json"
    result, _ = study("--table", write_table(tmp_path / "t.csv", rows), *options.split())
    easy, harder = cell(result, "te-si", 1), cell(result, "ti-si", 1)
    ratio = SIZES[20:32].sum() / SIZES[:20].sum()
    assert harder["total_seconds"] == pytest.approx(ratio * easy["total_seconds"])


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("t.csv --cutoff 9", "--default"),
        ("t.csv --cutoff 9 --default nobody", "no row named 'nobody'"),
        ("t.csv t.csv --cutoff 9 --default base", "in an earlier table"),
        ("t.csv --cutoff 0.01 --default base", "some row solves"),
        ("t.csv --cutoff 9 --default base --best-of 2", "too few runs"),
        ("t.csv --cutoff 9 --default base --best-of 5", "too few runs"),
        ("t.csv --cutoff 9 --default base --run-counts 0", "number of runs"),
    ],
)
def test_bad_tables_are_refused_with_the_cause(study, tmp_path, words, cause):
    write_table(tmp_path / "t.csv")
    assert cause in study("--table", *words.split(), code=2)[1]


@pytest.fixture
def scenario(tmp_path):
    """A solver whose reported runtime is the instance's name times its one parameter."""
    (tmp_path / "wrapper.py").write_text(WRAPPER)
    (tmp_path / "space.pcs").write_text("x real [0.1, 2] [1]\n")
    for name, sizes in {"easy": "1 2 3", "middle": "4 5 6", "hard": "8 9"}.items():
        (tmp_path / f"{name}.txt").write_text(sizes.replace(" ", "\n"))
    path = tmp_path / "scenario.txt"
    path.write_text(
        f"algo = {sys.executable} -S wrapper.py\nparamfile = space.pcs\nrun_obj = runtime\n"
        "cutoff_time = 50\ndeterministic = true\nruncount_limit = 12\ninstance_file = easy.txt\n"
        "intermediate_instance_file = middle.txt\ntest_instance_file = hard.txt\n"
    )
    return path


def test_a_jobs_folder_is_completed_once_after_stating_the_cost(
    study, scenario, tmp_path, monkeypatch
):
    job = f"--scenario-file {scenario} --configurator roar --runs 3 --workers 1 --output-dir job"
    for validation in "ti-si", "te-cri":
        assert main([*job.split(), "--validation", validation]) == 0
    store, result = Store(tmp_path / "job"), (tmp_path / "job/result.json").read_bytes()
    before = len(list(store.records()))
    monkeypatch.chdir(store.folder)
    plan, _ = study(".", "--dry-run")
    assert len(list(store.records())) == before
    missing = sum(int(line.split()[1]) for line in plan.splitlines()[1:])
    first, _ = study(".", "--workers", 1, "--json", "--run-counts", 50)
    assert len(list(store.records())) - before == missing > 0
    speedup = json.loads(result)["test"]["speedup"]
    assert cell(first, "te-si", 50)["gain"] == pytest.approx(speedup)
    assert cell(first, "ti-si", 50)["gain"] >= 1
    assert study(".", "--workers", 1, "--json", "--run-counts", 50)[0] == first
    assert len(list(store.records())) - before == missing
    assert (tmp_path / "job/result.json").read_bytes() == result


def test_smac3s_folders_are_studied_with_a_scenario(study, scenario, tmp_path):
    for seed, x in enumerate([0.5, 0.25]):
        files = {
            "intensifier": {"trajectory": [{"config_ids": [1], "costs": [1]}]},
            "runhistory": {"configs": {"1": {"x": x}}},
            "optimization": {
                "used_target_function_walltime": 30,
                "used_target_function_cputime": 1,
            },
        }
        (folder := tmp_path / f"smac3_output/name/{seed}").mkdir(parents=True)
        for name, content in files.items():
            (folder / f"{name}.json").write_text(json.dumps(content))
    words = "smac3_output", "--scenario-file", scenario, "--workers", 1, "--output-dir", "out"
    assert "at most" in study(*words, "--dry-run")[0]
    assert not (tmp_path / "out").exists()
    result, messages = study(*words, "--run-counts", 20, "--json")
    assert "intermediate: 6 of 6 runs are missing" in messages
    assert cell(result, "te-si", 20)["gain"] == pytest.approx(4)
    assert cell(result, "te-si", 20)["total_seconds"] == pytest.approx(600 + 15 * 0.75)
    assert "too few runs" in study("smac3_output/name/0", *words[1:], code=2)[1]
