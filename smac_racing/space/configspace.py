"""To and from ConfigSpace. The only module that imports it."""

from __future__ import annotations

import io
import operator
import warnings
from typing import TYPE_CHECKING, Any

import ConfigSpace as cs
from ConfigSpace import conditions, forbidden
from ConfigSpace.hyperparameters import IntegerHyperparameter, NumericalHyperparameter

from smac_racing.errors import InputError
from smac_racing.space.expression import (
    COMPARISONS,
    JUNCTIONS,
    Expression,
    Operation,
    Relation,
    Variable,
    joined,
)
from smac_racing.space.parameter import Kind, Parameter

if TYPE_CHECKING:
    from smac_racing.space.space import Space

# By name, since ConfigSpace 1.2.1 lacks some of these classes.
_JUNCTIONS = {
    "AndConjunction": "&&",
    "OrConjunction": "||",
    "ForbiddenAndConjunction": "&&",
    "ForbiddenOrConjunction": "||",
}
_COMPARISONS = {
    "Equals": "==",
    "NotEquals": "!=",
    "LessThan": "<",
    "GreaterThan": ">",
    "LessThanEquals": "<=",
    "GreaterThanEquals": ">=",
    "In": "in",
}
_SMALLEST_BOUND = 1e-13


def parse_json(text: str) -> cs.ConfigurationSpace:
    try:
        with warnings.catch_warnings(action="ignore"):  # about the formats of older versions
            return cs.ConfigurationSpace.from_json(io.StringIO(text))
    except Exception as error:  # it validates nothing, so a faulty file can raise anything
        raise InputError(f"ConfigSpace cannot read this: {type(error).__name__}: {error}") from None


def import_parts(
    source: cs.ConfigurationSpace,
) -> tuple[list[Parameter], dict[str, Expression], list[Expression]]:
    """The parameters, conditions and forbidden clauses of a ConfigurationSpace."""
    parameters = {name: _import_parameter(given) for name, given in source.items()}
    tests: dict[str, list[Expression]] = {}
    for condition in source.conditions:
        tests.setdefault(condition.child.name, []).append(_import_rule(condition, parameters))
    return (
        list(parameters.values()),
        {child: joined("&&", lines) for child, lines in tests.items()},
        [_import_rule(clause, parameters) for clause in source.forbidden_clauses],
    )


def _import_parameter(given: Any) -> Parameter:
    name, default = given.name, given.default_value
    if isinstance(given, cs.Constant):
        return Parameter(name, "categorical", (given.value,), default=given.value)
    if isinstance(given, cs.OrdinalHyperparameter):
        return Parameter(name, "ordinal", tuple(given.sequence), default=default)
    if isinstance(given, cs.CategoricalHyperparameter):
        weighted = given.sample_vector if given.weights is not None else None
        return Parameter(name, "categorical", tuple(given.choices), default=default, prior=weighted)
    if not isinstance(given, NumericalHyperparameter):
        raise InputError(f"parameter {name} is a {type(given).__name__}, which we cannot search")
    uniform = isinstance(given, cs.UniformFloatHyperparameter | cs.UniformIntegerHyperparameter)
    whole = isinstance(given, IntegerHyperparameter)
    lower, upper = (int(x) if whole else float(x) for x in (given.lower, given.upper))
    prior = None if uniform else given.sample_value
    kind: Kind = "integer" if whole else "real"
    return Parameter(name, kind, (), lower, upper, bool(given.log), default, prior=prior)


def _import_rule(rule: Any, parameters: dict[str, Parameter]) -> Expression:
    for kind in (ancestor.__name__ for ancestor in type(rule).__mro__):
        if kind in _JUNCTIONS:
            return joined(_JUNCTIONS[kind], (_import_rule(c, parameters) for c in rule.components))
        stem = kind.removeprefix("Forbidden").removesuffix("Clause").removesuffix("Condition")
        if comparison := _COMPARISONS.get(stem.removesuffix("Relation")):
            break
    else:
        raise InputError(f"{rule} is a {type(rule).__name__}, which we cannot search with")
    if kind.endswith("Relation"):
        return Operation(comparison, (Variable(rule.left.name), Variable(rule.right.name)))
    task = parameters[(rule.parent if kind.endswith("Condition") else rule.hyperparameter).name]
    values = tuple(map(task.value, rule.values if comparison == "in" else [rule.value]))
    return Relation(task.name, "in" if comparison == "==" else comparison, values)


def export(space: Space) -> cs.ConfigurationSpace:
    """See `Space.to_configspace`."""
    made = {parameter.name: _export_parameter(parameter) for parameter in space.parameters}
    result = cs.ConfigurationSpace()
    tests = [_condition(rule, made[child], space, made) for child, rule in space.conditions.items()]
    clauses = [_clause(rule, space, made) for rule in space.forbidden]
    result.add([*made.values(), *(rule for rule in tests + clauses if rule is not None)])
    return result


def _export_parameter(parameter: Parameter) -> Any:
    name, default, log = parameter.name, parameter.default, parameter.log
    if parameter.kind == "categorical":
        return cs.CategoricalHyperparameter(name, parameter.choices, default_value=default)
    if parameter.kind == "ordinal":
        return cs.OrdinalHyperparameter(name, parameter.choices, default_value=default)
    lower, upper = parameter.lower, parameter.upper
    if lower == upper:
        return cs.Constant(name, default)
    if parameter.kind == "integer":
        return cs.UniformIntegerHyperparameter(name, int(lower), int(upper), default, log)
    lower = max(lower, _SMALLEST_BOUND) if log else lower
    upper = max(upper, lower + 2 * _SMALLEST_BOUND)
    return cs.UniformFloatHyperparameter(name, lower, upper, max(default, lower), log)


def _simplified(relation: Relation, parameter: Parameter) -> list[tuple[str, Any]]:
    """Alternatives that use only `in`, `<` and `>`, and only legal values.

    ConfigSpace's `!=` holds for an inactive parent, and it refuses values outside a range.
    """
    if relation.operator == "in":
        legal = [v for v in relation.values if not parameter.numeric or _within(parameter, v)]
        return [("in", legal)] if legal else []
    compare, value = COMPARISONS[relation.operator], relation.values[0]
    if not parameter.numeric:
        place = parameter.index(value)
        legal = [choice for i, choice in enumerate(parameter.choices) if compare(i, place)]
        return [("in", legal)] if legal else []
    lower, upper = parameter.lower, parameter.upper
    if lower == upper:
        return [("in", [parameter.default])] if compare(lower, value) else []
    pivot = min(max(value, lower), upper)
    pivot = int(pivot) if parameter.kind == "integer" else pivot
    alternatives: list[tuple[str, Any]] = [("in", [pivot])] if compare(pivot, value) else []
    for sign, side, bound in (("<", operator.lt, lower), (">", operator.gt, upper)):
        if side(bound, pivot) and compare(bound, value):
            alternatives.append((sign, pivot))
    return alternatives


def _within(parameter: Parameter, value: float) -> bool:
    whole = parameter.kind != "integer" or value == int(value)
    return whole and parameter.lower <= value <= parameter.upper


def _condition(rule: Expression, child: Any, space: Space, made: dict[str, Any]) -> Any:
    classes = {"in": cs.InCondition, "<": cs.LessThanCondition, ">": cs.GreaterThanCondition}
    if isinstance(rule, Relation):
        parent = made[rule.name]
        options = _simplified(rule, space[rule.name]) or [("in", [])]
        members = [classes[sign](child, parent, value) for sign, value in options]
    else:
        assert isinstance(rule, Operation)
        members = [_condition(operand, child, space, made) for operand in rule.operands]
        if rule.operator == "&&":
            return conditions.AndConjunction(*members)
    return members[0] if len(members) == 1 else conditions.OrConjunction(*members)


def _clause(rule: Expression, space: Space, made: dict[str, Any]) -> Any:
    """ConfigSpace's form of a forbidden clause; None if it never holds or has no such form."""
    names = {sign: stem for stem, sign in _COMPARISONS.items()}
    match rule:
        case Relation(name, _, _):
            members = [
                _forbid(f"{names[sign]}Clause", made[name], value)
                for sign, value in _simplified(rule, space[name])
            ]
        case Operation(sign, operands) if sign in JUNCTIONS:
            members = [_clause(operand, space, made) for operand in operands]
            if sign == "&&":
                complete = all(member is not None for member in members)
                return _forbid("AndConjunction", *members) if complete else None
        case Operation(sign, (Variable(left), Variable(right))) if sign in names:
            numeric = space[left].numeric and space[right].numeric
            return _forbid(f"{names[sign]}Relation", made[left], made[right]) if numeric else None
        case _:
            return None
    members = [member for member in members if member is not None]
    return _forbid("OrConjunction", *members) if len(members) > 1 else next(iter(members), None)


def _forbid(kind: str, *arguments: Any) -> Any:
    maker = getattr(forbidden, f"Forbidden{kind}", None)
    return maker and maker(*arguments)
