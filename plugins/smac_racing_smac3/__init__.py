"""Ordered racing for SMAC3. docs/guide/smac3.md is the guide."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from smac_racing_smac3.facade import RacingFacade
    from smac_racing_smac3.intensifiers import OrderedRaceIntensifier
    from smac_racing_smac3.validation import add_validation_options, validate, validation_options

__all__ = [
    "OrderedRaceIntensifier",
    "RacingFacade",
    "add_validation_options",
    "validate",
    "validation_options",
]

_MODULES = {"OrderedRaceIntensifier": "intensifiers", "RacingFacade": "facade"}


def __getattr__(name: str) -> Any:
    """Importing SMAC3 takes seconds, which a worker that runs `--configurator smac` is spared."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES.get(name, 'validation')}"), name)
