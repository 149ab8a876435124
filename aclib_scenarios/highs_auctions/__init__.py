"""The HiGHS MIP solver on combinatorial auctions."""

from __future__ import annotations

from pathlib import Path
from random import Random

from aclib_scenarios.binary_programs import lp_text
from aclib_scenarios.recipe import InstanceSet, Recipe, Scale


def auction(rng: Random, bids: int) -> str:
    """Accept the bids that earn most and sell no good twice. Costs are negated prices in cents."""
    values = [rng.uniform(1, 10) for _ in range(bids // 5)]
    bundles = [rng.sample(range(len(values)), rng.randint(2, 7)) for _ in range(bids)]
    prices = [
        sum(values[good] for good in bundle) * rng.uniform(0.7, 1.3) + len(bundle) ** 1.2
        for bundle in bundles
    ]
    rivals: dict[int, list[int]] = {}
    for bid, bundle in enumerate(bundles):
        for good in bundle:
            rivals.setdefault(good, []).append(bid)
    return lp_text([-round(100 * price) for price in prices], rivals.values(), "<=")


RECIPE = Recipe(
    package=__name__,
    solver="highspy",
    install="pip install highspy",
    generate=auction,
    file_name="auction-{}.lp",
    scales={
        "quick": Scale(
            training=InstanceSet(30, 90, 120),
            intermediate=InstanceSet(20, 130, 170),
            test=InstanceSet(12, 220, 270),
            cutoff=1,
            validation_cutoff=5,
            test_cutoff=20,
            budget=20,
            validation_budget=60,
            runs=2,
        ),
        "full": Scale(
            training=InstanceSet(100, 80, 120),
            intermediate=InstanceSet(50, 150, 250),
            test=InstanceSet(30, 300, 360),
            cutoff=2,
            validation_cutoff=15,
            test_cutoff=60,
            budget=200,
            validation_budget=400,
            runs=8,
        ),
    },
)


def create(folder: Path, *, size: str, seed: int) -> list[str]:
    """The HiGHS MIP solver on combinatorial auctions."""
    return RECIPE.write(folder, size, seed)
