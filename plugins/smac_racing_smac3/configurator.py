"""`--configurator smac`: the search of `RacingFacade`, without the cost of importing SMAC3."""

from __future__ import annotations

import math
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from smac_racing.aclib.candidates import read_candidates
from smac_racing.configurators.intensification import SLACK, intensify
from smac_racing.configurators.options import Options
from smac_racing.model.acquisition import RANDOM_SHARE, ModelChallengers
from smac_racing.model.history import History
from smac_racing.search import Search
from smac_racing.space import Space
from smac_racing_smac3.warm_start import warm_start


class Smac:
    """A random forest proposes challengers, which race the incumbent under adaptive caps."""

    path_options = ("smac.warm_start",)

    def prepare(self, space: Space, options: Mapping[str, str]) -> list[str]:
        """Refuse bad options before any CPU is spent."""
        earlier = _read(options).earlier
        found = read_candidates(earlier, space) if earlier else {}
        return [f"smac starts from {len(found)} earlier incumbent(s)"] if found else []

    def __call__(self, search: Search) -> None:
        options, history = _read(search.options), History()
        seeded = warm_start(options.earlier, search, history)
        propose = challengers(search, options.random_share)
        intensify(search, propose, slack=options.slack, seeded=seeded, history=history)


smac = Smac()


class _Options(NamedTuple):
    random_share: float
    slack: float
    earlier: list[Path]


def _read(given: Mapping[str, str]) -> _Options:
    options = Options(given, "smac", ("random_share", "slack", "warm_start"))
    earlier = options.values.get("warm_start")
    return _Options(
        options.number("random_share", RANDOM_SHARE, 0, 1),
        options.number("slack", SLACK, 1, math.inf),
        [Path(earlier)] if earlier else [],
    )


def challengers(search: Search, random_share: float = RANDOM_SHARE) -> ModelChallengers:
    return ModelChallengers(
        search.space,
        np.random.default_rng([search.seed, 2]),
        features=search.features,
        failure=search.objective.failure(search.cutoff),
        random_share=random_share,
    )
