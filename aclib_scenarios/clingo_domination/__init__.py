"""The answer set solver clingo on weighted dominating sets."""

from __future__ import annotations

from itertools import combinations
from pathlib import Path
from random import Random

from aclib_scenarios.recipe import InstanceSet, Recipe, Scale

ENCODING = """\
{ in(X) } :- weight(X,_).
near(X,X) :- weight(X,_).
near(X,Y) :- edge(X,Y).
near(Y,X) :- edge(X,Y).
:- weight(X,_), not in(Y) : near(X,Y).
#minimize { W,X : in(X), weight(X,W) }.
#show in/1.
"""


def dominating_set(rng: Random, nodes: int) -> str:
    """Find the lightest set of nodes such that each node is in it or next to it."""
    edges = rng.sample(list(combinations(range(nodes), 2)), round(5 * nodes))
    facts = [f"weight({node},{rng.randint(10, 20)}).\n" for node in range(nodes)]
    facts += [f"edge({one},{other}).\n" for one, other in sorted(edges)]
    return ENCODING + "".join(facts)


RECIPE = Recipe(
    package=__name__,
    solver="clingo",
    install="pip install clingo",
    generate=dominating_set,
    file_name="graph-{}.lp",
    scales={
        "quick": Scale(
            training=InstanceSet(30, 42, 48),
            intermediate=InstanceSet(20, 50, 55),
            test=InstanceSet(8, 57, 60),
            cutoff=1,
            validation_cutoff=4,
            test_cutoff=15,
            budget=15,
            validation_budget=40,
            runs=2,
        ),
        "full": Scale(
            training=InstanceSet(100, 44, 50),
            intermediate=InstanceSet(50, 52, 60),
            test=InstanceSet(30, 62, 68),
            cutoff=2,
            validation_cutoff=10,
            test_cutoff=60,
            budget=200,
            validation_budget=400,
            runs=8,
        ),
    },
)


def create(folder: Path, *, size: str, seed: int) -> list[str]:
    """The answer set solver clingo on weighted dominating sets."""
    return RECIPE.write(folder, size, seed)
