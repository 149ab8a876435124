"""Wildlife corridors, the problem behind CORLAT (Gomes, van Hoeve and Sabharwal, CPAIOR 2008)."""

from __future__ import annotations

import math
from collections.abc import Sequence
from heapq import heappop, heappush
from random import Random


def corridor(rng: Random, parcels: int) -> str:
    """Buy the most useful connected parcels of a lattice that join three reserves, on a budget.

    Connectedness is a flow from the first reserve, of which each bought parcel absorbs one unit.
    Up to 200 parcels fit the 1,000 variables and constraints of CPLEX's free edition.
    """
    neighbours = _lattice(parcels)
    reserves = [0, parcels - 1, rng.randrange(1, parcels - 1)]
    costs = [0 if cell in reserves else rng.randint(1, 10) for cell in range(parcels)]
    utilities = [rng.randint(1, 10) for _ in range(parcels)]
    distances = [_distances(reserve, neighbours, costs) for reserve in reserves]
    cheapest = min(sum(row[hub] for row in distances) - 2 * costs[hub] for hub in range(parcels))
    budget = round(cheapest * rng.uniform(1.5, 2.5))

    lines = ["Maximize", *(f" + {utility} x{cell}" for cell, utility in enumerate(utilities))]
    lines += ["Subject To", " budget:", *(f" + {cost} x{cell}" for cell, cost in enumerate(costs))]
    lines += [f" <= {budget}", *(f" reserve{cell}: x{cell} = 1" for cell in reserves)]
    for cell in range(1, parcels):
        inflows = [f"f{other}_{cell}" for other in neighbours[cell]]
        outflows = "".join(f" - f{cell}_{other}" for other in neighbours[cell] if other)
        lines.append(f" absorb{cell}: {' + '.join(inflows)}{outflows} - x{cell} = 0")
        lines += [f" open_{flow}: {flow} - {parcels} x{cell} <= 0" for flow in inflows]
    return "\n".join([*lines, "Binary", *(f" x{cell}" for cell in range(parcels)), "End", ""])


def _lattice(cells: int) -> list[list[int]]:
    """Each cell's neighbours, in rows as long as a square's; the last row may be short."""
    width = math.ceil(math.sqrt(cells))
    return [
        [
            other
            for other in (cell - width, cell - 1, cell + 1, cell + width)
            if 0 <= other < cells and abs(other % width - cell % width) <= 1
        ]
        for cell in range(cells)
    ]


def _distances(start: int, neighbours: Sequence[Sequence[int]], costs: Sequence[int]) -> list[int]:
    """The cost of the cheapest path of parcels to each one."""
    found: dict[int, int] = {}
    frontier = [(costs[start], start)]
    while frontier:
        distance, cell = heappop(frontier)
        if cell not in found:
            found[cell] = distance
            for other in neighbours[cell]:
                heappush(frontier, (distance + costs[other], other))
    return [found[cell] for cell in range(len(costs))]
