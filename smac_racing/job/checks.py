"""Settings that do not fit each other or the problem."""

from __future__ import annotations

from smac_racing import registry
from smac_racing.errors import InputError
from smac_racing.problem import Problem
from smac_racing.settings import SMAC2_VALIDATIONS, Settings


def check_settings(problem: Problem, settings: Settings) -> list[str]:
    """Refuse what would end a whole job later. Returns what the configurators have to say."""
    if not problem.training:
        raise InputError("there are no training instances", remedy="Name some with instance_file")
    if settings.runs and settings.runs < len(settings.searchers):
        count = len(settings.searchers)
        raise InputError(f"{count} configurators need at least {count} runs, not {settings.runs}")
    if settings.refine and not problem.objective.cappable:
        raise InputError("refine needs the objective runtime", remedy="Leave it out")
    if settings.refine and settings.validation in SMAC2_VALIDATIONS:
        raise InputError(f"refine needs a race, and --validation {settings.validation} has none")
    for option in settings.options:
        owner = option.partition(".")[0]
        if not any(owner in (name, name.partition("-")[0]) for name in settings.searchers):
            remedy = f"Options look like {settings.searchers[0]}.NAME=VALUE"
            raise InputError(f"the option {option} is for no chosen configurator", remedy=remedy)
    lines: list[str] = []
    for name in settings.searchers:
        if prepare := getattr(registry.configurator(name), "prepare", None):
            lines += prepare(problem.space, settings.options)
    return lines
