"""Tune a solver on easy instances so that it is fast on hard ones."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from smac_racing.errors import InputError, JobError
from smac_racing.objective import Objective
from smac_racing.runs import Config, Outcome, Status, Target

if TYPE_CHECKING:
    from smac_racing.api import Result, race, tune
else:
    # Python binds a subpackage to its name when it first loads it. Have that over with, so that
    # `race` always means the function.
    import_module("smac_racing.race")
    del globals()["race"]

__all__ = [
    "Config",
    "InputError",
    "JobError",
    "Objective",
    "Outcome",
    "Result",
    "Status",
    "Target",
    "race",
    "tune",
]


def __getattr__(name: str) -> Any:
    """The rest loads on first use, which keeps `--help` quick."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("smac_racing.api"), name)
