"""Rounds of runs around the best configuration so far, on ever harder instances."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from smac_racing.arrays import Floats, Integers
from smac_racing.climb.diagnosis import Diagnosis
from smac_racing.climb.evidence import Evidence, Role, Run, rounded
from smac_racing.climb.failures import barred_levels
from smac_racing.climb.grid import Grid, Levels, runs_wanted
from smac_racing.climb.ladder import Ladder, spread_over
from smac_racing.climb.proposals import Proposals
from smac_racing.climb.regression import Regression
from smac_racing.objective import Cost
from smac_racing.runs import Config
from smac_racing.space import Space

CAUTION = 0.5  # deviations by which a change must seem to help
# The reach is the longest that a run may be expected to take: this share of what has been spent,
# with a head start that is a share of the budget.
REACH_SHARE, HEAD_START = 1 / 80, 0.2
FEWEST_INSTANCES = 4  # that are always within reach
PROBE_SHARE, PROBE_CAP, PROBE_VARIANTS = 0.08, 1.5, 0.5
PROBED_RUNS = 0.1  # the most of all runs that are probes
HARDER = 2  # times the hardest easy instance, which the reach must be for the intermediate list
# Saturation begins at so many times the runs wanted, and later by the square of a higher noise.
SATURATING_RUNS, SATURATING_NOISE, MOST_SATURATION = 3, 0.1, 3.0
ROUND_SHARE, ROUND_GROWTH = 0.04, 0.2  # the most that a round adds to the seconds and the runs
FEWEST_RUNS, MOST_RUNS = 8, 1000  # in a round
WILD_RUNS = 200  # drawn at random, once variants are all repeats
LEAST_CAP = 0.3  # of the hardest instance in use: slow values are cheap to time on easy ones
BLOCK_RUNS = 24
REFIT_SHARE = 0.02  # of the runs, that must be new for the model to take a step
ADOPTING_STEPS, LAST_STEPS = 15, 2
FIRST_CHANGES, WANTED_CAPPED = 3.0, 0.4  # variants grow bolder until this share is capped
DEFAULT_SHARE = 0.01  # of the runs
MOST_IDLE_ROUNDS = 12  # in which nothing new is found to run, each with twice the reach

Refuted = Sequence[tuple[Levels, int]]
"""Configurations, each with an instance on which its answer has been shown wrong."""


@dataclass(kw_only=True)
class Climb:
    """A deterministic function of `seed` and of what it is told. Instances are numbers."""

    space: Space
    start: Config
    cutoffs: Floats
    lists: Integers  # 0 for the training list, and 1 for the intermediate one
    seed_of: Callable[[int, int], int]  # given an instance and a count, which may be ignored
    seed: int
    startup_seconds: float = 0.0

    def __post_init__(self) -> None:
        self._rng, count = np.random.default_rng(self.seed), len(self.cutoffs)
        self.grid = Grid(self.space, self.start, self._rng)
        self.evidence = Evidence(len(self.space.names), count)
        self.model = Regression(self.grid, count)
        self._diagnosis = Diagnosis(self.grid, self.cutoffs, self._rng)
        self.incumbent, self._hardest_seconds = self.grid.start, math.inf
        self.spent_seconds, self._unfitted = 0.0, 0
        self._changes, self._probe_seconds, self._probes_made = FIRST_CHANGES, np.zeros(2), 0
        self._tried_at = np.zeros(count)  # the reach of each instance's last probe
        self._laps = [0] * count
        self._open: dict[int, int] = {}  # the seed of each instance's latest block
        self._blocks: dict[tuple[int, int], set[bytes]] = {}
        self._learn()

    def adopt(self, runs: Sequence[Run], costs: Sequence[Cost], wrong: Refuted = ()) -> None:
        """Learn from runs that were made for another purpose, or by an earlier climb."""
        for run in runs:
            self._blocks.setdefault((run.instance, run.seed), set()).add(run.levels.tobytes())
        self.tell(runs, costs, wrong)
        for _ in range(min(ADOPTING_STEPS, len(runs) // FEWEST_RUNS)):
            self._learn()
        self._tried_at = np.where(self.ladder.known, 0.0, self.evidence.longest / PROBE_CAP)
        self._probe_seconds[:] = PROBE_SHARE * self.spent_seconds / 2

    def tell(self, runs: Sequence[Run], costs: Sequence[Cost], wrong: Refuted = ()) -> None:
        self.evidence.add(runs, costs)
        for levels, instance in wrong:
            self.evidence.refute(levels, instance)
        self._unfitted += len(runs)
        capped = []
        for run, cost in zip(runs, costs, strict=True):
            self.spent_seconds += cost.charge
            self._diagnosis.hear(run, cost, self.spent_seconds, self._hardest_seconds)
            if run.role is Role.PROBE:
                self._probe_seconds[self.lists[run.instance]] += cost.charge - run.expected_seconds
            elif run.role is Role.VARIANT:
                capped.append(not cost.solved)
        if capped:
            step = min(len(capped), 30) / 15 * (WANTED_CAPPED - float(np.mean(capped)))
            self._changes = min(max(1.0, self._changes * math.exp(step)), len(self.incumbent))
        if wrong or self._unfitted >= min(REFIT_SHARE * len(self.evidence), MOST_RUNS):
            self._learn()

    def settle(self) -> None:
        """Bring the model up to date, before its last word."""
        for _ in range(LAST_STEPS):
            self._learn()

    def configs(self, runs: Sequence[Run]) -> list[Config]:
        return self.grid.configs(np.array([run.levels for run in runs]))

    def default_seconds(self) -> Floats:
        """By instance, as the model has them; NaN where no run has solved it."""
        return np.asarray(np.exp(self.model.log_seconds(self.grid.default).clip(-30, 30)))

    def ask(self, budget_seconds: float, longest_cap: float, fewest: int = 1) -> list[Run]:
        """The next round. It is empty if nothing new is left to run before more is told."""
        reach = (self.spent_seconds + HEAD_START * budget_seconds) * REACH_SHARE * self._saturation
        reach, charges = min(reach, longest_cap / 3), self.ladder.charges[self.ladder.known]
        if len(charges):
            reach = max(reach, np.sort(charges)[:FEWEST_INSTANCES].max())
        else:
            reach = max(reach, self.spent_seconds / (4 * fewest))
        longest_cap = max(longest_cap, 3 * reach)
        for idle in range(MOST_IDLE_ROUNDS if self.grid.ranks.any() else 0):
            runs = self._diagnosis.take() + self._probes(reach, fewest, idle > 0)
            runs += self._trials(reach, longest_cap, fewest, idle > 1)
            if runs:
                return runs
            reach, longest_cap = 2 * reach, 2 * longest_cap
        return []

    @property
    def _saturation(self) -> float:
        """Above 1 once there are more runs than the noise calls for. Then only harder ones help."""
        noise = max(1.0, self.model.usual_noise / SATURATING_NOISE)
        saturation = len(self.evidence) / (SATURATING_RUNS * runs_wanted(self.space) * noise**2)
        return min(max(1.0, saturation), MOST_SATURATION)

    def _learn(self) -> None:
        self._unfitted = 0
        barred = barred_levels(self.grid, self.evidence)
        self.model.step(self.evidence, self.incumbent, barred)
        self.proposals = Proposals(self.grid, self.model, barred)
        self.incumbent = self.proposals.best(CAUTION, self.incumbent)
        self.ladder = Ladder(self.model, self.evidence, self.incumbent, self.startup_seconds)

    def _probes(self, reach: float, fewest: int, idle: bool) -> list[Run]:
        """Runs on instances that no run has solved yet."""
        known, rng = int(self.ladder.known.sum()), self._rng
        forced = (2 if known else max(2, fewest)) * (known < FEWEST_INSTANCES or idle)
        chosen, seconds = self._due_for_probes(reach, forced, idle or not known)
        if not (count := len(chosen) or (0 if known else fewest)):
            return []
        # Other values may solve an instance that the incumbent cannot.
        rows = self.proposals.variants(self.incumbent, count, self._changes, rng)
        if not known and len(self.evidence):
            chosen = chosen or rng.integers(len(self.lists), size=count).tolist()
            rows = self.proposals.random(self.incumbent, count, rng)
        variant = (rng.random(len(chosen)) < PROBE_VARIANTS) & (len(self.evidence) > 0)
        runs = []
        for instance, row, varied in zip(chosen, rows, variant, strict=False):
            cap = min(rounded(PROBE_CAP * reach), self.cutoffs.item(instance))
            row = row if varied or self._tried_at[instance] >= cap else self.incumbent
            self._tried_at[instance] = reach
            expected = min(cap, seconds[self.lists[instance]]) + self.startup_seconds
            runs += [
                Run(row, instance, seed, cap, Role.PROBE, expected)
                for seed in self._seeds(row, instance)
            ]
        for run in runs:
            self._probe_seconds[self.lists[run.instance]] += run.expected_seconds
        self._probes_made += len(runs)
        return runs

    def _due_for_probes(
        self, reach: float, fewest: int, again: bool
    ) -> tuple[list[int], list[float]]:
        """The instances, and the seconds that a probe is expected to take on each list."""
        ladder, lists = self.ladder, (self.lists == 0, self.lists == 1)
        (easy, first), (hard, second) = (ladder.untried(self._tried_at, on, reach) for on in lists)
        new = [
            each for each in (*easy.tolist(), *hard.tolist()) if again or not self._tried_at[each]
        ]
        if fewest and new:
            return new[:fewest], [first, second]
        easy_seconds = ladder.charges[ladder.known & lists[0]].max(initial=0)
        hard = hard[: 0 if len(easy) and reach < HARDER * easy_seconds else None]
        allowance = PROBE_SHARE * self.spent_seconds / (1.5 if lists[1].any() else 1)
        most = max(0, int(FEWEST_RUNS + PROBED_RUNS * len(self.evidence)) - self._probes_made)
        counts = np.ceil((allowance - self._probe_seconds) / [first, second]).clip(0, most)
        return [*easy[: int(counts[0])].tolist(), *hard[: int(counts[1])].tolist()], [first, second]

    def _trials(self, reach: float, longest_cap: float, fewest: int, wild: bool) -> list[Run]:
        """Variants of the incumbent. It opens each block itself, and the default runs at times."""
        ladder, rng = self.ladder, self._rng
        if not (odds := ladder.odds(reach, self._saturation)).any():
            return []
        self._hardest_seconds = float(ladder.charges[odds > 0].max())
        count = ROUND_SHARE * self.spent_seconds / np.nansum(odds * ladder.charges)
        count = max(FEWEST_RUNS, fewest, min(count, ROUND_GROWTH * len(self.evidence), MOST_RUNS))
        instances = spread_over(odds, WILD_RUNS if wild else int(count), rng).tolist()
        if wild:
            rows = self.proposals.random(self.incumbent, len(instances), rng)
        else:
            rows = self.proposals.variants(self.incumbent, len(instances), self._changes, rng)
        rows[rng.random(len(rows)) < DEFAULT_SHARE] = self.grid.default
        runs = []
        for instance, variant in zip(instances, rows, strict=True):
            cap = max(ladder.caps.item(instance), LEAST_CAP * self._hardest_seconds)
            cap = rounded(min(cap, longest_cap))
            cap, expected = min(cap, self.cutoffs.item(instance)), ladder.charges.item(instance)
            for seed in self._seeds(variant, instance):
                runs.append(Run(variant, instance, seed, cap, Role.VARIANT, expected))
                block, key = self._blocks[instance, seed], self.incumbent.tobytes()
                if len(block) == 1 and key not in block:
                    block.add(key)
                    runs.append(Run(self.incumbent, instance, seed, cap, Role.REFERENCE, expected))
        return runs

    def _seeds(self, levels: Levels, instance: int) -> list[int]:
        """Enter a run in a block and give its seed; none if it could only repeat an earlier run."""
        key, seed = levels.tobytes(), self._open.get(instance)
        block = set() if seed is None else self._blocks[instance, seed]
        if seed is None or key in block or len(block) >= BLOCK_RUNS:
            seed = self._open[instance] = self._fresh_seed(instance)
            block = self._blocks.setdefault((instance, seed), set())
        if key in block and self.evidence.fastest[instance] < math.inf:
            return []
        block.add(key)
        return [seed]

    def _fresh_seed(self, instance: int) -> int:
        """An unused one, unless the solver has only one."""
        while (instance, seed := self.seed_of(instance, self._laps[instance])) in self._blocks:
            self._laps[instance] += 1
            if self.seed_of(instance, self._laps[instance]) == seed:
                break
        return seed
