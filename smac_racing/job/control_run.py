"""The control run: the default's first, which is repeated to learn how the solver behaves.

It shows what a run costs to start and which files it shares. Later it shows whether the solver
still works, and whether it is still the same.
"""

from __future__ import annotations

import glob
import logging
import math
import os
import time
import uuid
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from smac_racing.aclib.text import some
from smac_racing.errors import InputError, JobError
from smac_racing.execution.outage import failure_details
from smac_racing.execution.targets.command import CommandTarget
from smac_racing.execution.targets.programs import called_programs, words_in
from smac_racing.execution.targets.shared_files import (
    Ending,
    PrivateFolder,
    is_read_by_others,
    watching,
)
from smac_racing.execution.workers.pool import HOST, RunContext, call
from smac_racing.execution.workers.safeguards import control_run
from smac_racing.job.fingerprint import (
    record_outputs,
    refuse_changed_solver,
    solver_changed,
    stored_job,
)
from smac_racing.job.state import Job, new_answer_checker
from smac_racing.objective import Cost
from smac_racing.runs import Outcome, RunRequest, Status, config_id
from smac_racing.store.documents import JOB, JOURNALS, SOLVER, UNDER_WAY, SolverFile, finite_or_none
from smac_racing.store.journal import Record

log = logging.getLogger(__name__)

FIRST_RUNS = 4  # if they all fail, nothing else is tried
BRIEF_SECONDS = 1.0  # the cap on the repeat of a run that timed out
STARTUP_STEPS = 1, 1.5, 2, 3, 5, 7, 10  # coarse, so that two jobs mostly agree
NOTABLE_STARTUP_SHARE, NOTABLE_STARTUP_SECONDS = 0.03, 0.002
CHANGED_COST, CONFIRMATIONS = 0.01, 3  # a share of a repeatable cost, seen so many times
MOST_CONFIRMATIONS, CONFIRMING_SECONDS = 30, 10.0
DRIFT = 1.5  # times the control run's time, by a real clock


class _Trial(NamedTuple):
    record: Record
    repeat: Outcome | None  # None if the first run failed
    wall_seconds: float = 0.0
    shared_files: Sequence[str] = ()
    private_folders: bool = False


def examine_solver(job: Job, order: Sequence[str], cutoff: float, *, at_once: bool = True) -> None:
    """Before any other run. Stops the job if the default fails on all its first runs.

    A stored job may need no run at all, and then needs no solver either.
    """
    if at_once and stored_job(job.store) is None:
        _first_runs(job, order, cutoff)
    elif job.store.read(SOLVER) is None:
        job.before_first_run(partial(_first_runs, job, order, cutoff))
    elif job.repeatable:
        job.before_first_run(partial(_repeat_control, job))
    stored = job.store.job()
    if startup := stored and stored.get("measured_startup_seconds"):
        objective = replace(job.problem.objective, startup_seconds=startup)
        job.task = replace(job.task, problem=replace(job.problem, objective=objective))
        job.note(f"Each run is charged {startup:g} s for its start-up, beside its runtime.")


def confirm_solver(job: Job) -> None:
    """After the test: refuse a verdict if the solver has changed during this command."""
    if any(record.ended >= job.starts[-1] for record in job.store.records("test")):
        try:
            refuse_changed_solver(job.store, job.task.contents())
            _repeat_control(job)
        except InputError:
            job.store.discard(f"{JOURNALS}/test")
            raise


def _first_runs(job: Job, order: Sequence[str], cutoff: float) -> None:
    default, new = job.problem.space.default, stored_job(job.store) is None
    before, failures, built = job.task.first_contents, [], job.task.build_times()
    for pair in job.pairs("calibrate", order[:FIRST_RUNS]):
        request = RunRequest(config_id(default), *pair, cutoff, default)
        trial = call(job.pool, _try_out, request, job.task.command)
        if why := _fault(job, trial.record):
            failures.append((trial.record, why))
            continue
        _refuse_other_numbers(job, trial.record.outcome)
        record_outputs(job.store, job.task)
        if new:
            _record_startup(job, trial)
            job.store.journal("calibrate").append(trial.record, default)
        contents = dict(before.items() & job.task.contents().items())  # others are its output
        for label, _ in job.task.build_times().items() - built.items():
            contents.pop(label, None)
        job.store.write(SOLVER, _described(job, trial, dict(sorted(contents.items()))))
        return
    record, why = failures[0]
    command = job.task.command_line(default, record.instance, record.seed, cutoff)
    details = failure_details(record.outcome) or (f"\nCommand: {command}" if command else "")
    raise JobError(
        f"the default configuration failed on its first {len(failures)} runs. "
        f"On {record.instance}: {why}{details}"
    )


def _fault(job: Job, record: Record) -> str | None:
    outcome, objective = record.outcome, job.problem.objective
    answers = new_answer_checker(job.problem)
    answers.add_outcome(record.key, outcome)
    if wrong := answers.wrong_answer(record.config_id):
        return wrong.reason
    timed_out = outcome.status is Status.TIMEOUT or outcome.runtime >= record.cap
    if objective.value(outcome, record.cap) is not None:
        return None
    if timed_out and not objective.depends_on_cutoff:
        return None
    if outcome.status in (Status.SOLVED, Status.TIMEOUT):
        return f"it reported no valid {objective.name}" + " by its cutoff" * timed_out
    return outcome.status.value


def _refuse_other_numbers(job: Job, outcome: Outcome) -> None:
    """An error rate that is taken for a runtime would be reported as a speedup."""
    returned, took = outcome.quality, outcome.wall_seconds or 0.0
    if job.task.assumes_runtime and returned == outcome.runtime:
        cause = f"the target returned {returned:.3g} from a run that took {took:.2g} s"
        remedy = 'Pass objective="quality" for a loss or a score, or objective="runtime"'
        too_much = returned > 1.2 * max(took, outcome.cpu_seconds or 0.0) + 0.001
        if took > 3 * returned + 0.1 or (too_much and job.problem.cutoff == math.inf):
            raise InputError(f"{cause}, and no objective says what that is", remedy=remedy)
        if too_much and returned <= 1:  # a cutoff suggests a surrogate
            log.warning(f"{cause}, which is taken for a runtime. {remedy}")


def _try_out(context: RunContext, request: RunRequest, command: CommandTarget | None) -> _Trial:
    """A task: the run and its repeat, with the command's files watched."""

    def watched(request: RunRequest) -> tuple[Outcome, float, set[str]]:
        with _watching(command, request.instance) as files:
            began = time.perf_counter()
            outcome = context.attempt(request)
            seconds = time.perf_counter() - began
        return outcome, seconds, files

    outcome, seconds, files = watched(request)
    record = Record("calibrate", *request.key, request.cap, outcome, HOST, time.time(), False)
    if outcome.status not in (Status.SOLVED, Status.TIMEOUT):
        return _Trial(record, None)
    if outcome.status is Status.TIMEOUT:
        request = request._replace(cap=min(request.cap, BRIEF_SECONDS))
    endings = {file: Ending.of(command.solver.execdir / file) for file in files if command}
    repeat, again, more_files = watched(request)
    logs = [file for file, ending in endings.items() if ending.text and ending.appended()]
    more_files -= {file for file in logs if is_read_by_others(endings[file].path)}
    if any(Path(file).parent.name for file in more_files - files):  # the first made its folder
        files = watched(request)[2]
    shared, private = sorted({_pattern(file, request) for file in files & more_files}), False
    if command and shared and context.store and not any(map(os.path.isabs, shared)):
        root = context.store.folder / UNDER_WAY / uuid.uuid4().hex
        with PrivateFolder(command.solver.execdir, shared, root).in_use():
            with _watching(command, request.instance) as still_shared:
                alone = context.execute(request)
            private = alone.status is repeat.status and still_shared.isdisjoint(files & more_files)
    seconds = min(seconds, again) if outcome.status is Status.SOLVED else seconds
    return _Trial(record, repeat, seconds, shared, private)


def _pattern(file: str, request: RunRequest) -> str:
    """A file's name may depend on the run, and two runs on one instance would still share it."""
    path, stem = Path(file), Path(request.instance).name.partition(".")[0]
    name = glob.escape(path.name).replace(glob.escape(stem) or "/", "*")
    return str(path.with_name(name.replace(str(request.seed), "*")))


def _watching(command: CommandTarget | None, instance: str) -> AbstractContextManager[set[str]]:
    if command is None:
        return nullcontext(set())
    solver = command.solver
    scripts = *command.named_files(), *called_programs(solver).values()
    words = (word for script in scripts for word in words_in(script))
    outside = (word for word in words if word.startswith(("/", "../")))
    paths = (Path(os.path.normpath(solver.execdir / word)) for word in outside)
    return watching(solver.execdir, (solver.execdir / instance).parent, paths)


def _described(job: Job, trial: _Trial, contents: dict[str, str]) -> SolverFile:
    record, objective = trial.record, job.problem.objective
    first, repeat = record.outcome, trial.repeat or record.outcome
    took = max(trial.wall_seconds, min(first.cpu_seconds or 0.0, repeat.cpu_seconds or 0.0))
    cost, again = (objective.value(outcome, record.cap) for outcome in (first, repeat))
    # A coarse clock can show one time twice, and an anytime solver can reach one quality twice.
    if objective.is_time:
        sure = first.runtime > 2 * took or float(f"{first.runtime:.4g}") != first.runtime
    else:
        sure = first.status is Status.SOLVED and not first.runtime > record.cap / 2
    if trial.shared_files:
        how = "each gets a folder of its own" if trial.private_folders else "they take turns"
        log.warning(f"every run writes and reads {some(trial.shared_files)}, so in parallel {how}")
    solved = first.status is Status.SOLVED
    return {
        "instance": record.instance,
        "seed": record.seed,
        "cap": finite_or_none(record.cap) if solved else min(record.cap, BRIEF_SECONDS),
        "runtime": objective.cost(first, record.cap, record.cap).runtime,
        "solved": solved,
        "real_clock": first.runtime <= 2 * trial.wall_seconds,
        "repeatable_cost": cost if sure and cost == again else None,
        "shared_files": list(trial.shared_files),
        "private_folders": trial.private_folders,
        "contents": contents,
    }


def _record_startup(job: Job, trial: _Trial) -> None:
    """It is stored, so that a replay is charged what the first pass was."""
    objective, settings, cap = job.problem.objective, job.settings, trial.record.cap
    budgets = settings.total_budget, settings.validation_budget, settings.budget.cpu_seconds
    if objective.startup_seconds is not None or set(budgets) <= {None, math.inf}:
        return
    outcomes = [each for each in (trial.record.outcome, trial.repeat) if each]
    runtimes = [objective.cost(each, cap, cap).runtime for each in outcomes]
    seconds = min((o.cpu_seconds or 0.0) - t for o, t in zip(outcomes, runtimes, strict=True))
    stored = job.store.job()
    if stored and seconds > max(NOTABLE_STARTUP_SHARE * min(runtimes), NOTABLE_STARTUP_SECONDS):
        unit = 10.0 ** math.floor(math.log10(seconds))
        step = min(STARTUP_STEPS, key=lambda step: abs(math.log(step * unit / seconds)))
        stored["measured_startup_seconds"] = float(f"{step * unit:.2g}")
        job.store.write(JOB, stored)


def _repeat_control(job: Job) -> None:
    solver, objective = job.store.read(SOLVER), job.problem.objective
    if solver is None:
        return
    request, expected = control_run(solver, job.problem.space.default), solver["repeatable_cost"]

    def cost() -> Cost:
        outcome = call(job.pool, RunContext.attempt, request)
        return objective.cost(outcome, request.cap, request.cap)

    def stays(value: float) -> bool:
        """A noisy cost with few values can repeat by chance, so quick runs are repeated often."""
        end = time.monotonic() + CONFIRMING_SECONDS
        for seen in range(1, MOST_CONFIRMATIONS):
            if seen >= CONFIRMATIONS and time.monotonic() > end:
                break
            if cost().value != value:
                return False
        return True

    if expected is not None:
        if not math.isclose(now := cost().value, expected, rel_tol=CHANGED_COST) and stays(now):
            change = f"On {request.instance} the default cost {expected:g}, and now {now:g}"
            raise solver_changed(job.store, change)
    elif objective.is_time and solver["runtime"] < request.cap:
        low, high = sorted((solver["runtime"], now := cost().runtime))
        if high > DRIFT * low + 0.02:
            job.timing_doubt = (
                f"A run that took {solver['runtime']:.3g} s at the start now takes {now:.3g} s, so "
                "the solver or the machine has changed. The verdict holds, since its runs were "
                "made side by side, but the search may have been misled."
            )
