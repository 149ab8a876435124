"""PCS files: the old dialect, the new one and ParamILS's ranges, decided line by line."""

from __future__ import annotations

import re
from decimal import Decimal
from typing import Any

from smac_racing.aclib.pcs_rules import known, parse_condition, parse_forbidden
from smac_racing.aclib.text import (
    File,
    Problems,
    content_lines,
    excerpt,
    placed,
    read_text,
    require_decoded,
)
from smac_racing.errors import InputError
from smac_racing.space import Parameter, Space
from smac_racing.space.expression import Expression, Relation, describe, joined, parts
from smac_racing.space.parameter import UNSIGNED_NUMBER, Kind, as_integer, as_number

MOST_MEGABYTES = 4
MOST_PARAMETERS = 20_000
MOST_VALUES = 500_000  # of all parameters together, once ranges are expanded
MOST_DEPTH = 1_000

_NAME = r"[^\s{}\[\]|,=]++"
_KINDS: dict[str, Kind] = {
    "categorical": "categorical",
    "ordinal": "ordinal",
    "integer": "integer",
    "int": "integer",
    "real": "real",
    "float": "real",
}
_HEADING = re.compile(r"(conditionals?|conditions|forbiddens?)\s*:", re.IGNORECASE)
_CONDITION = re.compile(rf"({_NAME})\s*\|(.*)")
_DECLARATION = re.compile(rf"({_NAME})\s*+([A-Za-z]*+)\s*+([{{\[].*)")
_CHOICES = re.compile(r"\{([^{}]*+)\}\s*+\[(.*)\]\s*+i?")
_BOUNDS = re.compile(r"\[([^\],]*+),([^\],]*+)\]([A-Za-z\s]*+)\[([^\]]*+)\]([A-Za-z\s]*+)")
_FLAGS = re.compile(r"(i?)(log|l|)(i?)")
_RANGE = re.compile(rf"([-+]?{UNSIGNED_NUMBER})\s*\.\.\s*([-+]?{UNSIGNED_NUMBER})")
_FORMS = "Declare a parameter as `name {a, b} [a]` or `name [0, 1] [0.5]`"


def read_pcs(path: File) -> Space:
    """The space of a PCS file, or of the JSON file that SMAC3 writes in its place."""
    text = read_text(path, MOST_MEGABYTES, comments=True)
    if not re.match(r'\s*\{\s*"\w+"\s*:', text):
        return parse_pcs(text, path)
    from smac_racing.space.configspace import parse_json

    try:
        return Space.from_configspace(parse_json(text))
    except InputError as error:
        raise placed(error, path) from None


def parse_pcs(text: str, file: File = "<pcs>") -> Space:
    """The space that a PCS text declares. One InputError reports every faulty line."""
    lines = [(number, line.partition("#")[0].rstrip()) for number, line in content_lines(text)]
    lines = [(number, line) for number, line in lines if not _HEADING.fullmatch(line)]
    rules = {number: line for number, line in lines if line[0] == "{" or _CONDITION.match(line)}
    problems = Problems()
    parameters, faulty = _declarations([x for x in lines if x[0] not in rules], file, problems)
    tests: dict[str, list[Expression]] = {}
    forbidden: dict[int, Expression] = {}
    for number, line in rules.items():
        if any(name in line for name in faulty):
            continue
        with problems.at_line(file, number):
            if condition := _CONDITION.match(require_decoded(line)):
                child = known(condition[1], parameters).name
                tests.setdefault(child, []).append(parse_condition(condition[2], parameters))
            elif line.endswith("}"):
                forbidden[number] = parse_forbidden(line[1:-1], parameters)
            else:
                raise InputError("a forbidden clause must end with }")
    problems.raise_any()
    conditions = {child: joined("&&", group) for child, group in tests.items()}
    return _checked_space(parameters, conditions, forbidden, file)


def _checked_space(
    parameters: dict[str, Parameter],
    conditions: dict[str, Expression],
    forbidden: dict[int, Expression],
    file: File,
) -> Space:
    if not parameters:
        raise InputError("no parameter is declared", file, remedy=_FORMS)
    try:
        space = Space(parameters.values(), conditions, forbidden.values())
    except InputError as error:
        raise placed(error, file) from None
    if space.depth > MOST_DEPTH:
        raise InputError(f"conditions are chained beyond the limit of {MOST_DEPTH}", file)
    if (clause := space.forbidding(space.default)) is not None:
        number = next(number for number, other in forbidden.items() if other is clause)
        raise InputError(
            "this clause forbids the default configuration",
            file,
            number,
            remedy="Change the clause or a default",
        )
    return space


def _declarations(
    lines: list[tuple[int, str]], file: File, problems: Problems
) -> tuple[dict[str, Parameter], set[str]]:
    """The parameters, and the names of those whose line is faulty."""
    if len(lines) > MOST_PARAMETERS:
        raise InputError(f"there are more than the limit of {MOST_PARAMETERS} parameters", file)
    parameters: dict[str, Parameter] = {}
    named: set[str] = set()
    values = 0
    for number, line in lines:
        with problems.at_line(file, number):
            found = _DECLARATION.fullmatch(require_decoded(line))
            if not found:
                raise InputError(f"{excerpt(line)} is no line of a PCS file", remedy=_FORMS)
            named.add(found[1])
            parameter = _parameter(found[1], found[2].lower(), found[3])
            if parameters.setdefault(parameter.name, parameter) != parameter:
                raise InputError(f"parameter {parameter.name} is declared twice, differently")
            values += len(parameter.choices)
        if values > MOST_VALUES:
            raise InputError(f"there are more than the limit of {MOST_VALUES} values", file, number)
    return parameters, named - parameters.keys()


def _parameter(name: str, word: str, domain: str) -> Parameter:
    if word and word not in _KINDS:
        raise InputError(
            f"{excerpt(word)} is no type", remedy="Use categorical, ordinal, integer or real"
        )
    kind = _KINDS.get(word)
    if kind in (None, "categorical", "ordinal") and (found := _CHOICES.fullmatch(domain)):
        default = found[2].strip()
        choices = _choices(found[1], default)
        return Parameter(name, kind or "categorical", choices, default=default)
    if kind in (None, "integer", "real") and (found := _BOUNDS.fullmatch(domain)):
        letters = "".join((found[3] + found[5]).lower().split())
        flags = _FLAGS.fullmatch(letters)
        if not flags or (kind == "real" and "i" in letters):
            raise InputError(
                f"parameter {name} cannot take {excerpt(letters)}",
                remedy="Use i for an integer and l or log for a log scale",
            )
        kind = kind or ("integer" if "i" in letters else "real")
        lower, upper = (_bound(name, kind, found[group].strip()) for group in (1, 2))
        default = found[4].strip()
        spelling = default if kind == "real" else None
        return Parameter(name, kind, (), lower, upper, bool(flags[2]), default, spelling)
    raise InputError(f"cannot read the values and the default of parameter {name}", remedy=_FORMS)


def _bound(name: str, kind: Kind, text: str) -> float:
    bound = as_integer(text) if kind == "integer" else as_number(text)
    if bound is None:
        wanted = "whole" if kind == "integer" else "finite"
        raise InputError(f"the bound {excerpt(text)} of parameter {name} is no {wanted} number")
    return bound


def _choices(text: str, default: str) -> tuple[str, ...]:
    cells = [cell.strip() for cell in text.split(",")]
    if cells[-1] == "" and default != "":  # a trailing comma
        cells.pop()
    choices: list[str] = []
    for cell in cells:
        if span := _RANGE.fullmatch(cell):
            choices += _expanded(choices, span[1], span[2], default)
        else:
            choices.append(cell)
    return tuple(dict.fromkeys(choices))


def _expanded(before: list[str], first: str, last: str, default: str) -> list[str]:
    """ParamILS's `0,2..10`: the step is the distance from the value before, or else 1."""
    start, end = Decimal(first), Decimal(last)
    step = start - Decimal(before[-1]) if before and as_number(before[-1]) is not None else 1
    if step == 0 or (end - start) / step < 0:
        raise InputError(f"steps of {step} never lead from {first} to {last}")
    if (end - start) / step + len(before) > MOST_VALUES or as_number(last) is None:
        raise InputError(f"{first}..{last} has more than the limit of {MOST_VALUES} values")
    written = {
        Decimal(text): text for text in (default, last, first) if as_number(text) is not None
    }
    numbers = (start + step * count for count in range(int((end - start) / step) + 1))
    whole = "." not in first and step == int(step) and start == int(start)
    return [written.get(x) or (str(int(x)) if whole else repr(float(x))) for x in numbers]


def write_pcs(space: Space) -> str:
    """A PCS text in the new dialect, which `parse_pcs` reads back as the same space."""
    lines = [_declaration(parameter) for parameter in space.parameters]
    for child, condition in space.conditions.items():
        members = parts("&&", condition)
        # SMAC2 knows no brackets, but takes several lines for one child as a conjunction.
        if not all(isinstance(member, Relation) for member in members):
            lines += [f"{child} | {describe(member)}" for member in members]
        else:
            lines.append(f"{child} | {describe(condition)}")
    lines += [f"{{{_clause(clause)}}}" for clause in space.forbidden]
    return "\n".join(lines) + "\n"


def _declaration(parameter: Parameter) -> str:
    if not re.fullmatch(_NAME, parameter.name) or "#" in parameter.name:
        raise InputError(f"a PCS file cannot hold the name {excerpt(parameter.name)}")
    start = f"{parameter.name} {parameter.kind}"
    default = parameter.spell(parameter.default)
    if parameter.numeric:
        bounds = f"[{parameter.lower}, {parameter.upper}]"
        return f"{start} {bounds} [{default}]{' log' if parameter.log else ''}"
    choices = [_writable(parameter, choice) for choice in parameter.choices]
    return f"{start} {{{', '.join(choices)}{',' if choices[-1] == '' else ''}}} [{default}]"


def _writable(parameter: Parameter, choice: Any) -> str:
    text = str(choice)
    if re.search(r"[,{}#\n]", text) or text != text.strip() or _RANGE.fullmatch(text):
        raise InputError(f"a PCS file cannot hold the value {excerpt(text)} of {parameter.name}")
    return text


def _clause(clause: Expression) -> str:
    members = parts("&&", clause)
    pairs = [
        f"{member.name}={member.values[0]}"
        for member in members
        if isinstance(member, Relation) and member.operator == "in" and len(member.values) == 1
    ]
    return ", ".join(pairs) if len(pairs) == len(members) else describe(clause)
