"""Our two intensifiers: one for stock facades, and `RacingFacade`'s own."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ConfigSpace import Configuration
from smac import Scenario

from smac_racing.configurators.intensification import (
    MAX_PAIRS,
    SLACK,
    DoublingIntensifier,
    Intensifier,
)
from smac_racing.errors import InputError
from smac_racing.model.history import History
from smac_racing.race.protocols import TE_FRI, TE_PRI
from smac_racing.runs import Config
from smac_racing.settings import check_setting
from smac_racing_smac3.adapter import IntensifierAdapter
from smac_racing_smac3.configurator import challengers
from smac_racing_smac3.ordered import OrderedIntensifier
from smac_racing_smac3.warm_start import warm_start

RACES = {validation.name: validation for validation in (TE_PRI, TE_FRI)}


class OrderedRaceIntensifier(IntensifierAdapter):
    """Challengers race the incumbent on its instances, in order of the default's cost.

    The test of `validation`, "te-pri" or "te-fri", only rejects. To be promoted, a challenger needs
    all of the incumbent's trials and a lower mean. `difficulty` maps each instance to the
    default's cost, which saves running it. With `scenario.runtime_cutoff`, every trial gets that
    cutoff, and one that reaches it costs `penalty` times as much.
    """

    def __init__(
        self,
        scenario: Scenario,
        validation: str = "te-pri",
        *,
        alpha: float | None = None,
        difficulty: Mapping[str, float] | None = None,
        max_config_calls: int = MAX_PAIRS,
        penalty: float = 10.0,
        seed: int | None = None,
    ) -> None:
        if (race := RACES.get(str(validation).lower())) is None:
            remedy = "For the other protocols, use validate() after optimize()"
            cause = f"an intensifier races by {' or '.join(RACES)}, not by {validation!r}"
            raise InputError(cause, remedy=remedy)
        check_setting("alpha", alpha)
        self.validation, self.alpha = race, race.alpha if alpha is None else alpha
        self.difficulty = None
        if difficulty is not None and scenario.instances:
            self.difficulty = {str(name): float(cost) for name, cost in difficulty.items()}
            if absent := [name for name in scenario.instances if name not in self.difficulty]:
                raise InputError(f"difficulty lacks {len(absent)} instances, such as {absent[0]}")
        super().__init__(scenario, max_config_calls=max_config_calls, penalty=penalty, seed=seed)

    @property
    def meta(self) -> dict[str, Any]:
        return super().meta | {"validation": self.validation.name, "alpha": self.alpha}

    def new_intensifier(self, history: History) -> Intensifier:
        return OrderedIntensifier(
            self.search,
            history,
            self.from_selector,
            validation=self.validation,
            alpha=self.alpha,
            difficulty=self.difficulty,
            max_pairs=self.max_config_calls,
        )


class CappingIntensifier(IntensifierAdapter):
    """The search of `--configurator smac`. Without `own_model`, SMAC3's selector proposes.

    That selector's model would take a capped cost for a true one, so nothing is capped for it.
    """

    def __init__(
        self,
        scenario: Scenario,
        *,
        own_model: bool = True,
        first: Sequence[Configuration] = (),
        earlier: Sequence[Path] = (),
        max_config_calls: int = MAX_PAIRS,
        penalty: float = 10.0,
    ) -> None:
        super().__init__(scenario, max_config_calls=max_config_calls, penalty=penalty, seed=None)
        self.own_model, self.first, self.earlier = own_model, first, earlier
        self.slack = scenario.adaptive_capping_slackfactor or SLACK
        if not self.slack >= 1:
            raise InputError(f"adaptive_capping_slackfactor must be at least 1, not {self.slack}")

    def new_intensifier(self, history: History) -> Intensifier:
        self._challengers = challengers(self.search)
        inner = DoublingIntensifier(
            self.search,
            history,
            self._challengers if self.own_model else self.from_selector,
            slack=self.slack if self.own_model else float("inf"),
            max_pairs=self.max_config_calls,
        )
        space = self.search.space
        given: list[Config] = [space.configuration(config) for config in self.first]
        given += warm_start(self.earlier, self.search, history)
        inner.queue.extend(history.number(space.encode(config)) for config in given)
        self._given = len(history.vectors)
        return inner

    def origin(self, number: int) -> str:
        return "Initial design" if number < self._given else self._challengers.origin
