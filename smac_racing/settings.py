"""How a job spends its CPU. Each setting is declared here, with its key, flag and check."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import astuple, dataclass, field, fields
from numbers import Real
from typing import Any

from smac_racing import values as v
from smac_racing.errors import InputError
from smac_racing.objective import Objective

DEFAULT_VALIDATION = "te-cri"
SMAC2_VALIDATIONS = ("true", "false")


@dataclass(frozen=True, slots=True)
class Budget:
    """Limits of one configurator run. The first one reached ends it."""

    cpu_seconds: float = math.inf
    wall_seconds: float = math.inf
    runs: float = math.inf


def _key(
    read: Callable[[str], Any], shape: str, help: str, spellings: str = "", group: str = "method"
) -> dict[str, Any]:
    """The first of the `spellings` is the key's name; without any, the setting's own name is."""
    name, _, aliases = spellings.partition(" ")
    return {"group": group, "key": v.Key(name, read, shape, help, aliases)}


@dataclass(frozen=True, kw_only=True)
class Settings:
    """`None` leaves the choice to the job."""

    # fmt: off
    validation: str | None = field(default=None, metadata=_key(
        v.protocol, "NAME", "a protocol such as te-pri, or true or false as in SMAC2",
        "validation doValidation"))
    alpha: float | None = field(default=None, metadata=_key(
        v.probability, "A", "the race's significance level"))
    configurators: tuple[str, ...] = field(default=("smac",), metadata=_key(
        v.names, "NAME", "one or several, with commas (default: smac)", "configurator"))
    options: Mapping[str, str] = field(default_factory=dict, metadata=_key(
        v.options, "NAME=VALUE", "a configurator's option; may be repeated", "option"))
    runs: int | None = field(default=None, metadata=_key(
        v.whole(1, 10_000), "N", "configurator runs (default: by the budget or the workers)"))
    seed: int | None = field(default=None, metadata=_key(
        v.whole(0, 2**32 - 1), "N", "the job's seed", "seed num-run"))
    earlier_incumbents: bool = field(default=True, metadata=_key(
        v.boolean, "BOOL", "add earlier incumbents when final ones are few (default: true)"))
    interleave: bool | None = field(default=None, metadata=_key(
        v.boolean, "BOOL", "race while the configurators still search"))
    refine: bool | None = field(default=None, metadata=_key(
        v.boolean, "BOOL",
        "improve the best candidate before the race (default: with total_budget)"))
    total_budget: float | None = field(default=None, metadata=_key(
        v.finite_limit, "SECONDS", "the CPU time of all but the test", group="budgets"))
    validation_budget: float | None = field(default=None, metadata=_key(
        v.limit, "SECONDS", "the CPU time of the race", group="budgets"))
    validation_cutoff: float | None = field(default=None, metadata=_key(
        v.limit, "SECONDS", "the limit of one run in the race (default: from calibration)",
        "validation_cutoff_time validation_cutoff", "objective"))
    test_cutoff: float | None = field(default=None, metadata=_key(
        v.limit, "SECONDS", "the limit of one test run (default: from calibration)",
        "test_cutoff_time test_cutoff", "objective"))
    budget: Budget = field(default_factory=Budget)  # of each configurator run
    # fmt: on

    def __post_init__(self) -> None:
        for name in SETTING_KEYS:
            check_setting(name, getattr(self, name))
        if not (least := min(astuple(self.budget))) > 0:
            raise InputError(f"budget must be positive, not {least}")

    def refines(self, objective: Objective) -> bool:
        """Unasked, only where the split of the CPU is ours and no paper's protocol is named."""
        if self.refine is not None:
            return self.refine
        ours = self.validation in (None, DEFAULT_VALIDATION) and self.total_budget is not None
        return ours and objective.cappable

    def usual_runs(self, slots: int) -> int:
        """The number of configurator runs where none is stated."""
        return max(2, slots, len(self.configurators))


SETTING_KEYS: dict[str, tuple[str, v.Key]] = {
    each.name: (each.metadata["group"], key._replace(name=key.name or each.name))
    for each in fields(Settings)
    if (key := each.metadata.get("key"))
}
"""Each setting's group in --help, and its key."""

_BEYOND_FILES: dict[str, Callable[[Any], bool]] = {
    "seed": lambda seed: seed >= 0,
    "validation_budget": lambda seconds: seconds == 0,
}


def check_setting(name: str, value: object) -> None:
    """Hold a number from Python to the rule for scenario files."""
    if isinstance(value, Real) and not (name in _BEYOND_FILES and _BEYOND_FILES[name](value)):
        try:
            SETTING_KEYS[name][1].read(str(value))
        except v.WantedError as wanted:
            raise InputError(f"{name} must be {wanted}, not {value}") from None
