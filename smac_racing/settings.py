"""How a job spends its CPU. Each setting is declared here, with its key, flag and check."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import astuple, dataclass, field, fields, replace
from numbers import Real
from typing import Any

from smac_racing import values as v
from smac_racing.errors import InputError
from smac_racing.objective import Objective

DEFAULT_VALIDATION, DEFAULT_CONFIGURATOR = "te-cri", "smac"
SEARCHING_SHARE = 0.8  # of a total wall time; the rest is for the test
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
    configurators: tuple[str, ...] = field(default=(), metadata=_key(
        v.names, "NAME", "one or several, with commas (default: none; smac under a protocol)",
        "configurator"))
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
        "climb to harder instances before the race (default: if no protocol is named)"))
    total_budget: float | None = field(default=None, metadata=_key(
        v.finite_seconds, "SECONDS", "the CPU time of all but the test", group="budgets"))
    total_walltime: float | None = field(default=None, metadata=_key(
        v.finite_seconds, "SECONDS", "the wall time of the whole job", group="budgets"))
    parallel_runs: int | None = field(default=None, metadata=_key(
        v.whole(1, 100_000), "N",
        "the runs that the climb keeps under way (default: the workers, at least 4)"))
    validation_budget: float | None = field(default=None, metadata=_key(
        v.seconds, "SECONDS", "the CPU time of the race", group="budgets"))
    validation_cutoff: float | None = field(default=None, metadata=_key(
        v.seconds, "SECONDS", "the limit of one run in the race (default: from calibration)",
        "validation_cutoff_time validation_cutoff", "objective"))
    test_cutoff: float | None = field(default=None, metadata=_key(
        v.seconds, "SECONDS", "the limit of one test run (default: from calibration)",
        "test_cutoff_time test_cutoff", "objective"))
    budget: Budget = field(default_factory=Budget)  # of each configurator run
    # fmt: on

    def __post_init__(self) -> None:
        for name in SETTING_KEYS:
            if SETTING_KEYS[name][1].shape == "SECONDS":
                object.__setattr__(self, name, in_seconds(name, getattr(self, name)))
            check_setting(name, getattr(self, name))
        if not (least := min(astuple(self.budget))) > 0:
            raise InputError(f"budget must be positive, not {least}")

    def climbs(self, objective: Objective) -> bool:
        """Unasked, wherever no protocol is named and runs can be capped."""
        if self.refine is not None:
            return self.refine
        return self.validation is None and not self.interleave and objective.cappable

    @property
    def names_configurators(self) -> bool:
        return bool(self.configurators or self.options or self.interleave)

    @property
    def searchers(self) -> tuple[str, ...]:
        """The configurators, where a job has any."""
        return self.configurators or (DEFAULT_CONFIGURATOR,)

    def on_slots(self, slots: int) -> Settings:
        """With the total budget that the wall time allows, if that is less."""
        total = SEARCHING_SHARE * slots * (self.total_walltime or math.inf)
        total = min(total, self.total_budget or math.inf)
        return replace(self, total_budget=total if total < math.inf else None)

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


seconds = v.seconds
"""Reads a time such as 300 or 8h, for a plugin's flags."""


def in_seconds(name: str, value: Any) -> Any:
    """A number stays as it is, and a text such as "8h" becomes one."""
    try:
        return v.seconds(value) if isinstance(value, str) else value
    except v.WantedError as wanted:
        raise InputError(f"{name} must be {wanted}, not {value!r}") from None
