"""Outages, rebuilt solvers and shared files must not reach the stored runs or the verdict."""

import json
import shutil
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from random import Random
from types import SimpleNamespace

import pytest
from misbehaving import wait_until
from toy import EASY, HARD, INTERMEDIATE, Toy, calls, repeatable_result, space, write_scenario

from smac_racing import InputError, JobError, Outcome, Status, tune
from smac_racing.cli.main import main
from smac_racing.execution import outage
from smac_racing.execution.targets.python_code import function_digests
from smac_racing.runs import RunRequest, config_id
from smac_racing.store.folder import Store

SMALL = {"": EASY[:4], "intermediate_": INTERMEDIATE[:3], "test_": HARD[:2]}


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(outage, "FIRST_PAUSE_SECONDS", 0.0)


def job(target, folder, **options):
    usual = {"intermediate": INTERMEDIATE, "test": HARD, "budget_runs": 25, "configurator": "roar"}
    usual["validation"] = "te-cri"
    return tune(target, space(), EASY, cutoff=5, output_dir=folder, **usual | options)


def run(scenario, *words):
    folder = scenario.parent / "out"
    return main([*map(str, ["--scenario-file", scenario, "--output-dir", folder, *words])])


class Failing(Toy):
    def __init__(self, during=(), how=Status.CRASHED):
        super().__init__()
        self.during, self.how = during, how

    def run(self, *call):
        outcome = super().run(*call)
        return Outcome(self.how, 0.001) if len(self.calls) in self.during else outcome


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    job(Failing(), folder := tmp_path_factory.mktemp("undisturbed"))
    return repeatable_result(folder)


@pytest.mark.parametrize("how", [Status.CRASHED, Status.TIMEOUT, Status.WRONG, Status.MEMOUT])
@pytest.mark.parametrize("first", [10, 50, 85, 110])
def test_an_outage_stops_the_job_and_leaves_no_failure(tmp_path, undisturbed, first, how):
    with pytest.raises(JobError, match="None of these failures is stored"):
        job(Failing(range(first, 10**6), how), tmp_path)
    assert all(run.outcome.runtime != 0.001 for run in Store(tmp_path).records())
    job(Failing((), how), tmp_path)
    assert repeatable_result(tmp_path) == undisturbed


@pytest.mark.parametrize("during", [[1], [2], [50], range(50, 55), [50, 51, 53, 54]])
def test_a_short_outage_is_waited_out(tmp_path, undisturbed, during):
    job(Failing(during), tmp_path)
    assert repeatable_result(tmp_path) == undisturbed


def test_a_configurations_own_crashes_are_stored(tmp_path):
    class Fragile(Toy):
        def run(self, config, *call):
            crashes = config["style"] != "plain"
            return Outcome(Status.CRASHED, 0.0) if crashes else super().run(config, *call)

    result = job(Fragile(), tmp_path)
    assert result.best["style"] == "plain" and result.measured["crashes"] > 10


def test_a_failure_is_not_followed_by_a_whole_long_control():
    guard, caps = outage.OutageGuard(), []

    def execute(request):
        caps.append(request.cap)
        status = Status.CRASHED if request.config_id == "bad" else Status.TIMEOUT
        return Outcome(status, 0.3 if status is Status.CRASHED else request.cap)

    guard.learn(outage.Control(RunRequest("good", "i", 1, 7200, {}), 3600))
    assert guard.run(execute, RunRequest("bad", "i", 1, 7200, {})).status is Status.CRASHED
    assert set(caps[::2]) == {7200} and caps[1] == pytest.approx(1, abs=0.5)


class Flaky(Toy):
    """Every style but the default's fails on a share of its calls, whatever their seed."""

    def __init__(self, share, how):
        super().__init__()
        self.share, self.how, self.rng, self.failures = share, how, Random(0), Counter()

    def run(self, config, *call):
        if config["style"] != "plain" and self.rng.random() < self.share:
            self.failures[config_id(config)] += 1
            return Outcome(self.how, 0.001)
        return super().run(config, *call)


@pytest.mark.parametrize(
    ("share", "how", "forgiven"),
    [(0.1, Status.CRASHED, 1), (0.7, Status.CRASHED, 1), (0.1, Status.WRONG, 0)],
)
def test_a_configurations_occasional_failures_are_kept(tmp_path, share, how, forgiven):
    job(target := Flaky(share, how), tmp_path, budget_runs=60)
    stored = Counter(
        run.config_id for run in Store(tmp_path).records() if run.outcome.status is how
    )
    assert stored and max((target.failures - stored).values(), default=0) == forgiven


def test_brief_outages_that_say_so_never_count(tmp_path, undisturbed):
    class Unlicensed(Toy):
        def run(self, *call):
            outcome = super().run(*call)
            lost = Outcome(Status.CRASHED, 0.001, output="Error: no license available")
            return lost if len(self.calls) % 7 == 6 else outcome

    job(Unlicensed(), tmp_path)
    assert repeatable_result(tmp_path) == undisturbed


@pytest.mark.parametrize(
    ("smallest", "output"), [(INTERMEDIATE, None), (HARD, "No space left on device")]
)
def test_a_disk_that_is_too_full_for_the_defaults_larger_runs(tmp_path, smallest, output):
    class Filling(Toy):
        def run(self, config, instance, *call):
            outcome, testing = super().run(config, instance, *call), (tmp_path / "journals/test")
            if instance in HARD:
                testing.mkdir(exist_ok=True)
            if testing.exists() and config == space().default and instance in {*smallest, *HARD}:
                return Outcome(Status.CRASHED, 0.001, output=output)
            return outcome

    with pytest.raises(JobError, match="None of these failures is stored"):
        job(Filling(), tmp_path)
    assert all(run.outcome.status is not Status.CRASHED for run in Store(tmp_path).records())


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("runlength", [1000, None])
def test_a_default_that_gives_up_at_once_on_some_instances_is_no_outage(tmp_path, seed, runlength):
    def limited(config, instance):
        if EASY.count(instance) and EASY.index(instance) % 2:
            return Outcome(Status.TIMEOUT, 0.001, runlength=runlength)
        return Outcome(Status.SOLVED, 0.004, runlength=100 * config["x"] + 1)

    target = SimpleNamespace(run=lambda config, instance, *_: limited(config, instance))
    assert job(target, tmp_path, objective="runlength", seed=seed).test.verdict == "better"


def test_a_noisy_cost_with_few_values_is_no_changed_solver():
    for seed in range(25):
        coin = Random(seed)
        noisy = lambda config, coin=coin: coin.choice([3, 4])  # noqa: E731
        assert tune(noisy, space(), objective="quality", budget_runs=2, configurator="roar").best


def test_a_program_that_each_run_builds_is_no_part_of_the_solver(tmp_path):
    extra = "open('bench.sh', 'w').write(' '.join(sys.argv[6:]))"
    scenario = write_scenario(tmp_path, extra=extra, lists=SMALL, runcount_limit=4)
    for _ in range(2):
        assert run(scenario, "--workers", 1) == 0
        default = next(call for call in calls(scenario))
        (tmp_path / "bench.sh").write_text(" ".join(default.split()[5:]))
        shutil.rmtree(tmp_path / "out")


class Rebuilt(Toy):
    """From some call on, it is twice as fast."""

    def __init__(self, after, real=False):
        super().__init__()
        self.after, self.real = [after], real

    def run(self, config, instance, seed, cutoff):
        self.calls.append((config, instance))
        seconds = int(instance.rpartition("-")[2]) / 100 * (1 + hash((config["x"], seed)) % 9 / 100)
        seconds /= 2 if len(self.calls) > self.after[0] else 1
        return Outcome(Status.SOLVED, seconds + self.real * (time.time_ns() % 997) / 1e6)


def test_a_rebuild_between_two_commands_is_refused_before_any_run_is_stored(tmp_path):
    job(Rebuilt(10**6), tmp_path)
    stored = len(list(Store(tmp_path).records()))
    with pytest.raises(InputError, match=r"not those of the runs stored here\. On toy/i-"):
        job(Rebuilt(0), tmp_path, budget_runs=50)
    assert len(list(Store(tmp_path).records())) == stored
    job(Rebuilt(10**6), tmp_path, budget_runs=50)


def test_a_rebuild_during_a_job_gives_no_verdict(tmp_path):
    with pytest.raises(InputError, match="not those of the runs stored here"):
        job(Rebuilt(60), tmp_path)
    assert not (tmp_path / "result.json").exists() and not list(Store(tmp_path).records("test"))


def test_under_a_noisy_clock_only_runs_of_one_command_are_compared(tmp_path):
    first = job(Rebuilt(10**6, real=True), tmp_path)
    second = job(Rebuilt(0, real=True), tmp_path, budget_runs=120)
    assert second.candidates[second.winner] != first.candidates[first.winner]
    assert 0.9 < second.test.speedup < 1.1
    assert "the solver or the machine has changed" in second.measured["timing_doubt"]
    assert f"{second.test.speedup:.2f}x" in (tmp_path / "report.html").read_text()
    assert job(again := Rebuilt(0, real=True), tmp_path, budget_runs=120).test == second.test
    assert again.calls == []


@pytest.mark.parametrize(
    ("file", "named"),
    [
        ("bin/solver", "the program bin/solver"),
        ("helper.py", "the program helper"),
        ("toy/i-5", "the instance toy/i-5"),
    ],
)
def test_changed_files_behind_the_wrapper_are_named(tmp_path, capsys, file, named):
    extra = "# We call bin/solver and import helper, and write notes.txt."
    scenario = write_scenario(tmp_path, extra=extra, lists=SMALL, runcount_limit=5)
    for name in ("bin/solver", "helper.py", "notes.txt", *(n for v in SMALL.values() for n in v)):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("first")
    (tmp_path / "bin/solver").chmod(0o755)
    assert run(scenario, "--workers", 1) == 0
    (tmp_path / "notes.txt").write_text("other")
    assert run(scenario, "--workers", 1) == 0
    (tmp_path / file).write_text("other")
    before, _ = calls(scenario), capsys.readouterr()
    assert run(scenario, "--workers", 1) == 2
    assert f"Changed: {named}." in capsys.readouterr().err and calls(scenario) == before
    (tmp_path / "out/solver.json").unlink()
    assert run(scenario, "--workers", 1) == 0


SOURCE = """
SCALE, STARTED, count = 2, 1798899141.954761, 0
def helper(x): return SCALE * x
def target(config):
    global count
    count += 1
    return helper(config["x"]) + 0 * STARTED
"""


@pytest.mark.parametrize(
    ("old", "new", "changed"),
    [
        ("0 * STARTED", "1 * STARTED", ["the function target"]),
        ("SCALE * x", "SCALE - x", ["the function helper"]),
        ("= 2,", "= 3,", ["the variable SCALE"]),
        ("1798899141.954761, 0", "1798899999.1234, 7", []),
    ],
)
def test_a_python_target_without_a_source_file_is_known_by_its_code(old, new, changed):
    digests = []
    for source in (SOURCE, SOURCE.replace(old, new)):
        exec(source, names := {})
        digests.append(function_digests(names["target"]))
    assert [label for label in digests[0] if digests[0][label] != digests[1][label]] == changed


@pytest.mark.parametrize(
    ("log", "private"),
    [
        ("'solver.log'", True),
        ("'logs/' + instance[4:] + '.out'", True),
        ("os.makedirs('new', exist_ok=True) or 'new/solver.log'", True),
        ("'{folder}/solver.log'", False),
    ],
)
def test_parallel_runs_never_read_each_others_files(tmp_path, log, private):
    extra = (
        "import os; open(instance[4:] + '.sol', 'w').close()\n"
        f"log, mine = ({log.format(folder=tmp_path)}), ' '.join(sys.argv)\n"
        "open(log, 'w').write(mine); time.sleep(0.03); open('../beside').read()\n"
        "status = status if open(log).read() == mine else 'ABORT'"
    )
    scenario = write_scenario(tmp_path / "toy", extra=extra, lists=SMALL, runcount_limit=8)
    (tmp_path / "toy/logs").mkdir()
    for name in ("beside", "toy/solver.log", *(f"toy/logs/{each[4:]}.out" for each in HARD)):
        (tmp_path / name).write_text("of an earlier run")
    assert run(scenario, "--workers", 2, "--oversubscribe") == 0
    solver = json.loads((tmp_path / "toy/out/solver.json").read_text())
    assert (len(solver["shared_files"]), solver["private_folders"]) == (1, private)
    assert len(calls(scenario)) >= len(list(Store(tmp_path / "toy/out").records()))
    assert not (tmp_path / "toy/out/under-way").exists()
    assert all((tmp_path / f"toy/{each[4:]}.sol").is_file() for each in SMALL["test_"])


def test_a_log_that_is_only_written_needs_no_private_folder(tmp_path):
    assert run(write_scenario(tmp_path, lists=SMALL, runcount_limit=3), "--workers", 1) == 0
    assert json.loads((tmp_path / "out/solver.json").read_text())["shared_files"] == []


def test_a_log_that_someone_follows_needs_none_either(tmp_path):
    scenario = write_scenario(tmp_path, extra="time.sleep(0.02)", lists=SMALL, runcount_limit=3)
    with ThreadPoolExecutor(1) as follower:
        follower.submit(wait_until, lambda: len(calls(scenario)) > 4)
        assert run(scenario, "--workers", 1) == 0
    assert json.loads((tmp_path / "out/solver.json").read_text())["shared_files"] == []


def test_a_log_that_each_run_reads_back_loses_no_line(tmp_path):
    extra = "assert open('calls.log').readlines()[-1].split() == sys.argv[1:]"
    scenario = write_scenario(tmp_path, extra=extra, lists=SMALL, runcount_limit=3)
    assert run(scenario, "--workers", 2, "--oversubscribe") == 0
    assert json.loads((tmp_path / "out/solver.json").read_text())["private_folders"]
    assert len(calls(scenario)) >= len(list(Store(tmp_path / "out").records()))


def test_status_without_a_result_says_how_to_get_it_back(tmp_path, capsys):
    job(Toy(), tmp_path)
    (tmp_path / "result.json").unlink()
    assert main(["status", str(tmp_path)]) == 0
    assert "result.json is gone" in capsys.readouterr().out
