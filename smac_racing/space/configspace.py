"""To and from ConfigSpace. The only module that imports it."""

from __future__ import annotations

import io
import operator
import warnings
from numbers import Real
from typing import TYPE_CHECKING, Any

import ConfigSpace as cs
import numpy as np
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
_OPERATORS = {
    "==": operator.eq,
    "<": operator.lt,
    ">": operator.gt,
    "<=": operator.le,
    ">=": operator.ge,
}
_OPPOSITES = {"&&": "||", "||": "&&", "!=": "in", "<": ">=", ">": "<="}
_SMALLEST_BOUND = 1e-13
MOST_NEGATIONS = 100_000  # of parents' conditions, for `!=`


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
    rules = _Rules(source, parameters)
    return (
        list(parameters.values()),
        {child: rules.activity(child) for child in rules.conditions},
        [rules.read(clause) for clause in source.forbidden_clauses],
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


class _Rules:
    """ConfigSpace's rules in our terms, in which no comparison holds for an inactive parameter."""

    def __init__(self, source: cs.ConfigurationSpace, parameters: dict[str, Parameter]) -> None:
        self._parameters, self._none_active = parameters, np.full(len(source), np.nan)
        self.conditions: dict[str, list[Any]] = {}
        for condition in source.conditions:
            self.conditions.setdefault(condition.child.name, []).append(condition)
        self._room = MOST_NEGATIONS

    def activity(self, name: str, *, negated: bool = False) -> Expression:
        tests = (self.read(rule, negated=negated) for rule in self.conditions[name])
        return joined("||" if negated else "&&", tests)

    def read(self, rule: Any, *, negated: bool = False) -> Expression:
        kind, sign = _kind_of(rule)
        if sign in JUNCTIONS:
            members = (self.read(each, negated=negated) for each in rule.components)
            return joined(_OPPOSITES[sign] if negated else sign, members)
        if kind.endswith("Relation"):
            return _between(
                sign, self._parameters[rule.left.name], self._parameters[rule.right.name]
            )
        is_condition = kind.endswith("Condition")
        parameter = self._parameters[(rule.parent if is_condition else rule.hyperparameter).name]
        values = tuple(map(parameter.value, rule.values if sign == "in" else [rule.value]))
        relation = Relation(parameter.name, "in" if sign == "==" else sign, values)
        test = _opposite(relation, parameter) if negated else relation
        conditional = is_condition and parameter.name in self.conditions
        if not conditional or bool(rule.satisfied_by_vector(self._none_active)) == negated:
            return test
        self._room -= 1
        if self._room < 0:
            remedy = "Write InCondition in place of NotEqualsCondition"
            raise InputError("the conditions are too deeply nested to follow", remedy=remedy)
        return joined("||", [test, self.activity(parameter.name, negated=True)])


def _kind_of(rule: Any) -> tuple[str, str]:
    """The name of its class, and its operator."""
    for kind in (ancestor.__name__ for ancestor in type(rule).__mro__):
        stem = kind.removeprefix("Forbidden").removesuffix("Clause").removesuffix("Condition")
        if sign := _JUNCTIONS.get(kind) or _COMPARISONS.get(stem.removesuffix("Relation")):
            return kind, sign
    raise InputError(f"{rule} is a {type(rule).__name__}, which we cannot search with")


def _opposite(relation: Relation, parameter: Parameter) -> Expression:
    """It holds where the parameter is active and the relation does not hold."""
    name, values = relation.name, relation.values
    if relation.operator != "in":
        return Relation(name, _OPPOSITES[relation.operator], values)
    if parameter.choices:
        places = set(map(parameter.index, values))
        others = (each for place, each in enumerate(parameter.choices) if place not in places)
        return Relation(name, "in", tuple(others))
    tests = [Relation(name, "!=", (value,)) for value in values]
    return joined("&&", tests or [Relation(name, ">=", (parameter.lower,))])


def _between(sign: str, left: Parameter, right: Parameter) -> Expression:
    """ConfigSpace compares two parameters' values as Python does, and not their places."""
    kinds = {_is_number(each) for each in (*left.choices, *right.choices)}
    words = sign == "==" and kinds == {False} and left.choices and right.choices
    if False not in kinds or (words and {*left.numbers, *right.numbers} == {None}):
        return Operation(sign, (Variable(left.name), Variable(right.name)))
    if left.numeric:
        left, right, sign = right, left, sign.translate(str.maketrans("<>", "><"))
    cases: list[Expression] = []
    for value in left.choices:
        if right.choices:
            others = tuple(each for each in right.choices if _holds(sign, value, each))
            other = Relation(right.name, "in", others)
        elif isinstance(value, Real):
            mirrored = sign.translate(str.maketrans("<>", "><")).replace("==", "in")
            other = Relation(right.name, mirrored, (float(value),))
        else:
            continue
        cases.append(joined("&&", [Relation(left.name, "in", (value,)), other]))
    return joined("||", cases or [Relation(left.name, "in", ())])


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def _holds(sign: str, left: Any, right: Any) -> bool:
    try:
        return bool(_OPERATORS[sign](left, right))
    except TypeError:
        raise InputError(f"a forbidden relation cannot compare {left!r} with {right!r}") from None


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
