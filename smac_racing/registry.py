"""Configurators, validation protocols, scenarios and solvers, found through entry points."""

from __future__ import annotations

import difflib
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Protocol, cast

from smac_racing.errors import InputError
from smac_racing.settings import Settings

if TYPE_CHECKING:
    from smac_racing.named_solver import NamedSolver
    from smac_racing.race.protocols import Validation
    from smac_racing.search import Configurator

Kind = Literal["configurators", "protocols", "scenarios", "solvers"]
KINDS: tuple[Kind, ...] = ("configurators", "protocols", "scenarios", "solvers")


class ScenarioMaker(Protocol):
    """Fills an empty folder with a `scenario.txt` and all that it names; may return notes."""

    def __call__(
        self, folder: Path, *, size: Literal["quick", "full"], seed: int
    ) -> Sequence[str] | None: ...


@cache
def installed(kind: Kind) -> dict[str, EntryPoint]:
    """The plugins of a kind by name. None of them is imported."""
    points = entry_points(group=f"smac_racing.{kind}")
    return {point.name: point for point in sorted(points, key=lambda point: point.name)}


def load(kind: Kind, name: str) -> Any:
    points = installed(kind)
    point = points.get(name) or points.get(name.lower())
    if point is None:
        close = difflib.get_close_matches(name.lower(), points, n=1)
        hint = f"Did you mean {close[0]}? " if close else ""
        raise InputError(
            f"there is no {kind[:-1]} named {name!r}",
            remedy=f"{hint}Installed: {', '.join(points)}",
        )
    try:
        return point.load()
    except (Exception, SystemExit) as error:  # a stranger's import can do anything
        raise InputError(
            f"the {kind[:-1]} {name!r} ({point.value}) is broken: {type(error).__name__}: {error}",
            remedy="Reinstall or remove the package that provides it",
        ) from error


def configurator(name: str) -> Configurator:
    return cast("Configurator", load("configurators", name))


def validation(name: str) -> Validation:
    return cast("Validation", load("protocols", name))


def scenario(name: str) -> ScenarioMaker:
    return cast(ScenarioMaker, load("scenarios", name))


def solver(name: str) -> NamedSolver:
    return cast("NamedSolver", load("solvers", name))


def with_absolute_paths(settings: Settings, bases: Sequence[Path] = ()) -> Settings:
    """Settle the options that configurators list in `path_options`: a worker starts elsewhere.

    A path leads from the first of `bases` that has it; by default, from the current folder.
    """
    options = dict(settings.options)
    for name in settings.searchers if options else ():
        with suppress(InputError):  # a broken plugin must stop only a job that runs it
            for option in getattr(configurator(name), "path_options", ()):
                if text := options.get(option, "").strip():
                    path = os.path.expanduser(text)  # noqa: PTH111 (pathlib raises for ~unknown)
                    places = [(base / path).absolute() for base in bases or [Path.cwd()]]
                    options[option] = str(next(filter(os.path.exists, places), places[0]))
    return replace(settings, options=options)
