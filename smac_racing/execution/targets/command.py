"""The target that runs a scenario's wrapper or command template."""

from __future__ import annotations

import math
import shlex
import tempfile
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from smac_racing.aclib import template, wrapper
from smac_racing.aclib.solver import Solver
from smac_racing.errors import JobError
from smac_racing.execution.supervision.attempts import (
    PATIENCE_SECONDS,
    Attempt,
    explain,
    noted,
    settle,
)
from smac_racing.execution.supervision.limits import (
    FIRST_GRACE_SECONDS,
    MEGABYTE,
    Grace,
    memory_bytes,
    run_limits,
    solver_environment,
)
from smac_racing.execution.supervision.monitor.messages import Command, Limits, Report
from smac_racing.execution.supervision.supervisor import supervise
from smac_racing.execution.targets import checker, programs
from smac_racing.execution.targets.shared_files import working_folder
from smac_racing.execution.targets.timing import DOUBTED_SECONDS
from smac_racing.execution.targets.unpack import is_packed, unpacked
from smac_racing.objective import Objective
from smac_racing.runs import Config, Instance, Outcome, Status
from smac_racing.space import Space

TRIAL_PATIENCE_SECONDS = 3.0


class CommandTarget:
    """Picklable and thread-safe. `slots` solvers share this machine's memory.

    A wrapper need not report a runtime unless that is the `objective`.
    """

    def __init__(
        self,
        solver: Solver,
        space: Space,
        instances: Iterable[Instance],
        *,
        slots: int = 1,
        objective: Objective = Objective(),  # noqa: B008 (frozen)
    ) -> None:
        template.validate(solver, space.names)
        self.solver, self.space, self.slots = solver, space, slots
        self._specifics = {each.name: each.specifics for each in instances if each.specifics}
        self._wrapped = solver.call_form != "template"
        self._runtime_is_cost = objective.is_time
        # An anytime solver that stops itself needs a moment past its cutoff to print its result.
        self._stops_itself = objective.depends_on_cutoff and template.passes_cutoff(solver)
        self._grace = Grace()
        patterns = (
            {"result": wrapper.RESULT_PATTERN} if self._wrapped else template.patterns(solver)
        )
        self._patterns = patterns | (
            {"retry": solver.retry_pattern} if solver.retry_pattern else {}
        )

    def run(self, config: Config, instance: str, seed: int, cutoff: float) -> Outcome:
        """Run the solver once. Only a failure that needs explaining has `command` and `output`."""
        return self._run(config, instance, seed, float(cutoff), trial=False)

    def trial(self, config: Config, instance: str, seed: int, cutoff: float) -> Outcome:
        """As `run`, but always with `command` and `output`, and with no long wait for a retry."""
        return self._run(config, instance, seed, float(cutoff), trial=True)

    def command_line(self, config: Config, instance: str, seed: int, cutoff: float) -> str:
        """A shell line that repeats this run."""
        call = self._call(instance, seed, cutoff)
        line = f"cd {shlex.quote(str(self.solver.execdir))}"
        if self._is_packed(instance):
            plain = str(Path(tempfile.gettempdir(), Path(instance).stem))
            tool = {".gz": "gzip", ".bz2": "bzip2"}.get(Path(instance).suffix.lower(), "xz")
            line += f" && {tool} -dc < {shlex.quote(instance)} > {shlex.quote(plain)}"
            call = call._replace(instance=plain)
        return f"{line} && {shlex.join(self._words(config, call))}"

    def missing(self, instances: Iterable[Instance | str]) -> list[str]:
        """What this host lacks to run these instances, a sentence for each."""
        names = [each if isinstance(each, str) else each.name for each in instances]
        return programs.missing(self.solver, names)

    def named_files(self) -> list[Path]:
        return programs.named_files(self.solver)

    def _is_packed(self, instance: str) -> bool:
        return self.solver.unpack_instances and is_packed(Path(instance))

    def _memory_bytes(self) -> float:
        return memory_bytes(self.solver.memory_limit, self.slots)

    def _call(self, instance: str, seed: int, cutoff: float) -> wrapper.Call:
        specifics = self._specifics.get(instance, "")
        return wrapper.Call(instance, specifics, int(seed), float(cutoff))

    def _words(self, config: Config, call: wrapper.Call) -> list[str]:
        if self._wrapped:
            return wrapper.command(self.solver, self.space, config, call)
        return template.command(self.solver, self.space, config, call)

    def _request(self, words: list[str]) -> Command:
        environment = solver_environment(self.solver.solver_threads)
        return Command(words, str(working_folder(self.solver.execdir)), environment)

    def _limits(self, instance: str, cutoff: float) -> Limits:
        grace, least_idle = self.solver.wrapper_grace, 0.0
        if grace is None and self._wrapped:
            # Waiting costs no CPU, and what a wrapper waits for is not ours to measure.
            grace, least_idle = self._grace.seconds(instance, cutoff), cutoff + FIRST_GRACE_SECONDS
        elif grace is None and self._stops_itself:
            grace = 0.1 * cutoff + FIRST_GRACE_SECONDS
        limits = run_limits(cutoff, self._memory_bytes(), grace or 0.0, self.solver.wall_time)
        return limits._replace(idle_seconds=max(limits.idle_seconds, least_idle))

    def _run(self, config: Config, instance: str, seed: int, cutoff: float, trial: bool) -> Outcome:
        solver, call = self.solver, self._call(instance, seed, cutoff)
        with ExitStack() as stack:
            if self._is_packed(instance):
                copy = unpacked(solver.execdir / instance, solver.unpack_cache_size * MEGABYTE)
                call = call._replace(instance=str(stack.enter_context(copy)))
            stdout_file = None
            if solver.checker:
                scratch = stack.enter_context(_scratch_folder())
                stdout_file = f"{scratch}/output"
                call = call._replace(solution=f"{scratch}/solution")
            request = self._request(self._words(config, call))._replace(
                patterns=tuple(self._patterns.values()), stdout_file=stdout_file
            )
            outcome = settle(
                lambda: self._attempt(request, instance, seed, cutoff, trial),
                cutoff,
                wall_time=solver.wall_time,
                patience_seconds=TRIAL_PATIENCE_SECONDS if trial else PATIENCE_SECONDS,
            )
            # UNSAT has no solution to check, and a checker that passed it would vouch for it.
            if stdout_file and outcome.status is Status.SOLVED and outcome.answer != "UNSAT":
                words = template.checker_command(solver, call, outcome, stdout_file)
                outcome = checker.check(outcome, self._request(words), cutoff, self._memory_bytes())
        if outcome.output is None:
            return outcome
        return replace(outcome, command=self.command_line(config, instance, seed, cutoff))

    def _attempt(
        self, request: Command, instance: str, seed: int, cutoff: float, trial: bool
    ) -> Attempt:
        limits = self._limits(instance, cutoff)
        report = supervise(request, limits)
        if report.error is not None:
            note = f"cannot run {request.words[0]}: {report.error}"
            return Attempt(Outcome(Status.ABORT, 0.0, output=noted("", note)), report)
        measured = report.wall_seconds if self.solver.wall_time else report.cpu_seconds
        stdout = dict(zip(self._patterns, report.stdout_lines, strict=True))
        stderr = dict(zip(self._patterns, report.stderr_lines, strict=True))
        lines = {name: stderr[name] + stdout[name] for name in self._patterns}
        if self._wrapped:
            outcome, remark = wrapper.read_result(stdout["result"], measured, seed)
        else:
            outcome, remark = template.read_result(self.solver, report.exit_code, lines, measured)
        outcome, remark = self._overrule(outcome, remark, report, measured, cutoff)
        if outcome.status is Status.SOLVED and self._wrapped:
            self._grace.learn(instance, outcome.runtime, measured, report.wall_seconds)
        if self._wrapped:
            outcome = self._timed(outcome, measured, cutoff)
        routine = outcome.status in (Status.SOLVED, Status.TIMEOUT) and outcome.runtime >= 0
        output = None
        if trial or not routine or report.exceeded == "idle":
            output = noted(report.tail, "; ".join(filter(None, [explain(report, limits), remark])))
        outcome = replace(
            outcome, cpu_seconds=report.cpu_seconds, wall_seconds=report.wall_seconds, output=output
        )
        refused = not report.exceeded and report.exit_code in self.solver.retry_exit_codes
        return Attempt(outcome, report, try_later=refused or bool(lines.get("retry")))

    def _timed(self, outcome: Outcome, measured: float, cutoff: float) -> Outcome:
        """A run that reports no time must use up budgets too.

        A mere start-up is left out, since its noise would keep a job from repeating exactly.
        """
        if outcome.runtime > 0 or measured < min(DOUBTED_SECONDS, cutoff):
            return outcome
        if outcome.status is not Status.SOLVED:
            return replace(outcome, runtime=measured)
        in_time = min(measured, math.nextafter(cutoff, 0))  # as the wrapper said it was
        return outcome if self._runtime_is_cost else replace(outcome, runtime=in_time)

    def _overrule(
        self, outcome: Outcome, remark: str, report: Report, measured: float, cutoff: float
    ) -> tuple[Outcome, str]:
        """What we saw counts for more than what the solver says."""
        if report.exceeded == "memory":
            return Outcome(Status.MEMOUT, measured), ""
        if report.exceeded:
            advice = "if the wrapper needs longer, set wrapper_grace" if self._wrapped else ""
            return Outcome(Status.TIMEOUT, cutoff, outcome.quality), advice
        if outcome.status is Status.CRASHED and not self._wrapped:
            # A solver that is told its cutoff gives up about then, by either clock.
            gave_up = report.exit_code >= 0 and template.passes_cutoff(self.solver)
            if measured >= cutoff or (
                gave_up and max(measured, report.wall_seconds) >= 0.9 * cutoff
            ):
                return Outcome(Status.TIMEOUT, cutoff, outcome.quality), ""
        if outcome.status is Status.SOLVED and self.solver.checker and not report.stdout_saved:
            return Outcome(Status.CRASHED, measured), "it printed too much for the checker"
        return outcome, remark


def _scratch_folder() -> tempfile.TemporaryDirectory[str]:
    try:
        return tempfile.TemporaryDirectory(prefix="smac-racing-", ignore_cleanup_errors=True)
    except OSError as error:
        raise JobError(f"cannot make a folder for the checker's input: {error}") from error
