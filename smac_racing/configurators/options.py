"""A configurator's own settings, from `--option PREFIX.NAME=VALUE`."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

from smac_racing.errors import InputError


class Options:
    """The options that start with `prefix` and a dot.

    A known name that ends in a dot stands for every name that starts with it.
    """

    def __init__(self, options: Mapping[str, str], prefix: str, known: Sequence[str]) -> None:
        self.prefix = prefix
        self.values = {
            name.removeprefix(f"{prefix}."): value.strip()
            for name, value in options.items()
            if name.startswith(f"{prefix}.")
        }
        families = tuple(name for name in known if name.endswith("."))
        for name in self.values:
            if name not in known and not name.startswith(families):
                names = ", ".join(f"{each}NAME" if each in families else each for each in known)
                raise InputError(
                    f"unknown option {prefix}.{name}",
                    remedy=f"The options of {prefix} are: {names or 'none'}",
                )

    def family(self, start: str) -> dict[str, str]:
        """The values of the names that begin with `start`, by the rest of the name."""
        return {
            name.removeprefix(start): value
            for name, value in self.values.items()
            if name.startswith(start)
        }

    def choice(self, name: str, choices: Sequence[str]) -> str:
        """One of `choices`; the first is the default."""
        value = self.values.get(name, choices[0]).lower()
        if value not in choices:
            raise self.refusal(name, f"one of {', '.join(choices)}")
        return value

    def number(self, name: str, default: float, lowest: float, highest: float) -> float:
        try:
            value = float(self.values.get(name, default))
        except ValueError:
            value = math.nan
        if not lowest <= value <= highest:
            raise self.refusal(name, f"a number from {lowest:,} to {highest:,}")
        return value

    def integer(self, name: str, default: int, lowest: int, highest: int) -> int:
        value = self.number(name, default, lowest, highest)
        if not value.is_integer():
            raise self.refusal(name, "a whole number")
        return int(value)

    def refusal(self, name: str, wanted: str) -> InputError:
        return InputError(
            f"option {self.prefix}.{name} must be {wanted}, not {self.values[name]!r}"
        )
