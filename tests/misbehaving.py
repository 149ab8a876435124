"""Real solvers that misbehave, and a way to find what is left of them."""

import contextlib
import os
import sys
import time
import uuid

import psutil

from smac_racing.aclib.pcs import parse_pcs
from smac_racing.aclib.solver import Solver
from smac_racing.execution.targets.command import CommandTarget

SPACE = parse_pcs("mode {a, b} [a]\n", "test.pcs")
MARK = "SMAC_RACING_TEST_MARK"

PRELUDE = """
import os, signal, sys, time
def burn(seconds=float("inf")):
    end = time.process_time() + seconds
    while time.process_time() < end: pass
def escape(action):
    "Fork twice, into a new session."
    if not (child := os.fork()):
        os.setsid()
        if not os.fork():
            action()
        os._exit(0)
    os.waitpid(child, 0)
def note(name, text="x"):
    with open(name, "a") as file: file.write(text)
def count(name):
    note(name)
    return os.path.getsize(name)
def result(status, runtime):
    print("Result for SMAC: %s, %s, 0, 0, 1" % (status, runtime), flush=True)
"""


def python(source):
    return (sys.executable, "-I", "-S", "-c", PRELUDE + source)


def solver(folder, source, instances=(), **keys):
    """A Python script, called through a command template."""
    algo = (*python(source), "{instance}", "{params}")
    keys = {"algo": algo, "execdir": folder, "call_form": "template"} | keys
    return CommandTarget(Solver(**keys), SPACE, instances)


def wrapper(folder, source, instances=(), **keys):
    return CommandTarget(Solver(algo=python(source), execdir=folder, **keys), SPACE, instances)


def run(target, cutoff=20.0, instance="instance"):
    return target.run(SPACE.default, instance, 1, cutoff)


def mark(monkeypatch):
    """Mark every program started from now on, wherever it ends up."""
    monkeypatch.setenv(MARK, uuid.uuid4().hex)


def marked(wanted=lambda command: True):
    """Those whose command line is `wanted`. A process may end at any moment while we look."""
    found = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            ours = process.pid != os.getpid() and process.environ().get(MARK) == os.environ[MARK]
            if ours and wanted(process.cmdline()):
                found.append(process)
    return found


def wait_until(condition, seconds=60.0):
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return bool(condition())


def survivors(find=marked):
    """What is still there 2 s from now. It is then killed."""
    wait_until(lambda: not find(), 2.0)
    left = find()
    for process in left:
        with contextlib.suppress(psutil.Error):
            process.kill()
    return left
