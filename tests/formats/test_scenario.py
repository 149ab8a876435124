import math
from dataclasses import fields
from pathlib import Path

import pytest

from smac_racing import values
from smac_racing.aclib import keys, legacy
from smac_racing.aclib.scenario import read_scenario
from smac_racing.aclib.solver import Solver
from smac_racing.errors import InputError
from smac_racing.objective import Objective
from smac_racing.runs import Instance
from smac_racing.settings import Budget


def names(instances):
    return [instance.name for instance in instances]


def test_an_ordinary_scenario_however_it_is_saved(scenario, write, saved):
    path = scenario("# a comment\noverall_obj = mean10 # another\n")
    read = read_scenario(write("saved.txt", saved(path.read_text())))
    assert read.problem.training == (Instance("data/a.cnf", "SAT"), Instance("data/b.cnf", "UNSAT"))
    assert (names(read.problem.test), read.problem.cutoff) == (["data/c.cnf"], 5)
    assert (read.problem.objective, read.problem.deterministic) == (Objective(), False)
    assert read.settings.budget == Budget(cpu_seconds=3600)
    assert (read.solver.algo[1:], read.solver.execdir) == (("wrapper.py",), path.parent)
    assert read.warnings == []


@pytest.mark.parametrize(
    "line",
    [
        "cutoffTime=7",
        "CUTOFF-TIME : 7",
        "cutoff 7",
        "target_run_cputime_limit = 7.0#s",
        "cutoff='7'",
    ],
)
def test_spellings_and_separators(scenario, line):
    assert read_scenario(scenario(line)).problem.cutoff == 7


@pytest.mark.parametrize(
    ("lines", "objective"),
    [
        ("overall_obj = mean", Objective("runtime", 1)),
        ("intraInstanceObj = MEAN1000", Objective("runtime", 1000)),
        ("overall-obj = PAR2", Objective("runtime", 2)),
        ("par_factor = 3.0", Objective("runtime", 3)),
        ("runObj = QUALITY\ncost_for_crash = 9", Objective("quality", crash_cost=9)),
        ("run_obj = runlength\ncutoff_length = 500", Objective("runlength", cutoff_length=500)),
        ("run_obj = walltime\ncutoff_length = max", Objective()),
    ],
)
def test_objectives(scenario, lines, objective):
    read = read_scenario(scenario(lines))
    assert read.problem.objective == objective
    assert read.solver.wall_time == ("walltime" in lines)


def test_a_file_that_smac3_wrote(scenario):
    read = read_scenario(
        scenario(
            "ta = ['solve', '--a=1']\nalgo_runs_timelimit = inf\nta_run_limit = 25.0\nminR = 1\n"
            "maxR = 2000\nintensification_percentage = 0.5\nshared_model = False\noutput_dir =\n"
            "always_race_default = True\nfeature_names = ['a']\ninitial_incumbent = DEFAULT\n"
            "memory_limit = None\nmulti_objectives = cost\nabort_on_first_run_crash = True"
        )
    )
    assert (read.solver.algo, read.settings.budget) == (("solve", "--a=1"), Budget(runs=25))
    assert (read.output_dir, read.problem.initial, read.warnings) == (None, None, [])


def test_commands_and_patterns_keep_their_characters(scenario):
    lines = "algo = s --a=1 'x #y' z#1 {params} {instance} # why\noptimum_pattern = ^#o=(\\d+)"
    solver = read_scenario(scenario(lines)).solver
    assert solver.algo[:4] == ("s", "--a=1", "x #y", "z#1")
    assert (solver.optimum_pattern, solver.call_form) == (r"^#o=(\d+)", "template")


def test_our_keys_and_overrides(scenario):
    path = scenario("option = a.x=1\noption = a.y=2\nruns = 3\nconfigurator = smac, roar\nseed = 4")
    read = read_scenario(path, {"option": "a.y=3", "cutoffTime": "max", "validation": "te-fri"})
    assert read.settings.options == {"a.x": "1", "a.y": "3"}
    assert (read.settings.runs, read.settings.configurators) == (3, ("smac", "roar"))
    assert (read.problem.cutoff, read.values["cutoff_time"]) == (math.inf, "max")


def test_every_solver_field_is_a_key_and_no_spelling_has_two_meanings():
    assert {field.name for field in fields(Solver)} - keys.KEYS.keys() == {"wall_time"}
    for key in keys.KEYS.values():
        assert {keys.SPELLINGS[keys.folded(s)] for s in [key.name, *key.aliases.split()]} == {
            key.name
        }
    assert not keys.SPELLINGS.keys() & {*legacy.INERT, *legacy.FIXED}
    assert not legacy.INERT & legacy.FIXED.keys()


def test_the_manual_has_every_key():
    manual = (Path(__file__).parents[2] / "docs" / "reference" / "formats.md").read_text()
    assert [name for name in keys.KEYS if f"| `{name}` |" not in manual] == []


def test_paths_from_aclibs_root_whatever_the_launch_folder(scenario, write, monkeypatch):
    root = scenario("execdir = .", folder="aclib").parent
    path = write("aclib/scenarios/sat/s/scenario.txt", (root / "scenario.txt").read_text())
    for launch in (root, root.parent, path.parent):
        monkeypatch.chdir(launch)
        read = read_scenario(path)
        assert (read.solver.execdir, names(read.problem.test)) == (root, ["data/c.cnf"])
        assert read.warnings == []


def test_instances_lead_from_execdir_and_lists_from_the_launch_folder(scenario):
    lines = "execdir = saps\ninstance_file = saps/train.txt\nparamfile = saps/params.pcs"
    path = scenario(lines, folder="saps")
    read = read_scenario(path)
    assert (read.solver.execdir, names(read.problem.training)[0]) == (path.parent, "data/a.cnf")


def test_the_launch_folder_comes_first_unless_the_file_says_otherwise(scenario, write):
    scenario()
    write("test.txt", "other\n")
    assert names(read_scenario(scenario(folder="copy")).problem.test) == ["other"]
    read = read_scenario(scenario("relative_to = scenario\noutdir = out", folder="copy"))
    assert names(read.problem.test) == ["data/c.cnf"]
    assert read.solver.execdir == read.output_dir.parent == Path("copy").absolute()


def test_a_file_beside_the_scenario_is_the_last_resort(scenario):
    (warning,) = read_scenario(scenario("paramfile = /gone/for/good/params.pcs")).warnings
    assert "params.pcs is used" in warning


def test_names_that_lead_from_their_list_are_rewritten(scenario, write):
    write("sets/hard.txt", "h.cnf\n"), write("sets/h.cnf")
    write("f.csv", "id,x\n./data/a.cnf,1\nb.cnf,2\nh.cnf,3\nunused,4\n")
    read = read_scenario(scenario("test_instance_file = sets/hard.txt\nfeature_file = f.csv"))
    assert names(read.problem.test) == ["sets/h.cnf"]
    rows = read.problem.features.of(["data/a.cnf", "data/b.cnf", "sets/h.cnf"])
    assert rows.tolist() == [[1], [2], [3]]


def test_folders_and_seed_files_as_lists(scenario, write):
    write("hard/x.lp"), write("hard/readme"), write("seeds-3.txt", "5 10\n6 11\n")
    lines = (
        "test-instances = hard\ntest-instance-suffix = lp\ninstance_seed_file = seeds-<numRun>.txt"
    )
    problem = read_scenario(scenario(lines), {"seed": "3"}).problem
    assert (names(problem.test), problem.training[0]) == (["hard/x.lp"], Instance("10", "", (5,)))


def test_a_scenario_without_instances(scenario):
    problem = read_scenario(scenario("use-instances = false")).problem
    assert (names(problem.training), problem.test) == (["no_instance"], ())


def test_a_test_list_that_repeats_the_training_list_is_dropped(scenario):
    read = read_scenario(scenario("test_instance_file = train.txt"))
    assert read.problem.test == ()
    assert "overlaps the training list entirely" in read.warnings[0]


@pytest.mark.parametrize(
    "value", ["-heuristic 'tabu' -tenure '3'", "tenure=3, heuristic=tabu", "c.json"]
)
def test_initial_incumbent(scenario, write, value):
    write("c.json", '{"heuristic": "tabu", "tenure": 3}')
    initial = read_scenario(scenario(f"initial_incumbent = {value}")).problem.initial
    assert initial == {"heuristic": "tabu", "restarts": 100, "decay": 0.95, "tenure": 3}


def test_a_random_start_follows_the_seed(scenario):
    path = scenario("initial_incumbent = RANDOM")
    first, again, other = (read_scenario(path, {"seed": s}).problem.initial for s in "112")
    assert first == again != other


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("cutoff_time = 5 weeks", "positive time, such as 300, 90s"),
        ("cutoff_time = 2,5", "positive time"),
        ("deterministic = maybe", "true or false"),
        ("run_obj = speedup", "runtime, walltime, runlength or quality"),
        ("overall_obj = median", "penalised mean"),
        ("shared_model = True", "cannot be honoured"),
        ("initial_incumbent = -restarts 0", "outside the range"),
        ("initial_incumbent = SOBOL", "cannot be honoured"),
        ("validation = te-pry", "not installed"),
        ("algo = 'open", "quotes are closed"),
        ("algo = solve \\", "cannot be continued"),
        ("algo = solve | tee log", "no shell"),
        ("algo = python gone.py", "gone.py, which cannot be found"),
        ("paramfile = sub\\p.pcs", "forward slashes"),
        ("execdir = gone", "does not exist"),
        ("rungroup = ../up", "no slash"),
        ("intermediate_instance_file = train.txt", "overlaps the training list"),
        ("= 5", "key = value"),
    ],
)
def test_a_fault_is_named_with_its_line(scenario, line, cause):
    with pytest.raises(InputError, match=rf"scenario.txt:8: .*{cause}"):
        read_scenario(scenario(line))


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("cutof_time = 1", "nearest known key is cutoff_time"),
        ("tunerTimeout = 20", "too small for the cutoff"),
        ("cutoff_time =", "no cutoff_time"),
        ("overall_obj = mean\npar_factor = 10", "par_factor is ignored"),
    ],
)
def test_warnings(scenario, line, words):
    (warning,) = read_scenario(scenario(line)).warnings
    assert words in warning


def test_all_problems_come_at_once(scenario, write):
    path = scenario("feature_file = f.csv\nruns = 0")
    write("params.pcs", "a {x, y} [x]\n{a=x}")
    write("f.csv", "id,x\ndata/a.cnf,1\n")
    write("test.txt", "./data/b.cnf\ndata/gone.cnf\n")
    with pytest.raises(InputError) as caught:
        read_scenario(path)
    causes = [
        "whole number",
        "forbids the default",
        "missing: data/gone",
        "overlaps",
        "no feature row",
    ]
    assert len(caught.value.problems) == len(causes)
    assert all(c in problem for c, problem in zip(causes, caught.value.problems, strict=True))


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("90s", 90),
        ("30m", 1800),
        ("8H", 28800),
        ("2d", 172800),
        ("1h 30min", 5400),
        ("1.5 hours", 5400),
        ("1e3", 1000),
    ],
)
def test_a_time_may_have_units(text, seconds):
    assert values.seconds(text) == seconds


@pytest.mark.parametrize("text", ["5ms", "1h30", "-2h", "1e3s", "2,5h", "h", "0s", "3 months"])
def test_a_time_that_could_be_misread_is_refused(text):
    with pytest.raises(values.WantedError):
        values.seconds(text)
