import json
import os
import resource
import shutil
import signal
import subprocess

import misbehaving
import pytest
from toy import COMMAND, HARD, calls, other_calls, repeatable_result, run_command, write_scenario

from smac_racing.cli.main import main
from smac_racing.store.folder import Store


def words(scenario, folder, *more, workers=1):
    common = "--scenario-file", scenario, "--output-dir", folder, "--workers", workers
    return list(map(str, [*common, *more]))


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """A folder with `toy`, a scenario, and `out`, its finished job."""
    folder = tmp_path_factory.mktemp("finished")
    assert main(words(write_scenario(folder / "toy"), folder / "out")) == 0
    return folder


@pytest.fixture
def moved(finished, tmp_path):
    shutil.copytree(finished, tmp_path, dirs_exist_ok=True)
    return tmp_path / "toy" / "scenario.txt", tmp_path / "out"


def start_and_reach(count, scenario, arguments):
    job = subprocess.Popen(
        [*COMMAND, *arguments], stderr=subprocess.DEVNULL, start_new_session=True
    )
    misbehaving.wait_until(lambda: len(calls(scenario)) >= count or job.poll() is not None, 120)
    assert job.poll() is None
    return job


def test_two_workers_and_another_hash_seed_give_the_same_result(finished, tmp_path):
    arguments = words(write_scenario(tmp_path / "toy"), tmp_path / "out", workers=2)
    done = run_command(*arguments, env=os.environ | {"PYTHONHASHSEED": "7"})
    assert done.returncode == 0, done.stderr
    assert repeatable_result(tmp_path / "out") == repeatable_result(finished / "out")


def test_a_job_killed_in_every_phase_ends_with_the_same_result(finished, tmp_path, monkeypatch):
    misbehaving.mark(monkeypatch)
    scenario, out = write_scenario(tmp_path / "toy", extra="time.sleep(0.01)"), tmp_path / "out"
    total = len(other_calls(finished / "toy" / "scenario.txt", finished / "out"))
    stops = [(10, signal.SIGKILL), (45, signal.SIGKILL), (70, signal.SIGTERM), (100, signal.SIGINT)]
    stops += [(total - 25, signal.SIGKILL), (total - 8, signal.SIGKILL)]
    for count, number in sorted(stops):
        job = start_and_reach(count, scenario, words(scenario, out))
        os.killpg(job.pid, number)
        assert job.wait() in (-number, 128 + number)
        assert misbehaving.survivors() == []
    assert main(words(scenario, out)) == 0
    assert repeatable_result(out) == repeatable_result(finished / "out")
    # A stop in the test also repeats the other half of its pair.
    assert total <= len(other_calls(scenario, out)) <= total + len(stops) + 1


def test_a_moved_job_resumes_without_a_single_run(finished, moved):
    scenario, out = moved
    before = calls(scenario)
    assert main(words(scenario, out)) == 0
    assert calls(scenario) == before
    assert repeatable_result(out) == repeatable_result(finished / "out")
    assert not (out / "results").exists()


@pytest.mark.parametrize(
    "more",
    [
        *(("--runcount-limit", 45), ("--runs", 3), ("--validation", "te-si")),
        ("--runcount-limit", 45, "--runs", 3, "--validation", "te-cri"),
    ],
)
def test_more_of_anything_reuses_what_is_stored(moved, tmp_path, more):
    scenario, out = moved
    earlier, before = repeatable_result(out), len(calls(scenario))
    assert main(words(scenario, out, *more)) == 0
    # The default is tested again beside a new winner.
    untested = [call for call in other_calls(scenario, out) if call.split()[0] not in HARD]
    assert len(untested) == len(set(untested)) and len(calls(scenario)) > before + 2
    (kept,) = (out / "results").iterdir()
    assert json.loads(kept.read_text()) | {"measured": None} == earlier
    if "--validation" in more:  # a climb goes on from where it stood, and not as a fresh one would
        assert main(words(scenario, tmp_path / "fresh", *more)) == 0
        assert repeatable_result(out) == repeatable_result(tmp_path / "fresh")


@pytest.mark.parametrize(
    ("file", "addition", "named"),
    [
        ("wrapper.py", "# new\n", "the file wrapper.py"),
        ("params.pcs", "z {a, b} [a]\n", "the parameter space"),
        ("test_list.txt", "toy/i-300\n", "the test instances"),
        ("scenario.txt", "cutoff_time = 3\n", "cutoff_time"),
        ("scenario.txt", "seed = 3\n", "seed"),
        ("scenario.txt", "memory_limit = 900\n", "memory_limit"),
    ],
)
def test_changed_inputs_are_named_and_nothing_is_touched(moved, capsys, file, addition, named):
    scenario, out = moved
    with (scenario.parent / file).open("a") as changed:
        changed.write(addition)
    stored = {path: path.read_bytes() for path in out.rglob("*.json*")}
    assert main(words(scenario, out)) == 2
    assert f"Changed: {named}." in capsys.readouterr().err
    assert {path: path.read_bytes() for path in out.rglob("*.json*")} == stored


def test_a_second_process_is_refused(moved):
    scenario, out = moved
    with Store(out).locked():
        done = run_command(*words(scenario, out))
        assert "running" in run_command("status", out).stdout
    assert done.returncode == 2 and "another job is using" in done.stderr


def test_a_full_disk_stops_cleanly_and_resumably(finished, tmp_path):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (6000, 6000))

    scenario = write_scenario(tmp_path / "toy", extra="")
    (tmp_path / "toy" / "calls.log").symlink_to(os.devnull)
    done = run_command(*words(scenario, tmp_path / "out"), preexec_fn=limit_file_size)
    assert done.returncode == 1
    assert "cannot write" in done.stderr and "Traceback" not in done.stderr
    assert main(words(scenario, tmp_path / "out")) == 0
    assert repeatable_result(tmp_path / "out") == repeatable_result(finished / "out")


def test_a_torn_last_line_costs_only_its_own_pair(finished, moved):
    scenario, out = moved
    (journal,) = (out / "journals" / "test").iterdir()
    journal.write_bytes(journal.read_bytes()[:-20])
    before = len(other_calls(scenario, out))
    assert main(words(scenario, out)) == 0
    assert [call.split()[0] for call in other_calls(scenario, out)[before:]] == 2 * HARD[-1:]
    assert repeatable_result(out) == repeatable_result(finished / "out")


def test_a_damaged_line_and_a_newer_format_are_named(moved, capsys):
    scenario, out = moved
    (journal,) = (out / "journals" / "test").iterdir()
    journal.write_bytes(b"\0\0\0\n" + journal.read_bytes())
    assert main(words(scenario, out)) == 2
    assert f"{journal.name}:1: " in capsys.readouterr().err
    (out / "job.json").write_text('{"format": 2}')
    assert main(words(scenario, out)) == 2
    assert "Upgrade" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["runs.csv", "trajectories/mine.txt"])
def test_a_new_job_overwrites_none_of_the_users_files(tmp_path, capsys, name):
    scenario, mine = write_scenario(tmp_path / "toy"), tmp_path / "out" / name
    mine.parent.mkdir(parents=True)
    mine.write_text("mine")
    assert main(words(scenario, tmp_path / "out")) == 2
    assert "would overwrite" in capsys.readouterr().err
    assert mine.read_text() == "mine"


def test_an_interleaved_job_resumes_after_kills(tmp_path):
    keys = {"interleave": "true", "runs": 3, "runcount_limit": 40}
    whole = write_scenario(tmp_path / "whole", **keys)
    assert main(words(whole, tmp_path / "expected")) == 0
    scenario = write_scenario(tmp_path / "toy", extra="time.sleep(0.01)", **keys)
    stops = 50, 70, 100
    for count in stops:
        job = start_and_reach(count, scenario, words(scenario, tmp_path / "out"))
        os.killpg(job.pid, signal.SIGKILL)
        job.wait()
    assert main(words(scenario, tmp_path / "out")) == 0
    assert repeatable_result(tmp_path / "out") == repeatable_result(tmp_path / "expected")
    made, needed = other_calls(scenario, tmp_path / "out"), other_calls(whole, tmp_path / "out")
    assert len(made) <= len(needed) + len(stops)
