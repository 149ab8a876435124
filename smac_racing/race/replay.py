"""Drive a race from recorded runs."""

from __future__ import annotations

import numpy as np

from smac_racing.arrays import Floats
from smac_racing.race.loop import Race


def replay(race: Race, costs: Floats, seconds: Floats | None = None) -> Race:
    """Finish a race on uncapped runs, a row per candidate and a column per instance.

    `seconds` is what each run took, by default its cost, at most the cutoff.
    """
    cutoff = race.board.cutoff
    took = np.clip(costs, 0.0, cutoff) if seconds is None else seconds
    while (batch := race.ask()) is not None:
        values = costs[batch.candidates, batch.instances]
        runtimes = took[batch.candidates, batch.instances]
        if min(batch.caps.tolist()) < cutoff:
            capped = (runtimes >= batch.caps) & (batch.caps < cutoff)
            race.tell(
                np.where(capped, batch.caps, values), capped, np.minimum(runtimes, batch.caps)
            )
        else:
            race.tell(values, False, runtimes)
    return race
