"""A configurator's own settings, from `--option PREFIX.NAME=VALUE`."""

from __future__ import annotations

import math
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from smac_racing import registry
from smac_racing.errors import InputError
from smac_racing.problem import Settings


def with_absolute_paths(settings: Settings, bases: Sequence[Path] = ()) -> Settings:
    """Settle the options that configurators list in `path_options`: a worker starts elsewhere.

    A path leads from the first of `bases` that has it; by default, from the current folder.
    """
    options = dict(settings.options)
    for name in settings.configurators if options else ():
        with suppress(InputError):  # a broken plugin must stop only a job that runs it
            for option in getattr(registry.configurator(name), "path_options", ()):
                if text := options.get(option, "").strip():
                    path = os.path.expanduser(text)  # noqa: PTH111 (pathlib raises for ~unknown)
                    places = [(base / path).absolute() for base in bases or [Path.cwd()]]
                    options[option] = str(next(filter(os.path.exists, places), places[0]))
    return replace(settings, options=options)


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
