"""Does the tunings that its input lists, with whichever smac_racing its Python path has."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.arenas import results, tuners
from benchmarks.arenas.arena import Arena
from benchmarks.arenas.recording import changes


class Order(NamedTuple):
    tuner: str  # a peer, or "ours"
    arguments: dict[str, Any]  # for `tune`, or the paths of peers' programs
    arena: str  # its folder
    setting: str
    budgets: list[float]  # several only for an anytime peer
    seed: int
    file: str


_arena = cache(Arena.load)


def _tuned(order: Order, arena: Arena) -> Iterator[tuners.Tuned]:
    task, meter = arena.task(order.setting), tuners.Meter(arena)
    seconds = [budget * arena.budget for budget in order.budgets]
    if order.tuner == "ours":
        yield tuners.ours(meter, task, *seconds, order.seed, **order.arguments)
    elif order.tuner == "irace":
        yield tuners.irace_spending(arena, task, *seconds, order.seed)
    else:
        peer = tuners.anytime_peer(order.tuner, order.arguments)
        yield from tuners.anytime(peer, meter, task, seconds, order.seed)


def carry_out(order: Order) -> None:
    arena, started = _arena(Path(order.arena)), sum(os.times()[:4])
    tuned = list(_tuned(order, arena))
    own_seconds = round(sum(os.times()[:4]) - started, 2)
    results.append(
        Path(order.file),
        (
            results.Tuning(
                arena.fingerprint,
                order.setting,
                budget,
                order.seed,
                round(spent_seconds / arena.budget, 4),
                own_seconds,
                changes(arena.space, config),
            )
            for budget, (config, spent_seconds) in zip(order.budgets, tuned, strict=True)
        ),
    )


def main() -> None:
    with os.fdopen(os.dup(1), "w") as replies:
        os.dup2(2, 1)  # a tuner's own printing must not pass for a reply
        for line in sys.stdin:
            carry_out(Order(*json.loads(line)))
            print("done", file=replies, flush=True)


if __name__ == "__main__":
    main()
