"""The configurations that a climb sends to the race."""

from __future__ import annotations

import numpy as np

from smac_racing.climb.search import Climb
from smac_racing.runs import Config

CAUTIONS = {"climb-bold": 0.1, "climb-careful": 1.0}  # in deviations, as for the incumbent
SURE = 3.0  # deviations by which the incumbent must seem ahead, for the default to stay out


def finalists(climb: Climb) -> dict[str, Config]:
    """The incumbent first. Two may be equal."""
    proposals, default = climb.proposals, climb.grid.default
    rows = {"climb": climb.incumbent}
    rows |= {name: proposals.best(caution, climb.incumbent) for name, caution in CAUTIONS.items()}
    gain, doubt = proposals.gain(climb.incumbent, default)
    if gain <= SURE * doubt:
        rows = {"default": default} | rows if gain <= 0 else rows | {"default": default}
    configs = dict(zip(rows, climb.grid.configs(np.array(list(rows.values()))), strict=True))
    return configs | {"default": climb.space.default} if "default" in rows else configs
