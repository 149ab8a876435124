"""Starting from earlier runs: their incumbents challenge first, and their runs teach the model."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from pathlib import Path

from smac_racing.aclib.candidates import read_candidates
from smac_racing.errors import InputError
from smac_racing.files import read_json
from smac_racing.model.history import History
from smac_racing.runs import Config, Outcome, Status
from smac_racing.search import Search
from smac_racing.store import JOB, Store
from smac_racing_smac3.scenarios import NO_INSTANCE

SMAC3_RUNS = "runhistory.json"
SMAC3_STATUSES = {0: None, 1: Status.SOLVED, 2: Status.CRASHED, 3: Status.TIMEOUT, 4: Status.MEMOUT}

Earlier = tuple[str, Config, str, float, Outcome]  # an id, its configuration, the instance, the cap


def warm_start(paths: Sequence[Path], search: Search, history: History) -> list[Config]:
    """Remember the runs under `paths` that were on the search's instances; return the incumbents.

    Old costs may come from another machine or version, so they never decide a comparison.
    """
    incumbents = list(read_candidates(paths, search.space).values()) if paths else []
    instances = {instance.name: number for number, instance in enumerate(search.instances)}
    for source in (source for path in paths for source in _sources(path)):
        numbers: dict[str, int | None] = {}
        for key, values, instance, cap, outcome in source:
            if instance not in instances:
                continue
            if key not in numbers:
                numbers[key] = _number(values, search, history)
            cost = search.objective.cost(outcome, min(cap, search.cutoff), search.cutoff)
            if (number := numbers[key]) is not None:
                history.remember(number, instances[instance], cost.value, cost.capped)
    return incumbents


def _number(values: Config, search: Search, history: History) -> int | None:
    """None for a configuration that the space, which may have changed, does not hold."""
    try:
        return history.number(search.space.encode(search.space.configuration(values)))
    except InputError:
        return None


def _sources(path: Path) -> Iterator[Iterator[Earlier]]:
    for file in sorted(path.rglob(str(JOB))):
        yield _job_runs(Store.open(file.parent))
    for file in sorted(path.rglob(SMAC3_RUNS)):
        yield _smac3_runs(file)


def _job_runs(store: Store) -> Iterator[Earlier]:
    configs = store.configs()
    # Journals have random names, and the search must not depend on them.
    for record in sorted(store.records(), key=lambda run: (run.scope, run.key, run.cap)):
        yield (
            record.config_id,
            configs[record.config_id],
            record.instance,
            record.cap,
            record.outcome,
        )


def _smac3_runs(file: Path) -> Iterator[Earlier]:
    content = read_json(file)
    try:
        for trial in content["data"]:
            if status := SMAC3_STATUSES[trial["status"]]:
                key, cost = str(trial["config_id"]), float(trial["cost"])
                cap = trial["additional_info"].get("cutoff", math.inf)
                outcome = Outcome(status, cost if status is Status.SOLVED else 0, cost, cost)
                yield key, content["configs"][key], trial["instance"] or NO_INSTANCE, cap, outcome
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        cause = f"this is no run history of SMAC3 2 with one objective ({error!r})"
        raise InputError(cause, file) from None
