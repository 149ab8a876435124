"""Puts a job's result together and writes it out."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from smac_racing.evaluation.selection import Candidate, Selection
from smac_racing.execution.targets.timing import Tally
from smac_racing.files import replacing
from smac_racing.formatting import write_csv
from smac_racing.job.configure import Searched, Stored
from smac_racing.job.plan import Plan
from smac_racing.job.result import DEFAULT, Result, recommend
from smac_racing.job.state import Job
from smac_racing.job.verdict import Comparison
from smac_racing.job.wording import advice
from smac_racing.runs import Outcome
from smac_racing.store.documents import CONFIGURATION_TABLE, RUN_TABLE
from smac_racing.store.folder import Store
from smac_racing.store.journal import OUTCOME_FIELDS

PHASES = "calibrate", "configure", "select", "test"
PHASE_ORDER = "calibrate", "configure", "select", "confirm", "test"
RUN_COLUMNS = "phase", "search", "candidate", "configuration", "instance", "seed", "cap"


def conclude(
    job: Job,
    plan: Plan,
    validation: str,
    searches: Sequence[Searched[Stored]],
    candidates: Sequence[Candidate],
    selection: Selection,
    test: Comparison,
) -> Result:
    default = Candidate(DEFAULT, job.problem.space.default)
    winner = selection.winner or default
    listed = list(candidates) if selection.winner else [*candidates, default]
    disqualified = _disqualified(job, [default, *candidates], plan.test_cutoff)
    wrong = winner.id in job.answers.wrong_answers(), default.id in job.answers.wrong_answers()
    _note_disputes(job)
    phases = [phase for phase in PHASE_ORDER if phase in PHASES or phase in job.cpu_seconds]
    command, names = job.task.command, {each.id: each.name for each in [default, *listed]}
    tally = Tally(wall_time=bool(command and command.solver.wall_time))
    _write_tables(job.store, names, job.problem.space.names, tally.add)
    own_seconds = sum(each.own_cpu_seconds for each in searches)
    result = Result(
        validation=validation,
        seed=job.seed,
        objective=job.problem.objective.name,
        winner=winner.name,
        recommended=recommend(winner.name, test, wrong=wrong),
        arguments={each.name: job.task.arguments(each.config) for each in [default, *listed]},
        test=test,
        advice=_advice(job, plan, test) if selection.winner and not wrong[0] else None,
        stopped=selection.stopped,
        candidates={each.name: each.config for each in listed},
        default=default.config,
        origins={each.name: each.origins for each in candidates},
        eliminated=selection.eliminated,
        disqualified=disqualified,
        unsettled=sorted(job.answers.unsettled),
        stages=selection.stages,
        cpu_seconds={phase: job.cpu_seconds.get(phase, 0.0) for phase in phases},
        notes=[*job.notes, *selection.doubts],
        measured=_measured(job, tally, own_seconds),
    )
    result.write(job.store)
    job.progress.begin("finished", searches=[search.spec.file for search in searches], done=1.0)
    return result


def _advice(job: Job, plan: Plan, test: Comparison) -> str | None:
    seeds_matter, command = not job.problem.deterministic, job.task.command is not None
    return advice(test, plan.test_cutoff, seeds_matter=seeds_matter, command=command)


def _disqualified(job: Job, named: Sequence[Candidate], cutoff: float) -> dict[str, dict[str, Any]]:
    """By name, or by id for a configuration that never became a candidate."""
    if not (wrong := job.answers.wrong_answers()):
        return {}
    configs = {key: config for key, config in job.store.each_config() if key in wrong}
    names = {each.id: each.name for each in named}
    line = job.task.command_line
    return {
        names.get(key, key): why._asdict() | {"command": line(configs[key], name, seed, cutoff)}
        for key, why in wrong.items()
        for name, seed, _ in [why]
    }


def _note_disputes(job: Job) -> None:
    if unsettled := sorted(job.answers.unsettled):
        job.note(
            f"Runs disagree on the answer to {len(unsettled)} instance(s), such as {unsettled[0]}, "
            "and nothing settles it, so nobody was disqualified for that. Add known answers or "
            "a checker."
        )


def _measured(job: Job, tally: Tally, own_seconds: float) -> dict[str, Any]:
    doubt = tally.doubt() if job.problem.objective.is_time else None
    return {
        "configurator_seconds": own_seconds,
        "wasted_seconds": job.wasted_seconds,
        "stored_runs": tally.runs,
        "stored_cpu_seconds": tally.cpu_seconds,
        "crashes": tally.crashes,
        "timing_doubt": " ".join(filter(None, [doubt, job.timing_doubt])) or None,
    }


def _write_tables(
    store: Store,
    names: Mapping[str, str],
    parameters: Sequence[str],
    on_run: Callable[[Outcome], None],
) -> None:
    """runs.csv and configurations.csv. `names` is by id; `on_run` saves reading all runs again."""

    def rows() -> Iterator[tuple[object, ...]]:
        for scope, config, instance, seed, cap, outcome, *where in store.records():
            on_run(outcome)
            phase, _, search = scope.partition("/")
            ending = (getattr(outcome, name) for name in OUTCOME_FIELDS)
            yield phase, search, names.get(config), config, instance, seed, cap, *ending, *where

    with replacing(store.folder / RUN_TABLE) as draft:
        write_csv(draft, [*RUN_COLUMNS, *OUTCOME_FIELDS, "host", "ended", "early"], rows())
    configs = store.each_config()
    table = ([key, names.get(key), *map(config.get, parameters)] for key, config in configs)
    with replacing(store.folder / CONFIGURATION_TABLE) as draft:
        write_csv(draft, ["configuration", "candidate", *parameters], table)
