"""The rules for slots and crash blame, in cases that one machine cannot stage."""

from collections import Counter, deque
from types import SimpleNamespace

import pytest

from smac_racing import Outcome, Status
from smac_racing.errors import JobError
from smac_racing.execution.workers.crash_blame import CrashBlame, RunMarker
from smac_racing.execution.workers.health import Health
from smac_racing.execution.workers.pool import Slot
from smac_racing.execution.workers.slots import SlotTable
from smac_racing.job.configure import _next_for
from smac_racing.runs import RunRequest
from smac_racing.store.folder import Store

RUN = RunRequest("c1", "instance", 1, 10.0, {})


def health(cpus=range(8), cores=8, group="", threads=8, host="node"):
    return Health("name", host, frozenset(cpus), cores, group, threads, 1e9, 0.0, "model", 0.01)


@pytest.mark.parametrize(
    ("workers", "cores_a_solver", "capacity"),
    [
        ([health(), health()], 1, [8, 0]),
        ([health(), health(host="other")], 3, [2, 2]),
        ([health(cpus=[0, 1], cores=2), health(cpus=[2], cores=1)], 1, [2, 1]),
        ([health(cores=2, group="a"), health(cores=2, group="a")], 1, [2, 0]),
        ([health(cores=3, group=name) for name in "abc"], 1, [3, 3, 2]),
        ([health(threads=1)] * 3, 4, [1, 1, 0]),
    ],
)
def test_seats_follow_affinity_and_the_limits_of_groups(
    tmp_path, workers, cores_a_solver, capacity
):
    slot_table = SlotTable(Store(tmp_path), cores_a_solver)
    for number, each in enumerate(workers):
        slot_table.add(str(number), each)
        slot_table.allot()
    counts = Counter(slot.worker for slot in slot_table.slots)
    assert [counts[str(number)] for number in range(len(workers))] == capacity


class Death(Exception):
    pass


def die(folder, blame, *, at_time_limit=False, request=RUN):
    def run(request):
        raise Death

    with pytest.raises(Death):
        RunMarker(folder, 1).guard(request, run)
    blame.judge(1, "work", at_time_limit=at_time_limit)


def status_now(folder):
    return RunMarker(folder, 2).guard(RUN, lambda _: Outcome(Status.SOLVED, 1.0)).status


def test_time_limits_never_fail_a_configuration(tmp_path):
    blame = CrashBlame(tmp_path, None)
    for at_time_limit in False, True, True, False:
        die(tmp_path, blame, at_time_limit=at_time_limit)
    with pytest.raises(JobError, match="outlasted 3 workers"):
        die(tmp_path, blame, at_time_limit=True)
    assert status_now(tmp_path) is Status.SOLVED


def test_deaths_under_different_runs_do_not_add_up(tmp_path):
    blame = CrashBlame(tmp_path, None)
    for seed in range(10):
        die(tmp_path, blame, request=RUN._replace(seed=seed))
    assert status_now(tmp_path) is Status.SOLVED


def test_a_third_strike_counts_only_in_isolation(tmp_path):
    blame = CrashBlame(tmp_path, None)
    RunMarker(tmp_path, 1).guard(RUN, lambda _: Outcome(Status.SOLVED, 1.0))
    for _ in range(3):
        blame.judge(1, "work", at_time_limit=False)
    die(tmp_path, blame)  # so it is run once more
    assert status_now(tmp_path) is Status.CRASHED


def test_a_task_that_never_reaches_a_run_is_not_repeated_for_ever(tmp_path):
    blame = CrashBlame(tmp_path, None)
    RunMarker(tmp_path, 1)
    with pytest.raises(JobError, match="5 workers in a row"):
        for _ in range(5):
            blame.judge(1, "work", at_time_limit=False)


def test_a_configurator_run_waits_for_its_kind_of_host(caplog):
    slots = [Slot("w1", "fast"), Slot("w2", "slow")]
    job = SimpleNamespace(pool=SimpleNamespace(slots=lambda: slots))
    moved, fresh = SimpleNamespace(name="moved"), SimpleNamespace(name="fresh")
    waiting, homes = deque([moved, fresh]), {"moved": "slow"}
    assert _next_for(slots[0], waiting, homes, job) is fresh
    assert _next_for(slots[0], waiting, homes, job) is None
    slots.pop()
    assert _next_for(slots[0], waiting, homes, job) is moved
    assert "host of another speed" in caplog.text
