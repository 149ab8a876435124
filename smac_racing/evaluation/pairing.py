"""Which stored runs were made side by side. Between two commands, anything may have changed."""

from __future__ import annotations

from bisect import bisect
from collections import defaultdict
from collections.abc import Iterable, Sequence

from smac_racing.evaluation.cache import RunCache
from smac_racing.objective import Objective
from smac_racing.runs import Pair, RunRequest
from smac_racing.store.journal import Record


def unpaired(
    records: Iterable[Record],
    requests: Sequence[RunRequest],
    starts: Sequence[float],
    objective: Objective,
) -> list[Record]:
    """The runs to leave out, so that all requests on a pair are served from one command.

    That is the first command which made them all, or else the latest, which began at `starts[-1]`.
    """
    wanted: dict[Pair, list[RunRequest]] = defaultdict(list)
    for request in requests:
        wanted[request.key.pair].append(request)
    keys = {request.key for request in requests}
    made: dict[Pair, dict[int, list[Record]]] = defaultdict(lambda: defaultdict(list))
    for record in records:
        if record.key in keys:
            made[record.key.pair][bisect(starts, record.ended)].append(record)

    def serves_all(runs: list[Record], pair: Pair) -> bool:
        cache = RunCache(objective)
        cache.add(runs)
        return all(map(cache.answer, wanted[pair]))

    left_out = []
    for pair, commands in made.items():
        whole = (number for number in sorted(commands) if serves_all(commands[number], pair))
        kept = next(whole, len(starts))
        left_out += [run for number, runs in commands.items() if number != kept for run in runs]
    return left_out
