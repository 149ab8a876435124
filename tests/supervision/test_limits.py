import os
import pickle
import resource
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import misbehaving
import pytest
from misbehaving import run, solver, wrapper

from smac_racing import Status
from smac_racing.execution.supervision import allocation, control_groups, limits
from smac_racing.execution.supervision.monitor import tree
from smac_racing.execution.workers.cluster import Workers

pytestmark = pytest.mark.usefixtures("supervised")

SPINNERS = {
    "plain": "burn()",
    "ignores SIGTERM": "signal.signal(signal.SIGTERM, signal.SIG_IGN); burn()",
    "handles SIGTERM and goes on": "signal.signal(signal.SIGTERM, lambda *_: None); burn()",
    "forks twice": "escape(burn); time.sleep(99)",
    "new group": "os.fork() or (os.setpgid(0, 0), burn()); time.sleep(99)",
    "many children": "os.fork(); os.fork(); os.fork(); burn()",
    "child of a thread": "import threading\n"
    "threading.Thread(target=lambda: (os.fork() or burn(), time.sleep(99))).start()",
    "short children in a row": "while True: os.fork() or (burn(0.01), os._exit(0)); os.wait()",
    "children that nobody waits for": "signal.signal(signal.SIGCHLD, signal.SIG_IGN)\n"
    "while True: os.fork() or (burn(0.1), os._exit(0)); time.sleep(0.15)",
    "changes its pid": "if os.fork(): time.sleep(99)\nwhile True: os.fork() and os._exit(0)",
    "closes its output": "os.close(1); os.close(2); burn()",
    "odd name": "open('/proc/self/comm', 'w').write(') Z 1 (\\n'); burn()",
    "floods": "while True: os.write(1, b'x' * 65536)",
}


@pytest.mark.parametrize("source", SPINNERS.values(), ids=SPINNERS)
def test_the_cutoff_covers_the_whole_tree(tmp_path, source):
    outcome = run(solver(tmp_path, source), cutoff=0.2)
    assert (outcome.status, outcome.runtime) == (Status.TIMEOUT, 0.2)
    assert 0.2 <= outcome.cpu_seconds < 1.5
    assert outcome.output is None


def test_the_cpu_of_killed_orphans_is_counted(tmp_path):
    source = """
escape(lambda: (burn(0.2), note("done"), time.sleep(99)))
while not os.path.exists("done"): time.sleep(0.01)
"""
    outcome = run(solver(tmp_path, source))
    assert outcome.status is Status.SOLVED
    assert outcome.runtime == outcome.cpu_seconds >= 0.2


@pytest.mark.parametrize("source", ["time.sleep(999)", "while True: time.sleep(0.05)"])
def test_a_sleeper_is_ended(tmp_path, monkeypatch, source):
    monkeypatch.setattr(limits, "IDLE_SECONDS", 0.1)
    outcome = run(solver(tmp_path, source), cutoff=0.3)
    assert outcome.status is Status.TIMEOUT
    assert "sleeping" in outcome.output


def test_a_thread_that_queues_for_a_core_is_not_idle():
    source = (
        "import threading; threading.Thread(target=lambda: print(flush=True) or burn()).start()"
    )
    with subprocess.Popen(misbehaving.python(source), stdout=subprocess.PIPE) as child:
        child.stdout.readline()

        def busy_though_asleep():
            [process] = [each for each in tree.Tree(0).survey() if each.pid == child.pid]
            return process.state == b"S" and tree.wants_a_core([process])

        found = misbehaving.wait_until(busy_though_asleep, 5)
        child.kill()
    assert found


def test_a_solver_that_stops_itself_is_ended(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "IDLE_SECONDS", 0.0)
    outcome = run(solver(tmp_path, "os.kill(os.getpid(), signal.SIGSTOP)"), cutoff=0.15)
    assert outcome.status is Status.TIMEOUT


def test_wall_time_can_be_the_objective(tmp_path):
    target = solver(tmp_path, "time.sleep(0.4)", wall_time=True)
    solved = run(target)
    assert solved.runtime == solved.wall_seconds >= 0.4 > solved.cpu_seconds
    assert run(target, cutoff=0.1).status is Status.TIMEOUT


def test_sigterm_comes_first_so_that_a_licence_can_be_released(tmp_path):
    source = """
signal.signal(signal.SIGTERM, lambda *_: (time.sleep(0.1), note("released"), os._exit(0)))
burn()
"""
    assert run(solver(tmp_path, source), cutoff=0.15).status is Status.TIMEOUT
    assert (tmp_path / "released").read_text() == "x"


def test_memory_is_summed_over_the_tree(tmp_path):
    source = "os.fork(); os.fork(); data = b'x' * 40_000_000; time.sleep(99)"
    outcome = run(solver(tmp_path, source, memory_limit=100))
    assert outcome.status is Status.MEMOUT
    assert "memory_limit of 100 MB" in outcome.output


def test_shared_memory_counts_once(tmp_path):
    source = "data = b'x' * 40_000_000; os.fork(); os.fork(); time.sleep(0.3)"
    assert run(solver(tmp_path, source, memory_limit=100)).status is Status.SOLVED


def test_memory_is_limited_by_default(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "machine_bytes", lambda: 200 * 2**20)
    target = solver(tmp_path, "data = b'x' * 100_000_000; time.sleep(0.3)")
    assert run(target).status is Status.SOLVED
    target.slots = 2
    assert run(target).status is Status.MEMOUT


def test_control_groups_of_both_versions_are_read(tmp_path):
    files = {
        "job/memory.max": "300\n",
        "job/step/memory.max": "max\n",
        "memory/slurm/memory.limit_in_bytes": "500\n",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text(text)
    membership = "4:memory:/slurm/task\n3:cpu:/job\n0::/job/step\n"
    assert control_groups.memory_limits(membership, tmp_path) == [500, 300]


def test_a_cpu_quota_on_a_parent_group_counts(tmp_path, monkeypatch):
    files = {
        "job/cpu.max": "50000 100000\n",
        "job/step/cpu.max": "max 100000\n",
        "cpu/old/cpu.cfs_quota_us": "300000\n",
        "cpu/old/cpu.cfs_period_us": "100000\n",
        "cpu/old/task/cpu.cfs_quota_us": "-1\n",
        "cpu/old/task/cpu.cfs_period_us": "100000\n",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    membership = "3:cpu,cpuacct:/old/task\n0::/job/step\n"
    assert control_groups.cpu_quotas(membership, tmp_path) == [3, 0.5]
    monkeypatch.setattr(allocation, "own_groups", lambda: membership)
    monkeypatch.setattr(allocation, "MOUNT", tmp_path)
    assert allocation.usable_cores() == 1


def test_hardware_threads_get_solvers_only_if_asked(tmp_path, monkeypatch):
    for cpu in range(8):
        (folder := tmp_path / f"cpu{cpu}/topology").mkdir(parents=True)
        (folder / "thread_siblings_list").write_text(f"{cpu % 4},{cpu % 4 + 4}\n")
    monkeypatch.setattr(allocation, "CPUS", tmp_path)
    monkeypatch.setattr(allocation, "MOUNT", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1, 2, 4, 5})
    assert (Workers().local_slots(), Workers(count=8).local_slots()) == (3, 5)


def test_a_pbs_jobs_cores_are_shared_among_its_solvers(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64))
    monkeypatch.setattr(allocation, "own_groups", str)
    for name, value in {"PBS_JOBID": "7.server", "NCPUS": "6", "OMP_NUM_THREADS": "6"}.items():
        monkeypatch.setenv(name, value)
    assert (allocation.usable_cores(), limits.solver_environment(2)[b"OMP_NUM_THREADS"]) == (
        6,
        b"2",
    )
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    assert limits.solver_environment(2)[b"OMP_NUM_THREADS"] == b"3"


def test_memory_is_measured_after_the_first_thread_has_ended(tmp_path):
    source = (
        "import ctypes, threading\n"
        "def work(): time.sleep(0.1); data = b'x' * 150_000_000; time.sleep(5); os._exit(0)\n"
        "threading.Thread(target=work).start(); ctypes.CDLL(None).pthread_exit(0)"
    )
    assert run(solver(tmp_path, source, memory_limit=100)).status is Status.MEMOUT


@pytest.mark.parametrize("ending", ["b'\\n'", "b''"])
def test_a_flood_of_bytes_does_not_hide_the_result(tmp_path, ending):
    source = f"""
result("SAT", 9)
for _ in range(2000):
    os.write(1, bytes(range(128, 256)) * 50 + {ending}); os.write(2, b"\\0\\xff" * 500)
result("UNSAT", 1.5)
for _ in range(100): os.write(1, b"\\xfe" * 9000)
"""
    outcome = run(wrapper(tmp_path, source))
    assert (outcome.answer, outcome.runtime) == ("UNSAT", 1.5)


def test_a_crash_keeps_its_last_output_and_a_command_that_repeats_it(tmp_path):
    source = "note('ran', sys.argv[1]); os.write(1, b'y' * 10**6 + b'\\xff\\x1b[2Jend'); os.abort()"
    old = resource.getrlimit(resource.RLIMIT_CORE)
    resource.setrlimit(resource.RLIMIT_CORE, (0, old[1]))
    try:
        outcome = run(solver(tmp_path, source), instance="a b; touch $HOME'")
        subprocess.run(outcome.command, shell=True, capture_output=True, check=False)
    finally:
        resource.setrlimit(resource.RLIMIT_CORE, old)
    assert outcome.status is Status.CRASHED
    assert "\ufffd\ufffd[2Jend\n[ended by signal 6" in outcome.output
    assert len(outcome.output) < 2200
    assert (tmp_path / "ran").read_text() == "a b; touch $HOME'" * 2


def test_a_solver_has_no_input_and_single_threaded_libraries(tmp_path, monkeypatch):
    source = (
        "print(repr(sys.stdin.read()), *map(os.getenv, ['OMP_NUM_THREADS', 'MKL_NUM_THREADS']))"
    )
    for name in ("OMP_NUM_THREADS", "MKL_NUM_THREADS"):
        monkeypatch.delenv(name, raising=False)

    def seen(**keys):
        return (
            solver(tmp_path, source, **keys).trial({"mode": "a"}, "i", 1, 9).output.split("\n")[0]
        )

    assert seen() == "'' 1 1"
    assert seen(solver_threads=4) == "'' 4 4"
    monkeypatch.setenv("MKL_NUM_THREADS", "3")
    assert seen() == "'' 1 3"


def test_a_pickled_target_serves_many_threads(tmp_path):
    target = pickle.loads(pickle.dumps(wrapper(tmp_path, "result('SAT', sys.argv[1])")))
    with ThreadPoolExecutor(3) as pool:
        outcomes = list(pool.map(lambda number: run(target, instance=str(number)), range(12)))
    assert [outcome.runtime for outcome in outcomes] == list(range(12))
    assert not misbehaving.survivors()  # a thread's supervisor ends with it


def test_children_are_found_on_kernels_that_do_not_list_them(monkeypatch):
    monkeypatch.setattr(tree, "_KERNEL_LISTS_CHILDREN", False)
    source = "import os, sys; os.fork() or print(os.getpid(), flush=True); sys.stdin.read()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-S", "-c", source], **pipes) as child:
        grandchild = int(child.stdout.readline())
        found = {process.pid for process in tree.Tree(child.pid).survey()}
    assert {child.pid, grandchild} <= found
    assert os.getppid() not in found
    assert not misbehaving.survivors()


def test_a_wrapper_may_start_slowly_and_report_a_time_of_its_own(tmp_path):
    surrogate = wrapper(tmp_path, "burn(0.25); result('SAT', 0.001 * float(sys.argv[3]))")
    assert run(surrogate, cutoff=240).runtime == 0.24
    assert run(surrogate, cutoff=0.01).status is Status.SOLVED


def test_a_wrapper_that_ignores_a_cap_is_stopped_early(tmp_path):
    target = wrapper(tmp_path, "burn(0 if float(sys.argv[3]) > 1 else 99); result('SAT', 0.001)")
    assert run(target).status is Status.SOLVED
    capped = run(target, cutoff=0.05)
    assert (capped.status, capped.runtime) == (Status.TIMEOUT, 0.05)
    assert capped.cpu_seconds < 0.8


def test_what_a_wrapper_says_once_stopped_does_not_count(tmp_path):
    source = "signal.signal(signal.SIGTERM, lambda *_: (result('SAT', 0), os._exit(0))); burn()"
    outcome = run(wrapper(tmp_path, source, wrapper_grace=0.1), cutoff=0.05)
    assert outcome.status is Status.TIMEOUT
    assert outcome.cpu_seconds >= 0.15


def test_grace_follows_each_instance():
    grace = limits.Grace()
    assert grace.seconds("small", 10) == 6
    grace.learn("small", reported=0.03, measured=0.05, wall_seconds=0.06)
    grace.learn("packed", reported=100, measured=108, wall_seconds=109)
    grace.learn("predicted", reported=500, measured=7, wall_seconds=7)
    assert grace.seconds("small", 0.05) == pytest.approx(0.205)
    assert grace.seconds("packed", 0) == pytest.approx(16.1)
    assert grace.seconds("predicted", 0) == pytest.approx(14.1)
    assert grace.seconds("new", 0) == 16
