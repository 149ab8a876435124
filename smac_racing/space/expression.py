"""Conditions and forbidden clauses as trees. A comparison with an inactive parameter is false."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

COMPARISONS: dict[str, Callable[..., Any]] = {
    "==": np.equal,
    "!=": np.not_equal,
    "<": np.less,
    ">": np.greater,
    "<=": np.less_equal,
    ">=": np.greater_equal,
}
ARITHMETIC: dict[str, Callable[..., Any]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "%": np.fmod,
    "^": np.power,
}
FUNCTIONS: dict[str, Callable[..., Any]] = {
    name: getattr(np, name)
    for name in (
        *("abs", "ceil", "floor", "sqrt", "cbrt", "exp", "log", "log2", "log10"),
        *("sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh"),
    )
}
JUNCTIONS = ("&&", "||")


@dataclass(frozen=True, slots=True)
class Relation:
    """A parameter against fixed values: `in` some, or `!=`, `<`, `>`, `<=`, `>=` one."""

    name: str
    operator: str
    values: tuple[Any, ...]


@dataclass(frozen=True, slots=True)
class Variable:
    """A parameter's value, inside arithmetic."""

    name: str


@dataclass(frozen=True, slots=True)
class Operation:
    """A junction, a comparison, arithmetic or a function. True is 1 and false is 0."""

    operator: str
    operands: tuple[Expression, ...]


Expression = Relation | Variable | Operation | float


def joined(junction: str, operands: Iterable[Expression]) -> Expression:
    """Operands under `&&` or `||`, with no needless nesting."""
    flat = tuple(part for operand in operands for part in parts(junction, operand))
    return flat[0] if len(flat) == 1 else Operation(junction, flat)


def parts(junction: str, expression: Expression) -> tuple[Expression, ...]:
    """What `joined` would make this expression of."""
    if isinstance(expression, Operation) and expression.operator == junction:
        return expression.operands
    return (expression,)


def names_in(expression: Expression) -> Iterator[str]:
    if isinstance(expression, Operation):
        for operand in expression.operands:
            yield from names_in(operand)
    elif isinstance(expression, Relation | Variable):
        yield expression.name


def is_logical(expression: Expression) -> bool:
    """Whether it is made of relations and junctions alone."""
    if isinstance(expression, Operation):
        return expression.operator in JUNCTIONS and all(map(is_logical, expression.operands))
    return isinstance(expression, Relation)


def describe(expression: Expression) -> str:
    """The expression in the syntax of a PCS file."""
    match expression:
        case Relation(name, "in", values) if len(values) != 1:
            return f"{name} in {{{', '.join(map(str, values))}}}"
        case Relation(name, operator, values):
            return f"{name} {'==' if operator == 'in' else operator} {values[0]}"
        case Variable(name):
            return name
        case Operation(operator, operands) if operator in FUNCTIONS:
            return f"{operator}({describe(operands[0])})"
        case Operation(operator, operands):
            return f" {operator} ".join(_operand(operator, operand) for operand in operands)
    return repr(expression)


def _operand(outer: str, operand: Expression) -> str:
    if isinstance(operand, Operation):
        bare = operand.operator in FUNCTIONS or (outer in JUNCTIONS and operand.operator != "||")
    elif isinstance(operand, Relation):
        bare = outer in JUNCTIONS
    else:
        bare = isinstance(operand, Variable) or operand >= 0
    return describe(operand) if bare else f"({describe(operand)})"
