import math
import multiprocessing
import os
import pickle
import signal
import subprocess
import threading
import time

import numpy as np
import psutil
import pytest
from misbehaving import SPACE, python, run

from smac_racing import InputError, Outcome, Status
from smac_racing.execution.supervision import limits
from smac_racing.execution.supervision.supervisor import Cancelled, cancellable
from smac_racing.execution.targets.function import FunctionTarget
from smac_racing.objective import Objective

pytestmark = pytest.mark.usefixtures("supervised")


def target(function, objective="runtime", **options):
    return FunctionTarget(function, objective=Objective(objective), **options)


def spin(config):
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    while True:
        pass


def test_a_function_that_takes_the_cutoff_is_called_here():
    calls = []

    def function(config, seed, cutoff, instance=None):
        calls.append((config, instance, seed, cutoff))
        return 1.5, {"note": "ignored"}

    assert run(target(function), 7).runtime == 1.5
    assert calls == [({"mode": "a"}, "instance", 1, 7)]


def test_only_a_limit_moves_a_function_to_another_process():
    pid = target(lambda config: os.getpid(), "quality")
    assert run(pid, math.inf).quality == os.getpid() != run(pid, 9).quality


@pytest.mark.parametrize("cutoff", [9, math.inf])
@pytest.mark.parametrize("value", [2, np.float32(2), [2.0], {"cost": 2}, (2, {}), np.array([2])])
def test_costs_are_read_as_smac_reads_them(value, cutoff):
    assert run(target(lambda config: value), cutoff).runtime == 2
    assert run(target(lambda config: value, "runlength"), cutoff).runlength == 2


@pytest.mark.parametrize("value", [None, math.nan, [1, 2], "fast", object()])
def test_what_is_no_cost_is_a_crash(value):
    assert run(target(lambda config: value, "quality"), math.inf).status is Status.CRASHED


@pytest.mark.parametrize("cutoff", [9, math.inf])
def test_outcomes_pass_and_exceptions_are_crashes(cutoff):
    assert run(target(lambda config: Outcome(Status.SOLVED, 3, answer=4)), cutoff).answer == 4
    crash = run(target(lambda config: 1 / 0), cutoff)
    assert crash.status is Status.CRASHED
    assert "ZeroDivisionError" in crash.output


def test_a_function_that_exits_has_crashed():
    crash = run(target(lambda config: (print("last words"), os._exit(0))))
    assert (crash.status, crash.output) == (Status.CRASHED, "last words\n[exited with code 0]")


@pytest.mark.parametrize(
    "function",
    [
        spin,
        lambda config: sum(range(10**12)),
        lambda config: subprocess.run(python("escape(burn); time.sleep(99)")),
    ],
    ids=["ignores SIGTERM", "stuck in C", "escaping child"],
)
def test_a_fractional_cutoff_is_enforced(function):
    outcome = run(target(function), 0.1)
    assert (outcome.status, outcome.runtime) == (Status.TIMEOUT, 0.1)
    assert 0.1 <= outcome.cpu_seconds < 0.9


def test_a_sleeping_function_is_ended(monkeypatch):
    monkeypatch.setattr(limits, "IDLE_SECONDS", 0.1)
    assert run(target(lambda config: time.sleep(999)), 0.1).status is Status.TIMEOUT
    assert run(target(lambda config: time.sleep(999), wall_time=True), 0.1).status is Status.TIMEOUT


@pytest.mark.parametrize("value", [None, 0.0])
def test_what_a_function_returns_once_stopped_does_not_count(monkeypatch, value):
    monkeypatch.setattr(limits, "IDLE_SECONDS", 0.1)

    def function(config):
        signal.signal(signal.SIGTERM, lambda *_: None)
        signal.pause()
        return value

    assert run(target(function), 0.1).status is Status.TIMEOUT


def test_children_and_orphans_are_timed(tmp_path):
    source = """
escape(lambda: (burn(0.1), note("done"), time.sleep(99)))
burn(0.1)
while not os.path.exists("done"): time.sleep(0.01)
"""

    def function(config):
        subprocess.run(python(source), cwd=tmp_path, check=True)

    outcome = run(target(function))
    assert outcome.status is Status.SOLVED
    assert 0.2 <= outcome.runtime <= outcome.cpu_seconds


def test_memory_counts_what_the_function_adds():
    ours = b"x" * 100_000_000

    def holding(size):
        def function(config):
            held = ours[:size]
            time.sleep(0.2)
            return len(held)

        return target(function, "quality", memory_limit=40)

    assert run(holding(10_000_000)).quality == 10_000_000
    assert run(holding(70_000_000)).status is Status.MEMOUT


def test_a_huge_allocation_is_refused_at_once():
    outcome = run(target(lambda config: np.empty(2**29).size, memory_limit=40))
    assert outcome.status is Status.MEMOUT
    assert "MemoryError" in outcome.output


def test_a_predicted_runtime_is_not_cut_short_by_the_time_to_predict_it():
    def surrogate(config):
        end = time.process_time() + 0.05
        while time.process_time() < end:
            pass
        return 0.001

    predicted = target(surrogate)
    assert run(predicted).runtime == run(predicted, 0.002).runtime == 0.001


def test_closures_pickle_and_get_a_configspace_configuration():
    costs = {"Configuration": 4}
    closure = target(lambda config: costs[type(config).__name__] + len(config["mode"]), space=SPACE)
    assert run(pickle.loads(pickle.dumps(closure))).runtime == 5


def test_a_function_is_limited_in_a_thread_of_a_daemon_process():
    """Dask's workers are such threads. The function itself may have children there."""

    def parent_of_one(config):
        child = context.Process(target=int)
        child.start()
        child.join()

    def work():
        results.put([run(target(spin), 0.05).status, run(target(parent_of_one)).status])

    context = multiprocessing.get_context("fork")
    results = context.SimpleQueue()
    worker = context.Process(target=lambda: threading.Thread(target=work).start(), daemon=True)
    worker.start()
    worker.join()
    assert not results.empty()
    assert results.get() == [Status.TIMEOUT, Status.SOLVED]


def test_a_function_can_be_cancelled():
    before, event = set(psutil.Process().children(recursive=True)), threading.Event()
    threading.Timer(0.2, event.set).start()
    with cancellable(event), pytest.raises(Cancelled):
        run(target(lambda config: time.sleep(999)), 999)
    assert set(psutil.Process().children(recursive=True)) <= before


def test_an_argument_that_we_cannot_supply_is_named():
    with pytest.raises(InputError, match="budget"):
        target(lambda config, budget: 0)
