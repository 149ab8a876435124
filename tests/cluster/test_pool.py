"""Single runs on real workers: slots, limits, cancellation, deaths and speed classes."""

import json
import os
import signal
import threading

import pytest
import toy
from dask_processes import Introspective
from misbehaving import wait_until

from smac_racing import Status
from smac_racing.aclib.scenario import read_scenario
from smac_racing.errors import JobError
from smac_racing.execution.workers import admission
from smac_racing.execution.workers.cluster import Workers, open_pool
from smac_racing.execution.workers.pool import RunContext
from smac_racing.job.task import TuningTask
from smac_racing.runs import config_id
from smac_racing.store.folder import Store


def ask(evaluator, *configs, instances="a", ahead=None):
    requests = [evaluator.request(config, name, 1) for name in instances for config in configs]
    return [outcome.status for outcome in evaluator.outcomes(requests, ahead)]


def meanwhile(action):
    """Start `action` in a thread that a failing test need not wait for."""
    threading.Thread(target=action, daemon=True).start()


def on_one_core():
    return f"import os; os.sched_setaffinity(0, {{{min(os.sched_getaffinity(0))}}})"


def test_threads_beyond_the_usable_cores_get_no_solver(cluster, client, open_evaluator, target):
    cluster.add(threads=3, setup=on_one_core())
    cluster.add(threads=3, setup=on_one_core())
    client.wait_for_workers(2)
    with open_evaluator(1, cores_a_solver=1) as (evaluator, pool):
        assert pool.size() == 1
        ask(evaluator, {"id": "x", "sleeps": 0.05}, instances="abcdef")
        assert target.most_at_once() == 1
        cluster.kill(target.events()[0]["worker"])  # its neighbour inherits the core
        assert ask(evaluator, {"id": "y"}) == [Status.SOLVED]


def test_most_solvers_and_late_joiners(cluster, open_evaluator, target):
    first = cluster.add(threads=2)
    with open_evaluator(2, most_solvers=3) as (evaluator, _):
        second = cluster.add(threads=2)
        blocked = [{"id": name, "after": "late"} for name in ("x", "y")]
        ask(evaluator, *blocked, {"id": "late", "sleeps": 0.3}, {"id": "z", "sleeps": 0.3})
    assert [event["worker"] for event in target.events()[:3]] == [first, first, second]
    assert target.most_at_once() == 3


def test_limits_are_those_of_the_workers_slot(cluster, client, open_evaluator, monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    many = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "7")
    cluster.add("--memory-limit", "1GB", threads=2, env=many, setup="import numpy")
    with open_evaluator(2, Introspective()) as (evaluator, _):
        (outcome,) = evaluator.outcomes([evaluator.request({}, "a", 1)])
    assert json.loads(outcome.output) == {"own_threads": [1], "solver_threads": "1", "memory": 4e8}
    assert set(client.run(os.getenv, "OMP_NUM_THREADS").values()) == {"7"}


def test_a_dropped_candidates_run_is_ended_and_holds_its_slot_till_then(
    cluster, open_evaluator, target, tmp_path
):
    cluster.add(threads=3)
    with open_evaluator(3) as (evaluator, pool):
        doomed = {"id": "sleeper", "sleeps": 600}, {"id": "deaf", "deaf_until": "freed"}
        early = [evaluator.request(config, "b", 1) for config in doomed]
        ask(evaluator, {"id": "x", "after": "deaf"}, ahead=lambda limit: early)
        assert wait_until(lambda: len(target.events()) == 3)
        ask(evaluator, {"id": "y"}, ahead=lambda limit: [])
        assert wait_until(lambda: pool.wait() or len(pool.idle()) == 2)
        assert target.events("end", id="sleeper") and not target.events("end", id="deaf")
        (tmp_path / "freed").touch()
        assert wait_until(lambda: pool.wait() or len(pool.idle()) == 3)
        assert evaluator.scheduler.wasted_seconds > 0


def test_idle_slots_run_far_ahead_of_a_slow_run(cluster, open_evaluator, target):
    cluster.add(threads=2)
    with open_evaluator(2) as (evaluator, _):
        early = [evaluator.request({"id": f"early{n}"}, "b", 1) for n in range(40)]
        ask(evaluator, {"id": "slow", "after": "early39"}, ahead=lambda limit: early[:limit])
        evaluator.outcomes(early)
    assert len(target.events()) == 41


def test_a_killer_is_failed_and_its_neighbour_is_not(
    cluster, open_evaluator, target, tmp_path, caplog
):
    cluster.add(threads=2, nanny=True)
    killer = {"id": "killer", "kills": "always", "sleeps": 0}
    # The neighbour is under way whenever the killer strikes, unless they are kept apart.
    neighbour = {"id": "neighbour", "sleeps": 1.0}
    with open_evaluator(2) as (evaluator, _):
        assert ask(evaluator, neighbour, killer | {"after": "neighbour"}) == [
            Status.SOLVED,
            Status.CRASHED,
        ]
        assert ask(evaluator, killer | {"after": "neighbour"}, instances="b") == [Status.CRASHED]
    assert len(target.events(id="killer")) == 3
    assert "3 workers died" in caplog.text


def test_the_default_is_failed_only_where_it_kills(cluster, open_evaluator, target):
    default = {"id": "default", "kills": "a"}
    for _ in range(4):
        cluster.add()
    with open_evaluator(4, default_id=config_id(default)) as (evaluator, _):
        assert ask(evaluator, default) == [Status.CRASHED]
        assert ask(evaluator, default, instances="b") == [Status.SOLVED]


def test_no_run_starts_that_could_outlast_its_worker(cluster, open_evaluator, target):
    short = cluster.add("--lifetime", "10 minutes")
    with (
        open_evaluator(1, cutoff=1000) as (evaluator, _),
        pytest.raises(JobError, match="more time"),
    ):
        ask(evaluator, {"id": "x"})
    long = cluster.add("--lifetime", "2 hours")
    with open_evaluator(2, cutoff=1000) as (evaluator, pool):
        assert ask(evaluator, {"id": "x"}, instances="abcd") == [Status.SOLVED] * 4
        assert len(pool.slots()) == 1
    assert {event["worker"] for event in target.events()} == {long}
    assert cluster.workers[short].poll() is None  # it is not ours to close


def test_orderly_shutdowns_count_against_nobody(cluster, open_evaluator, target, tmp_path):
    def shut_down_three():
        for count in range(1, 4):
            wait_until(lambda count=count: len(target.events()) >= count)
            cluster.kill(target.events()[-1]["worker"], signal.SIGTERM)
        (tmp_path / "spared").touch()

    for _ in range(4):
        cluster.add()
    with open_evaluator(4) as (evaluator, _):
        meanwhile(shut_down_three)
        assert ask(evaluator, {"id": "x", "until": "spared"}) == [Status.SOLVED]


def test_a_hung_newcomer_stalls_nobody(cluster, client, open_evaluator):
    hung = cluster.add()
    client.wait_for_workers(1)
    cluster.workers[hung].send_signal(signal.SIGSTOP)
    cluster.add()
    with open_evaluator(1) as (evaluator, _):
        assert ask(evaluator, {"id": "x"}, instances="abc") == [Status.SOLVED] * 3
        cluster.kill(hung)


def test_compared_runs_share_a_kind_of_host(cluster, open_evaluator, target, tmp_path, caplog):
    hosts = {cluster.add(host="fast"): "fast", cluster.add(host="slow", probe=0.02): "slow"}
    configs = [{"id": name, "sleeps": 0.02} for name in "xyz"]
    with open_evaluator(2) as (evaluator, _):
        ask(evaluator, *configs, instances="abcd")
        assert "hosts differ in speed" in caplog.text
        places = {(each.instance, each.host) for each in Store(tmp_path / "out").records()}
        assert len(places) == 4 and {host for _, host in places} == {"fast", "slow"}

        # Half of a stage is done when its kind of host disappears.
        def remove_the_host():
            wait_until(lambda: target.events(id="last"))
            cluster.kill(target.events(id="last")[0]["worker"])
            (tmp_path / "gone").touch()

        meanwhile(remove_the_host)
        ask(evaluator, configs[0], instances="e")
        ask(evaluator, configs[0], {"id": "last", "until": "gone"}, instances="e")
        (left,) = [hosts[name] for name in cluster.workers]
        assert [each.host for each in evaluator.cache if each.instance == "e"] == [left, left]
        assert evaluator.scheduler.wasted_seconds == 1.0
    with open_evaluator(0) as (evaluator, _):  # a replay sees the same
        assert [each.host for each in evaluator.cache if each.instance == "e"] == [left, left]


OTHER_VERSION = """
from smac_racing.execution.workers import worker
worker.version = lambda name: "0.0.1"
"""
NOT_INSTALLED = """
import sys
sys.modules["smac_racing.execution.workers.worker"] = None
"""


def test_unfit_workers_are_named(cluster, client, open_evaluator, monkeypatch):
    monkeypatch.setattr(admission, "UNFIT_PATIENCE_SECONDS", 0.0)
    cluster.add(host="old", setup=OTHER_VERSION)
    cluster.add(host="bare", setup=NOT_INSTALLED)
    cluster.add(host="small", setup=on_one_core())
    client.wait_for_workers(3)
    with pytest.raises(JobError) as refusal, open_evaluator(1, cores_a_solver=2):
        pass
    assert "old: smac-racing is at version 0.0.1" in str(refusal.value)
    assert "bare: cannot load the job: ModuleNotFoundError" in str(refusal.value)
    assert "small: it has 1 usable core(s), and a solver needs 2" in str(refusal.value)


def test_a_host_without_the_wrapper_or_an_instance_is_named(cluster, client, tmp_path, monkeypatch):
    monkeypatch.setattr(admission, "UNFIT_PATIENCE_SECONDS", 0.0)
    cluster.add(host="node7")
    (tmp_path / "toy").mkdir()
    for name in toy.EASY + toy.INTERMEDIATE + toy.HARD:
        (tmp_path / name).touch()
    task = TuningTask.of_scenario(read_scenario(toy.write_scenario(tmp_path)))
    context, lacks = RunContext(task.target, Store(tmp_path / "out")), task.lacks()
    for name in "wrapper.py", toy.HARD[0]:
        (tmp_path / name).rename(tmp_path / "elsewhere")
        with (
            pytest.raises(JobError, match=f"node7: cannot find .*{name}"),
            open_pool(Workers(client=client), context, lacks) as pool,
        ):
            pool.size()
        (tmp_path / "elsewhere").rename(tmp_path / name)
