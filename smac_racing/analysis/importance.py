"""Which parameters mattered, in a job or in a table of costs. It starts no solver."""

from __future__ import annotations

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from smac_racing.analysis import observations
from smac_racing.analysis.ablation import Ablation, Move, Route
from smac_racing.analysis.observations import Observations
from smac_racing.analysis.stored import StoredJob
from smac_racing.errors import InputError
from smac_racing.runs import Config
from smac_racing.space import Space

if TYPE_CHECKING:
    from ConfigSpace import ConfigurationSpace

    from smac_racing.analysis.fanova import Curve, Effects
    from smac_racing.analysis.forward import Addition
    from smac_racing.analysis.model import Accuracy, Model

__all__ = ["Importance", "of_job", "of_table"]

CURVES = 12
# Ablation's time grows with the square of the changes, and with changes times parameters.
MOST_CHANGES, MOST_CHANGED_ENTRIES = 200, 200_000


@dataclass(frozen=True, kw_only=True)
class Importance:
    """The content of importance.json. All is empty until two configurations have been run."""

    fanova: dict[str, float] = field(default_factory=dict)  # main effects, the largest first
    pairs: list[tuple[str, str, float]] = field(default_factory=list)
    better_share: float | None = None  # of the space, predicted to beat the default
    better_than_default: Effects | None = None
    marginals: dict[str, Curve] = field(default_factory=dict, repr=False)
    forward_selection: list[Addition] = field(default_factory=list)
    ablation: Ablation | None = None
    accuracy: Accuracy | None = None
    log: bool = False  # whether the model is of the costs' logarithms


def of_job(job: str | os.PathLike[str] | StoredJob, *, seed: int = 0) -> Importance:
    """From a job's output folder. Ablation leads from the default to the winner."""
    job = job if isinstance(job, StoredJob) else StoredJob(Path(job))
    winner = None if job.winner is None else job.candidates[job.winner]
    return _analyse(observations.of_job(job), job.space.default, winner, seed)


def of_table(
    configurations: Sequence[Config],
    costs: ArrayLike,
    *,
    space: Space | ConfigurationSpace | None = None,
    capped: ArrayLike | None = None,
    features: Mapping[str, ArrayLike] | None = None,
    log: bool = False,
    failure: float = math.inf,
    default: Config | None = None,
    target: Config | None = None,
    seed: int = 0,
) -> Importance:
    """From a cost for each configuration, or a row of costs with a column per instance.

    NaN is a run that was not made, and infinity one that failed, which costs `failure`. `capped`
    marks lower bounds. `features` maps a name to a value for each instance. Use `log` for
    runtimes. Ablation leads from `default` (else the space's) to `target`, if there is one.
    """
    if space is None:
        known = observations.space_of(configurations)
    else:
        known = space if isinstance(space, Space) else Space.from_configspace(space)
        default = known.default if default is None else default
    if target is not None and default is None:
        raise InputError("ablation needs a start", remedy="Give a `default` or a `space`")
    if log and not failure > 0:
        raise InputError(f"with log=True, failure must be positive, not {failure}")
    data = observations.of_table(
        configurations,
        costs,
        known,
        capped=capped,
        features=features or {},
        log=log,
        failure=failure,
    )
    source, end = (
        None if each is None else known.configuration(each) for each in (default, target)
    )
    return _analyse(data, source, end, seed)


def _analyse(
    data: Observations | None, default: Config | None, target: Config | None, seed: int
) -> Importance:
    if data is None or len(np.unique(data.configs)) < 2 or not data.space.names:
        return Importance()
    # These load Numba and SciPy, which a job without a model need not wait for.
    from smac_racing.analysis.fanova import Fanova
    from smac_racing.analysis.forward import forward_selection
    from smac_racing.analysis.model import Model

    rng = np.random.default_rng(seed)
    model = Model(data, rng)
    fanova = Fanova(model, rng)
    effects = fanova.effects()
    share, better, ablation = None, None, None
    if default is not None:
        share, better = fanova.beating(data.space.encode(default))
        ablation = None if target is None else _ablate(model, Route(data.space, default, target))
    leading = [name for name, effect in effects.main.items() if effect > 0][:CURVES]
    return Importance(
        fanova=effects.main,
        pairs=effects.pairs,
        better_share=share,
        better_than_default=better,
        marginals={name: fanova.curve(name) for name in leading},
        forward_selection=forward_selection(model, list(effects.main), rng),
        ablation=ablation,
        accuracy=model.accuracy(),
        log=data.log,
    )


def _ablate(model: Model, route: Route) -> Ablation | None:
    if route.differing.sum() > min(MOST_CHANGES, MOST_CHANGED_ENTRIES / len(route.differing)):
        return None

    def best(moves: Sequence[Move]) -> tuple[Move, float]:
        costs = model.mean_costs(np.array([move.vector for move in moves]))
        return moves[int(costs.argmin())], float(costs.min())

    return route.ablate(best, best([route.start])[1], best([route.end])[1], log=model.data.log)
