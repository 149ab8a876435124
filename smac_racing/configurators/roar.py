"""Random online aggressive racing (Hutter, Hoos and Leyton-Brown, LION 2011)."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from smac_racing.configurators.intensification import intensify
from smac_racing.configurators.options import Options
from smac_racing.model.challengers import RandomChallengers
from smac_racing.search import Search
from smac_racing.space import Space


class Roar:
    """Random challengers raced against the incumbent, with adaptive capping."""

    def prepare(self, space: Space, options: Mapping[str, str]) -> list[str]:
        Options(options, "roar", known=())
        return []

    def __call__(self, search: Search, /) -> None:
        intensify(search, RandomChallengers(search.space, np.random.default_rng([search.seed, 2])))


roar = Roar()
