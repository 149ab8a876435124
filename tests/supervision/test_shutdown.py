"""No solver outlives us, and none is blamed for our end."""

import contextlib
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import misbehaving
import psutil
import pytest
from misbehaving import marked, python, run, solver, survivors, wait_until, wrapper

from smac_racing import JobError, Status
from smac_racing.execution.helper import helper_process
from smac_racing.execution.supervision import limits
from smac_racing.execution.supervision.supervisor import Cancelled, cancellable, close_supervisors

pytestmark = pytest.mark.usefixtures("supervised")

STUBBORN = """
signal.signal(signal.SIGTERM, signal.SIG_IGN)
escape(lambda: (note("started"), time.sleep(999)))
time.sleep(999)
"""
OWNERS = {
    "command": "print(run(solver(Path.cwd(), SOURCE), 999))",
    "command, with a fork that holds our pipes": "run(solver(Path.cwd(), ''))\n"
    "os.fork() or (os.setsid(), os.close(1), os.read(0, 1), os._exit(0))\n"
    "print(run(solver(Path.cwd(), SOURCE), 999))",
    "function": "from smac_racing.execution.targets.function import FunctionTarget, Objective\n"
    "function = lambda config: exec(PRELUDE + SOURCE, {})\n"
    "print(run(FunctionTarget(function, objective=Objective()), 999))",
    "helper": "from smac_racing.execution.helper import helper_process\n"
    "with helper_process(python(SOURCE)) as helper: helper.wait()",
}


def start_owner(folder, kind="command", source=STUBBORN):
    script = (
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        f"from pathlib import Path\nfrom misbehaving import *\nSOURCE = {source!r}\n{OWNERS[kind]}"
    )
    owner = subprocess.Popen(
        [sys.executable, "-c", script],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": str(Path(misbehaving.__file__).parent)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        start_new_session=True,
    )
    assert wait_until((folder / "started").exists)
    return owner


def send(processes, number):
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.send_signal(number)


def supervisors():
    """The guard, then the process that it guards."""
    found = marked(lambda command: "monitor.main" in str(command))
    return sorted(found, key=lambda process: process.parent() in found)


@pytest.mark.parametrize(
    ("kind", "number"),
    [
        *(("command", number) for number in (signal.SIGINT, signal.SIGTERM, signal.SIGKILL)),
        *(("function", number) for number in (signal.SIGINT, signal.SIGKILL)),
        ("helper", signal.SIGKILL),
    ],
)
def test_nothing_outlives_a_signal_to_our_process_group(tmp_path, kind, number):
    with start_owner(tmp_path, kind) as owner:
        os.killpg(owner.pid, number)
        owner.wait()
        assert not survivors()
        assert owner.stdout.read() == b""


def test_a_fork_of_ours_does_not_keep_solvers_alive(tmp_path):
    with start_owner(tmp_path, "command, with a fork that holds our pipes") as owner:
        owner.kill()
        assert not survivors(lambda: marked(lambda command: "-I" in command))
    assert not survivors()


@pytest.mark.parametrize("victim", [0, 1], ids=["guard", "supervisor"])
def test_nothing_outlives_us_and_either_supervising_process(tmp_path, victim):
    with start_owner(tmp_path) as owner:
        supervisors()[victim].kill()
        owner.kill()
    assert not survivors()


def test_the_kernel_ends_a_solver_when_all_of_ours_are_killed_at_once(tmp_path):
    with start_owner(tmp_path, source="os.fork(); note('started'); time.sleep(999)") as owner:
        ours = [psutil.Process(owner.pid), *supervisors()]
        send(ours, signal.SIGSTOP)
        send(ours, signal.SIGKILL)
    assert not survivors()


FIRST_HANGS = """
signal.signal(signal.SIGTERM, lambda *_: (result("CRASHED", 0.1), os._exit(0)))
if count("started") == 1: time.sleep(999)
result("SAT", 0.001)
"""


def run_while(target, folder, disturb, cutoff=60.0):
    with ThreadPoolExecutor(1) as pool:
        outcome = pool.submit(run, target, cutoff)
        assert wait_until((folder / "started").exists)
        disturb()
        return outcome.result()


def solvers():
    ours = supervisors()
    return [process for process in marked() if process not in ours]


@pytest.mark.parametrize(
    ("victims", "number"),
    [
        (lambda: solvers() + supervisors(), signal.SIGTERM),
        (lambda: supervisors()[1:], signal.SIGKILL),
        (solvers, signal.SIGKILL),
    ],
    ids=["batch system", "supervisor killed", "solver killed"],
)
def test_a_run_ended_from_outside_is_repeated(tmp_path, victims, number):
    outcome = run_while(wrapper(tmp_path, FIRST_HANGS), tmp_path, lambda: send(victims(), number))
    assert outcome.status is Status.SOLVED
    assert (tmp_path / "started").read_text() == "xx"


def test_a_crash_just_before_the_signal_reaches_the_supervisor_is_not_scored(tmp_path, monkeypatch):
    monkeypatch.setattr("smac_racing.execution.supervision.attempts.SIGNAL_SPREAD_SECONDS", 30)

    def disturb():
        send(solvers(), signal.SIGTERM)
        assert wait_until(lambda: not solvers())
        send(supervisors(), signal.SIGTERM)

    assert run_while(wrapper(tmp_path, FIRST_HANGS), tmp_path, disturb).status is Status.SOLVED


def test_a_solver_that_always_kills_itself_has_crashed(tmp_path):
    assert run(solver(tmp_path, "os.kill(0, signal.SIGKILL)")).status is Status.CRASHED


def test_the_job_stops_if_supervisors_keep_dying(tmp_path):
    with pytest.raises(JobError, match="keeps killing"):
        run(solver(tmp_path, "os.kill(os.getppid(), signal.SIGKILL); time.sleep(999)"))


def suspend():
    everyone = supervisors() + solvers()
    send(everyone, signal.SIGSTOP)
    time.sleep(1.5)
    send(everyone, signal.SIGCONT)


def test_suspension_does_not_use_up_a_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "IDLE_SECONDS", 0.0)
    source = "note('started')\nwhile not os.path.exists('go'): time.sleep(0.01)"
    disturb = lambda: (suspend(), (tmp_path / "go").touch())  # noqa: E731
    outcome = run_while(solver(tmp_path, source), tmp_path, disturb, cutoff=1.4)
    assert outcome.status is Status.SOLVED
    assert (tmp_path / "started").read_text() == "x"


def test_a_wrapper_misled_by_a_suspension_is_run_again(tmp_path):
    source = """
first = count("started") == 1
while not os.path.exists("go"): time.sleep(0.01)
result(*(("TIMEOUT", 60) if first else ("SAT", 0.001)))
"""
    disturb = lambda: (suspend(), (tmp_path / "go").touch())  # noqa: E731
    assert run_while(wrapper(tmp_path, source), tmp_path, disturb).status is Status.SOLVED


def when_started(folder, action):
    threading.Thread(target=lambda: wait_until((folder / "started").exists) and action()).start()


def test_a_cancelled_run_has_no_outcome_and_the_next_one_works(tmp_path):
    event = threading.Event()
    when_started(tmp_path, event.set)
    with cancellable(event), pytest.raises(Cancelled):
        run(solver(tmp_path, STUBBORN), 999)
    assert not marked()
    assert run(solver(tmp_path, "")).status is Status.SOLVED


def test_closing_the_supervisors_cancels_runs_under_way(tmp_path):
    when_started(tmp_path, close_supervisors)
    with pytest.raises(Cancelled):
        run(solver(tmp_path, STUBBORN), 999)
    assert not survivors()


def test_a_helper_has_its_own_streams_and_exit_code(tmp_path):
    source = "escape(lambda: time.sleep(999)); print(input().upper()); sys.exit(3)"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with helper_process(python(source), cwd=tmp_path, **pipes) as helper:
        assert helper.communicate(b"hello\n")[0] == b"HELLO\n"
        assert helper.returncode == 3


def test_a_helper_ends_with_its_block(tmp_path):
    with helper_process(python(STUBBORN), cwd=tmp_path):
        assert wait_until((tmp_path / "started").exists)
    assert not marked()
    with pytest.raises(JobError, match="cannot find"), helper_process(["no-such-program"]):
        pass
