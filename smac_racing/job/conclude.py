"""Puts a job's result together and writes it out."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from smac_racing.aclib.solver import Solver
from smac_racing.execution.targets.command import CommandTarget
from smac_racing.execution.targets.timing import Tally
from smac_racing.job.calibrate import Plan
from smac_racing.job.configure import Candidate, SearchResult
from smac_racing.job.export import write_result, write_tables
from smac_racing.job.refine import Refinement
from smac_racing.job.result import DEFAULT, Result, recommend
from smac_racing.job.select import Selection
from smac_racing.job.state import Job
from smac_racing.job.verdict import Comparison

PHASES = "calibrate", "configure", "select", "test"


def conclude(
    job: Job,
    plan: Plan,
    validation: str,
    searches: Sequence[SearchResult],
    candidates: Sequence[Candidate],
    selection: Selection,
    test: Comparison,
    refinement: Refinement | None = None,
) -> Result:
    default = Candidate(DEFAULT, job.problem.space.default)
    winner = selection.winner or default
    listed = list(candidates) if selection.winner else [*candidates, default]
    disqualified = _disqualified(job, [default, *candidates], plan.test_cutoff)
    wrong = (
        job.answers.wrong_answer(winner.id) is not None,
        job.answers.wrong_answer(default.id) is not None,
    )
    _note_disputes(job)
    phases = (*PHASES[:2], "refine", *PHASES[2:]) if refinement else PHASES
    solver, names = _solver(job), {each.id: each.name for each in [default, *listed]}
    tally = Tally(wall_time=bool(solver and solver.wall_time))
    write_tables(job.store, names, job.problem.space.names, tally.add)
    own_seconds = sum(each.own_cpu_seconds for each in (*searches, refinement) if each)
    result = Result(
        validation=validation,
        seed=job.seed,
        objective=job.problem.objective.name,
        winner=winner.name,
        recommended=recommend(winner.name, test, wrong=wrong),
        arguments={each.name: job.task.arguments(each.config) for each in [default, *listed]},
        test=test,
        stopped=selection.stopped,
        candidates={each.name: each.config for each in listed},
        default=default.config,
        origins={each.name: each.origins for each in candidates},
        eliminated=selection.eliminated,
        disqualified=disqualified,
        unsettled=sorted(job.answers.unsettled),
        stages=selection.stages,
        cpu_seconds={phase: job.cpu_seconds.get(phase, 0.0) for phase in phases},
        refinement=refinement and refinement.facts,
        notes=job.notes,
        measured=_measured(job, tally, own_seconds),
    )
    write_result(job.store, result)
    job.progress.begin("finished", searches=[search.spec.file for search in searches], done=1.0)
    return result


def _disqualified(job: Job, named: Sequence[Candidate], cutoff: float) -> dict[str, dict[str, Any]]:
    """By name, or by id for a configuration that never became a candidate."""
    wrong_answers = job.answers.wrong_answers()
    if not wrong_answers:
        return {}
    configs = {key: config for key, config in job.store.each_config() if key in wrong_answers}
    names = {each.id: each.name for each in named}
    return {
        names.get(key, key): wrong_answer._asdict()
        | {
            "command": job.task.command_line(
                configs[key], wrong_answer.instance, wrong_answer.seed, cutoff
            )
        }
        for key, wrong_answer in wrong_answers.items()
    }


def _note_disputes(job: Job) -> None:
    if unsettled := sorted(job.answers.unsettled):
        job.note(
            f"Runs disagree on the answer to {len(unsettled)} instance(s), such as {unsettled[0]}, "
            "and nothing settles it, so nobody was disqualified for that. Add known answers or "
            "a checker."
        )


def _solver(job: Job) -> Solver | None:
    target = job.task.target
    return target.solver if isinstance(target, CommandTarget) else None


def _measured(job: Job, tally: Tally, own_seconds: float) -> dict[str, Any]:
    timed_by_wrapper = _solver(job) and job.problem.objective.name == "runtime"
    return {
        "configurator_seconds": own_seconds,
        "wasted_seconds": job.wasted_seconds,
        "stored_runs": tally.runs,
        "stored_cpu_seconds": tally.cpu_seconds,
        "crashes": tally.crashes,
        "timing_doubt": tally.doubt() if timed_by_wrapper else None,
    }
