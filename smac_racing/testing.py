"""The contract that every plugin must keep. Call these checks from your own tests.

    check_configurator(my_configurator)
    check_protocol(MY_PROTOCOL)
    check_scenario(create, tmp_path)

Each raises `ContractError` with the broken rule. They need no test framework.
"""

from __future__ import annotations

import math
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from smac_racing.aclib.pcs import parse_pcs
from smac_racing.arrays import Floats
from smac_racing.errors import InputError
from smac_racing.objective import Cost, Objective
from smac_racing.race.loop import Race
from smac_racing.race.protocols import Validation
from smac_racing.registry import ScenarioMaker
from smac_racing.runs import Config, Instance, Outcome, Status, config_key
from smac_racing.search import DETERMINISTIC_SEED, Configurator, Search
from smac_racing.settings import Budget

__all__ = ["ContractError", "check_configurator", "check_protocol", "check_scenario"]

_CUTOFF = 20.0
_RUNS = 400
_SPACE = """
method categorical {slow, plain, fast} [slow]
restarts categorical {off, on} [off]
effort ordinal {low, medium, high} [low]
decay real [0.001, 1] [0.9] log
interval integer [1, 100] [50]
interval | restarts == on || effort == high
{method=plain, effort=high}
"""
_TINY_SPACE = "method categorical {slow, plain, fast} [slow]"
_METHOD_SECONDS = {"slow": 4.0, "plain": 2.0, "fast": 0.5}


class ContractError(AssertionError):
    """A plugin broke a rule that the job relies on."""


def _require(holds: object, rule: str) -> None:
    if not holds:
        raise ContractError(rule)


def check_configurator(
    configurator: Configurator, options: Mapping[str, str] | None = None
) -> None:
    """Run a configurator on small simulated problems. `options` are its `--option` values."""
    options = options or {}

    def tried(space: str = _SPACE, **changes: Any) -> _Trial:
        return _Trial(space, options=options, **changes).complete(configurator)

    first = tried()
    if prepare := getattr(configurator, "prepare", None):
        lines = prepare(first.search.space, options)
        _require(
            isinstance(lines, list) and all(isinstance(line, str) for line in lines),
            "prepare must return a list of lines",
        )
    _require(first.search.runs == _RUNS, "it must go on while there is budget and more to try")
    _require(first.improved(), "it must improve on a poor start")
    again, part = tried(), tried(share=0.25)
    _require(
        first.calls == again.calls and first.incumbents() == again.incumbents(),
        "the same seed and costs must give the same runs and incumbents, as resuming is replay",
    )
    _require(
        part.calls == first.calls[: len(part.calls)],
        "a slice of the budget must make the same runs as the start of the whole",
    )
    _require(tried(seed=1, share=0.25).calls != part.calls, "another seed must give other runs")
    quality = tried(objective=Objective("quality"), cutoff=math.inf)
    _require(quality.improved(), "it must minimise a quality, which may be negative")
    tried(crashing=True, share=0.25)
    tiny = tried(_TINY_SPACE, deterministic=True)
    _require(tiny.incumbents()[-1] == {"method": "fast"}, "it must find the best of three values")
    tried("method categorical {slow} [slow]", deterministic=True)


class _Trial:
    """One configurator run on a simulated solver, which checks each call that it gets."""

    def __init__(
        self, space: str, *, crashing: bool = False, cutoff: float = _CUTOFF, **changes: Any
    ) -> None:
        parsed = parse_pcs(space, "contract.pcs")
        self.crashing = crashing
        self.calls: list[tuple[str, str, int, float]] = []
        self.hardness = {f"set {number}/x's.cnf": 0.6 + number / 10 for number in range(8)}
        start = {"decay": 0.7} if "decay" in parsed.names else {}
        self.search = Search(
            space=parsed,
            instances=[Instance(name) for name in self.hardness],
            run=self.run,
            budget=Budget(runs=_RUNS),
            initial=parsed.configuration(start),
            cutoff=cutoff,
            **changes,
        )

    def run(self, config: Config, instance: str, seed: int, cap: float) -> Outcome:
        self.check_legal(config)
        _require(instance in self.hardness, f"it ran {instance!r}, which is no training instance")
        _require(
            seed == DETERMINISTIC_SEED or not self.search.deterministic,
            "a deterministic target's seeds must come from search.pairs()",
        )
        self.calls.append((config_key(config), instance, seed, cap))
        if self.crashing:
            return Outcome(Status.CRASHED, 0.0)
        noise = 0.9 + 0.2 * zlib.crc32(repr(self.calls[-1][:3]).encode()) / 2**32
        seconds = _mean_seconds(config) * self.hardness[instance] * noise
        if seconds >= cap:
            return Outcome(Status.TIMEOUT, cap)
        return Outcome(Status.SOLVED, seconds, quality=seconds - 100)

    def check_legal(self, config: Config) -> None:
        try:
            canonical = self.search.space.configuration(config)
        except InputError as error:
            raise ContractError(f"{config} is not in the space: {error}") from None
        _require(
            config_key(canonical) == config_key(config),
            f"{config} must hold exactly the active parameters, as in {canonical}",
        )

    def complete(self, configurator: Configurator) -> _Trial:
        self.search.complete(configurator)
        evaluated = {call[0] for call in self.calls}
        _require(config_key(self.search.initial) in evaluated, "it must try search.initial")
        _require(self.search.trajectory, "it must report an incumbent, even if every run fails")
        for step in self.search.trajectory:
            _require(config_key(step.config) in evaluated, "an incumbent must have been run")
            _require(math.isfinite(step.cost), "an incumbent's cost must be finite")
        return self

    def incumbents(self) -> list[Config]:
        return [step.config for step in self.search.trajectory]

    def improved(self) -> bool:
        return _mean_seconds(self.incumbents()[-1]) < _mean_seconds(self.search.initial) / 2


def _mean_seconds(config: Config) -> float:
    decay = 1 + abs(math.log10(config.get("decay", 0.03) / 0.03))
    interval = 0.5 + config.get("interval", 100) / 200
    return float(_METHOD_SECONDS[config["method"]] * decay * interval)


def check_protocol(validation: Validation) -> None:
    """Race simulated candidates under a validation protocol."""
    _require(isinstance(validation, Validation), "a protocol must be a Validation")
    rng = np.random.default_rng(0)
    hardness = rng.uniform(0.2, 2, 40)
    noise = rng.uniform(0.9, 1.1, (6, len(hardness)))
    runtimes = np.array([5, 9, 1, 30, 4, 7])[:, None] * hardness * noise

    def raced(table: Floats = runtimes, *, peek: bool = False, **changes: Any) -> _Replay:
        race = Race(validation, len(table), hardness[: table.shape[1]], cutoff=_CUTOFF, **changes)
        return _Replay(race, table).complete(peek=peek)

    first = raced()
    _require(first.race.winner == 2, "a candidate that is far faster on every instance must win")
    _require(first.calls == raced().calls, "the same seed and costs must give the same runs")
    _require(first.calls == raced(peek=True).calls, "upcoming() must not change a decision")
    quality = raced(runtimes / 10, objective=Objective("quality"))
    _require(quality.race.winner == 2, "it must minimise a quality, which may be negative")
    raced(budget_seconds=first.race.spent_seconds / 2)
    for edge in (runtimes[:2], runtimes[:, :1], np.ones((3, 12)), np.full((3, 12), math.inf)):
        raced(edge)


@dataclass
class _Replay:
    """One race on a table of runtimes, which checks each batch that is asked for."""

    race: Race
    runtimes: Floats
    calls: list[tuple[int, int, float]] = field(default_factory=list)

    def complete(self, *, peek: bool) -> _Replay:
        race = self.race
        while (batch := race.ask()) is not None:
            if peek:
                _require(len(race.upcoming(5)) <= 5, "upcoming() must keep to its limit")
            self.calls += batch
            _require(len(self.calls) <= 100 * self.runtimes.size, "a race must end")
            race.tell_costs([self.cost(*run) for run in batch])
        _require(race.stages or race.budget_seconds < math.inf, "it must close its stages")
        _require(race.winner not in race.eliminated, "the winner must be a survivor")
        reasons = [reason for stage in race.stages for reason in stage.dropped.values()]
        _require(all(isinstance(r, str) and r for r in reasons), "each drop needs a reason in text")
        return self

    def cost(self, candidate: int, instance: int, cap: float) -> Cost:
        _require(0 < cap <= _CUTOFF, f"a cap must lie between 0 and the cutoff, unlike {cap}")
        runtime = self.runtimes.item(candidate, instance)
        outcome = Outcome(Status.SOLVED, runtime, quality=runtime - 100)
        return self.race.board.objective.cost(outcome, cap, _CUTOFF)


def check_scenario(create: ScenarioMaker, folder: Path, *, run: bool = True) -> None:
    """Write a scenario under `folder`, move it and read it. With `run`, its solver runs once."""
    from smac_racing.aclib.scenario import read_scenario
    from smac_racing.execution.targets.command import CommandTarget

    first, second = folder / "first", folder / "second"
    for place in (first, second):
        place.mkdir(parents=True)
        create(place, size="quick", seed=0)
    _require((first / "scenario.txt").is_file(), "it must write scenario.txt")
    _require(
        _contents(first) == _contents(second),
        "the same seed must give the same files, in whatever folder",
    )
    try:
        scenario = read_scenario(first.rename(folder / "moved away") / "scenario.txt")
    except InputError as error:
        raise ContractError(f"the scenario must be readable after a move: {error}") from None
    problem = scenario.problem
    instances = [*problem.training, *problem.intermediate, *problem.test]
    names = {instance.name for instance in instances}
    _require(len(names) == len(instances), "no instance may be in two sets")
    if run:
        target = CommandTarget(scenario.solver, problem.space, instances)
        missing = target.missing(instances)
        _require(not missing, f"it cannot run here: {'; '.join(missing)}")
        outcome = target.trial(problem.space.default, instances[0].name, 1, problem.cutoff)
        _require(
            outcome.status in (Status.SOLVED, Status.TIMEOUT),
            f"the default's run must not fail, but: {outcome.status}\n{outcome.output}",
        )


def _contents(folder: Path) -> dict[Path, bytes]:
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder): path.read_bytes() for path in files}
