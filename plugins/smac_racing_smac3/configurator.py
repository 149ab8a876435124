"""`--configurator smac`: the components of `RacingFacade`, without the cost of importing SMAC3."""

from __future__ import annotations

import math

import numpy as np

from smac_racing.configurators.options import Options
from smac_racing.model.acquisition import RANDOM_SHARE, ModelChallengers
from smac_racing.model.intensify import SLACK, intensify
from smac_racing.search import Search


def smac(search: Search) -> None:
    """SMAC: a random forest proposes challengers, which race the incumbent under adaptive caps."""
    options = Options(search.options, "smac", ("random_share", "slack"))
    propose = ModelChallengers(
        search.space,
        np.random.default_rng([search.seed, 2]),
        features=search.features,
        failure=search.objective.failure(search.cutoff),
        random_share=options.number("random_share", RANDOM_SHARE, 0, 1),
    )
    intensify(search, propose, slack=options.number("slack", SLACK, 1, math.inf))
