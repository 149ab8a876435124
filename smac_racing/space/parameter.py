"""One parameter, and the many ways in which its values get spelt."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Decimal
from difflib import get_close_matches
from functools import cached_property
from typing import Any, Literal

from smac_racing.errors import InputError
from smac_racing.runs import plain_value

Kind = Literal["categorical", "ordinal", "integer", "real"]

UNSIGNED_NUMBER = r"(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]{1,4})?"
_NUMBER = re.compile(rf"[-+]?{UNSIGNED_NUMBER}")
_ROUNDING = 1e-9  # how far past a bound, relatively, another tool's printing may put a value
_SHOWN_CHOICES = 8
_SUGGESTED_AMONG = 2000  # more names would make an error slow


def as_number(value: Any) -> float | None:
    """The finite number that a value is or spells, if any."""
    if isinstance(value, bool) or (isinstance(value, str) and not _NUMBER.fullmatch(value)):
        return None
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return number if math.isfinite(number) else None


def as_integer(value: Any) -> int | None:
    """The whole number that a value is or spells, exactly: `1e3` and `12.0` are whole."""
    number = as_number(value)
    if number is None:
        return None
    exact = Decimal(value if isinstance(value, str | int) else number)
    return int(exact) if exact == exact.to_integral_value() else None


def unquoted(text: str) -> str:
    """Text without the pairs of quotes that tools put around it."""
    text = text.strip()
    while len(text) > 1 and text[0] == text[-1] and text[0] in "'\"":
        text = text[1:-1]
    return text


def unknown_parameter(name: str, names: Collection[str], cause: str) -> InputError:
    nearest = get_close_matches(name[:100], names, n=1) if len(names) <= _SUGGESTED_AMONG else []
    return InputError(cause, remedy=f"Did you mean {nearest[0]}?" if nearest else None)


def _likenesses(text: str) -> list[object]:
    """What another spelling of a choice may share with it, the strongest likeness first."""
    if text.lower() in ("true", "false"):
        return [text, (text.lower(),)]
    return [text] if (number := as_number(text)) is None else [text, number]


def _stored_likeness(value: Any) -> list[object]:
    """What a container shares with its copy from a JSON file, in which a tuple became a list."""
    if isinstance(value, tuple | list | dict):
        with suppress(TypeError, ValueError):
            return [("json", json.dumps(value, default=plain_value))]
    return []


@dataclass(frozen=True)
class Parameter:
    """A choice among `choices`, or a number from `lower` to `upper`."""

    name: str
    kind: Kind
    choices: tuple[Any, ...] = ()
    lower: float = 0
    upper: float = 0
    log: bool = False
    default: Any = None
    spelling: str | None = field(default=None, compare=False)  # of a real default, as written
    # prior(count, seed=RandomState) draws numbers, or choices' indices, other than uniformly.
    prior: Callable[..., Any] | None = field(default=None, compare=False, repr=False)

    def __post_init__(self) -> None:
        if not self.numeric:
            if not self.choices:
                raise InputError(f"parameter {self.name} has no values")
        elif not (self.lower <= self.upper and math.isfinite(float(self.upper) - self.lower)):
            raise InputError(
                f"parameter {self.name} has no usable range from {self.lower} to {self.upper}"
            )
        elif self.log and self.lower <= 0:
            raise InputError(
                f"parameter {self.name} is on a log scale, so its lower bound must be above 0"
            )
        try:
            object.__setattr__(self, "default", self.value(self.default))
        except InputError as error:
            raise InputError(f"the default is illegal: {error}") from None

    @property
    def numeric(self) -> bool:
        return self.kind in ("integer", "real")

    @cached_property
    def numbers(self) -> tuple[float | None, ...]:
        """The number that each choice spells, if any."""
        return tuple(as_number(choice) for choice in self.choices)

    @cached_property
    def _indices(self) -> dict[Any, int]:
        indices: dict[Any, int] = {}
        for index, choice in enumerate(self.choices):
            with suppress(TypeError):  # a ConfigurationSpace may offer lists
                indices.setdefault(choice, index)
        return indices

    @cached_property
    def _alike(self) -> dict[object, list[int]]:
        alike: dict[object, list[int]] = {}
        for index, choice in enumerate(self.choices):
            for key in _likenesses(unquoted(str(choice))) + _stored_likeness(choice):
                alike.setdefault(key, []).append(index)
        return alike

    def index(self, value: Any) -> int:
        """The place among the choices of a value in any spelling."""
        try:
            return self._indices[value]
        except (KeyError, TypeError):
            pass
        text = unquoted(str(value))
        for key in _likenesses(text) + _stored_likeness(value):
            if matches := self._alike.get(key):
                if len(matches) == 1:
                    return matches[0]
                rivals = " or ".join(str(self.choices[i]) for i in matches[:_SHOWN_CHOICES])
                raise InputError(f"{text!r} may mean {rivals} of parameter {self.name}")
        shown = [*map(str, self.choices[:_SHOWN_CHOICES])]
        shown += ["..."] * (len(self.choices) > _SHOWN_CHOICES)
        raise InputError(f"{text!r} is no value of parameter {self.name} {{{', '.join(shown)}}}")

    def value(self, given: Any) -> Any:
        """The canonical form of a value in any spelling."""
        if not self.numeric:
            return self.choices[self.index(given)]
        given = unquoted(given) if isinstance(given, str) else given
        number = as_integer(given) if self.kind == "integer" else as_number(given)
        if number is None:
            wanted = "a whole number" if self.kind == "integer" else "a number"
            raise InputError(f"parameter {self.name} takes {wanted}, not {given!r}")
        nearest = min(max(number, self.lower), self.upper)
        slack = 0 if self.kind == "integer" else _ROUNDING * abs(nearest)
        if abs(number - nearest) > slack:
            raise InputError(
                f"{given} is outside the range [{self.lower}, {self.upper}] "
                f"of parameter {self.name}"
            )
        return int(nearest) if self.kind == "integer" else float(nearest)

    def spell(self, value: Any) -> str:
        """A canonical value as the solver gets it."""
        return self.spelling if self.spelling and value == self.default else str(value)
