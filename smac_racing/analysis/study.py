"""The paper's evaluation: resample sets of independent runs, and replay each protocol on them."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from smac_racing.arrays import Flags, Floats, Indices
from smac_racing.errors import InputError
from smac_racing.objective import Objective
from smac_racing.race.board import Board
from smac_racing.race.loop import Race
from smac_racing.race.protocols import SetName, Validation
from smac_racing.race.replay import replay
from smac_racing.race.staged import PermutationRule, StagedRule

ORACLE = "oracle"
OWN_ORDER, RANDOM_ORDER = "own", "random"
RANDOM_ORDERS = 20  # shared by the resamples, so that they can share p-values
ALPHAS = (0.001, 0.01, 0.05, 0.1, 0.2)
ENOUGH_RUNS = 10
USUAL_MOST_RUNS, MOST_RUNS = 32, 100_000
MOST_P_VALUES = 5_000_000  # that are remembered
MOST_RESAMPLES = 1_000_000


class Recorded(NamedTuple):
    """Uncapped runs on one set of instances, with a row per distinct incumbent."""

    costs: Floats
    seconds: Floats
    difficulty: Floats  # the default's runtime on each instance
    cutoff: float


@dataclass(frozen=True, kw_only=True)
class Sample:
    """Independent configurator runs that trained on the same instances."""

    incumbents: Indices  # the row of each run's final incumbent
    run_seconds: Floats  # what each run cost
    sets: Mapping[SetName, Recorded]
    test_costs: Floats  # each row's mean


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """All that a study replays."""

    samples: Mapping[SetName, Sample]  # by the instances trained on
    default_test_cost: float
    objective: Objective = field(default_factory=Objective)
    notes: tuple[str, ...] = ()

    @property
    def runs(self) -> int:
        return max((len(sample.incumbents) for sample in self.samples.values()), default=0)


class Cell(NamedTuple):
    """One protocol at one number of runs. Figures are medians over the resamples."""

    protocol: str
    alpha: float | None
    order: str
    runs: int
    total_seconds: float
    validation_seconds: float
    low: float  # the 10% quantile of the gain
    gain: float
    high: float  # the 90% quantile


@dataclass(frozen=True, kw_only=True)
class Study:
    measure: str  # of the gain: "speedup" is a ratio of mean test costs, "improvement" a difference
    budgets: list[Cell]
    variations: list[Cell]  # of alpha and of the order, at the largest number of runs
    resamples: int
    notes: list[str]


class Replays:
    """Replays protocols on the same resampled sets of runs."""

    def __init__(self, evidence: Evidence, *, resamples: int, seed: int) -> None:
        self.evidence, self.resamples, self.seed = evidence, resamples, seed
        costs = [
            evidence.default_test_cost,
            *(s.test_costs.min() for s in evidence.samples.values()),
        ]
        self.as_ratio = evidence.objective.has_ratios and min(costs) > 0
        self.races = 0
        self._p_values: dict[tuple[str, str, int], KnownPValues] = {}

    def oracle(self, runs: int) -> Cell:
        """The best of each set on the test instances, chosen free of charge."""
        sample = self.evidence.samples.get("easy") or self.evidence.samples["intermediate"]

        def choose(rows: Indices, _: int) -> tuple[int, float]:
            return rows.item(sample.test_costs[rows].argmin()), 0.0

        return Cell(ORACLE, None, OWN_ORDER, runs, *self._figures(sample, runs, 1, choose))

    def protocol(self, validation: Validation, runs: int, order: str = OWN_ORDER) -> Cell:
        sample = self.evidence.samples[validation.trains_on]
        costs, seconds, difficulty, cutoff = sample.sets[validation.selects_on]
        rng = np.random.default_rng([self.seed, 1])
        shuffled = range(RANDOM_ORDERS if order == RANDOM_ORDER else 0)
        orders = [rng.permutation(len(difficulty)) for _ in shuffled]
        if orders:  # the race is told the sorted runtimes, but of other instances
            difficulty = np.sort(difficulty)

        def choose(rows: Indices, variant: int) -> tuple[int, float]:
            cells = np.ix_(rows, orders[variant]) if orders else rows
            key = validation.trains_on, validation.selects_on, variant if orders else -1
            race = Race(
                self._remembering(validation, rows, key, len(costs)),
                len(rows),
                difficulty,
                cutoff=cutoff,
                objective=self.evidence.objective,
                seed=self.seed,
            )
            replay(race, costs[cells], seconds[cells])
            self.races += 1
            return rows.item(race.winner), race.spent_seconds

        alpha = validation.alpha if _is_race(validation) else None
        figures = self._figures(sample, runs, len(orders) or 1, choose)
        return Cell(validation.name, alpha, order, runs, *figures)

    def _remembering(
        self, validation: Validation, rows: Indices, key: tuple[str, str, int], candidates: int
    ) -> Validation:
        if validation.rule is not PermutationRule:
            return validation
        if key not in self._p_values:
            self._p_values = {key: KnownPValues(candidates)}
        known = self._p_values[key]
        return replace(validation, rule=partial(RememberingRule, rows=rows, known=known))

    def _figures(
        self,
        sample: Sample,
        runs: int,
        variants: int,
        choose: Callable[[Indices, int], tuple[int, float]],
    ) -> tuple[float, float, float, float, float]:
        rng = np.random.default_rng([self.seed, 0, runs])
        chosen: dict[tuple[bytes, int], tuple[int, float]] = {}
        configuring, validating, costs = np.empty((3, self.resamples))
        for resample in range(self.resamples):
            drawn = rng.integers(len(sample.incumbents), size=runs)
            rows = np.unique(sample.incumbents[drawn])  # a job merges equal candidates too
            key = rows.tobytes(), resample * variants // self.resamples
            if key not in chosen:
                chosen[key] = choose(rows, key[1])
            winner, validating[resample] = chosen[key]
            configuring[resample] = sample.run_seconds[drawn].sum()
            costs[resample] = sample.test_costs[winner]
        default = self.evidence.default_test_cost
        gains = default / costs if self.as_ratio else default - costs
        low, median, high = np.quantile(gains, [0.1, 0.5, 0.9], method="inverted_cdf").tolist()
        total = float(np.median(configuring + validating))
        return total, float(np.median(validating)), low, median, high


class KnownPValues(dict[tuple[int, int], tuple[Floats, Flags]]):
    """By (leader, stage): a lower bound of each candidate's p, and whether it is exact."""

    def __init__(self, candidates: int) -> None:
        self.candidates = candidates

    def __missing__(self, key: tuple[int, int]) -> tuple[Floats, Flags]:
        if len(self) * self.candidates > MOST_P_VALUES:
            self.clear()
        self[key] = np.zeros(self.candidates), np.zeros(self.candidates, dtype=bool)
        return self[key]


class RememberingRule(PermutationRule):
    """te-pri with the p-values of earlier races. `rows` names its candidates in all of them."""

    def __init__(self, board: Board, *, rows: Indices, known: KnownPValues) -> None:
        super().__init__(board)
        self._rows, self._known = rows, known

    def p_values(self, candidates: Indices, leader: int, stage: int, level: float) -> Floats:
        bounds, exact = self._known[self._rows.item(leader), stage]
        rows = self._rows[candidates]
        if min(bounds[rows].tolist()) <= level:
            unsettled = (bounds[rows] <= level) & ~exact[rows]
            if unsettled.any():
                found = super().p_values(candidates[unsettled], leader, stage, level)
                bounds[rows[unsettled]], exact[rows[unsettled]] = found, found <= level
        return bounds[rows]


def run_study(
    evidence: Evidence,
    protocols: Sequence[Validation],
    *,
    run_counts: Sequence[int] = (),
    resamples: int = 1000,
    seed: int = 0,
    progress: Callable[[list[Callable[[], Cell]]], Iterable[Callable[[], Cell]]] = iter,
) -> Study:
    """Replay the protocols that the evidence allows. `progress` may wrap the list of steps."""
    check_runs(evidence.runs)
    check_size(run_counts, resamples)
    counts = sorted(set(run_counts)) or _doubling_up_to(min(evidence.runs, USUAL_MOST_RUNS))
    replays = Replays(evidence, resamples=resamples, seed=seed % 2**64)
    possible = [each for each in protocols if _lacks(evidence, each) is None]
    steps: list[Callable[[], Cell]] = []
    for runs in counts:
        steps += [partial(replays.protocol, validation, runs) for validation in possible]
        steps.append(partial(replays.oracle, runs))
    budgets = len(steps)
    for validation in filter(_is_race, possible):
        for alpha in sorted(set(ALPHAS) - {validation.alpha}):
            steps.append(partial(replays.protocol, replace(validation, alpha=alpha), counts[-1]))
        steps.append(partial(replays.protocol, validation, counts[-1], RANDOM_ORDER))
    cells = [step() for step in progress(steps)]
    return Study(
        measure="speedup" if replays.as_ratio else "improvement",
        budgets=cells[:budgets],
        variations=cells[budgets:],
        resamples=resamples,
        notes=[*evidence.notes, *_cautions(evidence, protocols, counts[-1])],
    )


def check_runs(available: int) -> None:
    if available < 2:
        raise InputError(
            f"too few runs: a study resamples independent configurator runs, and has {available}",
            remedy=f"Give at least 2, and better {ENOUGH_RUNS} or more. A job makes them under a "
            "protocol, as with --validation te-cri --runs 10",
        )


def check_size(run_counts: Sequence[int], resamples: int) -> None:
    if not 1 <= resamples <= MOST_RESAMPLES:
        raise InputError(f"resamples must be from 1 to {MOST_RESAMPLES}, not {resamples}")
    if not all(1 <= runs <= MOST_RUNS for runs in run_counts):
        raise InputError(f"a number of runs must be from 1 to {MOST_RUNS}")


def _doubling_up_to(runs: int) -> list[int]:
    return [*(2**power for power in range(math.ceil(math.log2(runs)))), runs]


def _is_race(validation: Validation) -> bool:
    return validation.rule is not StagedRule


def _lacks(evidence: Evidence, validation: Validation) -> str | None:
    if (sample := evidence.samples.get(validation.trains_on)) is None:
        return f"configurator runs that trained on the {validation.trains_on} instances"
    if validation.selects_on not in sample.sets:
        return f"runs on the {validation.selects_on} instances"
    return None


def _cautions(evidence: Evidence, protocols: Sequence[Validation], most: int) -> Iterator[str]:
    for validation in protocols:
        if lacking := _lacks(evidence, validation):
            yield f"{validation.name} is left out: it needs {lacking}."
    for trains_on, sample in evidence.samples.items():
        runs = len(sample.incumbents)
        those = f"{runs} that trained on the {trains_on} instances"
        if runs < ENOUGH_RUNS:
            yield (
                f"Too few runs for reliable quantiles: {those}. The figures describe these runs "
                f"and little more; {ENOUGH_RUNS} are a minimum, and 25 are better."
            )
        if most > runs:
            yield f"Sets larger than the {those} hold nothing new, so their gain is understated."
