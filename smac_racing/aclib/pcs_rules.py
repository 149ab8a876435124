"""The conditions and forbidden clauses of a PCS file. They are parsed, never run as code."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from smac_racing.aclib.text import excerpt
from smac_racing.errors import InputError
from smac_racing.space.expression import (
    COMPARISONS,
    FUNCTIONS,
    JUNCTIONS,
    Expression,
    Operation,
    Relation,
    Variable,
    joined,
)
from smac_racing.space.parameter import UNSIGNED_NUMBER, Parameter, as_number, unknown_parameter

MOST_NESTING = 20
MOST_OPERATORS = 100  # other than && and ||, in one forbidden clause

Parameters = Mapping[str, Parameter]

_SPACES = re.compile(r"\s*")
_RUN = re.compile(r"[^\s=<>&|{]{1,1000}")
_WORD = re.compile(r"[^\s=!<>&|(){}]+")
_WORD_END = re.compile(r"(?<=\W)|(?![\w.])")
_NUMBER = re.compile(UNSIGNED_NUMBER + r"(?![\w.])")
_SET = re.compile(r"(?i:in)\s*\{([^}]*)\}")
_COMPARISON = re.compile(r"==|!=|<=|>=|<|>")
_JUNCTION = re.compile(r"&&|\|\||$")
_OPERATOR = re.compile(r"&&|\|\||==|!=|<=|>=|[-<>+*/%^]")
_BINDING = {"||": 1, "&&": 2, **dict.fromkeys(COMPARISONS, 3), "+": 4, "-": 4, "^": 6}
_BINDING |= dict.fromkeys("*/%", 5)


def known(name: str, parameters: Parameters) -> Parameter:
    if name not in parameters:
        raise unknown_parameter(name, parameters, f"parameter {excerpt(name)} is not declared")
    return parameters[name]


def _value(parameter: Parameter, text: str) -> Any:
    """A value as declared. Unlike in a candidate, only a number may be spelt otherwise."""
    value = parameter.value(text)
    if not parameter.numeric and value != text and as_number(value) is None:
        raise InputError(f"parameter {parameter.name} spells the value {text} as {value}")
    return value


def parse_condition(text: str, parameters: Parameters) -> Expression:
    """What follows the bar: tests of parents, joined by `&&` and `||`."""
    return _Parser(text, parameters, arithmetic=False).whole()


def parse_forbidden(text: str, parameters: Parameters) -> Expression:
    """What stands between the braces: `a=1, b=x`, or an expression."""
    pairs = [part.partition("=") for part in text.split(",")]
    if all(sign and value[:1] != "=" and _WORD.fullmatch(n.strip()) for n, sign, value in pairs):
        subjects = [(known(name.strip(), parameters), value.strip()) for name, _, value in pairs]
        return joined("&&", (Relation(p.name, "in", (_value(p, v),)) for p, v in subjects))
    clause = _Parser(text, parameters, arithmetic=True).whole()
    if not isinstance(clause, Relation) and not (
        isinstance(clause, Operation) and clause.operator in (*JUNCTIONS, *COMPARISONS)
    ):
        raise InputError(f"the forbidden clause {excerpt(text)} compares nothing")
    return clause


def _before_closing_bracket(text: str) -> str:
    """Up to the first bracket that closes none of the text's own, as a value `f(x)` has."""
    depth = 0
    for bracket in re.finditer(r"[()]", text):
        depth += 1 if bracket[0] == "(" else -1
        if depth < 0:
            return text[: bracket.start()]
    return text


class _Parser:
    """Precedence climbing. Names may hold operators' characters, so it asks the declarations."""

    def __init__(self, text: str, parameters: Parameters, *, arithmetic: bool) -> None:
        self.text, self.parameters, self.arithmetic = text.strip(), parameters, arithmetic
        self.place = self.nesting = self.operators = 0

    def whole(self) -> Expression:
        expression = self._climb(1)
        if self.place < len(self.text):
            raise self._expected("&& or ||")
        return expression

    def _expected(self, what: str) -> InputError:
        rest = self.text[self.place :]
        return InputError(f"expected {what} at {excerpt(rest) if rest else 'the end'}")

    def _advance(self, place: int) -> None:
        spaces = _SPACES.match(self.text, place)
        self.place = spaces.end() if spaces else place

    def _take(self, literal: str) -> bool:
        if found := self.text.startswith(literal, self.place):
            self._advance(self.place + len(literal))
        return found

    def _climb(self, least_binding: int) -> Expression:
        chain, junction = [self._primary(relation=least_binding <= _BINDING["=="])], "&&"
        while found := _OPERATOR.match(self.text, self.place):
            operator = found[0]
            if _BINDING[operator] < least_binding or not (self.arithmetic or operator in JUNCTIONS):
                break
            self._advance(found.end())
            if operator != junction:
                chain = [joined(junction, chain)]
            if operator in JUNCTIONS:
                junction = operator
                chain.append(self._climb(_BINDING[operator] + 1))
            else:
                self._count_operator()
                right = self._climb(_BINDING[operator] + (operator != "^"))
                chain = [self._operation(operator, chain[0], right)]
        return joined(junction, chain)

    def _count_operator(self) -> None:
        self.operators += 1
        if self.operators > MOST_OPERATORS:
            raise InputError(f"the clause has more than the limit of {MOST_OPERATORS} operators")

    def _operation(self, operator: str, *operands: Expression) -> Expression:
        subjects = [self.parameters[o.name] for o in operands if isinstance(o, Variable)]
        equality = operator in ("==", "!=") and sum(not p.numeric for p in subjects) == 2
        for parameter in subjects:
            if parameter.kind == "categorical" and None in parameter.numbers and not equality:
                raise InputError(
                    f"the values of {parameter.name} are no numbers, so {operator} is not defined"
                )
        return Operation(operator, operands)

    def _bracketed(self) -> Expression:
        self.nesting += 1
        if self.nesting > MOST_NESTING:
            raise InputError(f"brackets are nested beyond the limit of {MOST_NESTING}")
        inner = self._climb(1)
        if not self._take(")"):
            raise self._expected("a closing bracket")
        self.nesting -= 1
        return inner

    def _primary(self, *, relation: bool) -> Expression:
        if parameter := self._name():
            if relation and (test := self._relation(parameter)):
                return test
            if not self.arithmetic:
                raise self._expected("==, !=, <, > or in {...}")
            return Variable(parameter.name)
        if self._take("("):
            return self._bracketed()
        if self.arithmetic and (term := self._term()) is not None:
            return term
        if word := _WORD.match(self.text, self.place):
            known(word[0], self.parameters)
        raise self._expected("a parameter")

    def _term(self) -> Expression | None:
        if number := _NUMBER.match(self.text, self.place):
            if (value := as_number(number[0])) is None:
                raise self._expected("a finite number")
            self._advance(number.end())
            return value
        if self._take("-"):
            self._count_operator()
            operand = self._climb(_BINDING["^"])
            return -operand if isinstance(operand, float) else self._operation("-", 0.0, operand)
        for function in FUNCTIONS:
            if self._take(function + "("):
                return self._operation(function, self._bracketed())
        return None

    def _name(self) -> Parameter | None:
        """The longest declared name that starts here."""
        run = _RUN.match(self.text, self.place)
        for end in range(run.end() if run else 0, self.place, -1):
            parameter = self.parameters.get(self.text[self.place : end])
            if parameter and _WORD_END.match(self.text, end):
                if parameter.name in FUNCTIONS and self.text.startswith("(", end):
                    return None
                self._advance(end)
                return parameter
        return None

    def _relation(self, parameter: Parameter) -> Relation | None:
        """A test against fixed values. In a forbidden clause, None leaves it to arithmetic."""
        if members := _SET.match(self.text, self.place):
            self._advance(members.end())
            values = (_value(parameter, value.strip()) for value in members[1].split(","))
            return Relation(parameter.name, "in", tuple(dict.fromkeys(values)))
        comparison = _COMPARISON.match(self.text, self.place)
        if not comparison:
            return None
        operator, start = comparison[0], comparison.end()
        junction = _JUNCTION.search(self.text, start)
        text = self.text[start : junction.start() if junction else None].rstrip()
        if self.nesting:
            text = _before_closing_bracket(text)
        try:
            value = self._operand(parameter, operator, text.strip())
        except InputError:
            words = None in parameter.numbers and text.strip() not in self.parameters
            if self.arithmetic and not (words and _WORD.fullmatch(text.strip())):
                return None
            raise
        self._advance(start + len(text))
        return Relation(parameter.name, "in" if operator == "==" else operator, (value,))

    @staticmethod
    def _operand(parameter: Parameter, operator: str, text: str) -> Any:
        if operator not in ("==", "!="):
            if parameter.kind == "categorical":
                raise InputError(
                    f"{operator} needs an order, and {parameter.name} is categorical",
                    remedy="Declare it as ordinal, or use in {...}",
                )
            if parameter.numeric and (threshold := as_number(text)) is not None:
                return int(threshold) if threshold.is_integer() else threshold
        return _value(parameter, text)
