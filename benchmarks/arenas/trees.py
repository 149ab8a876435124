"""XGBoost's trees as plain arrays. Its own `predict` is too slow for one row at a time."""

from __future__ import annotations

import json
from typing import Any, NamedTuple

import numpy as np
from numba import njit


class Trees(NamedTuple):
    """Nodes of all trees. A right child follows its sibling, and a leaf's feature is -1."""

    roots: np.ndarray
    features: np.ndarray
    values: np.ndarray  # a split's threshold, or a leaf's value
    lefts: np.ndarray  # counted from the root

    @classmethod
    def of(cls, booster: Any) -> Trees:
        trees = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]["model"][
            "trees"
        ]

        def joined(key: str, kind: type) -> np.ndarray:
            return np.array([entry for tree in trees for entry in tree[key]], dtype=kind)

        lefts = joined("left_children", np.int16)
        assert (joined("right_children", np.int16) == lefts + 1)[lefts > 0].all()
        sizes = [len(tree["left_children"]) for tree in trees]
        return cls(
            np.cumsum([0, *sizes], dtype=np.int32)[:-1],
            np.where(lefts > 0, joined("split_indices", np.int16), np.int16(-1)),
            joined("split_conditions", np.float32),
            lefts,
        )

    def total(self, row: np.ndarray) -> float:
        """The sum of the leaves that a float32 row reaches."""
        return _total(*self, row)


@njit(cache=True)
def _total(
    roots: np.ndarray, features: np.ndarray, values: np.ndarray, lefts: np.ndarray, row: np.ndarray
) -> float:
    total = 0.0
    for root in roots:
        node = root
        while features[node] >= 0:
            node = root + lefts[node] + (row[features[node]] >= values[node])
        total += values[node]
    return total
