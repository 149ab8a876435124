"""A space as plain JSON data. Jobs keep this form on disk, so it must not change."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from typing import Any

from smac_racing.runs import plain_value
from smac_racing.space.expression import Expression, Operation, Relation, Variable
from smac_racing.space.parameter import Parameter


def dump(
    parameters: Iterable[Parameter],
    conditions: Mapping[str, Expression],
    forbidden: Iterable[Expression],
) -> dict[str, Any]:
    data = {
        "parameters": [_dump_parameter(parameter) for parameter in parameters],
        "conditions": {child: _dump_rule(rule) for child, rule in conditions.items()},
        "forbidden": [_dump_rule(rule) for rule in forbidden],
    }
    return dict(json.loads(json.dumps(data, default=plain_value)))


def _dump_parameter(parameter: Parameter) -> dict[str, Any]:
    fields = ("lower", "upper", "log", "spelling") if parameter.numeric else ("choices",)
    return {field: getattr(parameter, field) for field in ("name", "kind", "default", *fields)}


def _dump_rule(rule: Expression) -> Any:
    match rule:
        case Relation(name, operator, values):
            return {"parameter": name, "operator": operator, "values": values}
        case Variable(name):
            return {"parameter": name}
        case Operation(operator, operands):
            return {"operator": operator, "operands": [_dump_rule(each) for each in operands]}
    return rule


def load(
    data: Mapping[str, Any],
) -> tuple[list[Parameter], dict[str, Expression], list[Expression]]:
    return (
        [Parameter(**p | {"choices": tuple(p.get("choices", ()))}) for p in data["parameters"]],
        {child: _load_rule(rule) for child, rule in data["conditions"].items()},
        [_load_rule(rule) for rule in data["forbidden"]],
    )


def _load_rule(data: Any) -> Expression:
    if not isinstance(data, Mapping):
        return float(data)
    if "operands" in data:
        return Operation(data["operator"], tuple(map(_load_rule, data["operands"])))
    if "values" in data:
        return Relation(data["parameter"], data["operator"], tuple(data["values"]))
    return Variable(data["parameter"])
