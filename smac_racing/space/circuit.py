"""Decides many expressions for many vectors in a few array operations."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np

from smac_racing.arrays import Flags, Floats
from smac_racing.space.expression import (
    ARITHMETIC,
    COMPARISONS,
    FUNCTIONS,
    Expression,
    Operation,
    Relation,
    Variable,
    is_logical,
    parts,
)
from smac_racing.space.parameter import Parameter
from smac_racing.space.scale import Scale

Columns = Mapping[str, tuple[int, Parameter]]

_ENTRIES_AT_ONCE = 2**22
_SAME_POSITION = 1e-14  # relative; absorbs the last bit of a logarithm


def _intervals(relation: Relation, parameter: Parameter) -> list[tuple[float, float]]:
    """The closed intervals of a vector's entry in which the relation holds."""
    spans = [_span(parameter, value) for value in relation.values]
    if relation.operator == "in":
        return spans or [(math.inf, -math.inf)]
    start, end = spans[0]
    below = (-math.inf, math.nextafter(start, -math.inf))
    above = (math.nextafter(end, math.inf), math.inf)
    return {
        "!=": [below, above],
        "<": [below],
        ">": [above],
        "<=": [(-math.inf, end)],
        ">=": [(start, math.inf)],
    }[relation.operator]


def _span(parameter: Parameter, value: Any) -> tuple[float, float]:
    if not parameter.numeric:
        return (parameter.index(value),) * 2
    if not parameter.lower <= value <= parameter.upper:
        return (-1.0, -1.0) if value < parameter.lower else (2.0, 2.0)
    position = float(Scale([parameter]).positions(np.array([value], dtype=np.float64))[0])
    return position * (1 - _SAME_POSITION), position * (1 + _SAME_POSITION)


class Circuit:
    """Logical expressions as interval tests under alternating layers of "and" and "or"."""

    def __init__(self, expressions: Sequence[Expression], columns: Columns) -> None:
        layers: list[tuple[np.ufunc, list[int]]] = []
        nodes, junction = list(expressions), "&&"
        while not all(isinstance(node, Relation) for node in nodes):
            groups = [parts(junction, node) for node in nodes]
            gate = np.bitwise_and if junction == "&&" else np.bitwise_or
            layers.append((gate, [len(group) for group in groups]))
            nodes = [part for group in groups for part in group]
            junction = "||" if junction == "&&" else "&&"
        relations = [node for node in nodes if isinstance(node, Relation)]
        intervals = [_intervals(relation, columns[relation.name][1]) for relation in relations]
        widths = [len(group) for group in intervals]
        layers.append((np.bitwise_or, widths))
        self._columns = np.repeat(np.array([columns[r.name][0] for r in relations], int), widths)
        bounds = np.array([interval for group in intervals for interval in group]).reshape(-1, 2)
        self._starts, self._ends = bounds[:, :1].copy(), bounds[:, 1:].copy()
        self._layers = [
            (gate, np.cumsum([0, *sizes[:-1]]))
            for gate, sizes in reversed(layers)
            if sum(sizes) > len(sizes)
        ]

    def holds(self, vectors: Floats) -> Flags:
        """A row per expression and a column per vector."""
        if len(vectors) > 1 and len(vectors) * len(self._columns) > _ENTRIES_AT_ONCE:
            return np.hstack([self.holds(half) for half in np.array_split(vectors, 2)])
        entries = vectors.T[self._columns]
        truth: Flags = (entries >= self._starts) & (entries <= self._ends)
        if not self._layers:
            return truth
        bits = np.packbits(truth, axis=1)  # reduceat pays for each column
        for gate, starts in self._layers:
            bits = gate.reduceat(bits, starts, axis=0)
        return np.unpackbits(bits, axis=1, count=len(vectors)).view(np.bool_)


class Formula:
    """Any expression, arithmetic included, compiled to nested array functions."""

    def __init__(self, expression: Expression, columns: Columns) -> None:
        self._expression = expression
        self._circuit = Circuit([expression], columns) if is_logical(expression) else None
        self._operands: list[Formula] = []
        if isinstance(expression, Variable):
            self._column, self._parameter = columns[expression.name]
            self._scale = Scale([self._parameter])
            numbers = self._parameter.numbers
            self._table = np.array([*(range(len(numbers)) if None in numbers else numbers), np.nan])
        elif isinstance(expression, Operation) and self._circuit is None:
            self._operands = [Formula(operand, columns) for operand in expression.operands]
            if expression.operator in ("==", "!="):
                self._number_labels_alike()

    def _number_labels_alike(self) -> None:
        """Two parameters with words for values are equal when their words are."""
        sides = [side for side in self._operands if isinstance(side._expression, Variable)]
        if len(sides) == 2 and any(None in side._parameter.numbers for side in sides):
            codes: dict[str, int] = {}
            for side in sides:
                labels = [codes.setdefault(str(c), len(codes)) for c in side._parameter.choices]
                side._table = np.array([*labels, np.nan])

    def holds(self, vectors: Floats) -> Flags:
        with np.errstate(all="ignore"):
            return np.abs(self._numbers(vectors)) > 0

    def _numbers(self, vectors: Floats) -> Floats:
        expression = self._expression
        if self._circuit is not None:
            return self._circuit.holds(vectors).astype(np.float64).ravel()
        if isinstance(expression, Variable):
            return self._values(vectors[:, self._column])
        if not isinstance(expression, Operation):
            return np.full(len(vectors), expression, dtype=np.float64)
        operator = expression.operator
        operands = [operand._numbers(vectors) for operand in self._operands]
        if operator in COMPARISONS:
            left, right = operands
            # 0.1 + 0.2 is 0.3 here, and a logarithm's last bit decides nothing.
            left = np.where(np.abs(left - right) < 1e-13 * np.abs(right), right, left)
            result = COMPARISONS[operator](left, right) & ~np.isnan(left) & ~np.isnan(right)
        elif operator in FUNCTIONS:
            result = FUNCTIONS[operator](operands[0])
        elif operator in ARITHMETIC:
            result = reduce(ARITHMETIC[operator], operands)
        else:
            result = (np.all if operator == "&&" else np.any)(np.abs(operands) > 0, axis=0)
        return np.asarray(result, dtype=np.float64)

    def _values(self, entries: Floats) -> Floats:
        if not self._parameter.numeric:
            return self._table[np.nan_to_num(entries, nan=-1).astype(np.intp)]
        values = self._scale.values(entries[:, None])[:, 0]
        return np.rint(values) if self._parameter.kind == "integer" else values
