"""The types of scenario values. Each function reads a text, or says what it wanted instead."""

from __future__ import annotations

import math
import re
import shlex
from collections.abc import Callable
from typing import Any, NamedTuple

UNLIMITED = 2**31 - 1  # how SMAC and ParamILS write "no limit"

_UNIT_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_DURATION = (
    r"(?<![0-9.e+-])([0-9]{1,15}(?:\.[0-9]{1,15})?) ?"
    r"(s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:ours?|rs?)?|d(?:ays?)?)(?![a-z])"
)
_BOOLEANS = {
    **dict.fromkeys(("true", "1", "yes", "on"), True),
    **dict.fromkeys(("false", "0", "no", "off"), False),
}


class Key(NamedTuple):
    """A scenario key, which is also a flag."""

    name: str
    read: Callable[[str], Any]
    shape: str  # of its value, for --help
    help: str
    aliases: str = ""  # other tools' spellings, with spaces between


class WantedError(ValueError):
    """Its text completes "the value must be ..."."""


def truth(text: str) -> bool | None:
    return _BOOLEANS.get(text.lower())


def boolean(text: str) -> bool:
    if (value := truth(text)) is None:
        raise WantedError("true or false")
    return value


def _float(text: str) -> float:
    try:
        return math.inf if text.lower() in ("max", "unlimited") else float(text)
    except ValueError:
        return math.nan


def number(text: str) -> float:
    if not math.isfinite(value := _float(text)):
        raise WantedError("a number")
    return value


def at_least_zero(text: str) -> float:
    if not 0 <= (value := _float(text)) < math.inf:
        raise WantedError("a number that is not negative")
    return value


def limit(text: str) -> float:
    if not (value := _float(text)) > 0:
        raise WantedError("a positive number with no unit, such as 300 or 2.5, or max")
    return math.inf if value == UNLIMITED or value > 1e300 else value


def any_seconds(text: str) -> float:
    """A number of seconds, or a duration such as 90s, 30m, 8h, 2d or 1h30m. NaN if neither."""
    parts = re.findall(_DURATION, text.lower())
    if not parts or re.sub(_DURATION, "", text.lower()).strip():
        return _float(text)
    return math.fsum(float(count) * _UNIT_SECONDS[unit[0]] for count, unit in parts)


def seconds(text: str) -> float:
    try:
        return limit(repr(any_seconds(text)))
    except WantedError:
        raise WantedError("a positive time, such as 300, 90s, 30m, 8h or 2d, or max") from None


def finite_seconds(text: str) -> float | None:
    """None for no limit."""
    return value if math.isfinite(value := seconds(text)) else None


def seconds_or_zero(text: str) -> float:
    return at_least_zero(repr(any_seconds(text)))


def probability(text: str) -> float:
    if not 0 < (value := _float(text)) < 1:
        raise WantedError("a number between 0 and 1")
    return value


def whole(lowest: int, highest: int) -> Callable[[str], int]:
    def read(text: str) -> int:
        if not (lowest <= (value := _float(text)) <= highest and value.is_integer()):
            raise WantedError(f"a whole number from {lowest} to {highest}")
        return int(value)

    return read


def exit_codes(text: str) -> tuple[int, ...]:
    try:
        return tuple(map(whole(0, 255), re.findall(r"[^\s,;]+", text)))
    except WantedError:
        raise WantedError("exit codes from 0 to 255, such as 10, 20") from None


def words(text: str) -> tuple[str, ...]:
    """A command, split as a shell would, or written as a Python list as SMAC3 does."""
    if re.fullmatch(r"\[(\s*'[^']*'\s*,?)+\]", text):
        return tuple(re.findall(r"'([^']*)'", text))
    try:
        split = tuple(shlex.split(text))
    except ValueError:
        raise WantedError("a command whose quotes are closed, on one line") from None
    if not split or not split[0]:
        raise WantedError("a command")
    return split


def plain(text: str) -> str:
    """Without one pair of quotes around the whole."""
    quoted = len(text) > 1 and text[0] in "'\"" and text.find(text[0], 1) == len(text) - 1
    return text[1:-1] if quoted else text


def folder_name(text: str) -> str:
    if "/" in (name := plain(text)) or name in ("", ".", ".."):
        raise WantedError("a name with no slash")
    return name


def names(text: str) -> tuple[str, ...]:
    if not (found := re.findall(r"[^\s,+]+", text)):
        raise WantedError("one name or several, with commas between")
    return tuple(dict.fromkeys(found))


def one_of(*choices: str, **synonyms: str) -> Callable[[str], str]:
    def read(text: str) -> str:
        word = synonyms.get(text.lower(), text.lower())
        if word not in choices:
            raise WantedError(f"{', '.join(choices[:-1])} or {choices[-1]}".removeprefix(" or "))
        return word

    return read


def protocol(text: str) -> str:
    """A protocol's name, or SMAC2's "true" or "false"."""
    return text if (value := truth(text)) is None else str(value).lower()


def penalty(text: str) -> float:
    """The k of `mean`, `meanK` or `parK`."""
    found = re.fullmatch(r"mean|(?:mean|par)[-_ ]?([0-9]{1,9}(?:\.[0-9]+)?)", text.lower())
    if not found or float(found[1] or 1) < 1:
        raise WantedError("mean, or a penalised mean such as mean10 or par10")
    return float(found[1] or 1)


def options(text: str) -> dict[str, str]:
    """A line of `name=value` for each option."""
    pairs = [line.partition("=") for line in text.split("\n")]
    if not all(name.strip() and sign for name, sign, _ in pairs):
        raise WantedError("name=value, such as paramils.approach=basic")
    return {name.strip(): value.strip() for name, _, value in pairs}
