"""Report all that is wrong with scenarios or PCS files, and run the default once."""

from __future__ import annotations

import argparse
import json
import math
import re
import textwrap
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from smac_racing.cli.scenario_options import add_scenario_options, normalise_flags, overrides_from
from smac_racing.errors import InputError
from smac_racing.objective import Objective

if TYPE_CHECKING:
    from smac_racing.aclib.scenario import Reading, Scenario
    from smac_racing.runs import Instance, Outcome

Findings = dict[str, Any]


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="smac-racing check",
        usage="%(prog)s [--no-run] [--json] SCENARIO... | [--json] --pcs FILE...",
        description=__doc__,
    )
    parser.add_argument("files", nargs="*", metavar="SCENARIO", help="the files to check")
    parser.add_argument("--pcs", action="store_true", help="the files are PCS files")
    parser.add_argument("--no-run", action="store_true", help="do not run the default")
    parser.add_argument("--json", action="store_true", help="print a line of JSON for each file")
    add_scenario_options(parser)
    args = parser.parse_intermixed_args(normalise_flags(argv))
    files = [*filter(None, [args.scenario_file]), *args.files]
    if not files:
        parser.error("name a scenario, or PCS files with --pcs")
    faulty = False
    for file in files:
        if args.pcs:
            findings = check_pcs(file)
        else:
            findings = check_scenario(file, overrides_from(args), run=not args.no_run)
        print(json.dumps(findings) if args.json else _in_words(findings), flush=True)
        faulty = faulty or bool(findings["problems"])
    return 2 if faulty else 0


def check_pcs(file: str) -> Findings:
    from smac_racing.aclib.pcs import read_pcs
    from smac_racing.aclib.scenario import Reading

    reading = Reading()
    with reading.problems.at(file):
        reading.space = read_pcs(file)
    return _findings(file, reading)


def check_scenario(file: str, overrides: dict[str, str], *, run: bool) -> Findings:
    from smac_racing.aclib.scenario import examine_scenario
    from smac_racing.execution.targets.command import CommandTarget
    from smac_racing.space import Space

    reading = examine_scenario(file, overrides)
    findings = _findings(file, reading)
    if reading.solver and reading.solver.execdir.is_dir():
        with suppress(InputError):  # a faulty template, which is among the problems already
            target = CommandTarget(reading.solver, reading.space or Space([]), [])
            findings["problems"] += [f"{file}: {lack}" for lack in target.missing([])]
    if scenario := reading.scenario:
        problem = scenario.problem
        sets = {"training": problem.training, "intermediate": problem.intermediate}
        findings["instances"] = {k: len(v) for k, v in (sets | {"test": problem.test}).items()}
        findings["features"] = len(problem.features.names) if problem.features else 0
        _plan(scenario, findings)
        if run and not findings["problems"]:
            _run_default(scenario, findings)
    return findings


def _plan(scenario: Scenario, findings: Findings) -> None:
    """What a run would object to when it draws up its plan, such as a configurator's options."""
    from smac_racing.job.cost_estimate import describe

    if not scenario.problem.training:
        findings["warnings"].append("there is no instance_file, so this serves only `race`")
        return
    try:
        describe(scenario.problem, scenario.settings, 1)
    except InputError as error:
        findings["problems"] += [f"{findings['file']}: {problem}" for problem in error.problems]


def _findings(file: str, reading: Reading) -> Findings:
    problems = [problem for error in reading.problems.errors for problem in error.problems]
    findings: Findings = {
        "file": file,
        "problems": list(dict.fromkeys(problems)),
        "warnings": list(dict.fromkeys(reading.warnings)),
    }
    if reading.objective:
        findings |= {"objective": reading.objective.name, "penalty": reading.objective.penalty}
    if reading.cutoff is not None:
        findings |= {"cutoff": _finite(reading.cutoff), "deterministic": reading.deterministic}
    if space := reading.space:
        findings |= {
            "parameters": len(space.parameters),
            "conditional_parameters": len(space.conditions),
            "forbidden": len(space.forbidden),
        }
    return findings


def _finite(number: float | None) -> float | None:
    return number if number is not None and math.isfinite(number) else None


def _run_default(scenario: Scenario, findings: Findings) -> None:
    from smac_racing.execution.supervision.supervisor import close_supervisors
    from smac_racing.execution.targets.command import CommandTarget
    from smac_racing.search import DETERMINISTIC_SEED

    problem = scenario.problem
    instance = (problem.training or problem.intermediate or problem.test)[0]
    seed = (*instance.seeds, DETERMINISTIC_SEED if problem.deterministic else 1)[0]
    target = CommandTarget(scenario.solver, problem.space, [instance], objective=problem.objective)
    try:
        outcome = target.trial(problem.space.default, instance.name, seed, problem.cutoff)
    finally:
        close_supervisors()
    cost = problem.objective.cost(outcome, problem.cutoff, problem.cutoff)
    findings["run"] = {
        "instance": instance.name,
        "command": outcome.command,
        "output": outcome.output,
        "status": str(outcome.status),
        "runtime": _finite(outcome.runtime),
        "quality": _finite(outcome.quality),
        "runlength": _finite(outcome.runlength),
        "answer": outcome.answer,
        "cost": cost.value,
        "cpu_seconds": outcome.cpu_seconds,
        "wall_seconds": outcome.wall_seconds,
    }
    start = f"{findings['file']}: the default, on {instance.name},"
    if fault := _fault(scenario, outcome, instance):
        findings["problems"].append(f"{start} {fault}")
    elif doubt := _doubt(scenario, outcome):
        findings["warnings"].append(f"{start} {doubt}")


def _fault(scenario: Scenario, outcome: Outcome, instance: Instance) -> str | None:
    """What would spoil every run of a job."""
    from smac_racing.aclib.instances import known_answer
    from smac_racing.evaluation.answers import AnswerChecker, ReportedAnswer
    from smac_racing.runs import Status

    if outcome.status not in (Status.SOLVED, Status.TIMEOUT):
        last_line = (outcome.output or "").strip().rpartition("\n")[2]
        return f"ended as {outcome.status}: {last_line}"
    objective = replace(scenario.problem.objective, cutoff_length=math.inf)
    needed = outcome.status is Status.SOLVED or objective.depends_on_cutoff
    if needed and objective.value(outcome, math.inf) is None:
        when = "" if outcome.status is Status.SOLVED else " by its cutoff"
        return f"reported no usable {objective.name}{when}, which is the objective"
    if (known := known_answer(instance)) is not None and outcome.answer is not None:
        answers = AnswerChecker(
            known={instance.name: known}, tolerance=scenario.problem.answer_tolerance
        )
        answers.add(ReportedAnswer("tried", instance.name, 0, outcome.answer))
        if answers.wrong_answer("tried"):
            return f"answered {outcome.answer}, but the list says {known}"
    return None


def _doubt(scenario: Scenario, outcome: Outcome) -> str | None:
    from smac_racing.aclib.wrapper import RESULT_PATTERN
    from smac_racing.execution.targets.timing import unlike
    from smac_racing.runs import Status

    problem = scenario.problem
    if re.search(rf"{RESULT_PATTERN}.*, [0-9]+,[0-9]+, ", outcome.output or ""):
        return "printed a decimal comma, which is read as a point. LC_ALL=C avoids the doubt"
    if problem.objective.depends_on_cutoff:
        return None
    if outcome.status is Status.TIMEOUT or outcome.runtime >= problem.cutoff:
        return "timed out. If it does on most instances, raise cutoff_time or train on easier ones"
    measured = outcome.wall_seconds if scenario.solver.wall_time else outcome.cpu_seconds
    if measured is not None and unlike(outcome.runtime, measured):
        return (
            f"reported a runtime of {outcome.runtime:.3g} s, but we measured {measured:.3g} s. "
            "Costs and budgets go by what is reported"
        )
    return None


def _in_words(findings: Findings) -> str:
    lines = []
    if "objective" in findings:
        cutoff = f"{findings['cutoff']:g} s" if findings["cutoff"] else "none"
        penalty = f" (PAR{findings['penalty']:g})" * Objective(findings["objective"]).has_ratios
        kind = "deterministic" if findings["deterministic"] else "randomised"
        lines.append(f"objective:  {findings['objective']}{penalty}, cutoff {cutoff}, {kind}")
    if "parameters" in findings:
        lines.append(
            f"parameters: {findings['parameters']} ({findings['conditional_parameters']} "
            f"conditional), forbidden clauses: {findings['forbidden']}"
        )
    if "instances" in findings:
        counts = ", ".join(f"{count} {role}" for role, count in findings["instances"].items())
        lines.append(f"instances:  {counts}, features: {findings['features']}")
    if run := findings.get("run"):
        read = ("status", "runtime", "runlength", "quality", "answer", "cost")
        lines += [
            f"call:       {run['command']}",
            "output:",
            textwrap.indent((run["output"] or "").strip("\n") or "(none)", "  | "),
            "read:       " + ", ".join(f"{k} {run[k]}" for k in read if run[k] is not None),
        ]
        if run["cpu_seconds"] is not None:
            lines.append(
                f"measured:   {run['cpu_seconds']:.3g} s CPU, {run['wall_seconds']:.3g} s wall"
            )
    lines += [f"warning: {warning}" for warning in findings["warnings"]]
    lines += [f"problem: {problem}" for problem in findings["problems"]]
    count = len(findings["problems"])
    lines.append(f"{count or 'No'} problem{'s' * (count != 1)} found.")
    return "\n".join([findings["file"], textwrap.indent("\n".join(lines), "  ")])
