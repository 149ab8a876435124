"""Runs given configurations side by side on a set of instances."""

from __future__ import annotations

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

from smac_racing.evaluation.evaluator import Evaluator
from smac_racing.formatting import duration
from smac_racing.job.plan import InstanceSet
from smac_racing.job.state import Job
from smac_racing.job.test import terms_of
from smac_racing.job.verdict import compare
from smac_racing.objective import Cost
from smac_racing.runs import Config, Incumbent, Pair, config_id

log = logging.getLogger(__name__)

PROGRESS_STEP = 0.1


class Entry(NamedTuple):
    """A configuration to validate; an incumbent also has its trajectory's name and its time."""

    name: str
    config: Config
    trajectory: str | None = None
    seconds: float | None = None


@dataclass(frozen=True, kw_only=True)
class Score:
    """An entry of validation.json."""

    instances: str
    name: str
    cost: float  # the mean
    solved: int
    runs: int
    speedup: float | None  # over the default, if that was run too
    interval: tuple[float, float] | None
    wrong: str | None  # why its answer is wrong
    trajectory: str | None
    seconds: float | None


def incumbents_at(
    times: Sequence[float], *, earliest: float, latest: float, factor: float
) -> list[int]:
    """Which incumbents stood at `latest`, at `latest / factor`, and so on down to `earliest`."""
    latest = max(times) if math.isinf(latest) else latest
    chosen = []
    for index, time in enumerate(times):
        until = times[index + 1] if index + 1 < len(times) else math.inf
        if until <= 0 or latest < until:
            moment = latest
        else:  # the last of those moments before it was replaced
            moment = latest / factor ** (math.floor(math.log(latest / until, factor) + 1e-9) + 1)
        if max(time, earliest) <= moment < until:
            chosen.append(index)
    return chosen


def entries_of(
    name: str, trajectory: Sequence[Incumbent], chosen: Sequence[int], times: Sequence[float]
) -> list[Entry]:
    """Named as candidates are: the last incumbent by its run, an earlier one with its number."""
    last = len(trajectory) - 1
    return [
        Entry(name if at == last else f"{name}.{at + 1}", trajectory[at].config, name, times[at])
        for at in chosen
    ]


def cost_estimate(evaluator: Evaluator, entries: Sequence[Entry], pairs: Sequence[Pair]) -> str:
    new = len(evaluator.missing((entry.config for entry in entries), pairs))
    return (
        f"{len(entries)} configuration(s), {len(pairs):,} runs each, cutoff "
        f"{duration(evaluator.cutoff)}. {new:,} runs are not stored; "
        f"ceiling on their solver time: {duration(new and new * evaluator.cutoff)}."
    )


def run_entries(
    evaluator: Evaluator, entries: Sequence[Entry], pairs: Sequence[Pair]
) -> dict[str, list[Cost]]:
    """Each entry's cost on each pair."""
    told = 0.0

    def tell(done: float) -> None:
        nonlocal told
        if done >= told + PROGRESS_STEP:
            told = done
            log.info(f"validate: {done:.0%}")

    evaluator.on_progress = tell
    return evaluator.side_by_side({entry.name: entry.config for entry in entries}, pairs)


def scores(
    job: Job,
    entries: Sequence[Entry],
    trials: InstanceSet,
    pairs: Sequence[Pair],
    costs: dict[str, list[Cost]],
) -> list[Score]:
    default = next((costs[e.name] for e in entries if e.config == job.problem.space.default), None)
    instances, found = [name for name, _ in pairs], []
    ratios = job.problem.objective.has_ratios
    for entry in entries:
        runs, speedup, interval = costs[entry.name], None, None
        if default and ratios and entry.config != job.problem.space.default:
            rivals, terms = {"default": default, "winner": runs}, terms_of(job, trials.cutoff)
            test = compare(rivals, instances, job.seed, trials.name, terms)
            speedup, interval = test.speedup, test.interval
        wrong_answer = job.answers.wrong_answer(config_id(entry.config))
        found.append(
            Score(
                instances=trials.name,
                name=entry.name,
                cost=fmean(run.value for run in runs),
                solved=sum(run.solved for run in runs),
                runs=len(runs),
                speedup=speedup,
                interval=interval,
                wrong=wrong_answer and f"on {wrong_answer.instance} {wrong_answer.reason}",
                trajectory=entry.trajectory,
                seconds=entry.seconds,
            )
        )
    return found
