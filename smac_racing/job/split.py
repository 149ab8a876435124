"""Divides instances into easy, intermediate and test sets by the default's runtime."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath

import numpy as np

HELD_OUT_SHARE = 0.2
FEWEST_TESTED, ENOUGH_TESTED = 6, 8  # with fewer, even a clean sweep is likelier than 2.5%
EASY_SHARE = 0.6  # of the rest, where the paper's rule finds too few instances
EASY_RUNS_A_BUDGET = 1000  # the paper's rule, with the next line
INTERMEDIATE_FACTORS = 3, 6
ENOUGH = 20  # instances in a set
SMALLEST_FAMILY = 5
MOST_INTERMEDIATE = 200
LEAST_SPREAD = 2.0  # between the 10th and the 90th percentile of runtime


@dataclass
class Split:
    easy: list[str]
    intermediate: list[str]
    held_out: list[str] = field(default_factory=list)
    reasons: list[str] = field(default_factory=list)


def family(name: str) -> str:
    return str(PurePosixPath(name).parent)


def families(names: Iterable[str]) -> list[list[str]]:
    """Instances by folder, in their order. Folders too small to divide count as one family."""
    names = list(names)
    sizes: dict[str, int] = defaultdict(int)
    for name in names:
        sizes[family(name)] += 1
    groups: dict[str | None, list[str]] = defaultdict(list)
    for name in names:
        groups[family(name) if sizes[family(name)] >= SMALLEST_FAMILY else None].append(name)
    return list(groups.values())


def named_families(names: Sequence[str]) -> dict[str, list[str]]:
    """By folder, or else by the letters that file names start with; none if neither divides."""
    paths = [PurePosixPath(name) for name in names]
    prefixes = (re.split(r"[0-9.]", path.name)[0].strip("-_") for path in paths)
    for labels in ([path.parent.name for path in paths], prefixes):
        groups = defaultdict(list)
        for name, label in zip(names, labels, strict=True):
            groups[label or "other"].append(name)
        if 1 < len(groups) <= len(names) / 2:
            return dict(sorted(groups.items()))
    return {}


def shuffled(names: Sequence[str], seed: int) -> list[str]:
    """A random order in which every prefix has each family in proportion."""
    order = np.random.default_rng(seed).permutation(len(names))
    return _interleaved(families(names[index] for index in order))


def split(runtimes: Mapping[str, float], *, budget_seconds: float, hold_out: bool) -> Split:
    """Divide instances, given the default's runtimes: infinite where it failed."""
    ranked = sorted(runtimes, key=runtimes.__getitem__)
    if len(ranked) < 2 + hold_out:
        reason = (
            f"{len(ranked)} instance(s) cannot be divided, so every phase uses the same ones "
            "and the result says nothing about others."
        )
        return Split(ranked, ranked, ranked if hold_out else [], [reason])
    # Each family from easiest to hardest, so that any slice of this order spreads over them.
    groups = families(ranked)
    spread = _interleaved(groups, runtimes)
    held = held_out_count(len(spread)) if hold_out else 0
    rest, held_out = spread[: len(spread) - held], spread[len(spread) - held :]
    result = _by_the_paper(rest, runtimes, budget_seconds) or _by_quantile(rest, runtimes)
    result.held_out = held_out
    if held_out:
        result.reasons.append(f"With no test list, the hardest {held} are held out for the test.")
    if len(groups) > 1:
        result.reasons.append(f"The sets are spread over {len(groups)} families (folders).")
    result.reasons += _doubts(np.array([runtimes[name] for name in ranked]))
    return result


def held_out_count(instances: int) -> int:
    """A fifth, or up to a third if that gives the test enough for a verdict."""
    third = min(instances // 3, ENOUGH_TESTED)
    return max(1, round(HELD_OUT_SHARE * instances), third if third >= FEWEST_TESTED else 0)


def _interleaved(
    groups: Sequence[Sequence[str]], runtimes: Mapping[str, float] | None = None
) -> list[str]:
    places = {name: (i + 0.5) / len(group) for group in groups for i, name in enumerate(group)}
    return sorted(places, key=lambda name: (places[name], runtimes[name] if runtimes else 0))


def _by_the_paper(
    names: Sequence[str], runtimes: Mapping[str, float], budget_seconds: float
) -> Split | None:
    limit = budget_seconds / EASY_RUNS_A_BUDGET
    easy = [name for name in names if runtimes[name] <= limit < math.inf]
    if len(easy) < ENOUGH:
        return None
    low, high = (factor * max(runtimes[name] for name in easy) for factor in INTERMEDIATE_FACTORS)
    intermediate = [name for name in names if low <= runtimes[name] <= high and low > 0]
    everywhere = all(
        not set(group).isdisjoint(chosen)
        for group in families(names)
        for chosen in (easy, intermediate)
    )
    if len(intermediate) < ENOUGH or not everywhere:
        return None
    reason = (
        f"Easy instances take the default at most {limit:.3g} s, a thousandth of a run's budget; "
        f"intermediate ones take {low:.3g} to {high:.3g} s, 3 to 6 times the longest easy one."
    )
    return Split(easy, _thinned(intermediate, MOST_INTERMEDIATE), reasons=[reason])


def _by_quantile(names: Sequence[str], runtimes: Mapping[str, float]) -> Split:
    solved = [name for name in names if runtimes[name] < math.inf]
    # Where the default solves next to nothing, there is no difficulty to go by.
    usable = solved if len(solved) >= min(len(names), SMALLEST_FAMILY) else list(names)
    count = min(max(1, round(EASY_SHARE * len(usable))), len(names) - 1)
    easy, intermediate = usable[:count], usable[count:]
    # Unsolved instances cost a whole cutoff a run, so they only fill up a small set.
    taken = set(usable)
    unsolved = [name for name in names if name not in taken]
    intermediate += unsolved[: max(ENOUGH - len(intermediate), len(intermediate) // 4)]
    reason = (
        "Too few instances meet the paper's rule (easy: a thousandth of a run's budget; "
        f"intermediate: 3 to 6 times that), so the easiest {count} are easy and the next "
        "are intermediate."
    )
    return Split(easy, _thinned(intermediate, MOST_INTERMEDIATE), reasons=[reason])


def _thinned(names: list[str], most: int) -> list[str]:
    if len(names) <= most:
        return names
    return [names[index * len(names) // most] for index in range(most)]


def _doubts(ranked: np.ndarray) -> list[str]:
    doubts = []
    failed = int(np.isinf(ranked).sum())
    if failed > len(ranked) / 4:
        doubts.append(
            f"The default failed on {failed} of {len(ranked)} instances, which count as the "
            "hardest. Easier instances or a longer cutoff_time would give the search more to go by."
        )
    low, high = ranked[len(ranked) // 10], ranked[-1 - len(ranked) // 10]
    if high < LEAST_SPREAD * low < math.inf or high == 0:
        doubts.append(
            f"The instances hardly differ in difficulty (most take {low:.3g} to {high:.3g} s), "
            "so the race guards against over-tuning but cannot tell what scales."
        )
    return doubts
