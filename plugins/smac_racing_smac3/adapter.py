"""One of our `Intensifier`s behind SMAC3's intensifier interface."""

from __future__ import annotations

import logging
import math
from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from ConfigSpace import Configuration
from smac import Callback, Scenario
from smac.main.exceptions import ConfigurationSpaceExhaustedException
from smac.main.smbo import SMBO
from smac.runhistory import StatusType, TrialInfo, TrialValue

from smac_racing.arrays import Floats
from smac_racing.configurators.intensification import Intensifier
from smac_racing.errors import InputError, JobError
from smac_racing.files import replacing
from smac_racing.model.history import History, Run
from smac_racing_smac3.protected import IntensifierBase
from smac_racing_smac3.scenarios import NO_INSTANCE, search_of
from smac_racing_smac3.scoring import cost_of, scored, was_capped

log = logging.getLogger(__name__)

CRASHES_TO_STOP = 8
SELECTOR_TRIES = 32


class IntensifierAdapter(IntensifierBase):
    """All that the `inner` intensifier knows can be learnt again from the run history."""

    def __init__(
        self, scenario: Scenario, *, max_config_calls: int, penalty: float, seed: int | None
    ) -> None:
        if max_config_calls < 1:
            raise InputError(f"max_config_calls must be at least 1, not {max_config_calls}")
        self.scenario, self.max_config_calls = scenario, max_config_calls
        self.search = search_of(scenario, penalty)
        self.search.seed = scenario.seed if seed is None else seed
        self._names = [instance.name for instance in self.search.instances]
        self._instance_numbers = {name: number for number, name in enumerate(self._names)}
        super().__init__(scenario, max_config_calls=max_config_calls, seed=seed)

    @abstractmethod
    def new_intensifier(self, history: History) -> Intensifier: ...

    def reset(self) -> None:
        super().reset()
        self._inner: Intensifier | None = None
        self._saved: dict[str, Any] = {}
        self._configs: dict[int, Configuration] = {}  # by our number
        self._numbers: dict[int, int] = {}  # ours, by the run history's
        self._untold: dict[Configuration, int] = {}  # ours, until their first trial is told
        self._published: int | None = None
        self._asked: dict[Configuration, list[TrialInfo]] = {}  # and not yet told
        self._crashes = 0

    @property
    def meta(self) -> dict[str, Any]:
        budget = {"budget": self.scenario.max_budget} if self.uses_budgets else {}
        return super().meta | {"penalty": self.search.objective.penalty} | budget

    @property
    def uses_seeds(self) -> bool:
        return True

    @property
    def uses_budgets(self) -> bool:
        return self.scenario.max_budget is not None

    @property
    def uses_instances(self) -> bool:
        return self.scenario.instances is not None

    @property
    def uses_cutoffs(self) -> bool:
        return self.search.objective.cappable

    @property
    def inner(self) -> Intensifier:
        if self._inner is None:
            self._inner = self.new_intensifier(History())
            pairs = self._inner.history.pairs
            self._pair_numbers = {pair: number for number, pair in enumerate(pairs)}
            self._restore(self._inner)
        return self._inner

    def __iter__(self) -> Iterator[TrialInfo]:
        for trial in self._trials():
            self._asked.setdefault(trial.config, []).append(trial)
            yield trial

    def complete(self, info: TrialInfo) -> None:
        """Give a TrialInfo that the caller has built anew the rest of the trial that was asked for.

        It is changed in place, since a callback cannot give SMAC3 another.
        """
        asked = [t for t in self._asked.get(info.config, ()) if info.instance in (None, t.instance)]
        asked = [trial for trial in asked if trial.seed == info.seed] or asked
        if len({trial.instance for trial in asked}) > 1:
            cause = "a trial was told with no instance, and several of this configuration are open"
            raise InputError(cause, remedy="Tell the TrialInfo that ask() returned")
        if asked:
            limits = asked[0].additional_info | info.additional_info
            vars(info).update(
                instance=asked[0].instance, seed=asked[0].seed, additional_info=limits
            )
        if info.budget is None:
            vars(info).update(budget=self.scenario.max_budget)

    def _trials(self) -> Iterator[TrialInfo]:
        inner = self.inner
        self.adopt_running()
        while True:
            while self._orphans:
                trial = self._orphans.pop(0)
                if trial not in self.runhistory.get_running_trials():
                    continue
                if (pair := self._pair_of(trial)) is not None:
                    inner.expect(Run(self.number(trial.config), pair, inner.cutoff))
                yield replace(trial, additional_info=self._limits(inner.cutoff))
            run = inner.ask()
            self._publish()
            if run is None:
                log.info("Every configuration has been judged on every instance and seed.")
                return
            yield self._trial(self._config(run.config), run.pair, run.cap)

    def adopt_running(self) -> None:
        """Ask again for the trials that a kill or an interrupt left without a result."""
        self._orphans = self.runhistory.get_running_trials()

    def get_trials_of_interest(
        self, config: Configuration, *, validate: bool = False, seed: int | None = None
    ) -> list[TrialInfo]:
        """For `validate`, one trial on each instance: or ten, if there are no instances."""
        if not validate:
            return [self._trial(config, pair, math.inf) for pair in range(self.inner.width)]
        fresh = replace(self.search, seed=1 + self.search.seed + (seed or 0)).pairs()
        count, budget = len(self._names) if self.uses_instances else 10, self.scenario.max_budget
        return [
            TrialInfo(config, name or None, run_seed, budget, self._limits(math.inf))
            for _, (name, run_seed) in zip(range(count), fresh, strict=False)
        ]

    def told(self, info: TrialInfo, value: TrialValue) -> None:
        """Learn of a trial that the run history has just been given."""
        if value.status == StatusType.RUNNING:
            return
        others = self._asked.pop(info.config, [])
        if others := [t for t in others if (t.instance, t.seed) != (info.instance, info.seed)]:
            self._asked[info.config] = others
        if (final := scored(self.search, info, value)) != value:
            keys: dict[str, Any] = {
                "instance": info.instance,
                "seed": info.seed,
                "budget": info.budget,
            }
            self.runhistory.add(info.config, **keys, **vars(final), force_update=True)
        if self._inner is not None:
            self._learn(self._inner, info, final)
        self._publish()
        self._crashes += final.status in (StatusType.CRASHED, StatusType.MEMORYOUT)
        if (
            self._crashes
            == min(CRASHES_TO_STOP, self.scenario.n_trials)
            == self.runhistory.finished
        ):
            cause = final.additional_info.get("traceback") or f"It returned {value.cost}."
            how = "crashed" if final.status == StatusType.CRASHED else "passed trial_memory_limit"
            raise JobError(f"the first {self._crashes} trials all {how}. The last one:\n{cause}")

    def get_callback(self) -> Callback:
        return _Listener(self)

    def update_incumbents(self, config: Configuration) -> None:
        """Only winning a challenge makes an incumbent."""

    def get_state(self) -> dict[str, Any]:
        """`queue` has the form that SMAC3's own `Intensifier.load` needs."""
        if self._inner is None:
            return {"queue": []} | self._saved
        waiting = {*self._inner.challengers, *self._inner.queue}
        queue = [(theirs, 1) for theirs, ours in self._numbers.items() if ours in waiting]
        return {"queue": queue, "width": self._inner.width}

    def set_state(self, state: dict[str, Any]) -> None:
        self._saved = state

    def get_rejected_configs(self) -> list[Configuration]:
        self._list_rejected()
        return super().get_rejected_configs()

    def save(self, filename: str | Path) -> None:
        self._list_rejected()
        with replacing(Path(filename)) as draft:
            super().save(draft)

    def number(self, config: Configuration) -> int:
        """Our number for a configuration."""
        known = self.runhistory.config_ids.get(config)
        if known in self._numbers:
            return self._numbers[known]
        if config in self._untold:  # its values are rounded, so they may encode differently
            return self._untold[config]
        number = self.inner.history.number(self._vector(config))
        self._configs.setdefault(number, config)
        return number

    def from_selector(self, history: History, incumbent: int) -> Floats | None:
        """A proposer that asks the facade's own initial design, model and acquisition function."""
        self.keep_features_whole()
        try:
            for _, config in zip(range(SELECTOR_TRIES), self.config_generator, strict=False):
                if (vector := self._vector(config)) not in history:
                    self._configs[history.number(vector)] = config
                    return vector
        except ConfigurationSpaceExhaustedException:
            pass
        return None

    def origin(self, number: int) -> str:
        """Of a configuration that SMAC3 did not make."""
        return "Initial Design: Default"

    def _vector(self, config: Configuration) -> Floats:
        space = self.search.space
        return space.encode({name: space[name].value(value) for name, value in config.items()})

    def _config(self, number: int) -> Configuration:
        if number not in self._configs:
            values = self.search.space.decode(self.inner.history.vectors[number])
            config = _QuickToHash(self.scenario.configspace, values, origin=self.origin(number))
            self._configs[number], self._untold[config] = config, number
            self.announce(config)
        return self._configs[number]

    def _trial(self, config: Configuration, pair: int, cap: float) -> TrialInfo:
        instance, seed = self.inner.history.pairs[pair]
        name = self._names[instance] if self.uses_instances else None
        return TrialInfo(config, name, seed, self.scenario.max_budget, self._limits(cap))

    def _limits(self, cap: float) -> dict[str, float]:
        return {"cutoff": min(cap, self.search.cutoff)} if self.uses_cutoffs else {}

    def _instance_of(self, trial: TrialInfo) -> int:
        name = NO_INSTANCE if trial.instance is None else trial.instance
        if name not in self._instance_numbers:
            raise InputError(f"a trial was told for {name!r}, an instance that the scenario lacks")
        return self._instance_numbers[name]

    def _pair_of(self, trial: TrialInfo) -> int | None:
        seed = 0 if self.scenario.deterministic else trial.seed
        return None if seed is None else self._pair_numbers.get((self._instance_of(trial), seed))

    def _learn(self, inner: Intensifier, trial: TrialInfo, value: TrialValue) -> None:
        known, theirs = len(inner.history.vectors), self.runhistory.get_config_id(trial.config)
        if (number := self._numbers.get(theirs)) is None:
            number = self._numbers[theirs] = self.number(trial.config)
            self._untold.pop(trial.config, None)
        if number == known and not self._saved:  # the user's own, told without being asked for
            inner.queue.append(number)
        cost, capped = cost_of(value), was_capped(value)
        if (pair := self._pair_of(trial)) is None:
            inner.history.remember(number, self._instance_of(trial), cost, capped)
        else:
            inner.tell(number, pair, cost, capped)

    def _restore(self, inner: Intensifier) -> None:
        history = self.runhistory
        for key, value in history.items():
            trial = TrialInfo(history.get_config(key.config_id), key.instance, key.seed)
            if value.status != StatusType.RUNNING:
                self._learn(inner, trial, scored(self.search, trial, value))
        if (incumbent := self.get_incumbent()) is not None:
            inner.incumbent = self._published = self.number(incumbent)
        waiting = [history.get_config(each) for each, _ in self._saved.get("queue", ())]
        waiting += history.get_running_configs()
        inner.queue.extend(dict.fromkeys(map(self.number, waiting)))
        inner.widen(self._saved.get("width", 0))
        self._saved = {}

    def _publish(self) -> None:
        inner = self.inner
        if inner.incumbent != self._published and inner.history.exact[inner.incumbent]:
            self._published = inner.incumbent
            self.set_incumbent(self._config(inner.incumbent))
            cost, runs = inner.history.mean(inner.incumbent), inner.history.runs
            log.info(f"New incumbent after {runs} trials, with a mean cost of {cost:.4g}")

    def _list_rejected(self) -> None:
        if (inner := self._inner) is not None:
            alive = {inner.incumbent, *inner.challengers, *inner.queue}
            self.set_rejected(
                [theirs for theirs, ours in self._numbers.items() if ours not in alive]
            )


class _QuickToHash(Configuration):
    """ConfigSpace hashes a configuration's text, and SMAC3 asks for it ten times a trial."""

    @cached_property
    def text(self) -> str:
        return super().__str__()

    def __str__(self) -> str:
        return self.text

    def __setitem__(self, key: str, value: Any) -> None:
        super().__setitem__(key, value)
        vars(self).pop("text", None)


class _Listener(Callback):
    def __init__(self, intensifier: IntensifierAdapter) -> None:
        self.intensifier = intensifier

    def on_start(self, smbo: SMBO) -> None:
        self.intensifier.adopt_running()

    def on_tell_start(self, smbo: SMBO, info: TrialInfo, value: TrialValue) -> None:
        """A worker returns a copy of the space, which is unequal to it if it has a normal prior.

        The run history would take the result for another configuration's.
        """
        config, space = info.config, self.intensifier.scenario.configspace
        if config.config_space is not space and str(config.config_space) == str(space):
            config.config_space = space
        self.intensifier.complete(info)

    def on_tell_end(self, smbo: SMBO, info: TrialInfo, value: TrialValue) -> None:
        self.intensifier.told(info, value)
